import { setImmediate } from 'node:timers/promises';
import sql from 'sql-template-tag';
import { within } from '../../lib/async/deadline.js';
import { retryFor } from '../../lib/async/retry.js';
import { clock } from '../../lib/clock.js';
import { getOrAdd, groupBy } from '../../lib/collections.js';
import { lockOf, type Consumer, type Runtime } from '../../lib/consumer/consumer.js';
import { loadGenerations, type Progress } from '../../lib/consumer/progress.js';
import { RequestError } from '../../lib/errors.js';
import type { Bounds } from '../../lib/log/event-log.js';
import type { LoggedEvent } from '../../lib/log/event.js';
import type { Queries, Transaction } from '../../lib/store/store.js';
import { rememberDeletions } from './deletions.js';
import { FilterIndex, type Filtering } from './filter-index.js';
import { enqueue, type Addressed } from './queue.js';
import { FANOUT, starts, type StartRow } from './tables.js';

export type LogEnds = Pick<Bounds, 'partition' | 'end'>[];

/** Matching pauses this often, so that the thread's other work goes on and the transaction never looks idle. */
const PAUSE_EVERY_MS = 200;
const CATCH_UP_MS = 5000;

/** By source. An index is compared with the store's filters before each use, so it is never out of date. */
const indexes = new Map<string, FilterIndex>();

/** The filters of the sources of these events. A subscription that is paused, pending or disabled is included. */
async function filtersFor(tx: Transaction, events: LoggedEvent[]): Promise<Map<string, FilterIndex>> {
  const sources = [...new Set(events.map(({ source }) => source))];
  const rows = await tx.all<Filtering & { source: string }>(sql`select num, source, kind, events
    from subscriptions where deleted = 0 and ${tx.oneOf(sql`source`, sources)} order by num`);
  const filters = new Map<string, FilterIndex>();
  for (const [source, subscriptions] of groupBy(rows, (row) => row.source)) {
    const known = indexes.get(source);
    const index = known?.isFor(subscriptions) ? known : new FilterIndex(subscriptions);
    indexes.set(source, index);
    filters.set(source, index);
  }
  return filters;
}

/** Decides which subscriptions get each event. `late` holds the subscriptions that begin further on in the log. */
async function address(
  tx: Transaction,
  events: LoggedEvent[],
  filters: Map<string, FilterIndex>,
  late: StartRow[],
): Promise<Addressed[]> {
  const startsIn = new Map<number, Map<number, number>>();
  for (const { log_partition, subscription, log_offset } of late) {
    getOrAdd(startsIn, log_partition, () => new Map()).set(subscription, log_offset);
  }
  const addressed: Addressed[] = [];
  let pausedAt = clock.monotonic();
  for (const event of events) {
    if (event.via === 'import') continue;
    const matched = filters.get(event.source)?.match(event) ?? [];
    const startOf = startsIn.get(event.partition);
    const subscriptions = startOf
      ? matched.filter((num) => event.offset >= (startOf.get(num) ?? 0))
      : matched;
    if (subscriptions.length > 0) addressed.push({ event, subscriptions });
    if (clock.monotonic() < pausedAt + PAUSE_EVERY_MS) continue;
    await Promise.all([tx.all(sql`select 1`), setImmediate()]);
    pausedAt = clock.monotonic();
  }
  return addressed;
}

/** Turns events into deliveries. It has no generations, so nothing can rebuild it and send them again. */
export const dispatcher: Consumer<LoggedEvent> = {
  name: FANOUT,
  version: 1,
  tables: [],

  understand(event) {
    if (event.bodyError !== undefined) throw new Error(event.bodyError);
    return event;
  },

  async apply(events, { tx }) {
    await rememberDeletions(tx, events);
    const filters = await filtersFor(tx, events);
    if (filters.size === 0) return;
    const late = await tx.all<StartRow>(sql`select * from subscription_starts`);
    await enqueue(tx, await address(tx, events, filters, late), null);

    // A start that has been reached is forgotten, so that it cannot hide events if the log is ever replaced.
    const last = new Map(events.map(({ partition, offset }) => [partition, offset]));
    const reached = late
      .filter(({ log_partition, log_offset }) => log_offset <= (last.get(log_partition) ?? -1) + 1)
      .map(({ subscription, log_partition }) => ({ subscription, log_partition }));
    await tx.remove(starts, reached);
  },
};

/** Keeps the dispatcher from handling events until the transaction ends. */
export function lockDispatcher(tx: Transaction): Promise<void> {
  return tx.lock(lockOf(FANOUT));
}

export async function dispatched(db: Queries): Promise<Progress> {
  return (await loadGenerations(db, FANOUT)).live.progress;
}

export function hasReached(progress: Progress, ends: LogEnds): boolean {
  return ends.every(({ partition, end }) => progress.next(partition) >= end);
}

export function dispatcherIsBehind(): RequestError {
  return new RequestError(
    'conflict',
    'the fanout service is behind the log or not running: see hooklog status',
  );
}

/** Waits a few seconds for the dispatcher to handle all that is in the log now. Returns the log's ends. */
export async function waitForDispatcher({ log, store }: Runtime): Promise<LogEnds> {
  const ends = await log.bounds();
  return retryFor(CATCH_UP_MS, async () => {
    if (hasReached(await dispatched(store), ends)) return ends;
    throw dispatcherIsBehind();
  });
}

/**
 * Call it before deliveries that have waited go out, so that the deletions which came meanwhile are known. It gives
 * up after a few seconds, because a log that is unreachable or has a gap must not stop all deliveries.
 */
export async function letDispatcherCatchUp(runtime: Runtime): Promise<void> {
  await within(CATCH_UP_MS, waitForDispatcher(runtime)).catch(() => undefined);
}

/**
 * Makes a new subscription's live events begin at `ends`, or where the dispatcher is if that is further on.
 * Returns those positions: all that lies before them is history. The caller holds the dispatcher's lock.
 */
export async function beginAt(tx: Transaction, subscription: number, ends: LogEnds): Promise<LogEnds> {
  const progress = await dispatched(tx);
  const ahead = ends
    .filter(({ partition, end }) => end > progress.next(partition))
    .map(({ partition, end }) => ({ subscription, log_partition: partition, log_offset: end }));
  await tx.write(starts, ahead, 'fail');
  return ends.map(({ partition, end }) => ({ partition, end: Math.max(end, progress.next(partition)) }));
}
