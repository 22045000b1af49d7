import { randomBytes } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import sql, { type Sql } from 'sql-template-tag';
import { clock } from '../../../lib/clock.js';
import type { Runtime } from '../../../lib/consumer/consumer.js';
import { RequestError } from '../../../lib/errors.js';
import { mapPage, page, type Page, type PageRequest } from '../../../lib/store/paging.js';
import type { Transaction } from '../../../lib/store/store.js';
import { instantOf, isoTime } from '../../../lib/time.js';
import { lockDispatcher, waitForDispatcher, type LogEnds } from '../dispatcher.js';
import { checkRules, type Rule } from '../filter.js';
import { stopOf, type Stop } from '../hold.js';
import { findSubscription, theSubscription } from '../subscriptions/queries.js';
import { IS_PENDING, replays, subscriptions } from '../tables.js';
import type { ReplayRow, SubscriptionRow } from '../tables.js';
import { cancelReplay } from './cancel.js';
import { History, type Scope } from './history.js';
import { lengthOf, nextRange, progressOf, type ReplayRange } from './ranges.js';

const MOST_RUNNING = 10;
/**
 * A count reads the events themselves for this long. After that it uses the index, which gives only an upper bound.
 */
const EXACT_COUNT_MS = 1000;
const EXACT_COUNT_RECORDS = 50_000;

export interface ReplayRequest {
  since?: string;
  until?: string;
  events?: unknown;
  only_failed?: boolean;
}

export interface Replay {
  id: string;
  state: ReplayRow['state'];
  since: string | null;
  until: string | null;
  events: Rule[] | null;
  only_failed: boolean;
  event_id: string | null;
  read: number;
  total: number | null;
  queued: number;
  waiting: number;
  retrying: number;
  delivered: number;
  failed: number;
  skipped: number;
  problem: string | null;
  hold: Stop | null;
  created_at: string;
  finished_at: string | null;
}

type Counted = ReplayRow & { waiting: number };

function replaysOf(num: number): Sql {
  return sql`select replays.*, (select coalesce(sum(waiting), 0) from delivery_queue
      where delivery_queue.subscription = ${num} and replay is not null and replay = replays.id)
    + case when state <> 'running' then 0 else (select count(*) from deliveries
      where deliveries.subscription = ${num} and ${IS_PENDING} and attempts = '[]'
        and (select replay from messages where messages.seq = deliveries.seq) = replays.id) end as waiting
    from replays where subscription = ${num}`;
}

function toReplay(row: Counted, subscription: SubscriptionRow): Replay {
  const ranges = JSON.parse(row.stretches ?? 'null') as ReplayRange[] | null;
  const { queued, waiting, delivered, failed, skipped } = row;
  return {
    id: row.id,
    state: row.state,
    since: isoTime(row.since),
    until: isoTime(row.until),
    events: JSON.parse(row.events ?? 'null') as Rule[] | null,
    only_failed: row.only_failed === 1,
    event_id: row.event_id,
    read: progressOf(ranges ?? []),
    total: ranges && lengthOf(ranges),
    queued,
    waiting,
    retrying: row.state === 'cancelled' ? 0 : Math.max(queued - waiting - delivered - failed - skipped, 0),
    delivered,
    failed,
    skipped,
    problem: row.problem,
    hold: row.state === 'running' ? stopOf(subscription, clock.wall()) : null,
    created_at: isoTime(row.created_at),
    finished_at: isoTime(row.finished_at),
  };
}

/** `confined` is a request with the subscription's own token, which reaches no further back than its `from`. */
export function scopeOf(request: ReplayRequest, { from_at }: SubscriptionRow, confined: boolean): Scope {
  const floor = confined && from_at > 0 ? from_at : null;
  const since = request.since === undefined ? floor : instantOf('since', request.since);
  const until = request.until === undefined ? null : instantOf('until', request.until);
  if (floor !== null && ((since ?? floor) < floor || (until ?? Infinity) <= floor)) {
    throw new RequestError('forbidden', `replaying from before ${isoTime(floor)} needs the admin token`);
  }
  if (since !== null && until !== null && since > until) {
    throw new RequestError('unprocessable', 'since must not be after until');
  }
  const events = request.events === undefined ? null : JSON.stringify(checkRules(request.events));
  return { since, until, events, only_failed: Number(request.only_failed ?? false) };
}

/** The replay keeps the filter that the subscription has now. The caller holds the dispatcher's lock. */
export async function addReplay(
  tx: Transaction,
  num: number,
  scope: Scope & Partial<ReplayRow>,
  ends: LogEnds,
): Promise<ReplayRow> {
  const subscription = theSubscription(await tx.find(subscriptions, [{ num }]));
  const row: ReplayRow = {
    id: `rpl_${randomBytes(12).toString('hex')}`,
    subscription: num,
    state: 'running',
    ends: JSON.stringify(ends.map(({ partition, end }) => ({ partition, end }))),
    stretches: null,
    queued: 0,
    problem: null,
    created_at: clock.wall(),
    finished_at: null,
    subscription_events: subscription.events,
    delivered: 0,
    failed: 0,
    skipped: 0,
    event_id: null,
    ...scope,
  };
  await tx.write(replays, [row], 'fail');
  return row;
}

/** Refuses if too many replays are running. Those of single events do not count. */
export async function checkRoom(tx: Transaction, num: number): Promise<void> {
  const running = await tx.all(
    sql`select 1 from replays where subscription = ${num} and state = 'running' and event_id is null`,
  );
  if (running.length < MOST_RUNNING) return;
  throw new RequestError(
    'conflict',
    `${MOST_RUNNING} replays to this subscription are running: wait, or cancel one`,
  );
}

/** Starts, counts, lists and cancels replays. The feeder does the work. */
export class Replays {
  constructor(private readonly runtime: Runtime) {}

  async start(id: string, request: ReplayRequest, confined: boolean): Promise<Replay> {
    const ends = await this.runtime.log.bounds();
    return this.runtime.store.transaction(async (tx) => {
      await lockDispatcher(tx);
      const subscription = await findSubscription(tx, id);
      const { num } = subscription;
      const scope = scopeOf(request, subscription, confined);
      await checkRoom(tx, num);
      return toReplay({ ...(await addReplay(tx, num, scope, ends)), waiting: 0 }, subscription);
    });
  }

  /** How many events a replay would send. Where it is not `exact`, it is the most that there can be. */
  async count(
    id: string,
    request: ReplayRequest,
    confined: boolean,
  ): Promise<{ count: number; exact: boolean }> {
    const subscription = await findSubscription(this.runtime.store, id);
    const history = new History(this.runtime, subscription, scopeOf(request, subscription, confined));
    const ranges = await history.plan(await waitForDispatcher(this.runtime));
    const affordable = request.only_failed || lengthOf(ranges) <= EXACT_COUNT_RECORDS;
    let count = 0;
    for (const deadline = clock.monotonic() + EXACT_COUNT_MS; affordable; await setImmediate()) {
      const range = nextRange(ranges);
      if (!range) return { count, exact: true };
      if (clock.monotonic() > deadline) break;
      count += (await history.read(range)).events.length;
    }
    return { count: await history.countAtMost(), exact: false };
  }

  /** Newest first. */
  async list(id: string, request: PageRequest): Promise<Page<Replay>> {
    const { store } = this.runtime;
    const subscription = await findSubscription(store, id);
    const query = replaysOf(subscription.num);
    const order = { created_at: 'int', id: 'text' } as const;
    const rows = await page<Counted>(store, { query, order, descending: true }, request);
    return mapPage(rows, (row) => toReplay(row, subscription));
  }

  async get(id: string, replayId: string): Promise<Replay> {
    const { store } = this.runtime;
    const subscription = await findSubscription(store, id);
    const query = replaysOf(subscription.num);
    const [row] = await store.all<Counted>(sql`${query} and id = ${replayId}`);
    if (!row) throw new RequestError('not_found', 'this subscription has no replay with this id');
    return toReplay(row, subscription);
  }

  async cancel(id: string, replayId: string): Promise<Replay> {
    await this.runtime.store.transaction(async (tx) => {
      await lockDispatcher(tx);
      const { num } = await findSubscription(tx, id);
      await cancelReplay(tx, num, replayId);
    });
    return this.get(id, replayId);
  }
}
