import { crc32 } from 'node:zlib';
import sql from 'sql-template-tag';
import { isEvent } from '../log/event.js';
import type { Transaction } from '../store/store.js';
import { lockOf, type Runtime } from './consumer.js';
import { findEvent, INDEX, loadIndexProgress } from './event-index.js';
import { gapsBeforeRebuild, gapsIn, gapsOf, type Gap } from './gaps.js';
import { loadGenerations } from './progress.js';
import { checkpoints, duplicates, type Checkpoint, type ConsumerRow } from './tables.js';

/** Whether the record now at this position is the one that the index saw there. */
async function isAsIndexed(
  { log, codec, store }: Runtime,
  partition: number,
  offset: number,
): Promise<boolean> {
  const { records } = await log.read({ partition, from: offset, to: offset + 1 }, 1);
  const [event] = (await codec.decode(records)).filter(isEvent);
  if (!event) return false;
  const [copy] = await store.find(duplicates, [{ log_partition: partition, log_offset: offset }]);
  if (copy) return copy.received_at === event.receivedAt;
  const first = await findEvent(store, event.source, event.id);
  return (
    first?.log_partition === partition &&
    first.log_offset === offset &&
    first.received_at === event.receivedAt &&
    first.body_crc === crc32(event.body)
  );
}

/** The first offset at which a replaced log differs. A restored one shares a prefix with the old; a new one none. */
async function firstDifference(runtime: Runtime, partition: number, indexedTo: number): Promise<number> {
  const bounds = (await runtime.log.bounds()).find((each) => each.partition === partition);
  let high = Math.min(bounds?.end ?? 0, indexedTo);
  let low = Math.min(bounds?.start ?? 0, high);
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if (await isAsIndexed(runtime, partition, middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Has the index forget what the log has lost, and marks every checkpoint that lies in it. */
async function forget(tx: Transaction, partition: number, from: number): Promise<void> {
  for (const { name } of await tx.all<ConsumerRow>(sql`select name from consumers order by name`)) {
    await tx.lock(lockOf(name));
  }
  await tx.run(sql`delete from events where log_partition = ${partition} and log_offset >= ${from}`);
  await tx.run(sql`delete from duplicates where log_partition = ${partition} and log_offset >= ${from}`);
  await tx.run(sql`update checkpoints set next_offset = ${from}, last_offset = null, last_crc = null
    where consumer = ${INDEX} and log_partition = ${partition}`);
  await tx.run(sql`update checkpoints set rewind_to = ${from}
    where log_partition = ${partition} and coalesce(rewind_to, next_offset) > ${from}`);
}

async function repairIndex(runtime: Runtime): Promise<void> {
  const progress = await loadIndexProgress(runtime.store);
  for (const { kind, partition } of await gapsIn(runtime.log, progress)) {
    if (kind !== 'replaced') continue;
    const from = await firstDifference(runtime, partition, progress.next(partition));
    await runtime.store.transaction(async (tx) => {
      await tx.lock(lockOf(INDEX));
      const repairedByAnother =
        (await loadIndexProgress(tx)).at(partition).last_crc !== progress.at(partition).last_crc;
      if (!repairedByAnother) await forget(tx, partition, from);
    });
  }
}

function past(checkpoint: Checkpoint, gaps: Gap[]): Checkpoint {
  const lostTo = Math.max(...gaps.map((gap) => (gap.kind === 'deleted' ? gap.to : 0)));
  const read = checkpoint.rewind_to ?? checkpoint.next_offset;
  return {
    ...checkpoint,
    next_offset: Math.max(read, lostTo),
    first_offset: Math.max(Math.min(checkpoint.first_offset, read), lostTo),
    last_offset: null,
    last_crc: null,
    rewind_to: null,
  };
}

/**
 * Moves a consumer past what the log has lost, and lets its rebuilds start after it. In a replaced log it
 * goes back to the first record that differs. Returns the gaps accepted.
 */
export async function acceptGaps(runtime: Runtime, consumer: string): Promise<Gap[]> {
  await repairIndex(runtime);
  const before = await loadGenerations(runtime.store, consumer);
  const gaps = await gapsOf(runtime, before.live);
  const ofRebuild = before.building ? await gapsOf(runtime, before.building) : [];
  for (const gap of [...(await gapsBeforeRebuild(runtime, before.live)), ...ofRebuild]) {
    if (!gaps.some(({ kind, partition }) => kind === gap.kind && partition === gap.partition)) gaps.push(gap);
  }

  await runtime.store.transaction(async (tx) => {
    await tx.lock(lockOf(consumer));
    const { live, building } = await loadGenerations(tx, consumer);
    for (const partition of new Set(gaps.map((gap) => gap.partition))) {
      const own = gaps.filter((gap) => gap.partition === partition);
      const moved = [live, building].flatMap((each) =>
        each ? [past(each.progress.at(partition), own)] : [],
      );
      await tx.write(checkpoints, moved, 'replace');
    }
    await tx.run(sql`update generations set problem = null where consumer = ${consumer}`);
    await tx.run(
      sql`update members set state = 'running', problem = null where consumer = ${consumer} and state = 'gap'`,
    );
  });
  return gaps;
}
