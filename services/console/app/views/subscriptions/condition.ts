import type { Subscription } from '../../api/types.js';
import { counted, moment } from '../../format.js';

/** The worst first. Only `active` is healthy. */
export const CONDITIONS = [
  'disabled',
  'down',
  'failing',
  'blocked',
  'incomplete',
  'unverified',
  'stalled',
  'throttled',
  'removed',
  'paused',
  'active',
] as const;
export type Condition = (typeof CONDITIONS)[number];

export type Remedy = 'retry' | 'resume' | 'verify';

/** What is wrong with a subscription that is not healthy. */
export interface Diagnosis {
  tone: 'warn' | 'bad';
  /** What happened, without a full stop. */
  title: string;
  advice: string;
  /** The one action that fixes it. Absent where the console has none. */
  remedy?: Remedy;
  /** Null where the last error is an old one that explains nothing. */
  error: string | null;
}

/** The API's `healthy` decides whether it is `active`. The rest only names the reason. */
export function conditionOf(subscription: Subscription): Condition {
  const { healthy, status, hold, failing_since, retrying, undelivered, blocked_keys } = subscription;
  if (healthy) return 'active';
  if (subscription.config_file === 'removed') return 'removed';
  if (status === 'paused') return 'paused';
  if (status === 'failed') return 'disabled';
  if (status === 'pending') return 'unverified';
  if (hold?.reason === 'down') return 'down';
  if (hold?.reason === 'unconfirmed') return 'failing';
  if (hold && undelivered === 0) return 'throttled';
  if (blocked_keys > 0) return 'blocked';
  if (retrying + undelivered > 0) return failing_since === null ? 'incomplete' : 'failing';
  return subscription.type === 'pull' ? 'stalled' : 'failing';
}

/** A delivery has failed only once its retries are spent, which takes hours. */
function failureRun({ consecutive_failures: count, failing_since }: Subscription): string {
  const what =
    count > 0 ? `${counted(count, 'delivery', 'deliveries')} failed in a row` : 'Every attempt has failed';
  return failing_since ? `${what} since ${moment(failing_since)}` : what;
}

/** Such as "3 events are undelivered, and 1 event waits for a retry". Empty if it lacks nothing. */
function missingEvents({ undelivered, retrying }: Subscription): string {
  return [
    undelivered > 0 && `${counted(undelivered, 'event is', 'events are')} undelivered`,
    retrying > 0 && `${counted(retrying, 'event waits', 'events wait')} for a retry`,
  ]
    .filter(Boolean)
    .join(', and ');
}

function explain(
  subscription: Subscription,
  condition: Exclude<Condition, 'active'>,
): Omit<Diagnosis, 'error'> {
  const { hold, failing_since, backlog, blocked_keys } = subscription;
  const missing = missingEvents(subscription);
  const run = failureRun(subscription);
  const lacks = missing && `${missing}. `;
  const held =
    hold && `${lacks}${hold.detail}${hold.until ? ` The next request is due at ${moment(hold.until)}.` : ''}`;
  const retry = (title: string, advice: string): Omit<Diagnosis, 'error'> => ({
    tone: 'bad',
    title,
    advice,
    remedy: 'retry',
  });
  const onceFixed = 'Once the subscriber is fixed, Retry now sends exactly what it lacks.';

  switch (condition) {
    case 'disabled':
      return retry(
        `Disabled: ${run}`,
        `${lacks}Once the subscriber is fixed, Retry now switches it on again and sends what it lacks.`,
      );
    case 'down':
      return retry('The subscriber is down', held ?? '');
    case 'failing':
      return hold?.reason === 'unconfirmed'
        ? retry('Waiting for the subscriber’s first 2xx', held ?? '')
        : retry(run, lacks + onceFixed);
    case 'blocked':
      return retry(
        `${counted(blocked_keys, 'key is', 'keys are')} blocked by a failed event`,
        `${lacks}Other keys go on. ${onceFixed}`,
      );
    case 'incomplete':
      return retry(missing, 'Other events have been delivered since. Retry now sends exactly what it lacks.');
    case 'unverified':
      return {
        tone: 'warn',
        title: 'The subscriber has not passed its challenge',
        advice:
          'The first challenge goes out before anyone has the secret. Give the subscriber the secret, then press Verify.',
        remedy: 'verify',
      };
    case 'stalled':
      return {
        tone: 'warn',
        title: `${counted(backlog, 'event waits', 'events wait')}, and no worker is pulling`,
        advice: 'Start a worker. The subscription’s page has the command.',
      };
    case 'throttled':
      return { tone: 'warn', title: 'Slowed down at the subscriber’s request', advice: held ?? '' };
    case 'removed':
      return {
        tone: 'warn',
        title: 'Removed from hooklog.yaml',
        advice: `${lacks}Its backlog is kept. Declare it there again to go on, or delete it.`,
      };
    case 'paused':
      return {
        tone: missing || failing_since ? 'bad' : 'warn',
        title: failing_since ? `Paused while it was failing: ${run}` : 'Paused, so nothing is sent',
        advice: `${lacks}Its events wait for it.`,
        remedy: 'resume',
      };
  }
}

/** Undefined for a healthy subscription, and for no other. */
export function diagnose(subscription: Subscription): Diagnosis | undefined {
  const condition = conditionOf(subscription);
  if (condition === 'active') return undefined;
  const explained = explain(subscription, condition);
  const isErrorCurrent =
    explained.tone === 'bad' ||
    subscription.failing_since !== null ||
    ['unverified', 'throttled'].includes(condition);
  return { ...explained, error: isErrorCurrent ? subscription.last_error : null };
}

export function isFailing(subscription: Subscription): boolean {
  return diagnose(subscription)?.tone === 'bad';
}
