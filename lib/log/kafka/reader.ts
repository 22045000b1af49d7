import { groupBy } from '../../collections.js';
import type { Bounds, Range, Slice } from '../event-log.js';
import { toSlice } from './fetch-answer.js';
import type { Topology } from './topology.js';
import { brokerError, ERROR_CODES, type Links } from './wire.js';

const EARLIEST = -2;
const LATEST = -1;

export interface FetchLimits {
  maxBytes: number;
  /** For one partition, if that is less. The first in the answer gets a whole batch even so. */
  bytesEach?: number;
  waitMs: number;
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
      return Promise.all(
        ranges.map(async (range): Promise<Slice> => {
          const { partition, from } = range;
          const fetched = answer.partitions.get(partition);
          if (fetched?.errorCode === ERROR_CODES.none) return toSlice(topic, range, fetched);
          if (fetched?.errorCode !== ERROR_CODES.offsetOutOfRange) {
            throw brokerError(`${topic} partition ${partition}`, fetched?.errorCode ?? -1);
          }
          const [outside] = await this.bounds([partition]);
          return { partition, from, next: from, records: [], outside };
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
