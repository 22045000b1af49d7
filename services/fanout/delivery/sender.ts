import { clock } from '../../../lib/clock.js';
import type { Store } from '../../../lib/store/store.js';
import type { Destination } from '../destination.js';
import type { Attempt, Deferral } from '../policy.js';
import type { SubscriptionRow } from '../tables.js';
import type { TransformPool } from '../transform/pool.js';
import { FlowControl } from './flow-control.js';
import { KeyGate } from './key-gate.js';
import type { MessageCache } from './message-cache.js';
import { ReadAhead, type Backlog, type Delivery } from './read-ahead.js';
import type { Report } from './record.js';
import { resultOf, type Result } from './result.js';
import { Staging, type Staged } from './staging.js';

/** Timers fire late. This much lost time may be made up, so that a high rate can still be reached. */
const PACE_SLACK_MS = 10;
/** For a longer wait, the lease and the bodies that were read ahead are given up. */
const SHORT_WAIT_MS = 1500;

export interface SenderContext {
  db: Store;
  cache: MessageCache;
  transforms: TransformPool;
  /** There are results to record. */
  onResult(isUrgent: boolean): void;
  onReadFailure(error: unknown): void;
}

/** What a sender works with for one revision of its subscription. */
interface Setup {
  row: SubscriptionRow;
  /** The store's epoch in which `row` was read. */
  epoch: number;
  destination: Destination;
  readAhead: ReadAhead;
  staging: Staging;
  flow: FlowControl;
}

/** Sends for one leased subscription. As only one sender has it, its limits hold across all workers. */
export class Sender {
  readonly num: number;
  readonly usesSockets: boolean;
  /** Nothing is sent after this time, so a worker that was frozen does no harm when it wakes up. */
  sendUntil = 0;
  busyAt = clock.monotonic();
  /** It sends no more, and is dropped once its results are recorded. */
  leaving = false;
  readonly #id: string;
  readonly #held = new Set<number>();
  readonly #gate = new KeyGate();
  readonly #destinations = new Set<Destination>();
  /** Undefined while it is suspended. */
  #setup: Setup | undefined;
  /** Of the latest setup. They are kept while it is suspended, since results are still to be recorded. */
  #latest: Report['hold'];
  #results: Result[] = [];
  /** The epoch in which the oldest delivery that is not yet recorded may have been read. */
  #oldestEpoch = Infinity;
  #nextSendAt: number;
  #inFlight = 0;
  #wasOrdered = false;
  #reading = false;
  #pacing: NodeJS.Timeout | undefined;

  constructor(
    row: SubscriptionRow,
    private readonly context: SenderContext,
  ) {
    this.num = row.num;
    this.usesSockets = row.type === 'http';
    this.#id = row.id;
    this.#nextSendAt = clock.monotonic() + row.next_send_at - clock.wall();
  }

  get isSuspended(): boolean {
    return this.#setup === undefined;
  }

  get isEmpty(): boolean {
    return this.#held.size === 0 && !this.#reading;
  }

  get hasBacklog(): boolean {
    return this.#setup?.staging.hasBacklog ?? false;
  }

  get inFlight(): number {
    return this.#inFlight;
  }

  /** It has nothing under way, and may send nothing for a while. */
  get isOnLongHold(): boolean {
    return this.#inFlight === 0 && (this.#latest?.flow.waitMs(clock.monotonic()) ?? 0) > SHORT_WAIT_MS;
  }

  /**
   * Whether it runs with these settings. After a failover the store can give one revision number to other settings,
   * so settings from an earlier epoch never count.
   */
  runsWith(revision: number, maxInFlight: number): boolean {
    const setup = this.#setup;
    if (setup?.epoch !== this.context.db.epoch) return false;
    return setup.row.revision === revision && setup.row.max_in_flight === maxInFlight;
  }

  /** Requests that went out in no order must end before any goes out in order. */
  mustDrainFor({ ordered }: SubscriptionRow): boolean {
    return ordered === 1 && !this.#wasOrdered && this.#held.size > 0;
  }

  isFor({ id }: SubscriptionRow): boolean {
    return id === this.#id;
  }

  /** Goes on with the subscription's present settings. Requests under way end with the old ones. */
  configure(row: SubscriptionRow, epoch: number, destination: Destination): void {
    this.suspend();
    this.#wasOrdered = row.ordered === 1;
    const flow = new FlowControl(row);
    this.#latest = { revision: row.revision, flow };
    this.#oldestEpoch = this.#held.size === 0 ? epoch : Math.min(this.#oldestEpoch, epoch);
    this.#destinations.add(destination);
    const { db, cache, transforms } = this.context;
    const readAhead = new ReadAhead(db, cache, row, { held: this.#held, gate: this.#gate });
    const staging = new Staging(row, readAhead, transforms, {
      onProgress: () => this.#pump(),
      onFailure: (delivery, attempt) => this.#addResults(row, [delivery], attempt, undefined),
      onError: (error) => this.context.onReadFailure(error),
    });
    this.#setup = { row, epoch, destination, readAhead, staging, flow };
  }

  suspend(): void {
    if (!this.#setup) return;
    const { readAhead, staging, destination } = this.#setup;
    this.#setup = undefined;
    readAhead.discard();
    staging.discard();
    clearTimeout(this.#pacing);
    this.#pacing = undefined;
    destination.close();
    for (const each of this.#destinations) if (each.isIdle) this.#destinations.delete(each);
  }

  /** Cuts the requests under way. Whoever has the subscription next makes them again. */
  async abandon(): Promise<void> {
    this.suspend();
    await Promise.all([...this.#destinations].map((destination) => destination.destroy()));
  }

  see(backlog: Backlog): void {
    this.#setup?.readAhead.see(backlog, clock.wall());
    this.#pump();
  }

  /** The results since the last call, if there are any. */
  takeReport(): Report | undefined {
    const results = this.#results;
    if (results.length === 0) return undefined;
    this.#results = [];
    const nextSendAt = Math.max(Math.ceil(clock.wall() + this.#nextSendAt - clock.monotonic()), 0);
    return { id: this.#id, results, epoch: this.#oldestEpoch, nextSendAt, hold: this.#latest };
  }

  recorded(results: Result[]): void {
    for (const { row } of results) {
      this.#held.delete(row.seq);
      if (row.ordering_key === null) continue;
      const key = [row.ordering_key, row.seq, row.status === 'delivered'] as const;
      if (this.#setup) this.#setup.readAhead.recorded(...key);
      else this.#gate.finish(...key);
    }
    if (this.#held.size === 0 && this.#setup) this.#oldestEpoch = this.#setup.epoch;
    this.busyAt = clock.monotonic();
    this.#pump();
  }

  #pump(): void {
    const setup = this.#setup;
    const now = clock.monotonic();
    if (!setup || now > this.sendUntil || setup.epoch !== this.context.db.epoch) return;
    const { row, readAhead, staging, flow } = setup;
    const { probing } = flow.phase;
    // The worker calls `see` many times a second, so the end of a wait needs no timer.
    while (flow.waitMs(now) <= 0 && this.#inFlight < (probing ? 1 : row.max_in_flight)) {
      const rate = Math.min(row.rate_per_second ?? Infinity, flow.rateLimit(now));
      if (!staging.prepare(probing) || !this.#mayStart(rate, now)) break;
      this.#send(setup, staging.take(probing));
    }
    if (this.#reading || !readAhead.wantsMore) return;
    this.#reading = true;
    readAhead.refill().then(
      () => {
        this.#reading = false;
        this.#pump();
      },
      (error: unknown) => {
        this.#reading = false;
        this.context.onReadFailure(error);
      },
    );
  }

  /** Spaces requests evenly, so that there is no burst after a quiet time. */
  #mayStart(rate: number, now: number): boolean {
    if (rate === Infinity) return true;
    const interval = 1000 / rate;
    // The rate may have been raised since the last request.
    this.#nextSendAt = Math.min(this.#nextSendAt, now + interval);
    if (now >= this.#nextSendAt) {
      this.#nextSendAt = Math.max(this.#nextSendAt, now - PACE_SLACK_MS) + interval;
      return true;
    }
    this.#pacing ??= setTimeout(() => {
      this.#pacing = undefined;
      this.#pump();
    }, this.#nextSendAt - now);
    return false;
  }

  #send({ row, destination, staging, flow }: Setup, parcels: Staged[]): void {
    const { phase } = flow;
    this.#inFlight++;
    destination.send(parcels, (attempt) => {
      this.#inFlight--;
      for (const parcel of parcels) staging.release(parcel);
      this.#addResults(row, parcels, attempt, flow.observe(attempt, phase, parcels[0]?.earlier ?? []));
      // A request that cannot even be made reports at once, and must not deepen the stack.
      if (attempt.status === null && attempt.error !== null) setImmediate(() => this.#pump());
      else this.#pump();
    });
  }

  #addResults(
    row: SubscriptionRow,
    deliveries: Delivery[],
    attempt: Attempt,
    deferral: Deferral | undefined,
  ): void {
    const random = Math.random();
    for (const delivery of deliveries) this.#results.push(resultOf(row, delivery, attempt, deferral, random));
    // The next event of a key is sent only once the one before it is recorded. So a crash cannot reorder them.
    const isAwaited = deliveries.some(({ place }) => place && this.#gate.isAwaited(place.key));
    this.context.onResult(isAwaited && !this.hasBacklog);
  }
}
