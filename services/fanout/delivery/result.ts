import { Counter } from 'prom-client';
import { groupBy } from '../../../lib/collections.js';
import { deferredFateOf, failureOf, fateOf, snippetOf, type Attempt, type Deferral } from '../policy.js';
import type { Outcome } from '../outcomes.js';
import type { StoredAttempt, SubscriptionRow } from '../tables.js';
import { attemptsJson, countedAttempts } from '../attempts.js';
import type { Payload } from './payloads.js';
import type { Delivery } from './pending.js';

const attempts = new Counter({
  name: 'hooklog_delivery_attempts_total',
  help: 'Recorded attempts, by what they left the delivery as: delivered, pending or failed',
  labelNames: ['result'],
});

/** An attempt that has ended and is still to be recorded. */
export interface Result extends Outcome {
  eventId: string;
  failure: string | null;
  deferral: Deferral | undefined;
  /** Where it was sent. The subscription may have another URL by now. */
  url: string;
  /** The subscription's, when the attempt began. */
  revision: number;
}

/** What recording needs to know of a delivery. */
export type Attempted = Pick<Delivery, 'chunk' | 'earlier' | 'place'> & {
  payload: Pick<Payload, 'seq' | 'replay' | 'event_id'> & { key?: string };
};

/** `random` is from 0 to 1. The deliveries of a batch share it, so that they are retried together. */
export function resultOf(
  subscription: SubscriptionRow,
  { payload, chunk, earlier, place }: Attempted,
  attempt: Attempt,
  deferral: Deferral | undefined,
  random = Math.random(),
): Result {
  const { status, nextAttemptAt } = deferral
    ? deferredFateOf(attempt, deferral)
    : fateOf(subscription, attempt, countedAttempts(earlier), random);
  const { at, latencyMs } = attempt;
  const failure = failureOf(attempt);
  const stored: StoredAttempt = [at, attempt.status, latencyMs, snippetOf(attempt), failure];
  if (deferral) stored[5] = true;
  return {
    row: {
      subscription: subscription.num,
      seq: payload.seq,
      status,
      attempts: attemptsJson(earlier, stored),
      attempted_at: at + latencyMs,
      next_attempt_at: nextAttemptAt,
      reason: attempt.unsendable ? failure : null,
      ordering_key: place?.key ?? null,
      key_position: place?.position ?? null,
      superseded_by: null,
    },
    chunk,
    replay: payload.replay,
    key: payload.key,
    eventId: payload.event_id,
    failure,
    deferral,
    url: subscription.url,
    revision: subscription.revision,
  };
}

/** Call it once these results are in the store. */
export function countAttempts(results: Result[]): void {
  for (const [result, { length }] of groupBy(results, ({ row }) => row.status))
    attempts.inc({ result }, length);
}
