import { clock } from '../../../lib/clock.js';
import { deferralOf, failureOf, isOwnFault, isUnanswered, requestedWaitMs } from '../policy.js';
import type { Attempt, Deferral } from '../policy.js';
import {
  DOWN_AFTER,
  isProbed,
  probeDelayMs,
  RECOVERY_MS,
  startingRate,
  throttledRate,
  type HoldState,
} from '../hold.js';
import type { StoredAttempt, SubscriptionRow } from '../tables.js';

const SECOND_MS = 1000;

type Stored = HoldState & Pick<SubscriptionRow, 'kind' | 'confirmed' | 'last_success_at'>;

/** How things stood when a request was sent. Its answer may come after they have changed. */
export interface Phase {
  confirmed: boolean;
  /** Requests go one at a time. */
  probing: boolean;
}

/** Counts the deliveries that were accepted in the present second and in the one before. */
class AcceptedCount {
  #since = -Infinity;
  #present = 0;
  #before = 0;

  add(now: number): void {
    if (now >= this.#since + SECOND_MS) {
      this.#before = now < this.#since + 2 * SECOND_MS ? this.#present : 0;
      this.#present = 0;
      this.#since = now;
    }
    this.#present++;
  }

  perSecond(now: number): number {
    return now < this.#since + 2 * SECOND_MS ? Math.max(this.#present, this.#before) : 0;
  }
}

/**
 * Decides, from a subscriber's answers, when and how fast the subscription as a whole may send. `hold.ts` describes
 * the holds. Times here are on the monotonic clock, and are converted when they are loaded or stored.
 */
export class FlowControl {
  readonly #kind: string;
  readonly #accepted = new AcceptedCount();
  #confirmed: boolean;
  #lastSuccessAt: number;
  #gone = false;
  #reason: HoldState['hold_reason'];
  #until: number;
  #count: number;
  #rate: number | null;
  #unanswered: number;
  /** What the `Retry-After` that began the present wait asked for. */
  #requestedMs = 0;

  constructor(stored: Stored) {
    this.#kind = stored.kind;
    this.#confirmed = stored.confirmed === 1;
    this.#lastSuccessAt = stored.last_success_at ?? 0;
    this.#reason = stored.hold_reason;
    this.#until = clock.monotonic() + stored.held_until - clock.wall();
    this.#count = stored.hold_count;
    this.#rate = stored.throttled_rate;
    this.#unanswered = stored.unanswered;
  }

  /** What the next worker needs in order to go on. */
  get state(): HoldState {
    const until = Math.ceil(clock.wall() + this.#until - clock.monotonic());
    return {
      hold_reason: this.#reason,
      held_until: this.#reason === null ? 0 : Math.max(until, 0),
      hold_count: this.#count,
      throttled_rate: this.#rate,
      unanswered: this.#unanswered,
    };
  }

  get phase(): Phase {
    return { confirmed: this.#confirmed, probing: isProbed(this.#reason) };
  }

  /** How long nothing may be sent. Zero or less if something may. */
  waitMs(now: number): number {
    if (this.#gone) return Infinity;
    return this.#reason === null ? 0 : this.#until - now;
  }

  /** The most requests a second that the subscriber is thought to take. */
  rateLimit(now: number): number {
    return this.#rate === null ? Infinity : throttledRate(this.#rate, now - this.#until);
  }

  /** Takes in what came of a request. Returns the deferral if the attempt does not count against its delivery. */
  observe(attempt: Attempt, sentIn: Phase, earlier: StoredAttempt[]): Deferral | undefined {
    const now = clock.monotonic();
    if (attempt.unsendable) return undefined;
    if (failureOf(attempt) === null) {
      this.#succeeded(attempt, now);
      return undefined;
    }
    const subscriber = {
      kind: this.#kind,
      confirmed: sentIn.confirmed,
      isDown: this.#reason === 'down',
      lastSuccessAt: this.#lastSuccessAt,
    };
    const deferral = deferralOf(subscriber, attempt, earlier);
    if (deferral === 'gone') this.#gone = true;
    if (deferral === 'unconfirmed' && !this.#confirmed) this.#reason = 'unconfirmed';
    if (!isUnanswered(attempt)) this.#answered();
    else if (deferral === undefined && !isOwnFault(attempt, earlier, this.#lastSuccessAt, 1))
      this.#wentUnanswered();

    const requestedMs = deferral === 'throttled' || deferral === 'down' ? requestedWaitMs(attempt) : 0;
    if (isProbed(this.#reason)) {
      if (sentIn.probing) this.#count++;
      this.#until = Math.max(
        this.#until,
        now + Math.max(probeDelayMs(this.#reason, this.#count), requestedMs),
      );
      this.#rate = null;
    } else if (deferral === 'throttled') this.#throttle(requestedMs, now);
    return deferral;
  }

  #wentUnanswered(): void {
    if (++this.#unanswered < DOWN_AFTER || isProbed(this.#reason)) return;
    this.#reason = 'down';
    this.#count = 0;
  }

  #answered(): void {
    this.#unanswered = 0;
    if (this.#reason === 'down') this.#endHold();
  }

  #endHold(): void {
    this.#reason = this.#rate = null;
    this.#until = -Infinity;
    this.#count = 0;
  }

  #succeeded({ at, latencyMs }: Attempt, now: number): void {
    this.#answered();
    this.#confirmed = true;
    this.#lastSuccessAt = at + latencyMs;
    this.#accepted.add(now);
    if (this.#reason === null) return;
    if (this.#reason === 'throttled' && now < this.#until) {
      // Refusals are quick, so the 2xx answers to the same burst come after the wait has begun.
      this.#rate = startingRate(this.#accepted.perSecond(now), this.#requestedMs);
    } else if (this.#reason === 'unconfirmed' || now >= this.#until + RECOVERY_MS) this.#endHold();
  }

  #throttle(requestedMs: number, now: number): void {
    // The other requests that were under way are refused too. They can only make the wait longer.
    if (this.waitMs(now) <= 0) {
      this.#reason = 'throttled';
      this.#count++;
      this.#requestedMs = requestedMs;
      this.#rate = startingRate(this.#accepted.perSecond(now), requestedMs);
    }
    this.#until = Math.max(this.#until, now + requestedMs);
  }
}
