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

/** Reads a projection's live generation, one moment of it at a time, through any swap. */
export class ReadModel {
  #live: Generation | undefined;

  constructor(
    private readonly store: Store,
    private readonly projection: string,
  ) {}

  async read<Result>(query: (view: View) => Promise<Result>): Promise<Result> {
    for (let tried: string | undefined; ;) {
      const { generation, token } = (this.#live ??= (
        await loadGenerations(this.store, this.projection)
      ).live);
      try {
        return await this.store.snapshot((db) =>
          query({ db, table: (table) => tableIn(generation, table), token }),
        );
      } catch (error) {
        this.#live = undefined;
        if (!(error instanceof TableGone) || tried === token) throw error;
        tried = token;
      }
    }
  }
}
