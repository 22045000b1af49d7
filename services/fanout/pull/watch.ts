import sql from 'sql-template-tag';
import { sleep } from '../../../lib/async/sleep.js';
import { clock } from '../../../lib/clock.js';
import type { Queries } from '../../../lib/store/store.js';

const POLL_MS = 50;

/**
 * Tells waiting pulls when to look again. Another process queues their events and cannot tell this one, so the
 * store is polled. However many pulls wait, they share one query.
 */
export class Watch {
  /** The subscriptions that the next poll is for, and its result. */
  #next: { nums: Set<number>; states: Promise<Map<number, string>> } | undefined;

  constructor(private readonly db: Queries) {}

  /** Waits up to `ms` for the subscription's state to differ from `seen`. Returns the state. */
  async change(
    num: number,
    seen: string | undefined,
    ms: number,
    signal: AbortSignal,
  ): Promise<string | undefined> {
    const deadline = clock.monotonic() + ms;
    let state = seen;
    while (state === seen && !signal.aborted && clock.monotonic() < deadline) {
      const next = (this.#next ??= this.#plan());
      next.nums.add(num);
      state = (await next.states).get(num) ?? 'deleted';
    }
    return state;
  }

  #plan(): { nums: Set<number>; states: Promise<Map<number, string>> } {
    const nums = new Set<number>();
    return { nums, states: sleep(POLL_MS).then(() => this.#poll(nums)) };
  }

  /** A state changes whenever a pull might get something that it could not get before. */
  async #poll(nums: Set<number>): Promise<Map<number, string>> {
    this.#next = undefined;
    const now = clock.wall();
    const rows = await this.db.all<{ num: number }>(sql`select num, revision, last_success_at, last_error_at,
        (select max(first_seq) from delivery_queue where subscription = num) as newest,
        (select max(next_attempt_at) from deliveries
          where subscription = num and next_attempt_at is not null and next_attempt_at <= ${now}) as due_at,
        (select count(*) from pull_leases where subscription = num and ends_at > ${now}) as leases
      from subscriptions where ${this.db.oneOf(sql`num`, [...nums])} and deleted = 0`);
    return new Map(rows.map((row) => [row.num, Object.values(row).join()]));
  }
}
