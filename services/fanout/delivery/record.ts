import sql from 'sql-template-tag';
import { clock } from '../../../lib/clock.js';
import type { Transaction } from '../../../lib/store/store.js';
import { WITH_LATEST_DEFERRED } from '../attempts.js';
import { NO_HOLD } from '../hold.js';
import { reconcile, saveOutcomes, type Outcome } from '../outcomes.js';
import { updateHealth } from '../policy.js';
import { IS_RETRYING, subscriptions, type SubscriptionRow } from '../tables.js';
import type { FlowControl } from './flow-control.js';
import type { Result } from './result.js';

/** What one sender has to record. */
export interface Report {
  /** The subscription's id. */
  id: string;
  results: Result[];
  /** The earliest epoch of the store in which one of these deliveries may have been read. */
  epoch: number;
  nextSendAt: number;
  /** What the answers have done to the hold, and the revision of the subscription from which that started. */
  hold: { revision: number; flow: FlowControl } | undefined;
}

export interface ResultBatch {
  /** The same each time that this batch is tried. */
  id: string;
  owner: string;
  /** By subscription. */
  reports: Map<number, Report>;
}

/**
 * After a failover or a restore, the store may no longer have the messages that these results are about. Such
 * results are dropped, and the dispatcher queues their events again. A delivered result is checked only if the
 * epoch has changed, which saves a query in the usual case. A retry is always checked, because without its message
 * it would stay due for ever.
 */
async function findLost(tx: Transaction, reports: Report[]): Promise<Set<Result>> {
  const doubtful = reports.flatMap((report) =>
    report.epoch === tx.epoch ? report.results.filter(({ row }) => row.status === 'pending') : report.results,
  );
  if (doubtful.length === 0) return new Set();
  const seqs = [...new Set(doubtful.map(({ row }) => row.seq))];
  const stored = await tx.all<{ seq: number; event_id: string }>(
    sql`select seq, event_id from messages where ${tx.oneOf(sql`seq`, seqs)}`,
  );
  const eventIds = new Map(stored.map(({ seq, event_id }) => [seq, event_id]));
  return new Set(doubtful.filter(({ row, eventId }) => eventIds.get(row.seq) !== eventId));
}

/** Brings a subscription's row up to date with its sender's report, in place. */
function applyReport(subscription: SubscriptionRow, { results, nextSendAt, hold }: Report): void {
  for (const { row, failure, deferral, url } of results) {
    updateHealth(subscription, row.status, failure, row.attempted_at);
    if (url !== subscription.url) continue;
    if (row.status === 'delivered') subscription.confirmed = 1;
    if (deferral === 'gone') subscription.disabled = 1;
  }
  subscription.next_send_at = nextSendAt;
  // A change through the API wins, since it may have been made to end the hold.
  if (hold?.revision === subscription.revision) Object.assign(subscription, hold.flow.state);
  if (subscription.confirmed && subscription.hold_reason === 'unconfirmed')
    Object.assign(subscription, NO_HOLD);
}

/**
 * Once a subscriber is known to be down, the attempts that showed it were not their events' fault. Each gets its
 * attempt back and is due again, so that it can be a probe, and goes out as soon as the subscriber is back.
 */
async function deferFailedAttempts(tx: Transaction, { num, failing_since }: SubscriptionRow): Promise<void> {
  const now = clock.wall();
  await tx.run(sql`update deliveries set attempts = ${WITH_LATEST_DEFERRED},
      next_attempt_at = case when next_attempt_at > ${now} then ${now} else next_attempt_at end
    where subscription = ${num} and ${IS_RETRYING} and attempted_at >= ${failing_since ?? now}`);
}

/**
 * Writes the results for the subscriptions that `owner` still holds, and drops the rest: their new owner
 * makes those attempts again. Returns the subscriptions that this has switched off.
 */
export async function record(
  tx: Transaction,
  { id, owner, reports }: ResultBatch,
): Promise<SubscriptionRow[]> {
  // Also locks the rows, against a takeover and against the API.
  const held = await tx.all<SubscriptionRow>(sql`update subscriptions set last_batch = ${id}
    where ${tx.oneOf(sql`num`, [...reports.keys()])} and owner = ${owner} and deleted = 0
      and coalesce(last_batch, '') <> ${id} returning *`);
  const reported = held.flatMap((subscription) => {
    const report = reports.get(subscription.num);
    return report?.id === subscription.id ? [{ subscription, report }] : [];
  });
  const lost = await findLost(
    tx,
    reported.map(({ report }) => report),
  );

  const disabled: SubscriptionRow[] = [];
  const down: SubscriptionRow[] = [];
  const outcomes: Outcome[][] = [];
  for (const { subscription, report } of reported) {
    const known = lost.size === 0 ? report.results : report.results.filter((result) => !lost.has(result));
    const isCurrent = known.every(({ revision }) => revision === subscription.revision);
    outcomes.push(isCurrent ? known : await reconcile(tx, subscription, known));
    const before = { ...subscription };
    applyReport(subscription, report);
    const wasCounted = before.hold_reason !== 'down' || known.some(({ deferral }) => !deferral);
    if (subscription.hold_reason === 'down' && wasCounted) down.push(subscription);
    if (subscription.disabled === before.disabled) continue;
    subscription.revision++;
    disabled.push(subscription);
  }
  await saveOutcomes(tx, outcomes.flat());
  for (const subscription of down) await deferFailedAttempts(tx, subscription);
  await tx.write(subscriptions, held, 'replace');
  return disabled;
}
