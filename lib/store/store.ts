import type { Sql } from 'sql-template-tag';
import type { AnyTable, OnConflict, Table } from './table.js';

/** The database will never take these values. Retrying cannot help, unlike with `Unavailable`. */
export class DataRefused extends Error {}

/** A query named a table that is gone, as a generation's tables are once a rebuild has swapped. */
export class TableGone extends Error {}

/** The database will not drop or replace a table or a view, as when an object of the user's depends on it. */
export class SchemaRefused extends Error {}

export function viewRefused(view: string, cause: string): SchemaRefused {
  return new SchemaRefused(`the SQL view ${view} cannot be replaced: ${cause}`);
}

export type Dialect = 'sqlite' | 'postgres';

export interface Queries {
  /** An SQL expression for the store's own clock, in Unix milliseconds. All processes agree on it. */
  readonly now: Sql;
  /**
   * Rises when a connection was lost or the server is another one, before any answer from a new connection is
   * seen. The store may then have gone back in time, so drop whatever was cached under a number that it handed
   * out. A transaction or a snapshot keeps the epoch in which it began. It never changes when embedded.
   */
  readonly epoch: number;
  all<Row>(query: Sql): Promise<Row[]>;
  /** The rows that match any of `keys`, which all name the same indexed columns. */
  find<Row>(table: Table<Row>, keys: readonly Partial<Row>[]): Promise<Row[]>;
  /** A condition: `column` equals one of `values`, however many there are. */
  oneOf(column: Sql, values: readonly number[] | readonly string[]): Sql;
  /** A table for a `from` clause, with a row for each text in its column `value`. */
  rowsOf(values: readonly string[]): Sql;
}

export interface Transaction extends Queries {
  /** Returns the number of rows changed. */
  run(query: Sql): Promise<number>;
  /** Writes rows in bulk. No two may share a primary key. */
  write<Row>(table: Table<Row>, rows: readonly Row[], onConflict: OnConflict): Promise<void>;
  /** Deletes the rows that match any of `keys`, which all name the same indexed columns. */
  remove<Row>(table: Table<Row>, keys: readonly Partial<Row>[]): Promise<void>;
  createTable(table: AnyTable): Promise<void>;
  /**
   * Makes the view `name` show `table` and keeps its grants, or with no table drops it. Returns false if a long
   * query holds the view, and throws `SchemaRefused`. After either, roll back: call it inside `attempt`.
   */
  replaceView(name: string, table: AnyTable | undefined): Promise<boolean>;
  /**
   * Waits until no other transaction holds `name`, and holds it to the end of this one.
   * An owner that freezes is evicted, and its transaction fails.
   */
  lock(name: string): Promise<void>;
  /**
   * Takes these tables from their readers, in order, so that they can be dropped. Gives up after a moment, with
   * nothing taken, if a long reader such as a backup has one.
   */
  seize(tables: readonly string[]): Promise<boolean>;
  /** Ends a `select` that claims rows, so that concurrent claimers pass each other instead of waiting. */
  readonly skipLocked: Sql;
}

/**
 * SQLite or PostgreSQL. Any JavaScript string comes back as it went in. Integers come back as numbers.
 * Failures are `DataRefused`, `TableGone`, `SchemaRefused` or `Unavailable`.
 */
export interface Store extends Queries {
  readonly dialect: Dialect;
  /** Durable once it resolves. `work` must not wait on a network, nor start another transaction. */
  transaction<Result>(work: (tx: Transaction) => Promise<Result>): Promise<Result>;
  /** Several reads of one moment. `work` must not wait on a network. */
  snapshot<Result>(work: (db: Queries) => Promise<Result>): Promise<Result>;
  /**
   * Runs any number of statements as one transaction, after any other migration has ended. Neither the wait nor a
   * script that may take long has a time limit, and the event loop goes on meanwhile.
   */
  runMigration(script: string, options: { mayTakeLong: boolean }): Promise<void>;
  close(): Promise<void>;
}
