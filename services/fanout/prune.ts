import { setImmediate } from 'node:timers/promises';
import sql, { raw } from 'sql-template-tag';
import type { Store, Transaction } from '../../lib/store/store.js';
import { chunksAround, seqsOf } from './queue.js';

const MESSAGES_A_STEP = 500;
const ROWS_A_STEP = 5000;

/** Keeps two workers from deleting the same rows in different orders. */
const LOCK = 'fanout pruning';

/** One step through the old messages after `after`. Returns where to go on, or undefined at the first young one. */
async function pruneStep(tx: Transaction, after: number, cutoff: number): Promise<number | undefined> {
  await tx.lock(LOCK);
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
  await tx.run(sql`delete ${inRange} and next_attempt_at is null and attempted_at < ${cutoff}`);
  // In this order: a delivery moves from its chunk to a row, and must be seen in one of the two.
  const needed = new Set((await chunksAround(tx, first, last)).flatMap(seqsOf));
  for (const { seq } of await tx.all<{ seq: number }>(sql`select distinct seq ${inRange}`)) needed.add(seq);
  await tx.run(
    sql`delete from messages where ${tx.oneOf(
      sql`seq`,
      old.filter((seq) => !needed.has(seq)),
    )}`,
  );
  return last;
}

/** Removes what was finished before `cutoff`, and the bodies that nothing needs. Nothing pending is touched. */
export async function prune(store: Store, cutoff: number, signal?: AbortSignal): Promise<void> {
  for (let after: number | undefined = 0; after !== undefined && !signal?.aborted; await setImmediate()) {
    const from: number = after;
    after = await store.transaction((tx) => pruneStep(tx, from, cutoff));
  }
  await store.transaction(async (tx) => {
    await tx.lock(LOCK);
    await tx.run(sql`delete from replays where finished_at < ${cutoff}`);
    await tx.run(sql`delete from fanout_workers where seen_until < ${cutoff}`);
  });
}

/** Takes one step in clearing a deleted subscription away. Returns whether there was one. */
export async function clearDeleted(store: Store): Promise<boolean> {
  const [gone] = await store.all<{ num: number }>(
    sql`select num from subscriptions where deleted = 1 limit 1`,
  );
  if (!gone) return false;
  await store.transaction(async (tx) => {
    await tx.lock(LOCK);
    for (const [table, key] of [
      [raw('delivery_queue'), raw('first_seq')],
      [raw('deliveries'), raw('seq')],
    ]) {
      const own = sql`from ${table} where subscription = ${gone.num}`;
      if ((await tx.run(sql`delete ${own} and ${key} in (select ${key} ${own} limit ${ROWS_A_STEP})`)) > 0)
        return;
    }
    await tx.run(sql`delete from subscriptions where num = ${gone.num}`);
  });
  return true;
}
