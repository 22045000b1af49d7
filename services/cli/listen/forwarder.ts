// The loop of `hooklog listen`. An event is signed when it is pulled, and some providers' SDKs accept a signature for
// only 5 seconds. So events wait in hooklog, not here: one is pulled at a time, and none while the server is down.
import { sleep } from '../../../lib/async/sleep.js';
import { clock } from '../../../lib/clock.js';
import type { PulledItem } from '../../fanout/index.js';
import { hasStatus } from '../api-client.js';
import { warn } from '../output.js';
import type { Bookmark } from './bookmark.js';
import type { Forwarded, LocalServer } from './local-server.js';
import { POLL_SECONDS, type TemporarySubscription } from './temporary-subscription.js';

const FRESH_MS = 2000;
const PROBE_EVERY_MS = 250;
/** For a port that accepts connections and drops them, as a container's does while its server starts. */
const AFTER_NO_ANSWER_MS = 1000;
const BOOKMARK_EVERY_MS = 15_000;
/** A pull takes retries, live events and history in turns. Three are sure to include the event that was put back. */
const AFTER_OUTAGE = 3;

export interface ForwarderParts {
  subscription: TemporarySubscription;
  server: LocalServer;
  bookmark: Bookmark;
  stop: AbortSignal;
  onForwarded(item: PulledItem, result: Forwarded): void;
  onNewSecret(created: { id: string; name: string; secret: string }): void;
}

export class Forwarder {
  #isServerDown = false;
  #bookmarkedAt = clock.monotonic();

  constructor(private readonly parts: ForwarderParts) {}

  /** It ends only by throwing, which a stop also makes it do. */
  async run(): Promise<never> {
    this.#isServerDown = !(await this.parts.server.isListening());
    for (;;) {
      try {
        await this.#step();
      } catch (error) {
        if (!hasStatus(error, 404)) throw error;
        await this.#renew();
      }
    }
  }

  async #step(): Promise<void> {
    const { subscription, bookmark } = this.parts;
    const max = this.#isServerDown ? AFTER_OUTAGE : 1;
    if (this.#isServerDown) await this.#waitForServer();
    const items = await subscription.pull(max, POLL_SECONDS);
    const staleAt = clock.monotonic() + FRESH_MS;
    for (const item of items) {
      if (bookmark.takeRepeat(item.event_id)) await subscription.ack(item);
      else if (this.#isServerDown || clock.monotonic() > staleAt)
        await subscription.putBack(item, 'it was not forwarded, and will be signed again');
      else await this.#forward(item);
    }
    if (clock.monotonic() < this.#bookmarkedAt + BOOKMARK_EVERY_MS) return;
    this.#bookmarkedAt = clock.monotonic();
    const caughtUpAt = await subscription.caughtUpAt();
    if (caughtUpAt !== null) bookmark.advance(caughtUpAt);
  }

  async #forward(item: PulledItem): Promise<void> {
    const { subscription, server, bookmark, stop } = this.parts;
    const result = await server.post(item);
    this.parts.onForwarded(item, result);
    if (result.error === null) {
      bookmark.accept(item.event_id);
      return subscription.ack(item);
    }
    this.#isServerDown = result.status === null && !(await server.isListening());
    if (this.#isServerDown) return subscription.putBack(item, result.error);
    await subscription.nack(item, result.error);
    if (result.status === null) await sleep(AFTER_NO_ANSWER_MS, stop);
  }

  /** Pulls keep the subscription from expiring. It is paused meanwhile, so that they take no events. */
  async #waitForServer(): Promise<void> {
    const { subscription, server, stop } = this.parts;
    await subscription.setPaused(true);
    warn(`Nothing listens at ${server.address}. Events wait until something does.`);
    for (let pullAt = 0; !(await server.isListening()); await sleep(PROBE_EVERY_MS, stop)) {
      if (clock.monotonic() < pullAt) continue;
      pullAt = clock.monotonic() + POLL_SECONDS * 1000;
      // There is an event only if someone has resumed the subscription.
      for (const item of await subscription.pull(1, 0)) {
        await subscription.putBack(item, `nothing listens at ${server.address}`);
        await subscription.setPaused(true);
      }
    }
    await subscription.setPaused(false);
    this.#isServerDown = false;
    warn(`${server.address} is listening.`);
  }

  async #renew(): Promise<void> {
    const { subscription, bookmark } = this.parts;
    const { created, hasNewSecret } = await subscription.renew(bookmark.from);
    bookmark.rewind();
    const secret = hasNewSecret
      ? 'a new secret, since each subscription of this kind has its own key pair'
      : 'the same secret';
    warn(
      `The subscription has expired or was deleted. ${created.name} goes on where it left off, with ${secret}.`,
    );
    if (hasNewSecret) this.parts.onNewSecret(created);
  }
}
