// Follows a retry until each of its events has had its attempt.
import { sleep } from '../../../lib/async/sleep.js';
import { retryFor } from '../../../lib/async/retry.js';
import { clock } from '../../../lib/clock.js';
import { OperatorError } from '../../../lib/errors.js';
import { MINUTE_MS } from '../../../lib/time.js';
import type { DeliveryView, Replay, Subscription } from '../../fanout/index.js';
import type { ApiClient } from '../api-client.js';
import { pathOf } from './find.js';
import { healthOf } from './status-lines.js';

const LOOK_EVERY_MS = 200;
/** Long enough for a restart of hooklog. */
const RESTART_MS = 30_000;
/** Longer than the first probes of a subscriber that is held. */
const STALLED_MS = 5000;

/** How long no attempt may end before the wait is given up. */
function patienceOf(subscription: Subscription): number {
  const { status, hold, type, last_pull_at, timeout_seconds, batch, rate_per_second } = subscription;
  if (status !== 'active') return 0;
  if (hold) return STALLED_MS;
  const gapMs = rate_per_second === null ? 0 : 1000 / rate_per_second;
  if (type !== 'pull')
    return 2 * STALLED_MS + gapMs + 1000 * ((timeout_seconds ?? 0) + (batch?.max_wait_seconds ?? 0));
  const hasWorker = last_pull_at !== null && Date.parse(last_pull_at) > clock.wall() - MINUTE_MS;
  return STALLED_MS + (hasWorker ? MINUTE_MS + gapMs : 0);
}

function obstacleOf(subscription: Subscription): string {
  if (subscription.status !== 'active' || subscription.hold) return healthOf(subscription);
  return subscription.type === 'pull'
    ? 'no worker has taken its events'
    : 'nothing is being sent; see hooklog status';
}

/** Of one event, or with no `eventId` of all that a subscription is owed. */
export class RetryWatch {
  /** The pending deliveries as they were before the retry. An attempt changes a delivery's entry. */
  #before = new Set<string>();

  constructor(
    private readonly api: ApiClient,
    private readonly subscription: Subscription,
    private readonly eventId: string | undefined,
  ) {}

  /** Call this before asking for the retry. */
  async begin(): Promise<void> {
    this.#before = new Set(await this.#pending(this.subscription));
  }

  /** Returns the subscription as it is then. Throws if the attempts have stopped coming. */
  async untilAttempted(): Promise<Subscription> {
    let [lastLeft, movedAt] = ['', clock.monotonic()];
    for (;;) {
      const lookedAt = clock.monotonic();
      const { now, left, problem } = await retryFor(RESTART_MS, () => this.#look());
      if (left === '') return retryFor(RESTART_MS, () => this.#show());
      if (left !== lastLeft) [lastLeft, movedAt] = [left, clock.monotonic()];
      if (clock.monotonic() >= movedAt + patienceOf(now)) {
        throw new OperatorError(
          `stopped waiting for ${now.name}: ${problem ?? obstacleOf(now)}. The retry goes on once that has changed`,
        );
      }
      // A long list is read less often.
      await sleep(Math.max(LOOK_EVERY_MS, 2 * (clock.monotonic() - lookedAt)));
    }
  }

  #show(): Promise<Subscription> {
    return this.api.json('GET', pathOf(this.subscription.id));
  }

  /** `left` changes with every step of the retry, and is empty at its end. */
  async #look(): Promise<{ now: Subscription; left: string; problem: string | undefined }> {
    const now = await this.#show();
    // Events that had failed for good are sent by a replay.
    const replays = (await this.api.list<Replay>(`${pathOf(now.id)}/replays`, {}, 1000)).filter(
      ({ state, only_failed, event_id }) =>
        state === 'running' && (this.eventId === undefined ? only_failed : event_id === this.eventId),
    );
    const due =
      this.#before.size === 0 ? [] : (await this.#pending(now)).filter((each) => this.#before.has(each));
    const steps = replays.map(({ read, waiting }) => `${read}/${waiting}`);
    if (due.length > 0) steps.push(String(due.length));
    return { now, left: steps.join(), problem: replays.find(({ problem }) => problem)?.problem ?? undefined };
  }

  /** An entry for each pending delivery that the retry is about. */
  async #pending({ id, retrying }: Subscription): Promise<string[]> {
    const { eventId } = this;
    const entries: string[] = [];
    if (eventId === undefined && retrying === 0) return entries;
    const query = { status: 'pending', event_id: eventId };
    for await (const delivery of this.api.each<DeliveryView>(`${pathOf(id)}/deliveries`, query)) {
      const { event_id, replay_id, attempts, next_attempt_at } = delivery;
      if (next_attempt_at === null || (eventId === undefined && attempts.length === 0)) continue;
      entries.push(JSON.stringify([event_id, replay_id, attempts.at(-1)?.at]));
      // The retry of one event hurries only its oldest delivery. Otherwise, the rest is backlog with no attempt yet.
      if (entries.length >= (eventId === undefined ? retrying : 1)) break;
    }
    return entries;
  }
}
