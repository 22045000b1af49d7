import type { Queries, Transaction } from '../../lib/store/store.js';
import type { Table } from '../../lib/store/table.js';

/** Rows of one table for the length of a batch, by source and by the one other column of their key. */
export class Rows<Id, Row extends { source: string }> {
  readonly #bySource = new Map<string, Map<Id, Row>>();
  #stored = new Set<Row>();

  constructor(
    private readonly idOf: (row: Row) => Id,
    private readonly blank: (source: string, id: Id) => Row,
  ) {}

  /** The row, made blank if there is none yet. */
  at(source: string, id: Id): Row {
    const rows = this.#of(source);
    let row = rows.get(id);
    if (!row) rows.set(id, (row = this.blank(source, id)));
    return row;
  }

  all(): Row[] {
    return [...this.#bySource.values()].flatMap((rows) => [...rows.values()]);
  }

  /** Replaces the rows that `at` has made with the stored ones, where there are any, and returns those. */
  async load(db: Queries, table: Table<Row>): Promise<Row[]> {
    const [, column] = table.key as [string, keyof Row];
    const keys = this.all().map((row) => ({ source: row.source, [column]: row[column] }) as Partial<Row>);
    const stored = await db.find(table, keys);
    for (const row of stored) this.#of(row.source).set(this.idOf(row), row);
    this.#stored = new Set(stored);
    return stored;
  }

  isStored(row: Row): boolean {
    return this.#stored.has(row);
  }

  /** Writes every row back. New ones go apart, since a plain insert costs much less than an upsert. */
  async save(tx: Transaction, table: Table<Row>): Promise<void> {
    const fresh = this.all().filter((row) => !this.isStored(row));
    await tx.write(table, fresh, 'fail');
    await tx.write(table, [...this.#stored], 'replace');
  }

  #of(source: string): Map<Id, Row> {
    let rows = this.#bySource.get(source);
    if (!rows) this.#bySource.set(source, (rows = new Map<Id, Row>()));
    return rows;
  }
}
