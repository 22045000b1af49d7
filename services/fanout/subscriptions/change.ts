// Writes a change to a subscription, with all that follows from it for its deliveries.
import sql from 'sql-template-tag';
import { clock } from '../../../lib/clock.js';
import { RequestError } from '../../../lib/errors.js';
import type { Store, Transaction } from '../../../lib/store/store.js';
import { IS_DEFERRED } from '../attempts.js';
import { lockDispatcher } from '../dispatcher.js';
import { NO_HOLD } from '../hold.js';
import { buildQueues, dissolveQueues } from '../key-queues.js';
import { giveLeasedRows } from '../pull/leases.js';
import { PARKED, subscriptions, type SubscriptionRow } from '../tables.js';
import { theSubscription } from './queries.js';

export const FRESH_START = { disabled: 0, consecutive_failures: 0, failing_since: null };
/** After a 410 the other events go first, which shows whether the subscriber refuses only that one. */
const HEAD_START_MS = 1000;

export type Change = (
  row: SubscriptionRow,
  tx: Transaction,
) => Partial<SubscriptionRow> | Promise<Partial<SubscriptionRow>>;

/** When a change ends a hold or switches the subscription on again, the deliveries that met it are due again. */
async function wakeDeferred(tx: Transaction, before: SubscriptionRow, after: SubscriptionRow): Promise<void> {
  const isEnabled = before.disabled > after.disabled;
  if (!isEnabled && (before.hold_reason === null || after.hold_reason !== null)) return;
  const dueAt = clock.wall() + (isEnabled ? HEAD_START_MS : 0);
  await tx.run(sql`update deliveries set next_attempt_at = ${dueAt}
    where subscription = ${after.num} and ${IS_DEFERRED} and next_attempt_at < ${PARKED}`);
}

/** Returns the row as it is now. The caller holds the dispatcher's lock. */
export async function applyChange(tx: Transaction, id: string, change: Change): Promise<SubscriptionRow> {
  // Locks the row against its worker, and tells that worker to read it again.
  const row = theSubscription(
    await tx.all<SubscriptionRow>(sql`update subscriptions set revision = revision + 1
      where id = ${id} and deleted = 0 returning *`),
  );
  const changed = { ...row, ...(await change(row, tx)) };
  await tx.write(subscriptions, [changed], 'replace');
  await wakeDeferred(tx, row, changed);
  if (changed.ordered > row.ordered) {
    await giveLeasedRows(tx, row.num);
    await buildQueues(tx, changed);
  }
  if (changed.ordered < row.ordered) await dissolveQueues(tx, row.num);
  return changed;
}

export function changeSubscription(store: Store, id: string, change: Change): Promise<SubscriptionRow> {
  return store.transaction(async (tx) => {
    await lockDispatcher(tx);
    return applyChange(tx, id, change);
  });
}

/** Switches a disabled subscription on again, and ends a hold. It is no way around the challenge. */
export function sendingAgain(row: SubscriptionRow): Partial<SubscriptionRow> {
  if (row.config_file === 'removed')
    throw new RequestError(
      'conflict',
      'this subscription was removed from the config file: declare it there again',
    );
  return { ...NO_HOLD, ...(row.disabled ? FRESH_START : {}) };
}

/** Its secrets go at once. Its deliveries are cleared away in the background. */
export const removal: Change = async ({ num }, tx) => {
  await tx.run(sql`delete from replays where subscription = ${num}`);
  await tx.run(sql`delete from subscription_starts where subscription = ${num}`);
  await tx.run(sql`delete from pull_leases where subscription = ${num}`);
  return { deleted: 1, sealed: '', token_hash: '' };
};

/** Deletes the subscriptions that nobody has pulled for their `expires_after_seconds`. */
export async function removeExpired(store: Store): Promise<void> {
  const expired = sql`select id from subscriptions where deleted = 0 and expires_after_seconds is not null
    and coalesce(last_pull_at, created_at) + 1000 * expires_after_seconds < ${clock.wall()}`;
  if ((await store.all(expired)).length === 0) return;
  await store.transaction(async (tx) => {
    await lockDispatcher(tx);
    for (const { id } of await tx.all<{ id: string }>(expired)) await applyChange(tx, id, removal);
  });
}

/** The caller holds the dispatcher's lock. */
export async function checkNameIsFree(tx: Transaction, name: string): Promise<void> {
  const [other] = await tx.all<{ id: string }>(
    sql`select id from subscriptions where name = ${name} and deleted = 0 limit 1`,
  );
  if (other)
    throw new RequestError('conflict', `name ${JSON.stringify(name)} is taken, by subscription ${other.id}`);
}
