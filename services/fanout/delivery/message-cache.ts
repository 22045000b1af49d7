import { LRUCache } from 'lru-cache';
import sql from 'sql-template-tag';
import { Mutex } from '../../../lib/async/mutex.js';
import type { Queries } from '../../../lib/store/store.js';
import type { MessageRow } from '../tables.js';

const CACHE_BYTES = 32 * 1024 * 1024;
const OVERHEAD_BYTES = 512;

export type Payload = Pick<MessageRow, 'seq' | 'event_id' | 'type' | 'replay' | 'body'>;

/** Lets the subscriptions of one worker share one read of each body. Messages never change. */
export class MessageCache {
  readonly #reading = new Mutex();
  readonly #cache = new LRUCache<number, Payload>({
    maxSize: CACHE_BYTES,
    sizeCalculation: ({ body }) => body.length + OVERHEAD_BYTES,
  });

  constructor(private readonly db: Queries) {}

  /** In the order asked for. One read at a time, since the next caller mostly wants what this one fetches. */
  get(seqs: number[]): Promise<(Payload | undefined)[]> {
    return this.#reading.run(async () => {
      const known = seqs.map((seq) => this.#cache.get(seq));
      const missing = seqs.filter((_, index) => !known[index]);
      if (missing.length === 0) return known;
      const rows = await this.db.all<Payload>(
        sql`select seq, event_id, type, replay, body from messages where ${this.db.oneOf(sql`seq`, missing)}`,
      );
      const fetched = new Map(rows.map((row) => [row.seq, row]));
      for (const row of rows) this.#cache.set(row.seq, row);
      return seqs.map((seq, index) => known[index] ?? fetched.get(seq));
    });
  }
}
