// What a subscription is made with. The API and `hooklog.yaml` take the same settings, within the same limits.

export const SUBSCRIPTION_TYPES = ['http', 'pull', 'kafka'] as const;
export type SubscriptionType = (typeof SUBSCRIPTION_TYPES)[number];

export const SIGNINGS = ['provider', 'standard'] as const;
export type Signing = (typeof SIGNINGS)[number];

const WEEK_SECONDS = 7 * 86_400;

export const SUBSCRIPTION_LIMITS = {
  retrySeconds: { minimum: 0, maximum: WEEK_SECONDS },
  timeoutSeconds: { minimum: 0.05, maximum: 300 },
  inFlight: { minimum: 1, maximum: 10_000 },
  rate: { minimum: 0.001, maximum: 1_000_000 },
  batchEvents: { minimum: 1, maximum: 1000 },
  batchWaitSeconds: { minimum: 0, maximum: 300 },
  expirySeconds: { minimum: 1, maximum: WEEK_SECONDS },
};

/** The settings that can be changed later. Null resets one to its default. */
export interface SubscriptionSettings {
  name?: string;
  url?: string | null;
  topic?: string | null;
  signed_url?: string | null;
  events?: unknown;
  /** One secret takes over as at a rotation. A list is all the secrets that sign. */
  secret?: string | string[];
  signing?: Signing;
  auth_header?: { name: string; value: string } | null;
  /** A null value keeps the one that is stored. */
  headers?: Record<string, string | null> | null;
  ordered?: boolean;
  transform?: string | null;
  batch?: { max_events: number; max_wait_seconds?: number } | null;
  retry_schedule_seconds?: number[] | null;
  timeout_seconds?: number | null;
  max_in_flight?: number | null;
  rate_per_second?: number | null;
  expires_after_seconds?: number | null;
}

export interface NewSubscription extends SubscriptionSettings {
  name: string;
  source: string;
  type?: SubscriptionType;
  from?: string;
  paused?: boolean;
}

export interface DeclaredSubscription extends NewSubscription {
  origin: { file: string; line: number };
}
