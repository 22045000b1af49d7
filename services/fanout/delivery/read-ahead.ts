import { setImmediate } from 'node:timers/promises';
import { clock } from '../../../lib/clock.js';
import type { Store } from '../../../lib/store/store.js';
import { keysWithQueues, park, placeOf } from '../key-queues.js';
import { saveOutcomes } from '../outcomes.js';
import { CHUNK_BYTES, CHUNK_SPAN } from '../queue.js';
import type { KeyGate } from './key-gate.js';
import type { Account } from './memory-budget.js';
import type { MessageCache } from './message-cache.js';
import { readChunks, readNewest, readRetries, whileHeld, withheld } from './pending.js';
import type { Delivery, Holder, Page } from './pending.js';

const LOW_WATER = CHUNK_SPAN / 2;
/** Bounds what is held while results wait for a slow store. */
const MOST_HELD = 4096;
const RETRY_READ_EVERY_MS = 100;
/** A store that goes back in time brings back chunks that have been read, so reading starts over this often. */
const REWIND_EVERY_MS = 2000;

export type { Delivery };

/** What the store has for a subscription: its newest chunk of each kind, and its earliest retry. */
export interface Backlog {
  newest_live: number | null;
  newest_replayed: number | null;
  due_at: number | null;
  /** `newestDeletion`. */
  newest_deletion: number | null;
}

/** What a sender has in hand. It outlives a read-ahead, since requests under way do. */
export interface InHand {
  /** Every delivery that has been read and whose result is not in the store. */
  held: Set<number>;
  gate: KeyGate;
}

/** The deliveries of one kind that have been read: live events, retries or replayed events. */
class ReadyQueue {
  readonly ready: Delivery[] = [];
  bytes = 0;
  /** Whether the store may have more. */
  more = false;
  /** The last chunk that has been read. */
  after = 0;

  add(delivery: Delivery): void {
    this.ready.push(delivery);
    this.bytes += delivery.payload.size;
  }

  get wantsMore(): boolean {
    return this.more && this.ready.length < LOW_WATER && this.bytes < CHUNK_BYTES;
  }
}

/**
 * The next deliveries of one subscription, read a little ahead. Live events, retries and replayed events
 * take turns, so that none of them waits behind the others' backlog.
 */
export class ReadAhead {
  readonly #live = new ReadyQueue();
  readonly #retries = new ReadyQueue();
  readonly #replayed = new ReadyQueue();
  readonly #queues = [this.#live, this.#retries, this.#replayed];
  readonly #account: Account = { bytes: 0 };
  readonly #held: Set<number>;
  readonly #gate: KeyGate;
  /** Deliveries that must not be sent, until that is written to the store. */
  readonly #skipped: Delivery[] = [];
  #takeTurn: number;
  #readTurn: number;
  /** The memory that it is waiting for. */
  #nextBytes: number | undefined;
  #newestDeletion: number | null = null;
  #retriesReadAt = -Infinity;
  #rewoundAt = clock.monotonic();
  #discarded = false;
  /** A run of bad events makes a subscriber look down too. The newest event is the least likely to be one of them. */
  #probesWithNewest: boolean;

  constructor(
    private readonly store: Store,
    private readonly cache: MessageCache,
    private readonly holder: Holder,
    { held, gate }: InHand,
  ) {
    [this.#held, this.#gate] = [held, gate];
    // During a hold each probe has a new read-ahead, and must begin with another kind of delivery than the last.
    this.#takeTurn = this.#readTurn = holder.hold_count;
    this.#probesWithNewest = holder.hold_reason === 'down' && !holder.ordered;
  }

  /** Whether `refill` has something to do. */
  get wantsMore(): boolean {
    if (this.#discarded) return false;
    if (this.#skipped.length > 0 || this.#gate.hasOverflow || this.cache.isBehind(this.#newestDeletion))
      return true;
    return this.#queues.some((queue) => this.#shouldRead(queue));
  }

  get hasReady(): boolean {
    return this.#queues.some(({ ready }) => ready.length > 0);
  }

  /** Whether its share of the memory has room left. */
  get hasRoom(): boolean {
    return this.cache.budget.roomFor(this.#account) > 0;
  }

  see({ newest_live, newest_replayed, due_at, newest_deletion }: Backlog, now: number): void {
    if (clock.monotonic() > this.#rewoundAt + REWIND_EVERY_MS) this.#rewind();
    this.#newestDeletion = newest_deletion;
    this.#gate.checkSlowKeys();
    const waitsForBackfill = this.holder.ordered === 1 && this.holder.backfill !== null;
    this.#live.more = !waitsForBackfill && (newest_live ?? 0) > this.#live.after;
    this.#replayed.more = (newest_replayed ?? 0) > this.#replayed.after;
    this.#retries.more ||=
      (due_at ?? Infinity) <= now && clock.monotonic() >= this.#retriesReadAt + RETRY_READ_EVERY_MS;
  }

  /** The next delivery to send. Call `release` for it when its request has ended. */
  take(): Delivery | undefined {
    for (let delivery = this.#shift(); delivery; delivery = this.#shift()) {
      if (delivery.payload.skipReason === null) return delivery;
      this.skip(delivery);
    }
    return undefined;
  }

  /** For a delivery that was taken, and has been given a `skipReason` since. */
  skip(delivery: Delivery): void {
    this.#skipped.push(delivery);
  }

  /** A delivery's result is in the store. If that has freed its key, the next of the key can be taken. */
  recorded(key: string, seq: number, freesKey: boolean): void {
    const next = this.#gate.finish(key, seq, freesKey);
    if (next) (next.payload.replay === null ? this.#live : this.#replayed).add(next);
  }

  /** Counts memory that is not a payload's, such as a transform's result. A negative number frees it. */
  charge(bytes: number): void {
    this.#account.bytes += bytes;
    this.cache.budget.used += bytes;
  }

  /** For a delivery that was taken and will not be sent. It is read again later. */
  giveBack(delivery: Delivery): void {
    this.#held.delete(delivery.payload.seq);
    this.release(delivery);
    if (delivery.place) this.recorded(delivery.place.key, delivery.payload.seq, true);
  }

  /** Frees the memory of a delivery that was taken. */
  release({ payload }: Delivery): void {
    this.cache.release(this.#account, payload);
  }

  /** Gives back all that has not been taken. */
  discard(): void {
    this.#discarded = true;
    // Those that wait go first, so that giving back the ones before them frees none.
    for (const delivery of [...this.#gate.takeWaiting(), ...this.#skipped.splice(0)]) this.giveBack(delivery);
    for (let delivery = this.#shift(); delivery; delivery = this.#shift()) this.giveBack(delivery);
    this.cache.budget.leaveQueue(this.#account);
  }

  /** Must not run twice at once. */
  async refill(): Promise<void> {
    if (this.cache.isBehind(this.#newestDeletion)) await this.cache.applyDeletions(this.#newestDeletion);
    await this.#saveSkipped();
    if (this.#gate.hasOverflow && !(await this.#parkOverflow())) return;
    // When memory is short the first to read takes it all, so the queues take turns at being first.
    const first = (this.#readTurn = (this.#readTurn + 1) % this.#queues.length);
    for (const queue of [...this.#queues.slice(first), ...this.#queues.slice(0, first)]) {
      if (this.#shouldRead(queue)) await this.#read(queue);
    }
  }

  #shouldRead(queue: ReadyQueue): boolean {
    if (this.#discarded || this.#held.size >= MOST_HELD || !queue.wantsMore) return false;
    return this.#nextBytes === undefined || this.cache.budget.admits(this.#account, this.#nextBytes);
  }

  #shift(): Delivery | undefined {
    for (let tried = 0; tried < this.#queues.length; tried++) {
      const queue = this.#queues[(this.#takeTurn = (this.#takeTurn + 1) % this.#queues.length)];
      const delivery = queue?.ready.shift();
      if (!queue || !delivery) continue;
      queue.bytes -= delivery.payload.size;
      return delivery;
    }
    return undefined;
  }

  #rewind(): void {
    this.#rewoundAt = clock.monotonic();
    this.#live.after = this.#replayed.after = 0;
  }

  async #nextPage(queue: ReadyQueue, inHand: Set<number>): Promise<Page> {
    const { store, holder } = this;
    if (queue === this.#retries) {
      const page = await readRetries(store, holder, inHand);
      this.#retriesReadAt = clock.monotonic();
      return page;
    }
    if (queue !== this.#live || !this.#probesWithNewest)
      return readChunks(store, holder, queue === this.#replayed, queue.after);
    this.#probesWithNewest = false;
    return readNewest(store, holder);
  }

  async #read(queue: ReadyQueue): Promise<void> {
    const from = queue.after;
    // Copied first: the read may still show a delivery whose result is recorded while it runs.
    const inHand = new Set(this.#held);
    const page = await this.#nextPage(queue, inHand);
    const fresh = page.wanted.filter(({ seq }) => !inHand.has(seq));
    const { payloads, nextBytes } = await this.cache.load({
      account: this.#account,
      origin: this.holder,
      seqs: fresh.map(({ seq }) => seq),
      bytes: page.bytes,
      newestDeletion: page.newestDeletion,
    });
    const loaded: Delivery[] = [];
    for (const [index, { chunk, earlier, place }] of fresh.slice(0, payloads.length).entries()) {
      const payload = payloads[index];
      if (payload)
        loaded.push({
          payload,
          chunk,
          earlier,
          place: chunk === null ? place : placeOf(this.holder, payload),
        });
    }
    await this.#admit(queue, loaded);
    this.#nextBytes = nextBytes;
    if (this.#discarded) this.cache.budget.leaveQueue(this.#account);
    else if (nextBytes === undefined && queue.after === from) {
      queue.after = page.after;
      queue.more = page.more;
    }
  }

  /** Makes deliveries ready, or leaves them with the gate until the earlier ones of their keys are done. */
  async #admit(queue: ReadyQueue, loaded: Delivery[]): Promise<void> {
    const keys =
      this.holder.ordered && queue !== this.#retries ? loaded.flatMap(({ place }) => place?.key ?? []) : [];
    const queued = await keysWithQueues(this.store, this.holder.num, keys).catch((error: unknown) => {
      for (const delivery of loaded) this.release(delivery);
      throw error;
    });
    for (const delivery of loaded) {
      const verdict = this.#discarded ? 'later' : this.#gate.admit(delivery, queued);
      if (verdict === 'later') this.release(delivery);
      else this.#held.add(delivery.payload.seq);
      if (verdict === 'ready') queue.add(delivery);
    }
  }

  /** Moves the deliveries that wait for a failing or slow key to the store. Returns whether reading may go on. */
  async #parkOverflow(): Promise<boolean> {
    const overflow = this.#gate.overflow();
    const { num } = this.holder;
    const isParked =
      overflow.toPark.length === 0 ||
      (await whileHeld(this.store, this.holder, (tx) => park(tx, num, overflow.toPark)));
    // SQLite answers at once, so trying again and again would otherwise keep the thread.
    await setImmediate();
    if (!isParked || this.#discarded) return false;
    for (const delivery of overflow.confirm()) this.giveBack(delivery);
    // The head of a queue may have become due.
    this.#retries.more = true;
    return true;
  }

  async #saveSkipped(): Promise<void> {
    const skipped = this.#skipped.splice(0);
    if (skipped.length === 0) return;
    try {
      const outcomes = skipped.map((delivery) => withheld(this.holder.num, delivery));
      await whileHeld(this.store, this.holder, (tx) => saveOutcomes(tx, outcomes));
      await setImmediate();
    } finally {
      // If they were not saved, they are read again after the next rewind.
      for (const delivery of skipped) this.giveBack(delivery);
    }
  }
}
