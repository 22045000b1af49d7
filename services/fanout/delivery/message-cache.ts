import { LRUCache } from 'lru-cache';
import sql from 'sql-template-tag';
import { Mutex } from '../../../lib/async/mutex.js';
import { clock } from '../../../lib/clock.js';
import type { Queries } from '../../../lib/store/store.js';
import { canBeRedacted, redact, redactSince, type Redactable } from '../deletions.js';
import type { MessageRow } from '../tables.js';
import { MemoryBudget, type Account } from './memory-budget.js';
import { readPayloads, type Payload } from './payloads.js';

const CACHE_BYTES = 32 * 1024 * 1024;
/** What a message costs in memory besides its body. */
const OVERHEAD_BYTES = 512;

export interface Request {
  account: Account;
  origin: Pick<Redactable, 'source' | 'kind'>;
  seqs: number[];
  /** The bodies are no larger than this together. */
  bytes: number;
  /** `newestDeletion`, read together with `seqs`. */
  newestDeletion: number | null;
}

export interface Loaded {
  /** For the first of the `seqs`, as many as memory allows. Undefined for a message that the store lacks. */
  payloads: (Payload | undefined)[];
  /** The memory that the first one left out needs. */
  nextBytes: number | undefined;
}

/**
 * The messages in a worker's memory. Its subscriptions share one read and one copy of each. Messages in use count
 * towards the memory budget. The most recent others are kept for subscriptions that are a little behind.
 */
export class MessageCache {
  readonly #reading = new Mutex();
  readonly #inHand = new Map<number, Payload>();
  readonly #recent = new LRUCache<number, Payload>({
    maxSize: CACHE_BYTES,
    sizeCalculation: ({ size }) => size + OVERHEAD_BYTES,
  });
  #epoch: number;
  /** All deletions up to this number have been applied to the messages here. */
  #seenDeletion = -1;
  /** A message queued before this time may have a deletion that the dispatcher has yet to read. */
  #unsureBefore = clock.wall();

  /** `catchUp` waits for the dispatcher to read what is in the log. */
  constructor(
    private readonly db: Queries,
    private readonly catchUp: () => Promise<void>,
    readonly budget = new MemoryBudget(),
  ) {
    this.#epoch = db.epoch;
  }

  /** Whether there are deletions that have not been applied to the messages here. */
  isBehind(newestDeletion: number | null): boolean {
    return newestDeletion !== null && newestDeletion > this.#seenDeletion;
  }

  applyDeletions(newestDeletion: number | null): Promise<void> {
    return this.#reading.run(() => this.#update(newestDeletion));
  }

  /**
   * Each payload must be given back with `release`. One read runs at a time, since the next caller mostly wants
   * what this one fetches.
   */
  load(request: Request): Promise<Loaded> {
    return this.#reading.run(async () => {
      await this.#update(request.newestDeletion);
      const { seqs, nextBytes } = await this.#affordable(request);
      const known = seqs.map((seq) => this.#find(seq));
      const fetched = await this.#fetch(
        seqs.filter((_, index) => !known[index]),
        request.origin,
      );
      const payloads = seqs.map((seq, index) => known[index] ?? fetched.get(seq));
      for (const payload of payloads) if (payload) this.#hold(request.account, payload);
      if (seqs.length > 0) this.budget.leaveQueue(request.account);
      return { payloads, nextBytes };
    });
  }

  release(account: Account, payload: Payload): void {
    account.bytes -= payload.size + OVERHEAD_BYTES;
    if (--payload.holders > 0) return;
    this.budget.used -= payload.size + OVERHEAD_BYTES;
    if (this.#inHand.get(payload.seq) === payload) this.#inHand.delete(payload.seq);
  }

  #hold(account: Account, payload: Payload): void {
    account.bytes += payload.size + OVERHEAD_BYTES;
    if (payload.holders++ > 0) return;
    this.budget.used += payload.size + OVERHEAD_BYTES;
    this.#inHand.set(payload.seq, payload);
  }

  #find(seq: number): Payload | undefined {
    return this.#inHand.get(seq) ?? this.#recent.get(seq);
  }

  async #update(newestDeletion: number | null): Promise<void> {
    if (this.#epoch !== this.db.epoch) {
      // The store may have gone back in time, and lost deletions too.
      this.#epoch = this.db.epoch;
      this.#inHand.clear();
      this.#recent.clear();
      this.#seenDeletion = -1;
      this.#unsureBefore = clock.wall();
    }
    if (newestDeletion === null || !this.isBehind(newestDeletion)) return;
    await redactSince(this.db, this.#all(), this.#seenDeletion);
    this.#seenDeletion = newestDeletion;
  }

  #all(): Payload[] {
    const all = [...this.#inHand.values()];
    for (const payload of this.#recent.values()) if (payload.holders === 0) all.push(payload);
    return all;
  }

  /** The sizes of single messages are looked up only when there may not be room for all. */
  async #affordable({ account, seqs, bytes }: Request): Promise<{ seqs: number[]; nextBytes?: number }> {
    if (bytes + seqs.length * OVERHEAD_BYTES <= this.budget.roomFor(account)) return { seqs };
    const rows = await this.db.all<Pick<MessageRow, 'seq' | 'size'>>(
      sql`select seq, size from messages where ${this.db.oneOf(sql`seq`, seqs)}`,
    );
    const sizes = new Map(rows.map(({ seq, size }) => [seq, size]));
    let room = this.budget.roomFor(account);
    for (const [index, seq] of seqs.entries()) {
      const nextBytes = (sizes.get(seq) ?? 0) + OVERHEAD_BYTES;
      const fits = index === 0 ? this.budget.admits(account, nextBytes) : nextBytes <= room;
      if (!fits) return { seqs: seqs.slice(0, index), nextBytes };
      room -= nextBytes;
    }
    return { seqs };
  }

  async #fetch(seqs: number[], origin: Request['origin']): Promise<Map<number, Payload>> {
    if (seqs.length === 0) return new Map();
    const payloads = await readPayloads(this.db, seqs, origin);
    if (payloads.some((payload) => payload.queued_at < this.#unsureBefore && canBeRedacted(payload))) {
      await this.catchUp();
      this.#unsureBefore = -Infinity;
      await redact(this.db, [...this.#all(), ...payloads]);
    } else if (this.#seenDeletion >= 0) {
      await redact(this.db, payloads);
    }
    for (const payload of payloads) this.#recent.set(payload.seq, payload);
    return new Map(payloads.map((payload) => [payload.seq, payload]));
  }
}
