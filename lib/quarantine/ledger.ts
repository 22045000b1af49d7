import type { Bounds, Position } from '../log/event-log.js';
import { DAY_MS } from '../time.js';
import { Refusals } from './refusals.js';

/** How long a rejected request is kept. */
export const KEEP_MS = 7 * DAY_MS;

/** The least that a request counts for against the size cap, which thereby bounds their number too. */
const LEAST_CHARGE_BYTES = 1024;

export interface Held extends Position {
  at: number;
  bytes: number;
}

export interface Drop extends Position {
  at: number;
  count: number;
}

export function chargeFor(record: Buffer): number {
  return Math.max(record.length, LEAST_CHARGE_BYTES);
}

const nameOf = ({ partition, offset }: Position): string => `${partition}/${offset}`;

/** What the quarantine's log adds up to for one source. It holds positions, never a body. */
export class Ledger {
  bytes = 0;
  drops: Drop[] = [];
  readonly refusals = new Refusals();
  readonly #held = new Map<string, Held>();

  get waiting(): number {
    return this.#held.size;
  }

  /** In the order of the log. */
  held(): Held[] {
    return [...this.#held.values()];
  }

  hold(request: Held): void {
    this.#held.set(nameOf(request), request);
    this.bytes += request.bytes;
  }

  release(position: Position): void {
    this.bytes -= this.#held.get(nameOf(position))?.bytes ?? 0;
    this.#held.delete(nameOf(position));
  }

  /** Lets go of what is too old, or no longer in the log. The oldest come first, so it stops at the first to stay. */
  expire(now: number, bounds: readonly Bounds[]): void {
    const isGone = ({ at, partition, offset }: Held | Drop): boolean =>
      at <= now - KEEP_MS || offset < (bounds.find((each) => each.partition === partition)?.start ?? 0);
    for (const request of this.#held.values()) {
      if (!isGone(request)) break;
      this.release(request);
    }
    while (this.drops[0] && isGone(this.drops[0])) this.drops.shift();
    this.refusals.forgetBefore(now - KEEP_MS);
  }
}
