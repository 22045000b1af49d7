import { setTimeout } from 'node:timers/promises';
import Database from 'better-sqlite3';
import sql, { empty, type Sql } from 'sql-template-tag';
import { Mutex } from '../async/mutex.js';
import { groupBy } from '../collections.js';
import { Unavailable } from '../errors.js';
import { isBusy, openSqliteFile } from './sqlite-file.js';
import { DataRefused, TableGone, type Queries, type Store, type Transaction } from './store.js';
import { conflictClause, createStatements, type AnyTable, type OnConflict, type Table } from './table.js';
import { fromStored, toStored } from './text.js';

const TYPES = { text: 'text', int: 'integer', real: 'real', bytes: 'blob' };
const BUSY_TIMEOUT_MS = 10_000;
const ASSUMED_ROWS = 1_000_000;
const CACHED_STATEMENTS = 500;
// A large cache keeps random inserts into the indexes cheap, and a long WAL lets them share checkpoints.
const WRITER_SETTINGS = `pragma cache_size = -65536; pragma wal_autocheckpoint = 8192;
  pragma journal_size_limit = 67108864; pragma temp_store = memory`;

function classify(error: unknown): unknown {
  if (!(error instanceof Database.SqliteError)) return error;
  if (/^SQLITE_(TOOBIG|CONSTRAINT|MISMATCH)/.test(error.code)) return new DataRefused(error.message);
  if (error.message.startsWith('no such table')) return new TableGone(error.message);
  return new Unavailable(`the store failed: ${error.message}`, { cause: error });
}

function valuesOf(row: unknown, columns: string[]): unknown[] {
  return columns.map((column) => toStored((row as Record<string, unknown>)[column]));
}

function matching(columns: string[]): string {
  return columns.map((column) => `${column} = ?`).join(' and ');
}

class Connection implements Transaction {
  readonly skipLocked = empty;
  readonly #statements = new Map<string, Database.Statement>();
  readonly #mutex = new Mutex();

  constructor(private readonly db: Database.Database) {}

  all<Row>(query: Sql): Promise<Row[]> {
    return this.#use(query.sql, (statement) => fromStored(statement.all(query.values.map(toStored))));
  }

  run(query: Sql): Promise<number> {
    return this.#use(query.sql, (statement) => statement.run(query.values.map(toStored)).changes);
  }

  async find<Row>(table: Table<Row>, keys: readonly Partial<Row>[]): Promise<Row[]> {
    if (keys[0] === undefined) return [];
    const columns = Object.keys(keys[0]);
    return this.#use(`select * from ${table.name} where ${matching(columns)}`, (statement) =>
      fromStored(keys.flatMap((key) => statement.all(...valuesOf(key, columns)))),
    );
  }

  async write<Row>(table: Table<Row>, rows: readonly Row[], onConflict: OnConflict): Promise<void> {
    const columns = Object.keys(table.columns);
    const insert = `insert into ${table.name} (${columns.join()}) values (${columns.map(() => '?').join()})`;
    await this.#each(`${insert} ${conflictClause(table, onConflict)}`, rows, columns);
  }

  async remove<Row>(table: Table<Row>, keys: readonly Partial<Row>[]): Promise<void> {
    const columns = Object.keys(keys[0] ?? {});
    await this.#each(`delete from ${table.name} where ${matching(columns)}`, keys, columns);
  }

  async createTable(table: AnyTable): Promise<void> {
    for (const text of createStatements(table, TYPES, table.wide ? 'strict' : 'strict, without rowid')) {
      await this.#exec(text);
    }
    await this.#assumeLarge(table);
  }

  oneOf(column: Sql, values: readonly number[] | readonly string[]): Sql {
    // The list is a parameter, and so is escaped as text once more. A JSON escape hides our marker from that.
    const list = JSON.stringify(values.map(toStored)).replaceAll('\uffff', '\\uffff');
    return sql`${column} in (select value from json_each(${list}))`;
  }

  /** SQLite has one writer at a time, so a transaction already holds every lock. */
  lock(): Promise<void> {
    return Promise.resolve();
  }

  /** SQLite's readers keep their own snapshot, and hold nothing. */
  seize(): Promise<boolean> {
    return Promise.resolve(true);
  }

  /** A writer must begin `immediate`: a deferred transaction cannot wait for the write lock. */
  inTransaction<Result>(begin: string, work: (tx: Connection) => Promise<Result>): Promise<Result> {
    return this.#mutex.run(async () => {
      await this.#exec(begin);
      try {
        const result = await work(this);
        await this.#exec('commit');
        return result;
      } finally {
        if (this.db.inTransaction) await this.#exec('rollback');
      }
    });
  }

  close(): Promise<unknown> {
    return this.#mutex.run(() => Promise.resolve(this.db.close()));
  }

  /**
   * Left without statistics, SQLite takes any indexed column to narrow a table to ten rows, and so scans a whole
   * source rather than use a better index. Fixed statistics give the same good plans at every size.
   */
  async #assumeLarge({ name }: AnyTable): Promise<void> {
    const columns = await this.all<{ idx: string; origin: string; name: string }>(sql`
      select list.name as idx, list.origin, info.name
      from pragma_index_list(${name}) list, pragma_index_info(list.name) info order by info.seqno`);
    await this.#exec('analyze sqlite_schema');
    for (const [index, own] of groupBy(columns, ({ idx }) => idx)) {
      let rows = ASSUMED_ROWS;
      const matches = own.map((column) => (rows = column.name === 'source' ? rows : Math.ceil(rows / 1000)));
      if (own[0]?.origin === 'pk') matches[matches.length - 1] = 1;
      await this.run(
        sql`insert into sqlite_stat1 values (${name}, ${index}, ${[ASSUMED_ROWS, ...matches].join(' ')})`,
      );
    }
    // Has this connection read them.
    await this.#exec('analyze sqlite_schema');
  }

  async #each(text: string, rows: readonly unknown[], columns: string[]): Promise<void> {
    if (rows.length === 0) return;
    await this.#use(text, (statement) => {
      for (const row of rows) statement.run(...valuesOf(row, columns));
    });
  }

  async #exec(text: string): Promise<void> {
    await this.#use(text, (statement) => statement.run());
  }

  /** Only a statement that has done nothing yet can find the file busy, so it is safe to run again. */
  async #use<Result>(text: string, action: (statement: Database.Statement) => Result): Promise<Result> {
    for (const deadline = Date.now() + BUSY_TIMEOUT_MS; ; await setTimeout(1)) {
      try {
        return action(this.#prepare(text));
      } catch (error) {
        if (!isBusy(error) || Date.now() > deadline) throw classify(error);
      }
    }
  }

  #prepare(text: string): Database.Statement {
    let statement = this.#statements.get(text);
    if (!statement) {
      if (this.#statements.size >= CACHED_STATEMENTS) this.#statements.clear();
      statement = this.db.prepare(text);
      this.#statements.set(text, statement);
    }
    return statement;
  }
}

/** Reads have connections of their own, so that they never see a transaction that is still open. */
export function openSqliteStore(path: string): Store {
  const writer = new Connection(openSqliteFile(path, WRITER_SETTINGS));
  const reader = new Connection(openSqliteFile(path, 'pragma query_only = on'));
  const snapshots = new Connection(openSqliteFile(path, 'pragma query_only = on'));
  return {
    all: (query) => reader.all(query),
    find: (table, keys) => reader.find(table, keys),
    oneOf: (column, values) => reader.oneOf(column, values),
    transaction: (work) => writer.inTransaction('begin immediate', work),
    snapshot: <Result>(work: (db: Queries) => Promise<Result>) => snapshots.inTransaction('begin', work),
    async close(): Promise<void> {
      await Promise.all([reader.close(), snapshots.close()]);
      await writer.close();
    },
  };
}
