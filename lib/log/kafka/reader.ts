import { groupBy } from '../../collections.js';
import type { Bounds, Range, Slice } from '../event-log.js';
import type { Topology } from './topology.js';
import { brokerError, ERROR_CODES, type FetchedMessage, type Links } from './wire.js';

const EARLIEST = -2;
const LATEST = -1;
const EMPTY = Buffer.alloc(0);

export interface FetchLimits {
  maxBytes: number;
  /** For one partition, if that is less. The first in the answer gets a whole batch even so. */
  bytesEach?: number;
  waitMs: number;
}

/** A broker sends whole batches, so an answer can begin before `from` and run past `to`. */
function toSlice({ partition, from, to }: Range, messages: FetchedMessage[], end: number): Slice {
  const slice: Slice = { partition, from, next: from, records: [] };
  for (const { offset: digits, key, value, isControlRecord } of messages) {
    const offset = Number(digits);
    if (offset < from) continue;
    slice.next = Math.min(offset + 1, to);
    if (offset >= to) break;
    if (isControlRecord) continue;
    slice.records.push({ partition, offset, key: key?.toString() ?? '', value: value ?? EMPTY });
  }
  if (slice.next < Math.min(to, end)) slice.cut = true;
  return slice;
}

/** Reads straight from the partitions' leaders, at offsets that the caller keeps. */
export class KafkaReader {
  constructor(
    private readonly topology: Topology,
    private readonly links: Links,
  ) {}

  /** One slice a range, in one request. The ranges' partitions share a leader. */
  fetch(
    address: string,
    ranges: Range[],
    { maxBytes, bytesEach = maxBytes, waitMs }: FetchLimits,
  ): Promise<Slice[]> {
    const { topic } = this.topology;
    return this.#suspecting(async () => {
      const answer = await this.links.send(address, 'Fetch', {
        isolationLevel: 0,
        maxWaitTime: waitMs,
        minBytes: 1,
        maxBytes,
        topics: [
          {
            topic,
            partitions: ranges.map(({ partition, from }) => ({
              partition,
              fetchOffset: from,
              maxBytes: bytesEach,
            })),
          },
        ],
      });
      const answers = new Map(answer.responses[0]?.partitions.map((each) => [each.partition, each]));
      return Promise.all(
        ranges.map(async (range) => {
          const { errorCode = -1, messages = [], highWatermark } = answers.get(range.partition) ?? {};
          if (errorCode === ERROR_CODES.none) return toSlice(range, messages, Number(highWatermark));
          if (errorCode !== ERROR_CODES.offsetOutOfRange) {
            throw brokerError(`${topic} partition ${range.partition}`, errorCode);
          }
          const [outside] = await this.bounds([range.partition]);
          return { ...toSlice(range, [], 0), outside };
        }),
      );
    });
  }

  bounds(partitions: number[]): Promise<Bounds[]> {
    return this.#suspecting(async () => {
      const byLeader = groupBy(partitions, (partition) => this.topology.leaderAddress(partition));
      const bounds = await Promise.all(
        [...byLeader].map(async ([address, led]) => {
          const [start, end] = await Promise.all([
            this.#offsets(address, led, EARLIEST),
            this.#offsets(address, led, LATEST),
          ]);
          return led.map((partition) => ({ partition, start: start(partition), end: end(partition) }));
        }),
      );
      return bounds.flat().sort((a, b) => a.partition - b.partition);
    });
  }

  async #offsets(address: string, led: number[], timestamp: number): Promise<(partition: number) => number> {
    const { topic } = this.topology;
    const answer = await this.links.send(address, 'ListOffsets', {
      isolationLevel: 0,
      topics: [{ topic, partitions: led.map((partition) => ({ partition, timestamp })) }],
    });
    return (partition) => {
      const found = answer.responses[0]?.partitions.find((each) => each.partition === partition);
      if (found?.errorCode === ERROR_CODES.none) return Number(found.offset);
      throw brokerError(`${topic} partition ${partition}`, found?.errorCode ?? -1);
    };
  }

  async #suspecting<Result>(request: () => Promise<Result>): Promise<Result> {
    try {
      return await request();
    } catch (error) {
      this.topology.suspect();
      throw error;
    }
  }
}
