import { raw } from 'sql-template-tag';
import { Unavailable } from '../errors.js';
import { TableGone, type Queries, type Store } from '../store/store.js';
import type { TableOf } from './consumer.js';
import { tableIn } from './generations.js';
import { loadGenerations, type Generation } from './progress.js';

export interface View {
  db: Queries;
  table: TableOf;
  /** Changes with every rebuild, and differs between stores. */
  token: string;
}

/**
 * A swap drops tables in the order in which they are named. A reader that holds the first keeps it from the
 * others too, and so can take those in any order without a deadlock.
 */
async function holdOffSwap(db: Queries, tableNames: string): Promise<void> {
  const [first, ...others] = tableNames.split(' ');
  if (others.length > 0) await db.all(raw(`select 1 from ${first} limit 0`));
}

/** Reads a projection's live generation, one moment of it at a time, through any swap. */
export class ReadModel {
  #live: Generation | undefined;

  constructor(
    private readonly store: Store,
    private readonly projection: string,
  ) {}

  async read<Result>(query: (view: View) => Promise<Result>): Promise<Result> {
    for (let tried: string | undefined; ;) {
      const { generation, token, table_names } = (this.#live ??= (
        await loadGenerations(this.store, this.projection)
      ).live);
      try {
        return await this.store.snapshot(async (db) => {
          await holdOffSwap(db, table_names);
          return query({ db, table: (table) => tableIn(generation, table), token });
        });
      } catch (error) {
        this.#live = undefined;
        if (!(error instanceof TableGone)) throw error;
        // The same generation twice: it is another version's, and never had that table.
        if (tried === token) throw new Unavailable(`${this.projection} is being rebuilt: ${error.message}`);
        tried = token;
      }
    }
  }
}
