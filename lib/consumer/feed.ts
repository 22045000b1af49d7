import { setTimeout } from 'node:timers/promises';
import { sum } from '../collections.js';
import { bytesOf, READ_BYTES, type EventLog, type Follower, type Slice } from '../log/event-log.js';
import type { Runtime } from './consumer.js';
import { firstCopies, type FirstCopies } from './event-index.js';

/** A batch has a fixed cost in the store, so a steady trickle is gathered for this long. An idle log is not. */
const GATHER_MS = 20;
/**
 * After a batch this small the feed also rests for as long as the batch took. On a busy machine or database,
 * consumers that keep up would otherwise spend all that there is on tiny batches, and starve one that is behind.
 */
const TRICKLE_BYTES = READ_BYTES / 32;
const LONGEST_REST_MS = 250;
const KEPT_BYTES = 3 * READ_BYTES;
/** Shorter than it takes to notice and accept a replaced log, so no record outlives its log here. */
const KEPT_MS = 1000;

interface Kept extends FirstCopies {
  bytes: number;
  until: number;
}

export interface Asking {
  follower: Follower;
  offsets: ReadonlyMap<number, number>;
  waitMs: number;
  /** What comes later, as after a freeze, may be from another log, and is dropped before it reaches the index. */
  trustedUntil: number;
  signal: AbortSignal;
}

function startingAt(from: number, { slice, decoded }: FirstCopies): FirstCopies {
  if (from === slice.from) return { slice, decoded };
  const isDue = ({ offset }: { offset: number }): boolean => offset >= from;
  return { slice: { ...slice, from, records: slice.records.filter(isDue) }, decoded: decoded.filter(isDue) };
}

function joined(front: FirstCopies, back: FirstCopies): FirstCopies {
  const records = front.slice.records.concat(back.slice.records);
  return {
    slice: { ...back.slice, from: front.slice.from, records },
    decoded: front.decoded.concat(back.decoded),
  };
}

const feeds = new WeakMap<EventLog, Feed>();

export function feedOf(runtime: Runtime): Feed {
  const feed = feeds.get(runtime.log) ?? new Feed(runtime);
  feeds.set(runtime.log, feed);
  return feed;
}

/**
 * The head of the log, for all the consumers of one thread. Those that keep up are at the same offsets, so a
 * record is fetched, decoded and checked for duplicates once for all. One that falls behind reads by itself,
 * and holds up no other.
 */
export class Feed {
  #kept: Kept[] = [];
  readonly #fetching = new Map<string, Promise<FirstCopies[]>>();
  /** Where each consumer last asked from. What all have passed is not kept, so it dies young. */
  readonly #asked = new Map<Follower, Asking['offsets']>();
  #gatheringUntil = 0;
  /** When the last batch came, if it was a trickle. */
  #trickledAt: number | undefined;

  constructor(private readonly runtime: Runtime) {}

  /** What has come after these offsets, a part a partition. The events are shared, and must not be changed. */
  async next(asking: Asking): Promise<FirstCopies[]> {
    this.#asked.set(asking.follower, asking.offsets);
    this.#forget();
    const kept = this.#fromKept(asking.offsets);
    if (kept.length > 0) return kept;

    const key = [...asking.offsets].join();
    let fetching = this.#fetching.get(key);
    if (asking.waitMs === 0 && (fetching || Date.now() < this.#gatheringUntil)) return [];
    if (!fetching) {
      fetching = this.#fetch(asking).finally(() => this.#fetching.delete(key));
      this.#fetching.set(key, fetching);
    }
    return fetching;
  }

  leave(follower: Follower): void {
    this.#asked.delete(follower);
  }

  #forget(): void {
    const asked = [...this.#asked.values()];
    const isWanted = ({ partition, next }: Slice): boolean =>
      asked.some((offsets) => (offsets.get(partition) ?? next) < next);
    this.#kept = this.#kept.filter(({ slice, until }) => until > Date.now() && isWanted(slice));
  }

  #fromKept(offsets: ReadonlyMap<number, number>): FirstCopies[] {
    const parts = new Map<number, FirstCopies>();
    for (const kept of this.#kept) {
      const { partition, from, next } = kept.slice;
      const front = parts.get(partition);
      const offset = front?.slice.next ?? offsets.get(partition);
      if (offset === undefined || offset < from || offset >= next) continue;
      parts.set(partition, front ? joined(front, startingAt(offset, kept)) : startingAt(offset, kept));
    }
    return [...parts.values()];
  }

  async #fetch({ follower, offsets, waitMs, trustedUntil, signal }: Asking): Promise<FirstCopies[]> {
    const now = Date.now();
    const restMs = waitMs > 0 ? Math.min(now - (this.#trickledAt ?? now), LONGEST_REST_MS) : 0;
    const pauseMs = Math.max(restMs, this.#gatheringUntil - now);
    this.#trickledAt = undefined;
    if (pauseMs > 0) await setTimeout(pauseMs);
    const slices = await follower.poll(offsets, waitMs, signal);
    if (slices.length === 0 || Date.now() > trustedUntil) return [];
    if (slices.some(({ outside }) => outside)) return slices.map((slice) => ({ slice, decoded: [] }));

    const fetched = sum(slices.map(bytesOf));
    // A backlog can come in small answers, since a broker sends only whole batches. There is nothing to wait for.
    const isBacklog = fetched >= READ_BYTES / 4 || slices.some(({ cut }) => cut);
    this.#gatheringUntil = isBacklog ? 0 : Date.now() + GATHER_MS;
    if (!isBacklog && fetched < TRICKLE_BYTES) this.#trickledAt = Date.now();
    const parts = await firstCopies(this.runtime, slices);
    const until = Date.now() + KEPT_MS;
    this.#kept.push(...parts.map((part) => ({ ...part, bytes: bytesOf(part.slice), until })));
    let bytes = sum(this.#kept.map((kept) => kept.bytes));
    while (bytes > KEPT_BYTES) bytes -= this.#kept.shift()?.bytes ?? bytes;
    return parts;
  }
}
