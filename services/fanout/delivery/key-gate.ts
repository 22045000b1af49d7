import { clock } from '../../../lib/clock.js';
import type { Place } from '../key-queues.js';
import type { Delivery } from './pending.js';

/** With more deliveries than this behind one, or with one that takes longer, a key would crowd out the others. */
const MOST_WAITING = 64;
const SLOW_MS = 1000;
const CHECK_EVERY_MS = 250;

interface KeyState {
  /** The delivery that is ready, under way, or still to be recorded. */
  head: Delivery | undefined;
  headSince: number;
  waiting: Delivery[];
  /** The key has a queue in the store, or is to get one. All that wait must then join that. */
  isStored: boolean;
}

export interface Overflow {
  toPark: { seq: number; chunk: number | null; place: Place }[];
  /** Call it once they are parked. Returns the deliveries that have left the gate. */
  confirm(): Delivery[];
}

/**
 * Lets one delivery of each key through at a time, for an ordered subscription. While all goes well, the next few of
 * a key wait here in memory, and stay in their chunks. If the key fails, is slow or has many, they overflow to its
 * queue in the store (`key-queues.ts`), and reading goes on for the other keys.
 */
export class KeyGate {
  readonly #keys = new Map<string, KeyState>();
  readonly #overflowing = new Set<string>();
  #checkedAt = -Infinity;

  get hasOverflow(): boolean {
    return this.#overflowing.size > 0;
  }

  /** Whether another delivery may be waiting for this key's head. */
  isAwaited(key: string): boolean {
    const state = this.#keys.get(key);
    return state !== undefined && (state.isStored || state.waiting.length > 0);
  }

  /**
   * `queued` holds the keys that have a queue in the store. The deliveries of a chunk must come in order.
   * One that is `waiting` is kept here. One for `later` is not, and must be read again.
   */
  admit(delivery: Delivery, queued: ReadonlySet<string>): 'ready' | 'waiting' | 'later' {
    const { place, chunk } = delivery;
    if (!place) return 'ready';
    let state = this.#keys.get(place.key);
    // A delivery with a row is the head of its stored queue.
    if (!state && (chunk === null || !queued.has(place.key))) {
      const headSince = clock.monotonic();
      this.#keys.set(place.key, { head: delivery, headSince, waiting: [], isStored: chunk === null });
      return 'ready';
    }
    if (chunk === null) return 'later';
    if (!state)
      this.#keys.set(place.key, (state = { head: undefined, headSince: 0, waiting: [], isStored: true }));
    if (state.waiting.push(delivery) > MOST_WAITING || state.isStored) this.#overflow(place.key, state);
    return 'waiting';
  }

  /** The head has been recorded or given back. Returns the next delivery of the key, if one may go now. */
  finish(key: string, seq: number, freesKey: boolean): Delivery | undefined {
    const state = this.#keys.get(key);
    if (state?.head?.payload.seq !== seq) return undefined;
    state.head = undefined;
    if (state.isStored || !freesKey) return void this.#overflow(key, state);
    state.head = state.waiting.shift();
    state.headSince = clock.monotonic();
    if (!state.head) this.#keys.delete(key);
    return state.head;
  }

  checkSlowKeys(): void {
    const now = clock.monotonic();
    if (now < this.#checkedAt + CHECK_EVERY_MS) return;
    this.#checkedAt = now;
    for (const [key, state] of this.#keys) {
      if (state.waiting.length > 0 && now > state.headSince + SLOW_MS) this.#overflow(key, state);
    }
  }

  /** What must move to the store. Nothing may be admitted until that is confirmed, or has failed. */
  overflow(): Overflow {
    const states = [...this.#overflowing].map((key) => [key, this.#keys.get(key)] as const);
    // The head goes too. If it stayed in its chunk, the store would take the next for the first of the key.
    const moving = states.flatMap(([, state]) =>
      state && state.waiting.length > 0 ? [...(state.head ? [state.head] : []), ...state.waiting] : [],
    );
    return {
      toPark: moving.flatMap(({ payload: { seq }, chunk, place }) =>
        place && chunk !== null ? { seq, chunk, place } : [],
      ),
      confirm: () =>
        states.flatMap(([key, state]) => {
          this.#overflowing.delete(key);
          if (!state?.head) this.#keys.delete(key);
          return state?.waiting.splice(0) ?? [];
        }),
    };
  }

  /** Takes out all that wait. The heads stay until they are finished. */
  takeWaiting(): Delivery[] {
    return [...this.#keys.values()].flatMap(({ waiting }) => waiting.splice(0));
  }

  #overflow(key: string, state: KeyState): void {
    state.isStored = true;
    this.#overflowing.add(key);
  }
}
