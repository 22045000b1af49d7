import pg from 'pg';
import sql, { raw, type Sql } from 'sql-template-tag';
import { describeError, OperatorError, Unavailable } from '../errors.js';
import { binaryArray } from './postgres-array.js';
import { evictSilentWriters } from './postgres-eviction.js';
import { DataRefused, TableGone, type Store, type Transaction } from './store.js';
import {
  baseType,
  conflictClause,
  createStatements,
  type AnyTable,
  type OnConflict,
  type Table,
} from './table.js';
import { fromStored, toStored } from './text.js';

const CASTS = { text: 'text', int: 'bigint', real: 'double precision', bytes: 'bytea' };
// Byte order, as in SQLite: lists sort alike on both, and a locale upgrade cannot corrupt an index.
const TYPES = { ...CASTS, text: 'text collate "C"' };

/** A process that freezes inside a transaction loses its locks after this long. */
const IDLE_TRANSACTION_MS = 6000;
/**
 * Shorter than that, so the frozen process's other transactions have left the queue by then. Each would
 * otherwise be granted the lock in turn, and hold it for as long again.
 */
const LOCK_WAIT_MS = IDLE_TRANSACTION_MS - 2000;
/** New readers queue behind whoever waits to seize a table, so this is also the longest that they are held up. */
const SEIZE_WAIT_MS = 250;
const STATEMENT_MS = 15_000;
const CONNECT_MS = 5000;

function classify(error: unknown): Error {
  const code = error instanceof pg.DatabaseError ? (error.code ?? '') : '';
  // Classes 22, 23 and 54: data exception, constraint violation, program limit exceeded.
  if (/^(22|23|54)/.test(code)) return new DataRefused(describeError(error));
  if (code === '42P01') return new TableGone(describeError(error));
  return new Unavailable(`the store failed: ${describeError(error)}`, { cause: error });
}

function isLockTimeout(error: unknown): boolean {
  return error instanceof Error && error.cause instanceof pg.DatabaseError && error.cause.code === '55P03';
}

function fail(error: unknown): never {
  throw classify(error);
}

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
  return [`unnest(${arrays.join()}) as given (${columns.join()})`, values];
}

/** `offset 0` keeps the planner to one index probe a key, whatever its statistics say of a growing table. */
function probe(table: AnyTable, selected: string, keys: readonly object[]): [string, unknown[]] {
  const columns = Object.keys(keys[0] ?? {});
  const [given, values] = unnest(table, columns, keys);
  const match = columns.map((column) => `t.${column} = given.${column}`).join(' and ');
  const found = `select ${selected} from ${table.name} t where ${match} offset 0`;
  return [`select found.* from ${given}, lateral (${found}) found`, values];
}

class Session implements Transaction {
  readonly skipLocked = raw('for update skip locked');

  constructor(
    private readonly client: pg.Pool | pg.PoolClient,
    private readonly schema: string,
  ) {}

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
    const insert = `insert into ${table.name} (${columns.join()}) select * from ${given}`;
    await this.query(`${insert} ${conflictClause(table, onConflict)}`, values);
  }

  async remove<Row>(table: Table<Row>, keys: readonly Partial<Row>[]): Promise<void> {
    if (keys.length === 0) return;
    const [found, values] = probe(table, table.key.join(), keys);
    await this.query(`delete from ${table.name} where (${table.key.join()}) in (${found})`, values);
  }

  async createTable(table: AnyTable): Promise<void> {
    await this.query(createStatements(table, TYPES).join('; '));
  }

  oneOf(column: Sql, values: readonly number[] | readonly string[]): Sql {
    return sql`${column} = any(${values.map(toStored)})`;
  }

  async lock(name: string): Promise<void> {
    await this.run(sql`select pg_advisory_xact_lock(hashtextextended(${`${this.schema}/${name}`}, 0))`);
  }

  async seize(tables: readonly string[]): Promise<boolean> {
    try {
      await this.query(`savepoint seizure; set local lock_timeout = ${SEIZE_WAIT_MS};
        lock table ${tables.join()}; set local lock_timeout = ${LOCK_WAIT_MS}`);
      return true;
    } catch (error) {
      if (!isLockTimeout(error)) throw error;
      await this.query('rollback to savepoint seizure');
      return false;
    }
  }

  query(text: string, values?: unknown[]): Promise<pg.QueryResult> {
    return this.client.query(text, values).catch(fail);
  }
}

function createPool(url: string, schema: string): pg.Pool {
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);
  types.setTypeParser(pg.types.builtins.NUMERIC, Number);
  const pool = new pg.Pool({
    connectionString: url,
    application_name: 'hooklog',
    types,
    keepAlive: true,
    connectionTimeoutMillis: CONNECT_MS,
    // Outlasts the server's own timeout, so it fires only when the connection has stalled.
    query_timeout: STATEMENT_MS + 2000,
    // eslint-disable-next-line @typescript-eslint/no-misused-promises -- the pool awaits it; its types lag
    onConnect: async (client): Promise<void> => {
      // A broken connection also fails its query, which is where the failure is handled.
      client.on('error', () => undefined);
      await client.query(`set search_path = ${pg.escapeIdentifier(schema)}; set jit = off;
        set statement_timeout = ${STATEMENT_MS}; set lock_timeout = ${LOCK_WAIT_MS};
        set idle_in_transaction_session_timeout = ${IDLE_TRANSACTION_MS}`);
    },
  });
  return pool.on('error', () => undefined);
}

/** Keeps every table in `schema`, which is created only if it is absent, so a ready-made one needs no rights. */
export async function openPostgresStore(url: string, schema: string): Promise<Store> {
  const pool = createPool(url, schema);
  const pooled = new Session(pool, schema);

  async function inTransaction<Result>(
    begin: string,
    work: (tx: Session) => Promise<Result>,
  ): Promise<Result> {
    const client = await pool.connect().catch(fail);
    const session = new Session(client, schema);
    let broken = false;
    try {
      await session.query(begin);
      const result = await work(session);
      await session.query('commit');
      return result;
    } catch (error) {
      // Dropping the connection rolls back too, and does not wait on one that has stalled.
      broken = error instanceof Unavailable;
      if (!broken) await session.query('rollback').catch(() => (broken = true));
      // If this fails, the next wait for the lock ends here too.
      if (isLockTimeout(error)) evictSilentWriters(pool, schema, LOCK_WAIT_MS).catch(() => undefined);
      throw error;
    } finally {
      client.release(broken);
    }
  }

  const store: Store = {
    all: (query) => pooled.all(query),
    find: (table, keys) => pooled.find(table, keys),
    oneOf: (column, values) => pooled.oneOf(column, values),
    transaction: (work) => inTransaction('begin isolation level read committed', work),
    snapshot: (work) => inTransaction('begin isolation level repeatable read read only', work),
    close: () => pool.end(),
  };

  try {
    await store.transaction(async (tx) => {
      await tx.lock('schema');
      const found = await tx.all(sql`select 1 from pg_namespace where nspname = ${schema}`);
      if (found.length === 0) await tx.run(raw(`create schema ${pg.escapeIdentifier(schema)}`));
    });
  } catch (error) {
    await pool.end();
    const { host, port } = new pg.Client(url);
    const cause = describeError((error as Error).cause ?? error);
    throw new OperatorError(`cannot use PostgreSQL at ${host}:${port} (HOOKLOG_DATABASE_URL): ${cause}`);
  }
  return store;
}
