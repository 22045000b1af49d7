// A subscription, as `hooklog.yaml` declares it. Fan-out checks what the values mean, as it does for the API.
import { choice, described, isMapping, list, mapping, named, parsed, refined, scalar } from './fields.js';
import { text, wholeNumber, type Field, type Place } from './fields.js';
import { flag } from './parsers.js';
import { secret, secrets } from './secret-fields.js';
import { authHeader } from './sources.js';
import { SIGNINGS, SUBSCRIPTION_LIMITS as LIMITS, SUBSCRIPTION_TYPES } from './subscriptions.js';
import type { DeclaredSubscription } from './subscriptions.js';

const JSON_LITERAL = /^(true|false|-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?)$/;

const names = {
  pattern: /^\S(.{0,198}\S)?$/,
  fault: (): string => 'must be named in 1 to 200 characters, with no space at either end',
};

const boolean = scalar(flag, () => ({ type: 'boolean' }));

function number({ minimum, maximum }: { minimum: number; maximum: number }): Field<number> {
  function parse(typed: string): number {
    if (Number(typed) >= minimum && Number(typed) <= maximum) return Number(typed);
    throw new Error(`a number from ${minimum} to ${maximum}`);
  }
  return scalar(parse, () => ({ type: 'number', minimum, maximum }));
}

/** The value as JSON has it. Without quotes, `5` is a number and `true` a boolean. A 64-bit id stays text. */
function asJson(value: unknown, place: Place): unknown {
  if (Array.isArray(value)) return value.map((each, index) => asJson(each, place.at(index)));
  if (isMapping(value)) {
    return Object.fromEntries([...value].map(([key, each]) => [key, asJson(each, place.at(String(key)))]));
  }
  if (typeof value !== 'string' || !JSON_LITERAL.test(value) || place.reading.isQuoted(place.path))
    return value;
  return /^-?\d+$/.test(value) && !Number.isSafeInteger(Number(value)) ? value : JSON.parse(value);
}

const rules: Field<unknown> = {
  schema: () => ({ type: 'array', items: { type: ['string', 'object'] } }),
  read: asJson,
};

/** Unlike other text, an expression may be `$` and a name. */
const expression: Field<string> = {
  schema: text.schema,
  read: (value, place) =>
    typeof value === 'string'
      ? value.trim()
      : place.fault('must be text: put it in single quotes, or write | and then the expression below it'),
};

const header = refined(secret, (found, place) => ({ name: String(place.path.at(-1)), value: found.text }));

const settings = mapping(
  {
    source: described('A source, or _ and the name of a projection for what that emits', text),
    type: described(
      'Where the events go. The default is http',
      choice(() => SUBSCRIPTION_TYPES),
    ),
    url: described('For http', text),
    topic: described('For kafka: a topic that HOOKLOG_EGRESS_TOPICS allows', text),
    secret: described(
      'Signs its deliveries. Of several, the first signs, and the others where they can',
      secrets,
    ),
    signing: described(
      'Whose scheme signs its deliveries. The default is provider',
      choice(() => SIGNINGS),
    ),
    signed_url: described('For providers that sign the URL: the one that the handler believes it has', text),
    auth_header: described(
      '"name: value", which every request then carries',
      refined(secret, (found, place) => parsed(found.text, authHeader, place)),
    ),
    headers: described(
      'Extra fixed headers',
      refined(named({ pattern: /^.+$/, fault: () => 'has no name' }, header), (all) =>
        Object.fromEntries(all.map(({ name, value }) => [name, value])),
      ),
    ),
    events: described('The filter. The default is ["*"]', rules),
    ordered: described('Whether the events of one key go one at a time, in order', boolean),
    transform: described('A JSONata expression, whose result is sent in place of the body', expression),
    batch: described(
      'Sends a list of events in each request',
      mapping(
        {
          max_events: wholeNumber(LIMITS.batchEvents.minimum, LIMITS.batchEvents.maximum),
          max_wait_seconds: number(LIMITS.batchWaitSeconds),
        },
        { required: ['max_events'] },
      ),
    ),
    retry_schedule_seconds: described('The delay before each retry', list(number(LIMITS.retrySeconds))),
    timeout_seconds: described('For the whole request', number(LIMITS.timeoutSeconds)),
    max_in_flight: described(
      'How many deliveries may be under way at once',
      wholeNumber(LIMITS.inFlight.minimum, LIMITS.inFlight.maximum),
    ),
    rate_per_second: described('The most requests a second', number(LIMITS.rate)),
    from: described('now, beginning or a time. It counts only when the subscription is first made', text),
    paused: described(
      'Whether it starts paused. It counts only when the subscription is first made',
      boolean,
    ),
  },
  { required: ['source'] },
);

const subscription = refined(
  settings,
  ({ secret: given, ...rest }, place) =>
    ({
      ...rest,
      name: String(place.path.at(-1)),
      secret: given?.map((each) => each.text),
      origin: place.reading.locate(place.path),
    }) as DeclaredSubscription,
);

export const subscriptions = named(names, subscription);
