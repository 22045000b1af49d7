import { retryFor } from '../../lib/async/retry.js';
import { sum } from '../../lib/collections.js';
import type { Runtime } from '../../lib/consumer/consumer.js';
import { firstCopies, loadIndexProgress } from '../../lib/consumer/event-index.js';
import { describeGap, gapsIn } from '../../lib/consumer/gaps.js';
import { OperatorError, Unavailable } from '../../lib/errors.js';
import type { EventLog, Range, Slice } from '../../lib/log/event-log.js';

const NEW_LEADER_MS = 10_000;

/** Hears how far one step of the work is. */
export type Report = (step: string, done: number, total: number) => void;

/** A new leader hides its newest records until it knows that they are replicated. */
function readOn(log: EventLog, range: Range): Promise<Slice> {
  return retryFor(NEW_LEADER_MS, async () => {
    const slice = await log.read(range);
    if (slice.next > range.from || slice.outside) return slice;
    throw new Unavailable(`${log.name} partition ${range.partition} does not show offset ${range.from}`);
  });
}

/** Every record of the ranges, a slice at a time. */
export async function* scan(
  log: EventLog,
  ranges: Range[],
  step: string,
  report: Report,
): AsyncGenerator<Slice> {
  const total = sum(ranges.map(({ from, to }) => to - from));
  let done = 0;
  for (const { partition, from: start, to } of ranges) {
    for (let from = start; from < to;) {
      const slice = await readOn(log, { partition, from, to });
      if (slice.outside)
        throw new OperatorError(`${log.name} has lost partition ${partition}'s offset ${from}`);
      yield slice;
      report(step, (done += slice.next - from), total);
      from = slice.next;
    }
  }
}

/**
 * Brings the index to the log's end, whether or not a consumer is running, and returns what it then covers.
 * The index alone knows which copy of an event counts, when copies lie in different partitions.
 */
export async function indexAll(runtime: Runtime, report: Report): Promise<Range[]> {
  const { log, store } = runtime;
  const before = await loadIndexProgress(store);
  const replaced = (await gapsIn(log, before)).filter(({ kind }) => kind === 'replaced');
  if (replaced.length > 0) {
    throw new OperatorError(
      `the store does not match ${log.name}: ${replaced.map(describeGap).join('; ')}. ` +
        'Start hooklog and run `hooklog gaps accept` first, or use an empty store',
    );
  }
  const bounds = await log.bounds();
  const unread = bounds
    .map(({ partition, start, end }) => ({
      partition,
      from: Math.max(start, before.next(partition)),
      to: end,
    }))
    .filter(({ from, to }) => to > from);
  for await (const slice of scan(log, unread, 'Indexing', report)) await firstCopies(runtime, [slice]);

  const after = await loadIndexProgress(store);
  return bounds.map(({ partition, start }) => ({
    partition,
    from: start,
    to: Math.max(start, after.next(partition)),
  }));
}
