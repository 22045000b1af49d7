import { Bell } from '../../async/bell.js';
import { groupBy } from '../../collections.js';
import { READ_BYTES, type Follower, type Range, type Slice } from '../event-log.js';
import { Membership, type MembershipOptions } from './membership.js';
import { KafkaReader } from './reader.js';
import type { Topology } from './topology.js';
import { Links } from './wire.js';

const LONG_POLL_MS = 500;
/** Once one broker has answered, how long the others get to join the batch. */
const STRAGGLERS_MS = 3;
/** What came after a poll is kept for the next only this long, so that it cannot outlive its topic. */
const FRESH_MS = 1000;

/** Keeps one long poll open at each leader, and hands over what any of them has brought as one batch. */
export class KafkaFollower implements Follower {
  readonly #membership: Membership;
  readonly #links: Links;
  readonly #reader: KafkaReader;
  readonly #arrival = new Bell();
  readonly #polling = new Set<string>();
  readonly #arrived = new Map<number, Slice>();
  /** When each partition last brought records, by a count of the answers. */
  readonly #servedAt = new Map<number, number>();
  /** The partitions that had more than their last answer brought. */
  readonly #behind = new Set<number>();
  #failure: Error | undefined;
  #reported = '';
  #freshUntil = 0;
  #answers = 0;

  constructor(
    private readonly topology: Topology,
    options: MembershipOptions,
  ) {
    this.#membership = new Membership(options);
    this.#links = new Links(options.settings);
    this.#reader = new KafkaReader(topology, this.#links);
  }

  partitions(): { own: number[]; others: number[] } {
    const all = [...this.topology.leaders().keys()];
    const isOwn = (partition: number): boolean => this.#membership.assigned?.includes(partition) ?? true;
    return { own: all.filter(isOwn), others: all.filter((partition) => !isOwn(partition)) };
  }

  async poll(offsets: ReadonlyMap<number, number>, waitMs: number, signal: AbortSignal): Promise<Slice[]> {
    const deadline = Date.now() + waitMs;
    for (const [partition, { from }] of this.#arrived) {
      if (offsets.get(partition) !== from || Date.now() > this.#freshUntil) this.#arrived.delete(partition);
    }
    let slices: Slice[];
    do {
      this.#ask(offsets);
      if (this.#arrived.size === 0) await this.#arrival.wait(deadline - Date.now(), signal);
      const stragglersBy = Date.now() + STRAGGLERS_MS;
      while (this.#arrived.size > 0 && this.#polling.size > 0 && Date.now() < stragglersBy) {
        await this.#arrival.wait(stragglersBy - Date.now(), signal);
      }
      slices = [...this.#arrived.values()].filter(({ partition, from }) => offsets.get(partition) === from);
      const failure = this.#failure;
      this.#arrived.clear();
      this.#failure = undefined;
      if (failure) throw failure;
    } while (slices.length === 0 && Date.now() < deadline && !signal.aborted);
    this.#freshUntil = Date.now() + FRESH_MS;
    return slices;
  }

  report(offsets: ReadonlyMap<number, number>): void {
    const text = [...offsets].join();
    if (text !== this.#reported) this.#membership.unreported = offsets;
    this.#reported = text;
  }

  async close(): Promise<void> {
    this.#links.close();
    await this.#membership.leave();
  }

  #ask(offsets: ReadonlyMap<number, number>): void {
    const ranges = [...offsets].map(([partition, from]): Range => ({ partition, from, to: Infinity }));
    // A broker fills its answer in the order asked, so those that have waited longest come first.
    const servedAt = ({ partition }: Range): number => this.#servedAt.get(partition) ?? 0;
    ranges.sort((a, b) => servedAt(a) - servedAt(b));
    const byLeader = groupBy(ranges, ({ partition }) => this.topology.leaderAddress(partition));
    const maxBytes = Math.ceil(READ_BYTES / byLeader.size);
    for (const [address, led] of byLeader) {
      if (this.#polling.has(address) || led.some(({ partition }) => this.#arrived.has(partition))) continue;
      this.#polling.add(address);
      // Backlogs share the answer, so that each moves with every batch.
      const backlogs = led.filter(({ partition }) => this.#behind.has(partition)).length;
      const bytesEach = Math.ceil(maxBytes / Math.max(backlogs, 1));
      this.#reader
        .fetch(address, led, { maxBytes, bytesEach, waitMs: LONG_POLL_MS })
        .then((slices) => this.#receive(slices))
        .catch((error: Error) => (this.#failure = error))
        .finally(() => {
          this.#polling.delete(address);
          this.#arrival.ring();
        });
    }
  }

  #receive(slices: Slice[]): void {
    this.#answers++;
    for (const slice of slices) {
      const { partition, from, next, cut, outside } = slice;
      if (cut) this.#behind.add(partition);
      else this.#behind.delete(partition);
      if (next > from) this.#servedAt.set(partition, this.#answers);
      if (next > from || outside) this.#arrived.set(partition, slice);
    }
  }
}
