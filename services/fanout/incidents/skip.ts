// Giving up on events: an undelivered one is written off, and a pending one is never sent. Both free their key.
import { setImmediate } from 'node:timers/promises';
import sql from 'sql-template-tag';
import { clock } from '../../../lib/clock.js';
import { RequestError } from '../../../lib/errors.js';
import type { Store, Transaction } from '../../../lib/store/store.js';
import { deliveriesTo } from '../delivery-log.js';
import { lockDispatcher } from '../dispatcher.js';
import { unattemptedRow } from '../key-queues.js';
import { saveOutcomes, skippedOutcome } from '../outcomes.js';
import { cancelReplay } from '../replay/cancel.js';
import { changeSubscription } from '../subscriptions/change.js';
import { findSubscription, lockSubscription } from '../subscriptions/queries.js';
import { IS_RETRYING, IS_UNDELIVERED, type SubscriptionRow } from '../tables.js';
import { writeOff } from '../undelivered.js';
import { eventOf, noSuchEvent } from './retry.js';

const WRITTEN_OFF = 'an operator wrote it off';
const SKIPPED = 'an operator skipped it';
const ROWS_A_STEP = 2000;

/** Once nothing that has failed is left, the subscription is no longer failing. */
async function healthAfterSkipping(tx: Transaction, num: number): Promise<Partial<SubscriptionRow>> {
  for (const condition of [IS_UNDELIVERED, IS_RETRYING]) {
    const left = await tx.all(
      sql`select 1 from deliveries where subscription = ${num} and ${condition} limit 1`,
    );
    if (left.length > 0) return {};
  }
  return { consecutive_failures: 0, failing_since: null };
}

/** An event that is written off must not be sent by an earlier retry of it. */
async function cancelRetries(tx: Transaction, num: number): Promise<void> {
  await lockDispatcher(tx);
  const retries = await tx.all<{ id: string }>(sql`select id from replays where subscription = ${num}
    and (state = 'running' or (state = 'completed' and queued > delivered + failed + skipped))
    and (only_failed = 1 or event_id in (select (select event_id from messages where messages.seq = deliveries.seq)
      from deliveries where subscription = ${num} and ${IS_UNDELIVERED}))`);
  for (const { id } of retries) await cancelReplay(tx, num, id);
}

/** Writes off every event that is undelivered now. Those that fail meanwhile stay. */
export async function writeOffAll(store: Store, id: string): Promise<{ count: number }> {
  const { num } = await findSubscription(store, id);
  await store.transaction((tx) => cancelRetries(tx, num));
  const which = sql`attempted_at <= ${clock.wall()}`;
  let count = 0;
  for (let step = ROWS_A_STEP; step === ROWS_A_STEP; count += step, await setImmediate()) {
    step = await store.transaction(async (tx) => {
      await lockSubscription(tx, num);
      return writeOff(tx, num, { which, reason: WRITTEN_OFF, limit: ROWS_A_STEP });
    });
  }
  await changeSubscription(store, id, (_, tx) => healthAfterSkipping(tx, num));
  return { count };
}

/** A request for the event that is under way is not stopped. */
export async function skipEvent(store: Store, id: string, eventId: string): Promise<{ count: number }> {
  await changeSubscription(store, id, async (subscription, tx) => {
    const { num } = subscription;
    const found = await deliveriesTo(tx, num, await eventOf(tx, subscription, eventId));
    if (found.length === 0) throw noSuchEvent();
    const which = tx.oneOf(
      sql`seq`,
      found.map(({ summary }) => summary.seq),
    );
    const writtenOff = await writeOff(tx, num, { which, reason: WRITTEN_OFF, limit: found.length });
    const outcomes = found.flatMap(
      ({ summary: { seq, replay }, chunk, row = unattemptedRow(num, seq, 0) }) =>
        row.status === 'pending' ? skippedOutcome({ row, chunk, replay }, SKIPPED, clock.wall()) : [],
    );
    if (writtenOff + outcomes.length === 0)
      throw new RequestError('conflict', 'this event is neither pending nor undelivered');
    await saveOutcomes(tx, outcomes);
    return healthAfterSkipping(tx, num);
  });
  return { count: 1 };
}
