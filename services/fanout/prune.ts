import { setImmediate } from 'node:timers/promises';
import sql from 'sql-template-tag';
import type { Store, Transaction } from '../../lib/store/store.js';
import { checkBodiesLater, clearBodies, lockPruning, pendingAmong } from './bodies.js';
import { seqsOf } from './queue.js';
import { IS_UNDELIVERED, type ChunkRow, type DeliveryRow } from './tables.js';

const MESSAGES_A_STEP = 500;
const ROWS_A_STEP = 5000;
const CHUNKS_A_STEP = 200;

/**
 * Prunes some of the old messages after `after`. Returns where to go on, or undefined once it reaches a message
 * that is newer than `cutoff`.
 */
async function pruneStep(tx: Transaction, after: number, cutoff: number): Promise<number | undefined> {
  await lockPruning(tx);
  const [audience] = await tx.all<{ count: number }>(sql`select count(*) as count from subscriptions`);
  const step = Math.min(Math.ceil(ROWS_A_STEP / (audience?.count || 1)), MESSAGES_A_STEP);
  const next = await tx.all<{ seq: number; queued_at: number }>(
    sql`select seq, queued_at from messages where seq > ${after} order by seq limit ${step}`,
  );
  const old = next.filter(({ queued_at }) => queued_at < cutoff).map(({ seq }) => seq);
  const [first, last] = [old[0], old.at(-1)];
  if (first === undefined || last === undefined) return undefined;

  const inRange = sql`from deliveries
    where subscription in (select num from subscriptions) and seq >= ${first} and seq <= ${last}`;
  await tx.run(sql`delete ${inRange} and next_attempt_at is null and attempted_at < ${cutoff}
    and not (${IS_UNDELIVERED})`);
  const needed = await pendingAmong(tx, old);
  for (const { seq } of await tx.all<{ seq: number }>(sql`select distinct seq ${inRange}`)) needed.add(seq);
  const unneeded = old.filter((seq) => !needed.has(seq));
  await clearBodies(tx, unneeded);
  // A message that still has its body holds it for a replay.
  await tx.run(sql`delete from messages where ${tx.oneOf(sql`seq`, unneeded)} and body is null`);
  return last;
}

/** Removes the deliveries, messages and replays that ended before `cutoff`. Nothing pending or undelivered is touched. */
export async function prune(store: Store, cutoff: number, signal?: AbortSignal): Promise<void> {
  for (let after: number | undefined = 0; after !== undefined && !signal?.aborted; await setImmediate()) {
    const from: number = after;
    after = await store.transaction((tx) => pruneStep(tx, from, cutoff));
  }
  await store.transaction(async (tx) => {
    await lockPruning(tx);
    await tx.run(sql`delete from replays where finished_at < ${cutoff}`);
    await tx.run(sql`delete from fanout_workers where seen_until < ${cutoff}`);
  });
}

/** Takes one step in removing a deleted subscription's deliveries. Returns whether there was one. */
export async function clearDeleted(store: Store): Promise<boolean> {
  const [gone] = await store.all<{ num: number }>(
    sql`select num from subscriptions where deleted = 1 limit 1`,
  );
  if (!gone) return false;
  await store.transaction(async (tx) => {
    await lockPruning(tx);
    const own = sql`where subscription = ${gone.num}`;
    const queued = await tx.all<ChunkRow>(sql`delete from delivery_queue ${own}
      and first_seq in (select first_seq from delivery_queue ${own} limit ${CHUNKS_A_STEP}) returning *`);
    const attempted = await tx.all<Pick<DeliveryRow, 'seq' | 'status'>>(sql`delete from deliveries ${own}
      and seq in (select seq from deliveries ${own} limit ${ROWS_A_STEP}) returning seq, status`);
    const retried = attempted.filter(({ status }) => status === 'pending').map(({ seq }) => seq);
    await checkBodiesLater(tx, [...queued.flatMap(seqsOf), ...retried]);
    if (queued.length + attempted.length > 0) return;
    await tx.run(sql`delete from subscriptions where num = ${gone.num}`);
  });
  return true;
}
