// A hold makes a whole subscription wait, when a failure says more about the subscriber than about one event.
// Its deliveries use up no attempts meanwhile. The hold is stored, so it outlasts a change of worker.
//
// - `unconfirmed`: the URL has never answered 2xx, and gave a 401, a 403 or no answer. Deliveries take turns to
//   probe it, one at a time, until one gets a 2xx.
// - `down`: 50 requests in a row got no answer or a 5xx. Deliveries take turns to probe it, until it gives another answer.
// - `throttled`: the subscriber answered 429 or 503 with `Retry-After`. Nothing is sent for that long. Then requests
//   start below the rate that it was accepting, and speed up until it refuses again or the limit no longer matters.
import { isoTime, MINUTE_MS } from '../../lib/time.js';
import { HOLD_REASONS, type HoldReason, type SubscriptionRow } from './tables.js';

export type HoldState = Pick<
  SubscriptionRow,
  'hold_reason' | 'held_until' | 'hold_count' | 'throttled_rate' | 'unanswered'
>;

export const NO_HOLD: HoldState = {
  hold_reason: null,
  held_until: 0,
  hold_count: 0,
  throttled_rate: null,
  unanswered: 0,
};

/** How many requests in a row must get no answer or a 5xx. */
export const DOWN_AFTER = 50;

const FIRST_PROBE_MS = 2000;
const PROBES = {
  // Someone is probably setting the receiver up, and waits for it. So the delay is still 14 s after ten minutes.
  unconfirmed: { growth: 1.02, longestMs: MINUTE_MS },
  // The backlog flows within a minute of the subscriber's return, even if one probe meets a bad event.
  down: { growth: 2, longestMs: 20_000 },
};

/** The share of the accepted rate at which sending starts again. */
const BACK_OFF = 0.8;
const LOWEST_RATE = 0.5;
/** For a subscriber that accepted nothing just before it refused, and so gave no hint of its limit. */
const UNKNOWN_RATE = 5;
const FIRST_DOUBLING_MS = 4000;
/** This long after a wait, with no new refusal, the subscription is back at full speed. */
export const RECOVERY_MS = 4 * FIRST_DOUBLING_MS;

export function isProbed(reason: HoldReason | null): reason is keyof typeof PROBES {
  return reason === 'unconfirmed' || reason === 'down';
}

export function probeDelayMs(reason: keyof typeof PROBES, failedProbes: number): number {
  const { growth, longestMs } = PROBES[reason];
  return Math.min(FIRST_PROBE_MS * growth ** failedProbes, longestMs);
}

/** Requests a second after a wait. A subscriber that took 120 and then asked for 60 s takes about 2 a second. */
export function startingRate(acceptedPerSecond: number, waitMs: number): number {
  if (acceptedPerSecond === 0) return UNKNOWN_RATE;
  return Math.max((BACK_OFF * acceptedPerSecond) / Math.max(waitMs / 1000, 1), LOWEST_RATE);
}

/**
 * The rate rises slowly at first, near the limit that was just met, and then quickly, in case that limit has gone:
 * it is twice the starting rate after 4 s, 16 times after 8 s, and 512 times after 12 s.
 */
export function throttledRate(starting: number, sinceWaitMs: number): number {
  if (sinceWaitMs >= RECOVERY_MS) return Infinity;
  return starting * 2 ** ((Math.max(sinceWaitMs, 0) / FIRST_DOUBLING_MS) ** 2);
}

/** Why a subscription sends nothing, or less than it could. */
export interface Hold {
  reason: HoldReason;
  /** Nothing is sent before this time. Null once it has passed. */
  until: string | null;
  detail: string;
}

const DETAILS: Record<HoldReason, string> = {
  unconfirmed:
    'The URL has not answered 2xx yet. Events wait and use up no attempts, while one at a time is tried. ' +
    'Check that the receiver is running and has the secret.',
  down:
    `${DOWN_AFTER} requests in a row got no answer or a 5xx. Events wait and use up no attempts, ` +
    'while one at a time is tried. They go out once the subscriber answers again.',
  throttled:
    'The subscriber asked for a pause with Retry-After. Events wait and use up no attempts, ' +
    'and then go out at the rate that it accepts.',
};

export function holdOf({ hold_reason: reason, held_until }: HoldState, now: number): Hold | null {
  if (reason === null || (reason === 'throttled' && now >= held_until + RECOVERY_MS)) return null;
  return { reason, until: held_until > now ? isoTime(held_until) : null, detail: DETAILS[reason] };
}

export const STOP_REASONS = ['paused', 'unverified', 'disabled', ...HOLD_REASONS] as const;

/** Why a subscription sends nothing at all. */
export interface Stop {
  reason: (typeof STOP_REASONS)[number];
  detail: string;
}

/** Null for a throttled subscription whose wait is over, since that sends, if slowly. */
export function stopOf(row: SubscriptionRow, now: number): Stop | null {
  if (row.config_file === 'removed')
    return { reason: 'paused', detail: 'the subscription was removed from the config file' };
  if (row.paused) return { reason: 'paused', detail: 'the subscription is paused' };
  if (!row.verified) return { reason: 'unverified', detail: 'the subscriber has not passed its challenge' };
  if (row.disabled) return { reason: 'disabled', detail: 'the subscription is disabled' };
  const reason = row.hold_reason;
  if (reason === 'unconfirmed') return { reason, detail: 'the subscriber has not answered 2xx yet' };
  if (reason === 'down') return { reason, detail: 'the subscriber is down' };
  return reason && now < row.held_until ? { reason, detail: 'the subscriber asked for a pause' } : null;
}
