import sql from 'sql-template-tag';
import { clock } from '../../../lib/clock.js';
import type { Transaction } from '../../../lib/store/store.js';
import { checkBodiesLater } from '../bodies.js';
import { releaseHeads } from '../key-queues.js';
import { CANCELLED } from '../outcomes.js';
import { seqsOf } from '../queue.js';
import { IS_PENDING, type ChunkRow, type DeliveryRow } from '../tables.js';
import { supersedeFailures } from '../undelivered.js';

/**
 * Drops a replay's deliveries that have had no attempt, and ends those that wait for a retry. The caller holds the
 * dispatcher's lock.
 */
export async function cancelReplay(tx: Transaction, num: number, replayId: string): Promise<void> {
  // The new revision makes the worker drop what it has read ahead. The row's lock makes its results wait.
  await tx.run(sql`update subscriptions set revision = revision + 1,
        backfill = case when backfill = ${replayId} then null else backfill end where num = ${num}`);
  const isPending = sql`subscription = ${num} and ${IS_PENDING}
        and (select replay from messages where messages.seq = deliveries.seq) = ${replayId}`;
  const unattempted = await tx.all<DeliveryRow>(
    sql`delete from deliveries where ${isPending} and attempts = '[]' returning *`,
  );
  const retries = await tx.all<DeliveryRow>(sql`update deliveries
        set status = 'failed', next_attempt_at = null, reason = ${CANCELLED} where ${isPending} returning *`);
  await supersedeFailures(tx, num, retries);
  await releaseHeads(
    tx,
    num,
    unattempted.flatMap(({ ordering_key }) => ordering_key ?? []),
  );
  await tx.run(sql`update replays
        set state = 'cancelled', problem = null, finished_at = ${clock.wall()}, failed = failed + ${retries.length}
        where id = ${replayId} and subscription = ${num} and (state = 'running' or ${retries.length} > 0)`);
  const dropped = await tx.all<ChunkRow>(sql`delete from delivery_queue
        where subscription = ${num} and replay is not null and replay = ${replayId} returning *`);
  await checkBodiesLater(tx, [
    ...[...retries, ...unattempted].map(({ seq }) => seq),
    ...dropped.flatMap(seqsOf),
  ]);
}
