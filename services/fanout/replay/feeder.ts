import sql, { type Sql } from 'sql-template-tag';
import { sleep } from '../../../lib/async/sleep.js';
import { Wakeup } from '../../../lib/async/wakeup.js';
import { supervise, type Loop } from '../../../lib/async/supervise.js';
import { clock } from '../../../lib/clock.js';
import type { Runtime } from '../../../lib/consumer/consumer.js';
import { describeError } from '../../../lib/errors.js';
import type { Queries } from '../../../lib/store/store.js';
import { IS_DEFERRED } from '../attempts.js';
import { findStoredBodies, lockPruning } from '../bodies.js';
import { SKIP_REASON } from '../deletions.js';
import { isAvailableTo } from '../delivery/leases.js';
import { dispatched, hasReached, lockDispatcher, type LogEnds } from '../dispatcher.js';
import { enqueue } from '../queue.js';
import { IS_ACTIVE, IS_PENDING, PARKED, type ReplayRow, type SubscriptionRow } from '../tables.js';
import { lockSubscription } from '../subscriptions/queries.js';
import { writeOff } from '../undelivered.js';
import { History, type Read } from './history.js';
import { nextRange, type ReplayRange } from './ranges.js';

const IDLE_MS = 500;
const WAITING_MS = 50;
const RETRY_MS = 1000;
/** A step that takes longer than this goes on in the background, and the next replay takes its turn. */
const TURN_MS = 1000;
/** No more history is read for a subscriber that has this much of it waiting, in deliveries or in bytes. */
const WINDOW = 2000;
const WINDOW_BYTES = 8 * 1024 * 1024;

type Job = ReplayRow &
  Pick<SubscriptionRow, 'source' | 'kind' | 'hold_reason' | 'backfill'> & {
    own_events: string;
    waiting: number;
    waiting_bytes: number;
    retrying: number;
  };

/** A paused subscription's replay stands still. One that is being sent to is left to the worker that sends. */
function jobsFor({ store }: Runtime, owner: string): Promise<Job[]> {
  const queued = sql`from delivery_queue
    where delivery_queue.subscription = num and replay is not null and replay = replays.id`;
  return store.all(sql`select replays.*, source, kind, hold_reason, backfill,
      coalesce(subscription_events, subscriptions.events) as own_events,
      (select coalesce(sum(waiting), 0) ${queued}) as waiting,
      (select coalesce(sum(bytes), 0) ${queued}) as waiting_bytes,
      (select count(*) from (select 1 from deliveries where failing_since is not null
        and deliveries.subscription = num and next_attempt_at is not null and next_attempt_at < ${PARKED}
        limit ${WINDOW}) due) as retrying
    from replays join subscriptions on num = replays.subscription
    where state = 'running' and ${IS_ACTIVE} and ${isAvailableTo(store, owner)}`);
}

/**
 * A condition on `replays`: the replay is where `job` found it. It is not if another worker has moved it on, if it
 * was cancelled, or if the store has gone back in time.
 */
function isUnchanged({ id, stretches }: Job): Sql {
  return sql`id = ${id} and state = 'running' and coalesce(stretches, '') = ${stretches ?? ''}`;
}

const NOTHING: Read = { events: [], withheld: [] };

/** Queues what was read, and moves the replay on. */
async function save(
  { store }: Runtime,
  job: Job,
  ranges: ReplayRange[],
  { events, withheld }: Read,
): Promise<void> {
  await store.transaction(async (tx) => {
    // This lock comes first, so that waiting for it does not hold up the dispatcher.
    await lockPruning(tx);
    const stored = await findStoredBodies(tx, events);
    await lockDispatcher(tx);
    // A worker locks this row before the replay's, so the same order is kept here.
    if (withheld.length > 0) await lockSubscription(tx, job.subscription);
    // Checked again, because the store may have gone back in time since the ranges were planned.
    if (job.stretches === null && !(await canBegin(tx, job))) return;
    const moved = await tx.run(sql`update replays
      set stretches = ${JSON.stringify(ranges)}, queued = queued + ${events.length}, problem = null
      where ${isUnchanged(job)}`);
    if (moved === 0) return;
    const subscriptions = [job.subscription];
    const addressed = events.map((event) => ({ event, subscriptions, storedIn: stored.get(event) }));
    await enqueue(tx, addressed, job.id);
    if (withheld.length === 0) return;
    await writeOff(tx, job.subscription, {
      which: tx.oneOf(sql`seq`, withheld),
      reason: SKIP_REASON,
      limit: withheld.length,
    });
  });
}

function hasChunks({ id, subscription }: Job): Sql {
  return sql`exists (select 1 from delivery_queue where subscription = ${subscription} and replay is not null and replay = ${id})`;
}

async function canBegin(db: Queries, job: Job): Promise<boolean> {
  return hasReached(await dispatched(db), JSON.parse(job.ends) as LogEnds);
}

/** Whether one of its deliveries has a row, and still waits for an attempt that counts. */
async function hasUnattempted({ store }: Runtime, { id, subscription }: Job): Promise<boolean> {
  const deferred =
    await store.all(sql`select 1 from deliveries where subscription = ${subscription} and ${IS_PENDING}
    and (attempts = '[]' or ${IS_DEFERRED})
    and (select replay from messages where messages.seq = deliveries.seq) = ${id} limit 1`);
  return deferred.length > 0;
}

/** One step of one replay. Returns whether there was one to take. */
async function advance(runtime: Runtime, job: Job): Promise<boolean> {
  const { store } = runtime;
  const { subscription: num, source, kind, own_events: events } = job;
  const history = new History(runtime, { num, source, kind, events }, job);
  if (job.stretches === null) {
    if (!(await canBegin(store, job))) return false;
    await save(runtime, job, await history.plan(JSON.parse(job.ends) as LogEnds), NOTHING);
    return true;
  }

  const ranges = JSON.parse(job.stretches) as ReplayRange[];
  const range = nextRange(ranges);
  if (!range) {
    if (job.waiting > 0) return false;
    if (job.backfill === job.id) {
      await store.transaction((tx) =>
        tx.run(sql`update subscriptions set backfill = null, revision = revision + ordered
          where num = ${num} and exists (select 1 from replays where ${isUnchanged(job)}) and not ${hasChunks(job)}`),
      );
    }
    if (await hasUnattempted(runtime, job)) return false;
    await store.transaction((tx) =>
      tx.run(sql`update replays set state = 'completed', problem = null, finished_at = ${clock.wall()}
        where ${isUnchanged(job)} and not ${hasChunks(job)}`),
    );
    return true;
  }
  // A subscriber that is down is not keeping up, however fast it refuses.
  if (job.waiting + job.retrying >= WINDOW || job.waiting_bytes >= WINDOW_BYTES) return false;
  await save(runtime, job, ranges, await history.read(range));
  return true;
}

/** If the store cannot take the problem either, it is shown after a later try. */
async function showProblem({ store, logger }: Runtime, job: Job, error: unknown): Promise<void> {
  const problem = describeError(error);
  if (problem === job.problem) return;
  logger.error({ replay: job.id }, `a replay is held up, and will be tried again: ${problem}`);
  await store
    .transaction((tx) => tx.run(sql`update replays set problem = ${problem} where ${isUnchanged(job)}`))
    .catch(() => undefined);
}

/**
 * Turns running replays into deliveries, as fast as their subscribers take them. They take one step each in turn.
 * A step that fails or is slow holds up only its own replay.
 */
export function startFeeder(runtime: Runtime, worker: { owner: string; wake(): void }): Loop {
  /** By replay: the steps under way. A failed one stays here until its replay may be tried again. */
  const steps = new Map<string, Promise<boolean>>();

  async function step(job: Job, signal: AbortSignal, onFailure: () => void): Promise<boolean> {
    try {
      return await advance(runtime, job);
    } catch (error) {
      onFailure();
      await showProblem(runtime, job, error);
      await sleep(RETRY_MS, signal);
      return false;
    }
  }

  const loop = supervise(runtime.logger.child({ task: 'replay' }), async (signal) => {
    const busy = new Set(steps.keys());
    const jobs = await jobsFor(runtime, worker.owner);
    let moved = false;
    for (const job of jobs.filter(({ id }) => !busy.has(id))) {
      if (signal.aborted) return;
      const turnOver = new Wakeup();
      const running = step(job, signal, () => turnOver.notify());
      steps.set(job.id, running);
      void running.then((advanced) => {
        steps.delete(job.id);
        moved ||= advanced;
        turnOver.notify();
      });
      await turnOver.wait(TURN_MS, signal);
    }
    if (moved) return worker.wake();
    const isMoving = jobs.some(
      ({ problem, hold_reason, retrying, waiting, stretches }) =>
        !problem && !hold_reason && retrying < WINDOW && (waiting > 0 || stretches === null),
    );
    await sleep(isMoving ? WAITING_MS : IDLE_MS, signal);
  });
  return {
    problem: () => loop.problem(),
    async stop(): Promise<void> {
      await loop.stop();
      await Promise.all(steps.values());
    },
  };
}
