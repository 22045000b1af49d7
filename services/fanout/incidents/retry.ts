// Sending now what a subscription is owed. What waits for a retry becomes due. The store keeps no body of a delivery
// that has ended, so those events are read from the log again, by a replay.
import sql from 'sql-template-tag';
import { clock } from '../../../lib/clock.js';
import type { Runtime } from '../../../lib/consumer/consumer.js';
import { findEvent } from '../../../lib/consumer/event-index.js';
import type { EventRow } from '../../../lib/consumer/tables.js';
import { RequestError } from '../../../lib/errors.js';
import type { Queries, Transaction } from '../../../lib/store/store.js';
import { SKIP_REASON } from '../deletions.js';
import { deliveriesTo } from '../delivery-log.js';
import { letDispatcherCatchUp } from '../dispatcher.js';
import { unattemptedRow } from '../key-queues.js';
import { sweepLeases } from '../pull/sweep.js';
import { enqueue, leaveChunks, type Outgoing } from '../queue.js';
import { History, NO_FILTER, type Scope } from '../replay/history.js';
import { addReplay, checkRoom, scopeOf } from '../replay/replays.js';
import { changeSubscription, sendingAgain } from '../subscriptions/change.js';
import { findSubscription } from '../subscriptions/queries.js';
import { deliveries, IS_RETRYING, PARKED, type SubscriptionRow } from '../tables.js';
import { writeOff } from '../undelivered.js';

export function noSuchEvent(): RequestError {
  return new RequestError('not_found', 'this subscription has no event with this id');
}

export async function eventOf(db: Queries, { source }: SubscriptionRow, eventId: string): Promise<EventRow> {
  const event = await findEvent(db, source, eventId);
  if (!event) throw noSuchEvent();
  return event;
}

/** `confined` is a request with the subscription's own token, which reaches only what its filter and `from` allow. */
function historyOf(runtime: Runtime, row: SubscriptionRow, scope: Scope, confined: boolean): History {
  return new History(runtime, { ...row, events: confined ? row.events : NO_FILTER }, scope);
}

/** Attempts now all that waits for a retry or is undelivered. Returns how many events those are. */
export async function retryAll(runtime: Runtime, id: string, confined: boolean): Promise<{ count: number }> {
  const { store, log } = runtime;
  const subscription = await findSubscription(store, id);
  const scope = scopeOf({ only_failed: true }, subscription, confined);
  await letDispatcherCatchUp(runtime);
  await sweepLeases(store);
  const undelivered = await historyOf(runtime, subscription, scope, confined).countAtMost();
  const ends = await log.bounds();
  let retrying = 0;
  await changeSubscription(store, id, async (row, tx) => {
    const changes = sendingAgain(row);
    const now = clock.wall();
    retrying = await tx.run(sql`update deliveries
      set next_attempt_at = case when next_attempt_at > ${now} then ${now} else next_attempt_at end
      where subscription = ${row.num} and ${IS_RETRYING}`);
    const subscription_events = confined ? row.events : NO_FILTER;
    // After a second click, the replay of the first does it all if it has not begun.
    const same = await tx.all(sql`select 1 from replays where subscription = ${row.num} and state = 'running'
      and stretches is null and only_failed = 1 and events is null and until is null
      and coalesce(since, 0) = ${scope.since ?? 0} and subscription_events = ${subscription_events}`);
    if (undelivered > 0 && same.length === 0) {
      await checkRoom(tx, row.num);
      await addReplay(tx, row.num, { ...scope, subscription_events }, ends);
    }
    return changes;
  });
  return { count: retrying + undelivered };
}

/** Puts a delivery before all others that are due. It may be in a chunk, or have a row. */
async function putFirst(
  tx: Transaction,
  subscription: number,
  seq: number,
  chunk: number | null,
): Promise<void> {
  const [earliest] = await tx.all<{ at: number | null }>(sql`select min(next_attempt_at) as at from deliveries
    where subscription = ${subscription} and next_attempt_at is not null`);
  const dueAt = Math.min(earliest?.at ?? Infinity, clock.wall()) - 1;
  if (chunk === null) {
    await tx.run(
      sql`update deliveries set next_attempt_at = ${dueAt} where subscription = ${subscription} and seq = ${seq}`,
    );
    return;
  }
  await tx.write(deliveries, [unattemptedRow(subscription, seq, dueAt)], 'fail');
  await leaveChunks(tx, new Map([[subscription, [{ seq, chunk }]]]));
}

/** Returns false if no delivery of the event is pending. */
async function hurryPending(
  tx: Transaction,
  { num, ordered, backfill }: SubscriptionRow,
  event: EventRow,
): Promise<boolean> {
  const pending = (await deliveriesTo(tx, num, event)).find(({ row }) => !row || row.status === 'pending');
  if (!pending) return false;
  const { summary, row, chunk } = pending;
  const isInOrder = ordered === 1 && (summary.replay === null || summary.replay === backfill);
  if (row ? row.next_attempt_at === PARKED : isInOrder) {
    throw new RequestError(
      'conflict',
      'this event waits for its turn in the order of its key: retry or skip the one that holds the key up',
    );
  }
  await putFirst(tx, num, summary.seq, chunk);
  return true;
}

async function queueAgain(tx: Transaction, num: number, event: Outgoing): Promise<void> {
  const scope = { since: null, until: null, events: null, only_failed: 0 };
  const { id } = await addReplay(tx, num, { ...scope, event_id: event.id, stretches: '[]', queued: 1 }, []);
  const seq = await enqueue(tx, [{ event, subscriptions: [num] }], id);
  await putFirst(tx, num, seq, seq);
}

/** Sends one event now, whatever became of it. */
export async function retryEvent(
  runtime: Runtime,
  id: string,
  eventId: string,
  confined: boolean,
): Promise<{ count: number }> {
  const { store } = runtime;
  const subscription = await findSubscription(store, id);
  await letDispatcherCatchUp(runtime);
  const indexed = await eventOf(store, subscription, eventId);
  const event = await historyOf(runtime, subscription, scopeOf({}, subscription, confined), confined).readOne(
    indexed,
  );
  if (event === undefined) throw noSuchEvent();
  await changeSubscription(store, id, async (row, tx) => {
    // A subscriber that is down is probed with this event, and is not sent its whole backlog.
    const probe = row.hold_reason === 'down' ? { hold_reason: row.hold_reason } : {};
    const changes = { ...sendingAgain(row), ...probe };
    if (await hurryPending(tx, row, indexed)) return changes;
    if (event !== 'withheld') {
      await queueAgain(tx, row.num, event);
      return changes;
    }
    const seqs = (await deliveriesTo(tx, row.num, indexed)).map(({ summary }) => summary.seq);
    await writeOff(tx, row.num, { which: tx.oneOf(sql`seq`, seqs), reason: SKIP_REASON, limit: 1 });
    return {};
  });
  if (event === 'withheld') throw new RequestError('gone', `this event is not sent, since ${SKIP_REASON}`);
  return { count: 1 };
}
