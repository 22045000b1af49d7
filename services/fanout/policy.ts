import { providerOf } from '../../lib/providers/registry.js';
import { HOUR_MS, retryAfterMs } from '../../lib/time.js';
import { isDeferred, KEPT_DEFERRED_ATTEMPTS } from './attempts.js';
import type { HoldReason, DeliveryStatus, StoredAttempt, SubscriptionRow } from './tables.js';

const JITTER = 0.1;
const SNIPPET_LENGTH = 512;
const SHORTEST_RETRY_AFTER_MS = 1000;
const LONGEST_RETRY_AFTER_MS = 3 * HOUR_MS;
/** A number of seconds, or an HTTP date, which begins with the day of the week. */
const RETRY_AFTER = /^\s*(\d+(\.\d+)?\s*$|(mon|tue|wed|thu|fri|sat|sun))/i;

/** For `pull` and `kafka`, which no provider's rules are about. The first retries come at once, and all span 42 hours. */
const OWN_RETRY_SECONDS = [0, 0, 0, 0, 5, 30, 300, 1800, 7200, 18_000, 36_000, 86_400];

/** What came of one request, record or pull. */
export interface Attempt {
  at: number;
  latencyMs: number;
  /** Null if no answer came, and wherever the destination is not HTTP. */
  status: number | null;
  /** The start of the answer. */
  text: string | null;
  /** Why it failed, if it has no status. */
  error: string | null;
  blocked: boolean;
  retryAfter: string | undefined;
  /** The event itself cannot be sent. That is final, and says nothing about the subscriber. */
  unsendable?: boolean;
}

/** An attempt with no HTTP answer. It has succeeded if there is no error. */
export function attemptWithoutAnswer(at: number, latencyMs: number, error: string | null): Attempt {
  return {
    at,
    latencyMs: Math.max(Math.round(latencyMs), 0),
    status: null,
    text: null,
    error,
    blocked: false,
    retryAfter: undefined,
  };
}

export function unsendable(at: number, error: string): Attempt {
  return { ...attemptWithoutAnswer(at, 0, error), unsendable: true };
}

export interface Fate {
  status: DeliveryStatus;
  nextAttemptAt: number | null;
}

type RetrySettings = Pick<SubscriptionRow, 'kind' | 'type' | 'retry_schedule'>;

export function timeoutSecondsOf(row: Pick<SubscriptionRow, 'kind' | 'timeout_seconds'>): number {
  return row.timeout_seconds ?? providerOf(row.kind).sender.timeoutSeconds;
}

export function retrySecondsOf({ kind, type, retry_schedule }: RetrySettings): number[] {
  if (retry_schedule !== null) return JSON.parse(retry_schedule) as number[];
  return [...(type === 'http' ? providerOf(kind).sender.retrySeconds : OWN_RETRY_SECONDS)];
}

export function isSuccess(status: number | null): boolean {
  return status !== null && status >= 200 && status < 300;
}

/** One line on why an attempt failed; null if it did not. */
export function failureOf({ status, error }: Attempt): string | null {
  if (status === null) return error;
  if (isSuccess(status)) return null;
  return status >= 300 && status < 400 ? `HTTP ${status}: redirects are not followed` : `HTTP ${status}`;
}

export function snippetOf({ text }: Attempt): string | null {
  return text && text.slice(0, SNIPPET_LENGTH).toWellFormed();
}

/** The wait that the answer's `Retry-After` asks for, within limits. Zero if it has none that can be read. */
export function requestedWaitMs({ retryAfter, at, latencyMs }: Attempt): number {
  if (retryAfter === undefined || !RETRY_AFTER.test(retryAfter)) return 0;
  const ms = Number(retryAfter) * 1000 || retryAfterMs(retryAfter, at + latencyMs);
  return Math.min(Math.max(Math.ceil(ms), SHORTEST_RETRY_AFTER_MS), LONGEST_RETRY_AFTER_MS);
}

/** Why a failed attempt is not counted against its delivery: the subscription is held, or a 410 has stopped it. */
export type Deferral = HoldReason | 'gone';

export interface SubscriberState {
  kind: string;
  /** Whether its URL had answered 2xx when the request was sent. */
  confirmed: boolean;
  isDown: boolean;
  lastSuccessAt: number;
}

export function isUnanswered({ status }: Attempt): boolean {
  return status === null || status >= 500;
}

/** Whether this delivery met a hold with the same answer, `times` times, and the subscriber has accepted others since. */
export function isOwnFault(
  { status }: Attempt,
  earlier: StoredAttempt[],
  lastSuccessAt: number,
  times: number,
): boolean {
  const same = earlier.filter((each) => isDeferred(each) && each[1] === status);
  return same.length >= times && same.some(([at]) => at < lastSuccessAt);
}

/** Whether a failed attempt says more about the subscriber than about its event. `earlier` are the same delivery's. */
export function deferralOf(
  { kind, confirmed, isDown, lastSuccessAt }: SubscriberState,
  attempt: Attempt,
  earlier: StoredAttempt[],
): Deferral | undefined {
  const { status } = attempt;
  if (!confirmed && (status === null || status === 401 || status === 403)) return 'unconfirmed';
  if (isDown && isUnanswered(attempt)) return 'down';
  // If this event gets the same answer again and again while others are accepted, the event is the cause. It then
  // follows its own retry schedule, so that it cannot hold up the others for ever.
  // A 410 gets only one more try, since each needs an operator to resume the subscription.
  if (isOwnFault(attempt, earlier, lastSuccessAt, status === 410 ? 1 : KEPT_DEFERRED_ATTEMPTS))
    return undefined;
  if (status === 410 && providerOf(kind).sender.stopsWhenGone) return 'gone';
  return (status === 429 || status === 503) && requestedWaitMs(attempt) > 0 ? 'throttled' : undefined;
}

/** A deferred delivery is due again as soon as its subscription may send. */
export function deferredFateOf(attempt: Attempt, deferral: Deferral): Fate {
  const waitMs = deferral === 'throttled' ? requestedWaitMs(attempt) : 0;
  return { status: 'pending', nextAttemptAt: attempt.at + attempt.latencyMs + waitMs };
}

/** What becomes of a delivery after `attempt`, which followed `earlier` others that counted. `random` is from 0 to 1. */
export function fateOf(settings: RetrySettings, attempt: Attempt, earlier: number, random: number): Fate {
  if (failureOf(attempt) === null) return { status: 'delivered', nextAttemptAt: null };
  const rules = providerOf(settings.kind).sender;
  const retried =
    attempt.status === null
      ? !attempt.blocked || rules.retriesBlockedAddress
      : rules.retriesStatus(attempt.status);
  const seconds = retrySecondsOf(settings)[earlier];
  if (!retried || attempt.unsendable || seconds === undefined)
    return { status: 'failed', nextAttemptAt: null };

  const now = attempt.at + attempt.latencyMs;
  const delayMs = Math.max(seconds * 1000 * (1 + JITTER * random), requestedWaitMs(attempt));
  return { status: 'pending', nextAttemptAt: Math.round(now + delayMs) };
}

export type Health = Pick<
  SubscriptionRow,
  | 'kind'
  | 'type'
  | 'disabled'
  | 'consecutive_failures'
  | 'failing_since'
  | 'last_error'
  | 'last_error_at'
  | 'last_success_at'
>;

/** Brings a subscription's run of failures up to date with one more result, in place. */
export function updateHealth(
  health: Health,
  status: DeliveryStatus,
  failure: string | null,
  at: number,
): void {
  if (status === 'skipped') return;
  if (status === 'delivered') {
    health.consecutive_failures = 0;
    health.failing_since = null;
    health.last_success_at = at;
    return;
  }
  health.failing_since ??= at;
  health.last_error = failure;
  // Never lowered here: `clock-step.ts` finds by this time that the clock has stepped back.
  health.last_error_at = Math.max(at, health.last_error_at ?? 0);
  if (status !== 'failed') return;
  const limit = health.type === 'http' ? providerOf(health.kind).sender.disablesAfter : Infinity;
  if (++health.consecutive_failures >= limit) health.disabled = 1;
}
