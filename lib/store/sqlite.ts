import { setTimeout } from 'node:timers/promises';
import Database from 'better-sqlite3';
import sql, { empty, raw, type Sql } from 'sql-template-tag';
import { Mutex } from '../async/mutex.js';
import { clock } from '../clock.js';
import { Unavailable } from '../errors.js';
import { isBusy, openSqliteFile } from './sqlite-file.js';
import { ASSUME_LARGE_TABLES, runOnOwnThread } from './sqlite-migration.js';
import { DataRefused, TableGone, viewRefused, type Queries, type Store, type Transaction } from './store.js';
import {
  conflictClause,
  createStatements,
  quote,
  quoteAll,
  type AnyTable,
  type OnConflict,
  type Table,
} from './table.js';
import { fromStored, toStored } from './text.js';

const TYPES = { text: 'text', int: 'integer', real: 'real', bytes: 'blob' };
const BUSY_TIMEOUT_MS = 10_000;
const CACHED_STATEMENTS = 500;
/** A call into SQLite costs more than a row does. These few sizes make up any number of rows. */
const ROWS_A_STATEMENT = [32, 1];
// A large cache keeps random inserts into the indexes cheap, and a long WAL lets them share checkpoints.
const WRITER_SETTINGS = `pragma cache_size = -65536; pragma wal_autocheckpoint = 8192;
  pragma journal_size_limit = 67108864; pragma temp_store = memory`;

function classify(error: unknown): unknown {
  if (!(error instanceof Database.SqliteError)) return error;
  if (/^SQLITE_(TOOBIG|CONSTRAINT|MISMATCH)/.test(error.code)) return new DataRefused(error.message);
  if (error.message.startsWith('no such table')) return new TableGone(error.message);
  return new Unavailable(`the store failed: ${error.message}`, { cause: error });
}

/** What to run for some rows, given them as the list that follows `values`. */
type Bulk = (values: string) => string;

function valuesOf(rows: readonly unknown[], columns: string[]): unknown[] {
  const values: unknown[] = [];
  for (const row of rows as Record<string, unknown>[]) {
    for (const column of columns) values.push(toStored(row[column]));
  }
  return values;
}

/** `cross join` keeps the planner to one index probe a key. */
function probe({ name }: AnyTable, selected: string, columns: string[]): Bulk {
  const match = columns.map((column, n) => `t.${quote(column)} = given.column${n + 1}`).join(' and ');
  return (values) =>
    `select ${selected} from (values ${values}) given cross join ${quote(name)} t on ${match}`;
}

class Connection implements Transaction {
  readonly now = raw(`cast(round(unixepoch('subsec') * 1000) as integer)`);
  readonly epoch = 0;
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
    const columns = Object.keys(keys[0] ?? {});
    return fromStored(await this.#inBulk(probe(table, 't.*', columns), keys, columns));
  }

  async write<Row>(table: Table<Row>, rows: readonly Row[], onConflict: OnConflict): Promise<void> {
    const columns = Object.keys(table.columns);
    // `or fail` spares each statement a journal of its own. After a failure the transaction is rolled back.
    const insert: Bulk = (values) =>
      `insert or fail into ${quote(table.name)} (${quoteAll(columns)}) values ${values} ${conflictClause(table, onConflict)}`;
    await this.#inBulk(insert, rows, columns);
  }

  async remove<Row>(table: Table<Row>, keys: readonly Partial<Row>[]): Promise<void> {
    const columns = Object.keys(keys[0] ?? {});
    const found = probe(table, table.key.map((column) => `t.${quote(column)}`).join(), columns);
    const remove: Bulk = (values) =>
      `delete from ${quote(table.name)} where (${quoteAll(table.key)}) in (${found(values)})`;
    await this.#inBulk(remove, keys, columns);
  }

  async createTable(table: AnyTable): Promise<void> {
    for (const text of createStatements(table, TYPES, table.wide ? 'strict' : 'strict, without rowid')) {
      await this.#exec(text);
    }
    this.runScript(ASSUME_LARGE_TABLES);
  }

  async replaceView(name: string, table: AnyTable | undefined): Promise<boolean> {
    const [taken] = await this.all<{ type: string }>(
      sql`select type from sqlite_schema where name = ${name} collate nocase and type in ('table', 'index')`,
    );
    if (taken) throw viewRefused(name, `the store has another ${taken.type} of that name`);
    await this.#exec(`drop view if exists ${quote(name)}`);
    if (table) await this.#exec(`create view ${quote(name)} as select * from ${quote(table.name)}`);
    return true;
  }

  /** Only for a transaction that holds the write lock, which therefore never finds the file busy. */
  runScript(script: string): void {
    try {
      this.db.exec(script);
    } catch (error) {
      throw classify(error);
    }
  }

  oneOf(column: Sql, values: readonly number[] | readonly string[]): Sql {
    return sql`${column} in (select value from ${this.rowsOf(values)})`;
  }

  rowsOf(values: readonly number[] | readonly string[]): Sql {
    // The list is a parameter, and so is escaped as text once more. A JSON escape hides our marker from that.
    const list = JSON.stringify(values.map(toStored)).replaceAll('\uffff', '\\uffff');
    return sql`json_each(${list})`;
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

  /** Returns the rows that the statements select. */
  async #inBulk(bulk: Bulk, rows: readonly unknown[], columns: string[]): Promise<unknown[]> {
    const selected: unknown[] = [];
    let at = 0;
    for (const count of ROWS_A_STATEMENT) {
      if (at + count > rows.length) continue;
      const list = Array<string>(count).fill(`(${columns.map(() => '?').join()})`);
      await this.#use(bulk(list.join()), (statement) => {
        for (; at + count <= rows.length; at += count) {
          const values = valuesOf(rows.slice(at, at + count), columns);
          if (statement.reader) for (const row of statement.all(...values)) selected.push(row);
          else statement.run(...values);
        }
      });
    }
    return selected;
  }

  async #exec(text: string): Promise<void> {
    await this.#use(text, (statement) => statement.run());
  }

  /** Only a statement that has done nothing yet can find the file busy, so it is safe to run again. */
  async #use<Result>(text: string, action: (statement: Database.Statement) => Result): Promise<Result> {
    for (const deadline = clock.monotonic() + BUSY_TIMEOUT_MS; ; await setTimeout(1)) {
      try {
        return action(this.#prepare(text));
      } catch (error) {
        if (!isBusy(error) || clock.monotonic() > deadline) throw classify(error);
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
    dialect: 'sqlite',
    now: reader.now,
    epoch: reader.epoch,
    all: (query) => reader.all(query),
    find: (table, keys) => reader.find(table, keys),
    oneOf: (column, values) => reader.oneOf(column, values),
    rowsOf: (values) => reader.rowsOf(values),
    transaction: (work) => writer.inTransaction('begin immediate', work),
    snapshot: <Result>(work: (db: Queries) => Promise<Result>) => snapshots.inTransaction('begin', work),
    runMigration(script, { mayTakeLong }): Promise<void> {
      const whole = `${script}; ${ASSUME_LARGE_TABLES}`;
      if (mayTakeLong) return runOnOwnThread(path, whole);
      return writer.inTransaction('begin immediate', (tx) => Promise.resolve(tx.runScript(whole)));
    },
    async close(): Promise<void> {
      await Promise.all([reader.close(), snapshots.close()]);
      await writer.close();
    },
  };
}
