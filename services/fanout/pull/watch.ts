import sql from 'sql-template-tag';
import { sleep } from '../../../lib/async/sleep.js';
import { Wakeup } from '../../../lib/async/wakeup.js';
import { clock } from '../../../lib/clock.js';
import { getOrAdd } from '../../../lib/collections.js';
import type { Queries } from '../../../lib/store/store.js';

const POLL_MS = 50;

/** One pull that waits. */
export interface Waiter {
  num: number;
  /** The subscription's state before its latest look. */
  seen: string | undefined;
}

/**
 * Tells waiting pulls when to look again. Another process queues their events and cannot tell this one, so the
 * store is polled. However many pulls wait, they share one query. Of those that wait for one subscription, only the
 * first looks. When that has its answer, the next is first.
 */
export class Watch {
  /** By subscription, the longest waiting first. */
  readonly #waiters = new Map<number, Map<Waiter, Wakeup>>();
  /** The subscriptions that the next poll is for, and its result. */
  #next: { nums: Set<number>; states: Promise<Map<number, string>> } | undefined;

  constructor(private readonly db: Queries) {}

  /** Waits up to `ms` for a reason to look again. Call `leave` when the pull has ended. */
  async wait(waiter: Waiter, ms: number, signal: AbortSignal): Promise<void> {
    const line = getOrAdd(this.#waiters, waiter.num, () => new Map());
    const turn = getOrAdd(line, waiter, () => new Wakeup());
    const [first] = line.keys();
    if (first !== waiter) return turn.wait(ms, signal);
    const { seen } = waiter;
    for (
      const deadline = clock.monotonic() + ms;
      waiter.seen === seen && !signal.aborted && clock.monotonic() < deadline;
    ) {
      const next = (this.#next ??= this.#plan());
      next.nums.add(waiter.num);
      waiter.seen = (await next.states).get(waiter.num) ?? 'deleted';
    }
  }

  leave(waiter: Waiter): void {
    const line = this.#waiters.get(waiter.num);
    if (!line?.delete(waiter)) return;
    const [next] = line.values();
    if (next) next.notify();
    else this.#waiters.delete(waiter.num);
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
        case when last_error_at > ${now} then 1 else 0 end as has_clock_stepped_back,
        (select max(first_seq) from delivery_queue where subscription = num) as newest,
        (select max(next_attempt_at) from deliveries
          where subscription = num and next_attempt_at is not null and next_attempt_at <= ${now}) as due_at,
        (select count(*) from pull_leases where subscription = num and ends_at > ${now}) as leases
      from subscriptions where ${this.db.oneOf(sql`num`, [...nums])} and deleted = 0`);
    return new Map(rows.map((row) => [row.num, Object.values(row).join()]));
  }
}
