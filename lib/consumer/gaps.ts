import { crc32 } from 'node:zlib';
import { Unavailable } from '../errors.js';
import type { EventLog } from '../log/event-log.js';
import type { Runtime } from './consumer.js';
import { loadIndexProgress } from './event-index.js';
import type { Generation, Progress } from './progress.js';
import type { Checkpoint } from './tables.js';

export type Gap =
  /** The records at `from` and up to `to`, exclusive, left the log unread. */
  | { kind: 'deleted'; partition: number; from: number; to: number }
  /** The log no longer holds what was read from it before `before`: it was made anew or restored. */
  | { kind: 'replaced'; partition: number; before: number };

export function describeGap(gap: Gap): string {
  return gap.kind === 'deleted'
    ? `partition ${gap.partition} has lost offsets ${gap.from} to ${gap.to - 1}`
    : `partition ${gap.partition} was recreated or restored, and no longer has what was read up to offset ${gap.before - 1}`;
}

export function describeGaps(log: EventLog, consumer: string, gaps: Gap[]): string {
  const lost = gaps.map(describeGap).join('; ');
  return `gap in ${log.name}: ${lost}. To go on without those records, run: hooklog gaps accept ${consumer}`;
}

async function gapAt(log: EventLog, checkpoint: Checkpoint): Promise<Gap | undefined> {
  const { log_partition: partition, next_offset: next, last_offset: last, last_crc, rewind_to } = checkpoint;
  const replaced: Gap = { kind: 'replaced', partition, before: next };
  if (rewind_to !== null) return replaced;

  const { outside } = await log.read({ partition, from: next, to: next + 1 }, 1);
  if (outside && outside.start > next) return { kind: 'deleted', partition, from: next, to: outside.start };
  if (outside && outside.end < next) return replaced;
  if (last === null) return undefined;

  const { records, outside: lastIsGone } = await log.read({ partition, from: last, to: last + 1 }, 1);
  if (lastIsGone) return undefined;
  // A new leader hides its newest records until it knows that they are replicated.
  if (!records[0])
    throw new Unavailable(`${log.name} partition ${partition} does not show offset ${last} yet`);
  return crc32(records[0].value) === last_crc ? undefined : replaced;
}

/** Where the log does not go on from these checkpoints. */
export async function gapsIn(log: EventLog, progress: Progress): Promise<Gap[]> {
  const existing = (await log.bounds()).map(({ partition }) => partition);
  const partitions = new Set([...existing, ...progress.all().map(({ log_partition }) => log_partition)]);
  const gaps = await Promise.all([...partitions].map((partition) => gapAt(log, progress.at(partition))));
  return gaps.filter((gap) => gap !== undefined);
}

/**
 * The gaps that stop a generation. A log that was replaced beyond its checkpoint stops it too, since the
 * shared index would have it skip the positions of duplicates that are no longer there.
 */
export async function gapsOf({ log, store }: Runtime, generation: Generation): Promise<Gap[]> {
  const own = await gapsIn(log, generation.progress);
  const indexed = await gapsIn(log, await loadIndexProgress(store));
  const isNew = ({ kind, partition }: Gap): boolean =>
    kind === 'replaced' && !own.some((gap) => gap.kind === kind && gap.partition === partition);
  return [...own, ...indexed.filter(isNew)];
}

/** The records that a rebuild would need and cannot have. */
export async function gapsBeforeRebuild({ log }: Runtime, live: Generation): Promise<Gap[]> {
  return (await log.bounds()).flatMap(({ partition, start }): Gap[] => {
    const from = live.progress.at(partition).first_offset;
    return start > from ? [{ kind: 'deleted', partition, from, to: start }] : [];
  });
}
