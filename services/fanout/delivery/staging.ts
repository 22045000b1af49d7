import { clock } from '../../../lib/clock.js';
import { sum } from '../../../lib/collections.js';
import type { Parcel } from '../destination.js';
import { unsendable, type Attempt } from '../policy.js';
import type { SubscriptionRow } from '../tables.js';
import { inputOf, type Input, type Output } from '../transform/expression.js';
import type { TransformPool } from '../transform/pool.js';
import type { Delivery, ReadAhead } from './read-ahead.js';

/** A batch is no larger than this, unless it has one event. */
const BATCH_BYTES = 1024 * 1024;
const MOST_BYTES = 2 * BATCH_BYTES;
/** For a transform, enough are taken ahead to keep every request busy, but few enough that new events are not late. */
const AHEAD_FOR_EACH_REQUEST = 8;

export interface Staged extends Delivery, Omit<Parcel, 'payload'> {
  /** The payload's body from which `body` was made. A deletion replaces that, and `body` must then be made again. */
  madeFrom: Buffer;
  /** On the monotonic clock: when it has waited long enough for others to share its batch. */
  dueAt: number;
}

export interface StagingEvents {
  /** More may be ready. */
  onProgress(): void;
  /** This delivery cannot be sent. Its memory is freed already. */
  onFailure(delivery: Delivery, attempt: Attempt): void;
  /** Transforms cannot be run at all. The deliveries are kept, and tried again. */
  onError(error: unknown): void;
}

type Settings = Pick<
  SubscriptionRow,
  'num' | 'transform' | 'batch_events' | 'batch_wait_seconds' | 'max_in_flight' | 'rate_per_second'
>;

/** Turns the deliveries that have been read into requests: it transforms them, and gathers them into batches. */
export class Staging {
  readonly #untransformed: Delivery[] = [];
  readonly #ready: Staged[] = [];
  /** Of the bodies in both lists. */
  #bytes = 0;
  /** Of the transform's results that are ready or under way. */
  #resultBytes = 0;
  readonly #batchEvents: number;
  readonly #capacity: number;
  #isTransforming = false;
  #discarded = false;

  constructor(
    private readonly settings: Settings,
    private readonly readAhead: ReadAhead,
    private readonly transforms: TransformPool,
    private readonly events: StagingEvents,
  ) {
    const { transform, batch_events, max_in_flight, rate_per_second } = settings;
    const ahead = Math.ceil(Math.min(AHEAD_FOR_EACH_REQUEST * max_in_flight, rate_per_second ?? Infinity));
    this.#batchEvents = batch_events ?? 1;
    this.#capacity = this.#batchEvents + (transform === null ? 0 : ahead);
  }

  get hasBacklog(): boolean {
    return (
      this.readAhead.hasReady || this.#untransformed.length > 0 || this.#ready.length >= this.#batchEvents
    );
  }

  /** Takes in what has been read. Returns whether a request can go now. A probe has one event, and does not wait. */
  prepare(isProbe: boolean): boolean {
    for (;;) {
      this.#fill();
      if (!this.#isDue(isProbe)) return false;
      if (!this.#removeDeleted()) return true;
    }
  }

  /** The deliveries of the request that has just been prepared. Call `release` for each when it has ended. */
  take(isProbe: boolean): Staged[] {
    let [count, bytes] = [0, 0];
    for (const { body } of this.#ready) {
      if (count === (isProbe ? 1 : this.#batchEvents) || (count > 0 && bytes + body.length > BATCH_BYTES))
        break;
      count++;
      bytes += body.length;
    }
    this.#bytes -= bytes;
    return this.#ready.splice(0, count);
  }

  release(staged: Staged): void {
    this.#chargeResult(staged, -1);
    this.readAhead.release(staged);
  }

  /** Gives back all that has not been taken. */
  discard(): void {
    this.#discarded = true;
    for (const staged of this.#ready) this.#chargeResult(staged, -1);
    for (const delivery of [...this.#ready.splice(0), ...this.#untransformed.splice(0)])
      this.readAhead.giveBack(delivery);
  }

  #isDue(isProbe: boolean): boolean {
    if (this.#ready.length === 0) return false;
    if (isProbe || this.#ready.length >= this.#batchEvents) return true;
    if (this.#isTransforming) return false;
    if (this.#bytes >= BATCH_BYTES) return true;
    // In a backlog every event is overdue. The batch is still filled first.
    const now = clock.monotonic();
    return !this.readAhead.wantsMore && this.#ready.some(({ dueAt }) => dueAt <= now);
  }

  /** Skips or makes again those of the next request that a deletion has changed. Returns whether there were any. */
  #removeDeleted(): boolean {
    let found = false;
    for (let index = Math.min(this.#ready.length, this.#batchEvents) - 1; index >= 0; index--) {
      const staged = this.#ready[index];
      if (!staged || (staged.payload.skipReason === null && staged.madeFrom === staged.payload.body))
        continue;
      this.#ready.splice(index, 1);
      this.#bytes -= staged.body.length;
      this.#chargeResult(staged, -1);
      this.#add(staged);
      found = true;
    }
    return found;
  }

  #fill(): void {
    while (this.#ready.length + this.#untransformed.length < this.#capacity && this.#bytes < MOST_BYTES) {
      const delivery = this.readAhead.take();
      if (!delivery) break;
      this.#add(delivery);
    }
    const { transform } = this.settings;
    if (transform === null || this.#isTransforming || this.#untransformed.length === 0) return;
    if (this.#resultBytes === 0 || (this.readAhead.hasRoom && this.#readyBytes() < MOST_BYTES))
      void this.#transform(transform);
  }

  #readyBytes(): number {
    return sum(this.#ready.map(({ body }) => body.length));
  }

  #add(delivery: Delivery): void {
    const { payload } = delivery;
    if (payload.skipReason !== null) return this.readAhead.skip(delivery);
    if (this.settings.transform === null) return this.#stage(delivery, payload.body, payload.body);
    this.#untransformed.push(delivery);
    this.#bytes += payload.size;
  }

  #stage({ payload, chunk, earlier, place }: Delivery, madeFrom: Buffer, body: Buffer): void {
    const { transform, batch_wait_seconds } = this.settings;
    // Only a new event waits for others. A retry or a replay is late already.
    const waitMs = chunk === null || payload.replay !== null ? 0 : (batch_wait_seconds ?? 0) * 1000;
    const dueAt = waitMs && clock.monotonic() + waitMs - Math.max(clock.wall() - payload.queued_at, 0);
    const contentType = transform === null ? payload.content_type : null;
    const staged = { payload, chunk, earlier, place, body, contentType, madeFrom, dueAt };
    this.#ready.push(staged);
    this.#bytes += body.length;
    this.#chargeResult(staged, 1);
  }

  #chargeResult({ body }: Staged, sign: 1 | -1): void {
    if (this.settings.transform === null) return;
    this.#resultBytes += sign * body.length;
    this.readAhead.charge(sign * body.length);
  }

  async #transform(expression: string): Promise<void> {
    this.#isTransforming = true;
    const inputs = this.#untransformed.map(({ payload }) => inputOf(payload));
    let outputs: Output[];
    try {
      outputs = await this.transforms.run(this.settings.num, expression, inputs);
    } catch (error) {
      return this.#discarded ? undefined : this.events.onError(error);
    } finally {
      this.#isTransforming = false;
    }
    if (this.#discarded) return;
    for (const [index, delivery] of this.#untransformed.splice(0, outputs.length).entries()) {
      const [input, output] = [inputs[index], outputs[index]] as [Input, Output];
      this.#bytes -= delivery.payload.size;
      if (typeof output === 'string') this.#stage(delivery, input.body, Buffer.from(output));
      else {
        this.readAhead.release(delivery);
        this.events.onFailure(delivery, unsendable(clock.wall(), output.error));
      }
    }
    this.events.onProgress();
  }
}
