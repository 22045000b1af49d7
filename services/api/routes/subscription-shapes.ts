import { Type, type TObject } from '@sinclair/typebox';
import type { FastifyRequest } from 'fastify';
import {
  SIGNINGS,
  SUBSCRIPTION_LIMITS as LIMITS,
  SUBSCRIPTION_TYPES,
} from '../../../lib/config/subscriptions.js';
import { RequestError } from '../../../lib/errors.js';
import { isObject } from '../../../lib/json.js';
import { HOLD_REASONS, SUBSCRIPTION_STATUSES, type Rule } from '../../fanout/index.js';
import { nullable, oneOf, Time } from '../shapes.js';

export const ofSubscription = Type.Object({ id: Type.String() });

/** The filter checks its own rules, and names what is wrong with them. */
export const Rules = Type.Unsafe<Rule[]>({
  type: 'array',
  items: {},
  description:
    'Types, prefixes such as `note.*`, `*`, or `{"type": ..., "where": {"data.status": "ready"}, "headers": {...}}`',
});

export const HeaderName = Type.String({ pattern: "^[\\w!#$%&'*+.^`|~-]+$", maxLength: 256 });

/** What a subscription is made with, and what `PATCH` changes. Null is the default. */
export const terms = {
  name: Type.String({ minLength: 1, maxLength: 200 }),
  url: Type.String({ maxLength: 2048 }),
  events: Rules,
  retry_schedule_seconds: nullable(Type.Array(Type.Number(LIMITS.retrySeconds))),
  timeout_seconds: nullable(Type.Number(LIMITS.timeoutSeconds)),
  max_in_flight: Type.Integer(LIMITS.inFlight),
  rate_per_second: nullable(Type.Number(LIMITS.rate)),
};

export const SubscriptionType = oneOf(
  SUBSCRIPTION_TYPES,
  'Where its events go: to a URL, to workers that pull, or to a topic',
);

export const ConfigFile = Type.Unsafe<'declared' | 'removed' | null>({
  type: ['string', 'null'],
  enum: ['declared', 'removed', null],
  description: 'Whether hooklog.yaml declares it, or once did',
});

const batch = {
  max_events: Type.Integer(LIMITS.batchEvents),
  max_wait_seconds: Type.Number(LIMITS.batchWaitSeconds),
};

export const Batch = nullable(
  Type.Object(
    { ...batch, max_wait_seconds: Type.Optional(batch.max_wait_seconds) },
    { propertyNames: { enum: Object.keys(batch) } },
  ),
);

const Headers = Type.Record(Type.String(), nullable(Type.String()), {
  description: 'Extra fixed headers. The value of a credential is shown as null, and null keeps it',
});

/** The settings that only some subscriptions have. */
export const extras = {
  topic: nullable(Type.String()),
  signing: oneOf(SIGNINGS, "Whose scheme signs its deliveries: the provider's, or Standard Webhooks"),
  headers: Headers,
  ordered: Type.Boolean({ description: 'The events of one key go one at a time, in order' }),
  transform: nullable(
    Type.String({ description: 'A JSONata expression, whose result is sent in place of the body' }),
  ),
  batch: nullable(Type.Object(batch)),
  expires_after_seconds: nullable(
    Type.Integer({
      ...LIMITS.expirySeconds,
      description: 'It is deleted once it has not been pulled for this long',
    }),
  ),
};

export const SignedUrl = nullable(
  Type.String({
    maxLength: 2048,
    description: 'For providers that sign the URL: the one that the handler believes it has',
  }),
);

export const AuthHeader = nullable(
  Type.Object({ name: HeaderName, value: Type.String({ pattern: '^[\\x20-\\x7e]+$', maxLength: 4096 }) }),
);

export const Subscription = Type.Object({
  id: Type.String(),
  name: Type.String(),
  source: Type.String(),
  kind: Type.String(),
  type: SubscriptionType,
  url: nullable(Type.String()),
  signed_url: SignedUrl,
  events: Rules,
  from: Type.String({ description: '`beginning`, or a time' }),
  auth_header: nullable(Type.Object({ name: Type.String() })),
  retry_schedule_seconds: Type.Array(Type.Number()),
  timeout_seconds: nullable(Type.Number({ description: 'Null unless the type is `http`' })),
  max_in_flight: Type.Integer(),
  rate_per_second: nullable(Type.Number()),
  ...extras,
  config_file: ConfigFile,
  status: oneOf(SUBSCRIPTION_STATUSES),
  healthy: Type.Boolean({ description: 'It is sending, and nothing waits for a retry or is undelivered' }),
  hold: nullable(
    Type.Object(
      { reason: oneOf(HOLD_REASONS), until: nullable(Time), detail: Type.String() },
      { description: 'Why an active subscription waits, or is slowed, as a whole' },
    ),
  ),
  backlog: Type.Integer({ description: 'Pending deliveries, those that wait for a retry included' }),
  retrying: Type.Integer({ description: 'Those that have failed an attempt and wait for another' }),
  undelivered: Type.Integer({
    description:
      'Events whose delivery failed for good, and that have been neither delivered since nor written off',
  }),
  blocked_keys: Type.Integer({
    description: 'Of an ordered subscription: the keys whose first event has failed',
  }),
  consecutive_failures: Type.Integer({ description: 'Deliveries, not attempts, that have failed in a row' }),
  failing_since: nullable(Type.String({ description: 'The first failed attempt since the last success' })),
  last_error: nullable(Type.String()),
  last_error_at: nullable(Time),
  last_success_at: nullable(Time),
  last_pull_at: nullable(Time),
  created_at: Time,
});

export const Attempt = Type.Object({
  at: Time,
  response_status: nullable(Type.Integer()),
  response_snippet: nullable(Type.String()),
  latency_ms: Type.Integer(),
  error: nullable(Type.String()),
});

/**
 * Treats a missing body as an empty object, and refuses unknown fields. Ignoring a misspelt field could send far
 * more events than was meant.
 */
export function onlyFieldsOf(shape: TObject): { preValidation: (request: FastifyRequest) => Promise<void> } {
  const known = Object.keys(shape.properties);
  return {
    async preValidation(request): Promise<void> {
      request.body ??= {};
      const unknown = Object.keys(isObject(request.body) ? request.body : {}).find(
        (name) => !known.includes(name),
      );
      if (unknown === undefined) return;
      throw new RequestError(
        'unprocessable',
        `${JSON.stringify(unknown)} cannot be given here; there are: ${known.join(', ') || 'none'}`,
      );
    },
  };
}
