import type pg from 'pg';
import sql, { raw, type Sql } from 'sql-template-tag';
import { sleep } from '../async/sleep.js';
import { describeError, OperatorError } from '../errors.js';
import { binaryArray } from './postgres-array.js';
import { isDeadlock, isLockTimeout } from './postgres-errors.js';
import { evictSilentWriters } from './postgres-eviction.js';
import { ConnectionPool, LOCK_WAIT_MS, type Connection } from './postgres-pool.js';
import { parseDatabaseUrl } from '../config/database-url.js';
import { replaceView } from './postgres-views.js';
import { DataRefused, type Store, type Transaction } from './store.js';
import {
  baseType,
  conflictClause,
  createStatements,
  quote,
  quoteAll,
  type AnyTable,
  type OnConflict,
  type Table,
} from './table.js';
import { fromStored, toStored } from './text.js';

const CASTS = { text: 'text', int: 'bigint', real: 'double precision', bytes: 'bytea' };
// Byte order, as in SQLite: lists sort alike on both, and a locale upgrade cannot corrupt an index.
const TYPES = { ...CASTS, text: 'text collate "C"' };

/** New readers queue behind whoever waits to seize a table, so this is also the longest that they are held up. */
const SEIZE_WAIT_MS = 250;

/** Readers queue behind a migration that waits for a table. This pause lets them through between its attempts. */
const MIGRATION_PAUSE_MS = 1000;
const BEGIN_WRITING = 'begin isolation level read committed';
const NOW = raw('cast(extract(epoch from statement_timestamp()) * 1000 as bigint)');
/** The longest delay that a timer takes. */
const NO_TIMEOUT_MS = 2 ** 31 - 1;

/** Rows as one array a column, which makes any number of them one statement. */
function unnest(table: AnyTable, columns: string[], rows: readonly unknown[]): [string, unknown[]] {
  const arrays = columns.map((column, n) => `$${n + 1}::${CASTS[baseType(table, column)]}[]`);
  const values = columns.map((column) => {
    const cells = rows.map((row) => (row as Record<string, unknown>)[column]);
    try {
      return binaryArray(baseType(table, column), cells);
    } catch (error) {
      throw new DataRefused(`${table.name}.${column}: ${describeError(error)}`);
    }
  });
  return [`unnest(${arrays.join()}) as given (${quoteAll(columns)})`, values];
}

/** `offset 0` keeps the planner to one index probe a key, whatever its statistics say of a growing table. */
function probe(table: AnyTable, selected: string, keys: readonly object[]): [string, unknown[]] {
  const columns = Object.keys(keys[0] ?? {});
  const [given, values] = unnest(table, columns, keys);
  const match = columns.map((column) => `t.${quote(column)} = given.${quote(column)}`).join(' and ');
  const found = `select ${selected} from ${quote(table.name)} t where ${match} offset 0`;
  return [`select found.* from ${given}, lateral (${found}) found`, values];
}

class Session implements Transaction {
  readonly now = NOW;
  readonly skipLocked = raw('for update skip locked');

  constructor(
    private readonly connection: Pick<Connection, 'query' | 'epoch'>,
    private readonly schema: string,
  ) {}

  get epoch(): number {
    return this.connection.epoch;
  }

  async all<Row>(query: Sql): Promise<Row[]> {
    return fromStored((await this.query(query.text, query.values.map(toStored))).rows);
  }

  async run(query: Sql): Promise<number> {
    return (await this.query(query.text, query.values.map(toStored))).rowCount ?? 0;
  }

  async find<Row>(table: Table<Row>, keys: readonly Partial<Row>[]): Promise<Row[]> {
    return keys.length === 0 ? [] : fromStored((await this.query(...probe(table, '*', keys))).rows);
  }

  async write<Row>(table: Table<Row>, rows: readonly Row[], onConflict: OnConflict): Promise<void> {
    if (rows.length === 0) return;
    const columns = Object.keys(table.columns);
    const [given, values] = unnest(table, columns, rows);
    const insert = `insert into ${quote(table.name)} (${quoteAll(columns)}) select * from ${given}`;
    await this.query(`${insert} ${conflictClause(table, onConflict)}`, values);
  }

  async remove<Row>(table: Table<Row>, keys: readonly Partial<Row>[]): Promise<void> {
    if (keys.length === 0) return;
    const [found, values] = probe(table, quoteAll(table.key), keys);
    await this.query(`delete from ${quote(table.name)} where (${quoteAll(table.key)}) in (${found})`, values);
  }

  async createTable(table: AnyTable): Promise<void> {
    await this.query(createStatements(table, TYPES).join('; '));
  }

  async replaceView(name: string, table: AnyTable | undefined): Promise<boolean> {
    try {
      await this.query(`set local lock_timeout = ${SEIZE_WAIT_MS}`);
      await replaceView((text, values) => this.query(text, values), name, table);
      await this.query(`set local lock_timeout = ${LOCK_WAIT_MS}`);
      return true;
    } catch (error) {
      if (isLockTimeout(error)) return false;
      throw error;
    }
  }

  async runMigration(script: string): Promise<void> {
    await this.lock('migrations');
    await this.query('set local statement_timeout = 0');
    await this.connection.query(script, undefined, NO_TIMEOUT_MS);
  }

  oneOf(column: Sql, values: readonly number[] | readonly string[]): Sql {
    return sql`${column} = any(${values.map(toStored)})`;
  }

  rowsOf(values: readonly string[]): Sql {
    return sql`(select unnest(cast(${values.map(toStored)} as text[])) as value)`;
  }

  async lock(name: string): Promise<void> {
    await this.run(sql`select pg_advisory_xact_lock(hashtextextended(${`${this.schema}/${name}`}, 0))`);
  }

  async seize(tables: readonly string[]): Promise<boolean> {
    try {
      await this.query(`savepoint seizure; set local lock_timeout = ${SEIZE_WAIT_MS};
        lock table ${quoteAll(tables)}; set local lock_timeout = ${LOCK_WAIT_MS}`);
      return true;
    } catch (error) {
      if (!isLockTimeout(error)) throw error;
      await this.query('rollback to savepoint seizure');
      return false;
    }
  }

  query(text: string, values?: unknown[]): Promise<pg.QueryResult> {
    return this.connection.query(text, values);
  }
}

/** In any other encoding the server refuses most of the world's characters, or does not check what it stores. */
async function requireUtf8(tx: Transaction): Promise<void> {
  const [row] = await tx.all<{ encoding: string }>(
    sql`select current_setting('server_encoding') as encoding`,
  );
  if (row?.encoding === 'UTF8') return;
  throw new Error(
    `the database's encoding is ${row?.encoding}, and hooklog needs UTF8. ` +
      "Make one with: create database hooklog encoding 'UTF8' locale 'C' template template0",
  );
}

/** Keeps every table in `schema`, which is created only if it is absent, so a ready-made one needs no rights. */
export async function openPostgresStore(url: string, schema: string): Promise<Store> {
  const targets = parseDatabaseUrl(url);
  const pool = new ConnectionPool(targets, schema);
  const pooled = new Session(pool, schema);

  async function inTransaction<Result>(
    begin: string,
    work: (tx: Session) => Promise<Result>,
  ): Promise<Result> {
    try {
      return await pool.transaction(begin, (connection) => work(new Session(connection, schema)));
    } catch (error) {
      // If the eviction fails, the next lock timeout tries it again.
      if (isLockTimeout(error)) evictSilentWriters(pool, schema, LOCK_WAIT_MS).catch(() => undefined);
      throw error;
    }
  }

  const store: Store = {
    dialect: 'postgres',
    now: NOW,
    get epoch() {
      return pool.epoch;
    },
    all: (query) => pooled.all(query),
    find: (table, keys) => pooled.find(table, keys),
    oneOf: (column, values) => pooled.oneOf(column, values),
    rowsOf: (values) => pooled.rowsOf(values),
    transaction: (work) => inTransaction(BEGIN_WRITING, work),
    snapshot: (work) => inTransaction('begin isolation level repeatable read read only', work),
    async runMigration(script): Promise<void> {
      for (; ; await sleep(MIGRATION_PAUSE_MS)) {
        try {
          return await inTransaction(BEGIN_WRITING, (tx) => tx.runMigration(script));
        } catch (error) {
          // Another migration, a backup or a process of the previous release has what this one needs.
          if (!isLockTimeout(error) && !isDeadlock(error)) throw error;
        }
      }
    },
    close: () => pool.end(),
  };

  try {
    await store.transaction(async (tx) => {
      await requireUtf8(tx);
      await tx.lock('schema');
      const found = await tx.all(sql`select 1 from pg_namespace where nspname = ${schema}`);
      if (found.length === 0) await tx.run(raw(`create schema ${quote(schema)}`));
    });
  } catch (error) {
    await pool.end();
    const addresses = [...new Set(targets.map(({ address }) => address))].join(', ');
    const cause = describeError((error as Error).cause ?? error);
    throw new OperatorError(`cannot use PostgreSQL at ${addresses} (HOOKLOG_DATABASE_URL): ${cause}`);
  }
  return store;
}
