import type { Logger } from 'pino';
import { sleep } from '../../../lib/async/sleep.js';
import { Wakeup } from '../../../lib/async/wakeup.js';
import { within } from '../../../lib/async/deadline.js';
import { supervise, type Loop } from '../../../lib/async/supervise.js';
import { clock } from '../../../lib/clock.js';
import { describeError } from '../../../lib/errors.js';
import type { Store } from '../../../lib/store/store.js';
import type { Destination } from '../destination.js';
import { subscriptions, type SubscriptionRow } from '../tables.js';
import type { TransformPool } from '../transform/pool.js';
import type { Secrets, Vault } from '../vault.js';
import { failedInTheFuture } from './clock-step.js';
import { Sender, type SenderContext } from './sender.js';
import { Leases, RENEW_EVERY_MS, type ActiveSubscription } from './leases.js';
import type { MessageCache } from './message-cache.js';
import { Recorder } from './recorder.js';
import { socketBudget, socketsEach } from './sockets.js';

const IDLE_MS = 500;
/** How often the store is read while sending: another process may have queued more, and cannot tell this one. */
const POLL_MS = 25;
/** A lease is kept this long after its last delivery, so that steady traffic pays for no claims. */
const LINGER_MS = 3000;
/** Long enough for another worker to pick up what this one has let go. */
const HANDOVER_MS = 2000;
const DRAIN_MS = 10_000;
const LAST_WRITE_MS = 5000;

export interface WorkerParts {
  store: Store;
  cache: MessageCache;
  vault: Vault;
  transforms: TransformPool;
  openDestination: (row: SubscriptionRow, secrets: Secrets) => Promise<Destination>;
  logger: Logger;
}

function hasWork(
  { newest_live, newest_replayed, due_at, held_until }: ActiveSubscription,
  now: number,
): boolean {
  if (held_until > now) return false;
  return newest_live !== null || newest_replayed !== null || (due_at ?? Infinity) <= now;
}

/** Leases whole subscriptions while they have something to send, and runs a sender for each. */
export class Worker {
  readonly #leases: Leases;
  readonly #senders = new Map<number, Sender>();
  /** Subscriptions that are left to others, and until when. */
  readonly #handedOver = new Map<number, number>();
  readonly #wakeup = new Wakeup();
  readonly #recorder: Recorder;
  readonly #senderContext: SenderContext;
  readonly #loop: Loop;
  readonly #socketBudget = socketBudget();
  #socketsEach = Infinity;
  #renewedAt = -Infinity;
  #readFailure: Error | undefined;
  #stopping = false;

  constructor(private readonly parts: WorkerParts) {
    const { store, logger } = parts;
    this.#leases = new Leases(store);
    this.#recorder = new Recorder(this.#leases, this.#senders, logger.child({ task: 'results' }));
    this.#senderContext = {
      db: store,
      cache: parts.cache,
      transforms: parts.transforms,
      onResult: (isUrgent) => this.#recorder.wake(isUrgent),
      onReadFailure: (error) => (this.#readFailure = error as Error),
    };
    this.#loop = supervise(logger.child({ task: 'delivery' }), (signal) => this.#step(signal));
  }

  get owner(): string {
    return this.#leases.owner;
  }

  /** Deliveries have been queued. */
  wake(): void {
    this.#wakeup.notify();
  }

  problem(): string | undefined {
    return this.#loop.problem() ?? this.#recorder.loop.problem();
  }

  /** Gives requests under way a while to end, records what came of them, and frees the subscriptions at once. */
  async stop(): Promise<void> {
    this.#stopping = true;
    const senders = (): Sender[] => [...this.#senders.values()];
    for (const sender of senders()) sender.suspend();
    const deadline = clock.monotonic() + DRAIN_MS;
    while (clock.monotonic() < deadline && senders().some(({ inFlight }) => inFlight > 0)) {
      await sleep(POLL_MS);
    }
    const finish = async (): Promise<void> => {
      await Promise.all([this.#loop.stop(), this.#recorder.loop.stop()]);
      await this.#recorder.flush();
      await Promise.all(senders().map((sender) => this.#drop(sender)));
      await this.#leases.releaseAll();
    };
    await within(LAST_WRITE_MS, finish()).catch((error: unknown) =>
      this.parts.logger.warn(`the last attempts will be made again: ${describeError(error)}`),
    );
    await Promise.all(senders().map((sender) => this.#drop(sender)));
  }

  async #step(signal: AbortSignal): Promise<void> {
    const began = clock.monotonic();
    const active = await this.#leases.listActive();
    const listingMs = clock.monotonic() - began;
    const due = clock.monotonic() > this.#renewedAt + RENEW_EVERY_MS;
    if (due && active.length + this.#senders.size > 0) await this.#renew(active);
    for (const each of active) {
      if (each.available && failedInTheFuture(each, clock.wall()))
        await this.#leases.rewindSchedule(each.num);
    }
    await this.#shareSockets(active);
    await this.#claim(active);
    await this.#updateSenders(active);
    const released = await this.#release();

    const failure = this.#readFailure;
    this.#readFailure = undefined;
    if (failure) throw failure;
    // A delivery may have been queued just before the lease was released, so the worker checks once more.
    if (released) return;
    await this.#wakeup.wait(
      this.#senders.size > 0 ? Math.min(POLL_MS + 5 * listingMs, IDLE_MS) : IDLE_MS,
      signal,
    );
  }

  async #renew(active: ActiveSubscription[]): Promise<void> {
    // A worker with the wrong key gets no further: it neither counts as a worker nor claims anything.
    await this.parts.vault.checkAgainst(this.parts.store);
    const began = clock.monotonic();
    const { held, sendUntil, workers } = await this.#leases.renew([...this.#senders.keys()]);
    this.#renewedAt = began;
    const kept = new Set(held);
    for (const sender of this.#senders.values()) {
      if (kept.has(sender.num)) sender.sendUntil = sendUntil;
      else await this.#drop(sender);
    }

    // A handover pauses a subscription, so only one that already has a backlog is handed over.
    const share = Math.ceil(active.filter(({ owner }) => owner !== null).length / workers);
    const staying = [...this.#senders.values()].filter(({ leaving }) => !leaving);
    const excess = workers > 1 ? Math.max(staying.length - Math.max(share, 1), 0) : 0;
    for (const sender of staying.filter(({ hasBacklog }) => hasBacklog).slice(0, excess))
      sender.leaving = true;
  }

  async #shareSockets(active: ActiveSubscription[]): Promise<void> {
    const each = socketsEach(
      active.filter(({ type }) => type === 'http').map(({ max_in_flight }) => max_in_flight),
      this.#socketBudget,
    );
    if (each === this.#socketsEach) return;
    if (each < this.#socketsEach) {
      this.parts.logger.warn(
        `max_in_flight is held to ${each}, since this process has ${this.#socketBudget} sockets for deliveries`,
      );
    }
    // Requests may hang for minutes, so those of a sender that is now over its share are cut, and made again.
    const over = [...this.#senders.values()].filter(
      ({ usesSockets, inFlight }) => usesSockets && inFlight > each,
    );
    for (const sender of over) sender.suspend();
    if (over.length > 0) await this.#recorder.flush();
    for (const sender of over) if (sender.inFlight > each) await this.#drop(sender);
    this.#socketsEach = each;
  }

  #socketsFor({ type, max_in_flight }: ActiveSubscription | SubscriptionRow): number {
    return type === 'http' ? Math.min(max_in_flight, this.#socketsEach) : max_in_flight;
  }

  async #claim(active: ActiveSubscription[]): Promise<void> {
    for (const [num, until] of this.#handedOver) if (until < clock.monotonic()) this.#handedOver.delete(num);
    const now = clock.wall();
    const left = this.#leases.stillSentByOthers(active);
    const wanted = active
      .filter((each) => each.available && !left.has(each.num) && hasWork(each, now))
      .map(({ num }) => num)
      .filter((num) => !this.#senders.has(num) && !this.#handedOver.has(num));
    if (wanted.length === 0 || this.#stopping) return;
    const { held, sendUntil, epoch } = await this.#leases.claim(wanted);
    for (const row of held) {
      const sender = new Sender(row, this.#senderContext);
      sender.sendUntil = sendUntil;
      this.#senders.set(row.num, sender);
      await this.#configure(sender, row, epoch);
    }
  }

  /** Tells each sender what has changed and what waits. */
  async #updateSenders(active: ActiveSubscription[]): Promise<void> {
    const byNum = new Map(active.map((each) => [each.num, each]));
    for (const sender of this.#senders.values()) {
      const latest = byNum.get(sender.num);
      if (!latest || sender.leaving || sender.isOnLongHold) {
        sender.suspend();
        continue;
      }
      if (!sender.runsWith(latest.revision, this.#socketsFor(latest))) await this.#reload(sender, latest);
      sender.see(latest);
    }
  }

  async #reload(sender: Sender, { revision }: ActiveSubscription): Promise<void> {
    sender.suspend();
    const { store } = this.parts;
    const { epoch } = store;
    const [row] = await store.find(subscriptions, [{ num: sender.num }]);
    // A row that has changed again may no longer be active. The next step finds that out.
    if (row?.revision !== revision || row.owner !== this.owner) return;
    if (!sender.isFor(row)) await this.#drop(sender);
    else if (!sender.mustDrainFor(row)) await this.#configure(sender, row, epoch);
  }

  async #configure(sender: Sender, row: SubscriptionRow, epoch: number): Promise<void> {
    const { vault, openDestination, logger } = this.parts;
    const limited = { ...row, max_in_flight: this.#socketsFor(row) };
    try {
      const destination = await openDestination(row, vault.open(row));
      if (this.#stopping) await destination.destroy();
      else sender.configure(limited, epoch, destination);
    } catch (error) {
      logger.error({ subscription: row.id }, `cannot send: ${describeError(error)}`);
      sender.leaving = true;
    }
  }

  async #release(): Promise<boolean> {
    const now = clock.monotonic();
    const done = [...this.#senders.values()].filter(
      (sender) => sender.isEmpty && (sender.isSuspended || now > sender.busyAt + LINGER_MS),
    );
    if (done.length === 0) return false;
    for (const sender of done) {
      if (sender.leaving) this.#handedOver.set(sender.num, now + HANDOVER_MS);
      await this.#drop(sender);
    }
    await this.#leases.release(done.map(({ num }) => num));
    return true;
  }

  async #drop(sender: Sender): Promise<void> {
    this.#senders.delete(sender.num);
    this.#recorder.forget(sender);
    await sender.abandon();
  }
}
