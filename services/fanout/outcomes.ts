import sql from 'sql-template-tag';
import { getOrAdd, groupBy } from '../../lib/collections.js';
import type { Transaction } from '../../lib/store/store.js';
import { checkBodiesLater } from './bodies.js';
import { placeOf, releaseHeads, reorderQueues } from './key-queues.js';
import { leaveChunks } from './queue.js';
import { deliveries, IS_UNDELIVERED, PARKED, replays } from './tables.js';
import type { DeliveryRow, DeliveryStatus, SubscriptionRow } from './tables.js';
import { supersedeFailures } from './undelivered.js';

export const CANCELLED = 'its replay was cancelled';

/** What has become of a delivery that was pending. */
export interface Outcome {
  /** With its place in its key's order, if it has one. That is stored only while it holds up the key. */
  row: DeliveryRow;
  /** The chunk that it leaves, if it had no row yet. */
  chunk: number | null;
  replay: string | null;
  /** Its event's key, in case the subscription has become ordered during the attempt. */
  key?: string;
}

/** The outcome of a delivery that ends with no further attempt. */
export function skippedOutcome({ row, chunk, replay }: Outcome, reason: string, now: number): Outcome {
  return {
    row: { ...row, status: 'skipped', attempted_at: now, next_attempt_at: null, reason },
    chunk,
    replay,
  };
}

/** An attempt that was under way when its replay was cancelled is the last. */
async function endCancelled(tx: Transaction, outcomes: Outcome[]): Promise<void> {
  const retried = outcomes.filter(({ row, replay }) => replay !== null && row.status === 'pending');
  const byReplay = groupBy(retried, ({ replay }) => replay ?? '');
  for (const { id, state } of await tx.find(
    replays,
    [...byReplay.keys()].map((id) => ({ id })),
  )) {
    if (state !== 'cancelled') continue;
    for (const { row } of byReplay.get(id) ?? [])
      Object.assign(row, { status: 'failed', next_attempt_at: null, reason: CANCELLED });
  }
}

/**
 * For attempts that began before the subscription's latest change. That change may have skipped their deliveries,
 * cancelled their replay or switched `ordered`. Returns the outcomes as they must be stored now.
 */
export async function reconcile(
  tx: Transaction,
  { num: subscription, ordered, backfill }: SubscriptionRow,
  outcomes: Outcome[],
): Promise<Outcome[]> {
  const found = await tx.find(
    deliveries,
    outcomes.map(({ row: { seq } }) => ({ subscription, seq })),
  );
  const storedRows = new Map(found.map((row) => [row.seq, row]));
  const current = outcomes.flatMap((outcome): Outcome[] => {
    const stored = storedRows.get(outcome.row.seq);
    // A skipped delivery is counted in its replay already.
    if (stored?.status === 'skipped')
      return outcome.row.status === 'delivered' ? [{ ...outcome, replay: null }] : [];
    const row = { ...outcome.row };
    const { key, replay } = outcome;
    const place =
      !stored && key !== undefined
        ? placeOf({ ordered, backfill }, { seq: row.seq, key, replay })
        : undefined;
    if (place && row.ordering_key === null) {
      // Others of its key may have been under way beside it. The first of them is made due.
      Object.assign(row, { ordering_key: place.key, key_position: place.position });
      if (row.status === 'pending') row.next_attempt_at = PARKED;
    } else if (stored || !ordered) {
      row.ordering_key = stored?.ordering_key ?? null;
      row.key_position = stored?.key_position ?? null;
    }
    if (stored?.next_attempt_at === PARKED && row.status === 'pending') row.next_attempt_at = PARKED;
    return [{ ...outcome, row }];
  });
  await endCancelled(tx, current);
  return current;
}

async function countInReplays(tx: Transaction, ended: Outcome[]): Promise<void> {
  const counts = new Map<string, Record<DeliveryStatus | 'retries', number>>();
  for (const { row, chunk, replay } of ended) {
    if (replay === null) continue;
    const count = getOrAdd(counts, replay, () => ({
      pending: 0,
      delivered: 0,
      failed: 0,
      skipped: 0,
      retries: 0,
    }));
    count[row.status]++;
    if (chunk === null) count.retries++;
  }
  for (const [id, { delivered, failed, skipped, retries }] of counts) {
    // Cancelling counted every retry as failed, also those that were under way.
    await tx.run(sql`update replays set delivered = delivered + ${delivered}, skipped = skipped + ${skipped},
      failed = failed + ${failed} - case when state = 'cancelled' then ${retries} else 0 end where id = ${id}`);
  }
}

function freesKey({ status, ordering_key }: DeliveryRow): boolean {
  return ordering_key !== null && (status === 'delivered' || status === 'skipped');
}

/** Most subscriptions have no undelivered event and no queue of a key, and one query finds that out for all. */
async function updateFailuresAndQueues(tx: Transaction, ended: Outcome[]): Promise<void> {
  if (ended.length === 0) return;
  const rowsOf = groupBy(
    ended.map(({ row }) => row),
    ({ subscription }) => subscription,
  );
  const states = await tx.all<{
    num: number;
    undelivered: number | null;
    queued: number | null;
  }>(sql`select num,
      (select seq from deliveries where subscription = num and ${IS_UNDELIVERED}
        order by superseded_by, seq limit 1) as undelivered,
      (select seq from deliveries where subscription = num and ordering_key is not null
        order by ordering_key limit 1) as queued
    from subscriptions where ${tx.oneOf(sql`num`, [...rowsOf.keys()])}`);
  for (const { num, undelivered, queued } of states) {
    const rows = rowsOf.get(num) ?? [];
    if (undelivered !== null) await supersedeFailures(tx, num, rows);
    if (queued !== null)
      await releaseHeads(
        tx,
        num,
        rows.filter(freesKey).flatMap((row) => row.ordering_key ?? []),
      );
  }
}

/** Writes the outcomes and all that follows from them. The caller has locked the rows of their subscriptions. */
export async function saveOutcomes(tx: Transaction, outcomes: Outcome[]): Promise<void> {
  await tx.write(
    deliveries,
    outcomes.map(({ row }) => (freesKey(row) ? { ...row, ordering_key: null, key_position: null } : row)),
    'replace',
  );
  const leaving = outcomes.map(({ row: { subscription, seq }, chunk }) => ({ subscription, seq, chunk }));
  await leaveChunks(
    tx,
    groupBy(leaving, ({ subscription }) => subscription),
  );
  const ended = outcomes.filter(({ row }) => row.status !== 'pending');
  await updateFailuresAndQueues(tx, ended);
  const parked = outcomes.map(({ row }) => row).filter(({ next_attempt_at }) => next_attempt_at === PARKED);
  for (const [num, rows] of groupBy(parked, ({ subscription }) => subscription))
    await reorderQueues(
      tx,
      num,
      rows.flatMap(({ ordering_key }) => ordering_key ?? []),
    );
  await countInReplays(tx, ended);
  await checkBodiesLater(
    tx,
    ended.map(({ row }) => row.seq),
  );
}
