import sql from 'sql-template-tag';
import { Bell } from '../../../lib/async/bell.js';
import { supervise, type Loop } from '../../../lib/async/supervise.js';
import type { Runtime } from '../../../lib/consumer/consumer.js';
import { Refusal } from '../../../lib/errors.js';
import { dispatched, hasReached, lockDispatcher, type LogEnds } from '../dispatcher.js';
import { enqueue, type Outgoing } from '../queue.js';
import { IS_ACTIVE, type ReplayRow, type SubscriptionRow } from '../tables.js';
import { History, nextStretch, type Stretch } from './history.js';

const IDLE_MS = 500;
const WAITING_MS = 50;
/** No more history is read for a subscriber that has this much of it waiting, in deliveries or in bytes. */
const WINDOW = 2000;
const WINDOW_BYTES = 8 * 1024 * 1024;

type Job = ReplayRow &
  Pick<SubscriptionRow, 'source' | 'kind'> & {
    own_events: string;
    waiting: number;
    waiting_bytes: number;
    retrying: number;
  };

/** A paused subscription's replay stands still. One that is being sent to is left to the worker that sends. */
function jobsFor({ store }: Runtime, owner: string): Promise<Job[]> {
  const queued = sql`from delivery_queue
    where delivery_queue.subscription = num and replay is not null and replay = replays.id`;
  return store.all(sql`select replays.*, source, kind, subscriptions.events as own_events,
      (select coalesce(sum(waiting), 0) ${queued}) as waiting,
      (select coalesce(sum(bytes), 0) ${queued}) as waiting_bytes,
      (select count(*) from (select 1 from deliveries where failing_since is not null
        and deliveries.subscription = num and next_attempt_at is not null limit ${WINDOW}) due) as retrying
    from replays join subscriptions on num = replays.subscription
    where state = 'running' and ${IS_ACTIVE} and (owner is null or owner = ${owner} or lease_until < ${Date.now()})`);
}

/** Queues `events` and moves the replay on, unless another worker has done so or it has been cancelled. */
async function save({ store }: Runtime, job: Job, stretches: Stretch[], events: Outgoing[]): Promise<void> {
  await store.transaction(async (tx) => {
    await lockDispatcher(tx);
    const moved = await tx.run(sql`update replays
      set stretches = ${JSON.stringify(stretches)}, queued = queued + ${events.length}, problem = null
      where id = ${job.id} and state = 'running' and coalesce(stretches, '') = ${job.stretches ?? ''}`);
    if (moved === 0) return;
    const addressed = events.map((event) => ({ event, subscriptions: [job.subscription] }));
    await enqueue(tx, addressed, { replay: job.id, now: Date.now() });
  });
}

/** One step of one replay. Returns whether there was one to take. */
async function advance(runtime: Runtime, job: Job): Promise<boolean> {
  const { store, logger } = runtime;
  const { id, subscription: num, source, kind, own_events: events } = job;
  const history = new History(runtime, { num, source, kind, events }, job);
  if (job.stretches === null) {
    const ends = JSON.parse(job.ends) as LogEnds;
    if (!hasReached(await dispatched(store), ends)) return false;
    await save(runtime, job, await history.plan(ends), []);
    return true;
  }

  const stretches = JSON.parse(job.stretches) as Stretch[];
  const stretch = nextStretch(stretches);
  if (!stretch) {
    if (job.waiting > 0) return false;
    await store.transaction((tx) =>
      tx.run(sql`update replays set state = 'completed', finished_at = ${Date.now()}
        where id = ${id} and state = 'running'`),
    );
    return true;
  }
  // A subscriber that is down is not keeping up, however fast it refuses.
  if (job.waiting + job.retrying >= WINDOW || job.waiting_bytes >= WINDOW_BYTES) return false;
  try {
    await save(runtime, job, stretches, await history.read(stretch));
    return true;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (error.message === job.problem) return false;
    logger.error({ replay: id }, `a replay has stopped: ${error.message}`);
    await store.transaction((tx) =>
      tx.run(sql`update replays set problem = ${error.message} where id = ${id}`),
    );
    return false;
  }
}

/** Turns running replays into deliveries, as fast as their subscribers take them. */
export function startFeeder(runtime: Runtime, worker: { owner: string; wake(): void }): Loop {
  return supervise(runtime.logger.child({ task: 'replay' }), async (signal) => {
    const jobs = await jobsFor(runtime, worker.owner);
    let moved = false;
    for (const job of jobs) if (await advance(runtime, job)) moved = true;
    if (moved) return worker.wake();
    await new Bell().wait(
      jobs.some(({ problem, retrying }) => problem === null && retrying < WINDOW) ? WAITING_MS : IDLE_MS,
      signal,
    );
  });
}
