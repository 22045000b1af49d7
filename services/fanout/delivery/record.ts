import sql from 'sql-template-tag';
import { groupBy } from '../../../lib/collections.js';
import type { Transaction } from '../../../lib/store/store.js';
import { noteResult } from '../policy.js';
import { chunkWith, seqsOf } from '../queue.js';
import { chunks, deliveries, replays, subscriptions } from '../tables.js';
import type { DeliveryRow, SubscriptionRow } from '../tables.js';

export interface Result {
  row: DeliveryRow;
  /** The chunk that it leaves, if this was its first attempt. */
  chunk: number | null;
  replay: string | null;
  failure: string | null;
}

export interface Report {
  results: Result[];
  nextSendAt: number;
}

export interface ResultBatch {
  /** The same each time that this batch is tried. */
  id: string;
  owner: string;
  /** By subscription. */
  reports: Map<number, Report>;
}

async function leaveChunks(tx: Transaction, results: Result[]): Promise<void> {
  const attempted = new Map<number, Set<number>>();
  const keys: { subscription: number; first_seq: number }[] = [];
  for (const [subscription, own] of groupBy(results, ({ row }) => row.subscription)) {
    attempted.set(subscription, new Set(own.map(({ row }) => row.seq)));
    for (const first_seq of new Set(own.map(({ chunk }) => chunk))) {
      if (first_seq !== null) keys.push({ subscription, first_seq });
    }
  }
  const rest = (await tx.find(chunks, keys)).map((chunk) => {
    const done = attempted.get(chunk.subscription);
    return chunkWith(
      chunk,
      seqsOf(chunk).filter((seq) => !done?.has(seq)),
    );
  });
  const emptied = rest.filter(({ waiting }) => waiting === 0);
  await tx.remove(
    chunks,
    emptied.map(({ subscription, first_seq }) => ({ subscription, first_seq })),
  );
  await tx.write(
    chunks,
    rest.filter(({ waiting }) => waiting > 0),
    'replace',
  );
}

/** An attempt that was under way when its replay was cancelled is the last. */
async function endCancelled(tx: Transaction, results: Result[]): Promise<void> {
  const retried = results.filter(({ row, replay }) => replay !== null && row.status === 'pending');
  const byReplay = groupBy(retried, ({ replay }) => replay ?? '');
  for (const { id, state } of await tx.find(
    replays,
    [...byReplay.keys()].map((id) => ({ id })),
  )) {
    if (state !== 'cancelled') continue;
    for (const { row } of byReplay.get(id) ?? [])
      Object.assign(row, { status: 'failed', next_attempt_at: null });
  }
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
  const results = held.flatMap(({ num }) => reports.get(num)?.results ?? []);
  await endCancelled(tx, results);

  const disabled: SubscriptionRow[] = [];
  for (const subscription of held) {
    const report = reports.get(subscription.num);
    if (!report) continue;
    const before = subscription.disabled;
    for (const { row, failure } of report.results)
      noteResult(subscription, row.status, failure, row.attempted_at);
    subscription.next_send_at = Math.ceil(report.nextSendAt);
    if (subscription.disabled === before) continue;
    subscription.revision++;
    disabled.push(subscription);
  }
  await tx.write(
    deliveries,
    results.map(({ row }) => row),
    'replace',
  );
  await leaveChunks(tx, results);
  await tx.write(subscriptions, held, 'replace');
  return disabled;
}
