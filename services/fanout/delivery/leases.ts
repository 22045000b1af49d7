import { randomUUID } from 'node:crypto';
import sql, { type Sql } from 'sql-template-tag';
import { Mutex } from '../../../lib/async/mutex.js';
import { clock } from '../../../lib/clock.js';
import { hasLapsed } from '../../../lib/store/lease.js';
import type { Queries, Store } from '../../../lib/store/store.js';
import { newestDeletion } from '../deletions.js';
import { IS_ACTIVE, workers, type SubscriptionRow } from '../tables.js';
import { rewindSchedule } from './clock-step.js';
import { record, type ResultBatch } from './record.js';
import type { Backlog } from './read-ahead.js';

/** How long a dead worker's subscriptions wait. Leases are timed by the store's clock, which all workers share. */
const LEASE_MS = 10_000;
export const RENEW_EVERY_MS = 2500;
/** An owner stops sending this long before its lease ends, so that its last results can still be recorded. */
const MARGIN_MS = 2000;

/** A subscription whose deliveries may go out, with what waits for it. */
export type ActiveSubscription = Backlog &
  Pick<
    SubscriptionRow,
    | 'num'
    | 'type'
    | 'ordered'
    | 'lease_until'
    | 'revision'
    | 'max_in_flight'
    | 'owner'
    | 'held_until'
    | 'last_error_at'
  > & {
    /** 1 if this worker has its lease, or may take it. */
    available: number;
  };

export interface Leased<Held> {
  held: Held[];
  /** On the monotonic clock. */
  sendUntil: number;
}

function sendUntil(): number {
  return clock.monotonic() + LEASE_MS - MARGIN_MS;
}

/** The condition on `subscriptions` that no worker other than `owner` has the lease. */
export function isAvailableTo(db: Queries, owner: string): Sql {
  return sql`(owner is null or owner = ${owner} or ${hasLapsed(db, 'lease_until', LEASE_MS)})`;
}

/** One worker's leases on subscriptions. Its writes go one at a time, so they cannot deadlock on their rows. */
export class Leases {
  readonly owner = randomUUID();
  readonly #writing = new Mutex();
  /** By ordered subscription: another worker's lease, and since when this one has seen it unrenewed. */
  #others = new Map<number, { lease: string; since: number }>();

  constructor(private readonly store: Store) {}

  listActive(): Promise<ActiveSubscription[]> {
    return this.store
      .all(sql`select num, type, ordered, lease_until, revision, max_in_flight, owner, held_until, last_error_at,
      case when ${isAvailableTo(this.store, this.owner)} then 1 else 0 end as available,
      (select first_seq from delivery_queue where subscription = num and replay is null
        order by first_seq desc limit 1) as newest_live,
      (select max(first_seq + 0) from delivery_queue where subscription = num and replay is not null) as newest_replayed,
      (select min(next_attempt_at) from deliveries where subscription = num and next_attempt_at is not null) as due_at,
      ${newestDeletion()} as newest_deletion
      from subscriptions where ${IS_ACTIVE} and type <> 'pull'`);
  }

  /**
   * A step of the store's clock makes a lease look over while its worker still sends. For an ordered subscription that
   * would break the order. So its lease is taken only once it has stood still, on this worker's monotonic clock, for
   * as long as its owner may send without renewing. Returns those that must be left alone.
   */
  stillSentByOthers(active: ActiveSubscription[]): Set<number> {
    const now = clock.monotonic();
    const before = this.#others;
    this.#others = new Map();
    const left = new Set<number>();
    for (const { num, ordered, owner, lease_until } of active) {
      if (!ordered || owner === null || owner === this.owner) continue;
      const [lease, known] = [`${owner} ${lease_until}`, before.get(num)];
      const since = known?.lease === lease ? known.since : now;
      this.#others.set(num, { lease, since });
      if (now < since + LEASE_MS - MARGIN_MS) left.add(num);
    }
    return left;
  }

  claim(nums: number[]): Promise<Leased<SubscriptionRow> & { epoch: number }> {
    return this.#write(async (tx) => {
      const until = sendUntil();
      const held = await tx.all<SubscriptionRow>(sql`
        update subscriptions set owner = ${this.owner}, lease_until = ${tx.now} + ${LEASE_MS}
        where num in (select num from subscriptions where ${tx.oneOf(sql`num`, nums)} and ${IS_ACTIVE}
          and ${isAvailableTo(tx, this.owner)} ${tx.skipLocked})
        returning *`);
      return { held, sendUntil: until, epoch: tx.epoch };
    });
  }

  /** Extends those that nobody has taken over, and counts the workers that are alive. */
  renew(nums: number[]): Promise<Leased<number> & { workers: number }> {
    return this.#write(async (tx) => {
      const until = sendUntil();
      const held = await tx.all<{
        num: number;
      }>(sql`update subscriptions set lease_until = ${tx.now} + ${LEASE_MS}
        where ${tx.oneOf(sql`num`, nums)} and owner = ${this.owner} returning num`);
      await tx.run(sql`insert into fanout_workers (id, seen_until) values (${this.owner}, ${tx.now} + ${LEASE_MS})
        on conflict (id) do update set seen_until = excluded.seen_until`);
      const alive = await tx.all(
        sql`select 1 from fanout_workers where not ${hasLapsed(tx, 'seen_until', LEASE_MS)}`,
      );
      return { held: held.map(({ num }) => num), sendUntil: until, workers: alive.length };
    });
  }

  record(batch: Omit<ResultBatch, 'owner'>): Promise<SubscriptionRow[]> {
    return this.#write((tx) => record(tx, { ...batch, owner: this.owner }));
  }

  rewindSchedule(num: number): Promise<void> {
    return this.#write((tx) => rewindSchedule(tx, num, clock.wall()));
  }

  async release(nums: number[]): Promise<void> {
    await this.#write((tx) =>
      tx.run(
        sql`update subscriptions set owner = null where ${tx.oneOf(sql`num`, nums)} and owner = ${this.owner}`,
      ),
    );
  }

  releaseAll(): Promise<void> {
    return this.#write(async (tx) => {
      await tx.run(sql`update subscriptions set owner = null where owner = ${this.owner}`);
      await tx.remove(workers, [{ id: this.owner }]);
    });
  }

  #write: Store['transaction'] = (work) => this.#writing.run(() => this.store.transaction(work));
}
