import { clock } from '../../../lib/clock.js';
import { MINUTE_MS } from '../../../lib/time.js';

/** An event is in the log a little later than the time at which it was received. */
const OVERLAP_MS = MINUTE_MS;
/** Well beyond the overlap, since the last pull may be a slow request ago. */
const REMEMBER_MS = 5 * MINUTE_MS;

/**
 * Where to go on if the subscription expires. A new one starts at `from`, which is a little too early on purpose,
 * and the events that the handler has already accepted are passed over.
 */
export class Bookmark {
  /** When each event was accepted. */
  readonly #accepted = new Map<string, number>();
  #repeats = new Set<string>();

  /** `from` is `beginning`, or a time. */
  constructor(public from: string) {}

  accept(eventId: string): void {
    this.#accepted.set(eventId, clock.wall());
  }

  /** Nothing was left to forward at this time. */
  advance(caughtUpAt: string): void {
    const from = Date.parse(caughtUpAt) - OVERLAP_MS;
    if (this.from === 'beginning' || from > Date.parse(this.from)) this.from = new Date(from).toISOString();
    for (const [eventId, at] of this.#accepted)
      if (at < clock.wall() - REMEMBER_MS) this.#accepted.delete(eventId);
    this.#repeats.clear();
  }

  /** A new subscription has started at `from`. */
  rewind(): void {
    this.#repeats = new Set(this.#accepted.keys());
  }

  /** True once for each event that comes again only because of a rewind. A replay that someone asks for goes through. */
  takeRepeat(eventId: string): boolean {
    return this.#repeats.delete(eventId);
  }
}
