import { READ_BYTES, type Range } from '../log/event-log.js';
import type { Runtime } from './consumer.js';
import { firstCopies, type FirstCopies } from './event-index.js';

/** Reads the log for a rebuild, one batch ahead, so that reading overlaps with the store's work. */
export class Backfill {
  #ahead: Promise<FirstCopies[]> | undefined;

  constructor(private readonly runtime: Runtime) {}

  /** The front of some of these ranges. Parts with `outside` set have no events. */
  async next(ranges: Range[]): Promise<FirstCopies[]> {
    const ahead = (await this.#ahead) ?? [];
    this.#ahead = undefined;
    const usable = ahead.filter(({ slice }) =>
      ranges.some(
        ({ partition, from, to }) => slice.partition === partition && slice.from === from && slice.next <= to,
      ),
    );
    const parts = usable.length > 0 ? usable : await this.#read(ranges);

    // A range that has been read to its end is read afresh next time, which is how a rebuild draws level.
    const rest = parts.flatMap(({ slice: { partition, next, outside } }) =>
      ranges
        .filter((range) => range.partition === partition && next < range.to && !outside)
        .map((range) => ({ ...range, from: next })),
    );
    // A failure here is met again, and reported, when the range is read afresh.
    if (rest.length > 0) this.#ahead = this.#read(rest).catch(() => []);
    return parts;
  }

  /** Drops what was read ahead, when it may be from another log. */
  forget(): void {
    this.#ahead = undefined;
  }

  async #read(ranges: Range[]): Promise<FirstCopies[]> {
    const share = Math.ceil(READ_BYTES / ranges.length);
    const slices = await Promise.all(ranges.map((range) => this.runtime.log.read(range, share)));
    if (slices.some(({ outside }) => outside)) return slices.map((slice) => ({ slice, decoded: [] }));
    return firstCopies(this.runtime, slices);
  }
}
