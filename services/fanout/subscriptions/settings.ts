// Turns the settings that a caller gives into a subscription's row and secrets. The API, an import and the config
// file all come through here.
import { randomUUID } from 'node:crypto';
import { clock } from '../../../lib/clock.js';
import type { Config } from '../../../lib/config/config.js';
import type {
  NewSubscription,
  SubscriptionSettings,
  SubscriptionType,
} from '../../../lib/config/subscriptions.js';
import { HEADER_NAME, isCredential } from '../../../lib/providers/headers.js';
import { providerFor, providerOf } from '../../../lib/providers/registry.js';
import { instantOf } from '../../../lib/time.js';
import { checkRules, headersNamedIn, type Rule } from '../filter.js';
import { NO_HOLD } from '../hold.js';
import { refuse } from '../refuse.js';
import { signingProvider } from '../signer.js';
import type { SubscriptionRow } from '../tables.js';
import { checkExpression } from '../transform/expression.js';
import type { Secrets } from '../vault.js';
import { checkCombination } from './combinations.js';
import { withNewSecret } from './secrets.js';

/** Requests, leased events and records. */
const USUAL_IN_FLIGHT: Record<SubscriptionType, number> = { http: 32, pull: 10_000, kafka: 1024 };
const USUAL_BATCH_WAIT_SECONDS = 1;
const MOST_RETRIES = 50;
const MOST_HEADERS = 20;
const HEADER_VALUE = /^[\x20-\x7e]{1,4096}$/;

/** A subscription with its secrets in the clear. `row.sealed` is out of date until they are sealed again. */
export interface Terms {
  row: SubscriptionRow;
  secrets: Secrets;
}

/** A subscription with every default, and with no destination or secret yet. */
export function newTerms({ source, kind, type }: Pick<SubscriptionRow, 'source' | 'kind' | 'type'>): Terms {
  const now = clock.wall();
  // prettier-ignore
  const row: SubscriptionRow = {
    num: 0, id: randomUUID(), name: '', source, kind, type, created_at: now, from_at: now, sealed: '', token_hash: '',
    url: '', topic: null, signed_url: null, signing: 'provider', auth_header_name: null, headers: null,
    events: '["*"]', ordered: 0, backfill: null, transform: null, batch_events: null, batch_wait_seconds: null,
    retry_schedule: null, timeout_seconds: null, max_in_flight: USUAL_IN_FLIGHT[type], rate_per_second: null,
    expires_after_seconds: null, config_file: null,
    verified: 1, confirmed: 1, paused: 0, disabled: 0, deleted: 0, revision: 0, ...NO_HOLD,
    consecutive_failures: 0, failing_since: null, last_error: null, last_error_at: null, last_success_at: null,
    last_pull_at: null, noticed_at: 0, owner: null, lease_until: 0, next_send_at: 0, last_batch: null,
  };
  return { row, secrets: { secret: '' } };
}

/** The time from which history is replayed to a new subscription: null for none, and zero for all. */
export function startOf({ from = 'now' }: NewSubscription): number | null {
  if (from === 'now' || from === 'beginning') return from === 'now' ? null : 0;
  const instant = instantOf('from, unless now or beginning,', from);
  if (instant > clock.wall()) refuse('from must not be in the future');
  return Math.max(instant, 0);
}

/** The settings that are columns of their own. */
async function columnsOf(
  settings: SubscriptionSettings,
  type: SubscriptionType,
): Promise<Partial<SubscriptionRow>> {
  const {
    url,
    events,
    ordered,
    transform,
    batch,
    retry_schedule_seconds: schedule,
    max_in_flight,
  } = settings;
  if (typeof url === 'string' && !URL.canParse(url))
    refuse('url must be a whole URL that starts with https://');
  if (settings.signed_url && !/^https?:\/\/\S+$/.test(settings.signed_url))
    refuse('signed_url must be a whole URL that starts with https://');
  if (schedule && schedule.length > MOST_RETRIES)
    refuse(`retry_schedule_seconds must have at most ${MOST_RETRIES} delays`);
  if (typeof transform === 'string') await checkExpression(transform);
  const columns: Partial<SubscriptionRow> = {
    name: settings.name,
    url: url === null ? '' : url?.trim(),
    topic: settings.topic,
    signing: settings.signing,
    signed_url: settings.signed_url,
    events: events === undefined ? undefined : JSON.stringify(checkRules(events)),
    ordered: ordered === undefined ? undefined : Number(ordered),
    transform,
    batch_events: batch && batch.max_events,
    batch_wait_seconds: batch && (batch.max_wait_seconds ?? USUAL_BATCH_WAIT_SECONDS),
    retry_schedule: schedule && JSON.stringify(schedule),
    timeout_seconds: settings.timeout_seconds,
    max_in_flight: max_in_flight === null ? USUAL_IN_FLIGHT[type] : max_in_flight,
    rate_per_second: settings.rate_per_second,
    expires_after_seconds: settings.expires_after_seconds,
  };
  return Object.fromEntries(Object.entries(columns).filter(([, value]) => value !== undefined));
}

/** The values of credentials go to the secrets. With `keepsCredentials` false, the stored ones cannot be kept. */
function withHeaders(
  { row, secrets }: Terms,
  given: SubscriptionSettings['headers'],
  keepsCredentials: boolean,
): Terms {
  const stored = JSON.parse(row.headers ?? '{}') as Record<string, string | null>;
  const wanted = Object.entries(given === undefined ? stored : (given ?? {}));
  if (wanted.length > MOST_HEADERS) refuse(`headers must have at most ${MOST_HEADERS} entries`);
  if (new Set(wanted.map(([name]) => name.toLowerCase())).size < wanted.length)
    refuse('headers has a name twice');
  const shown: [string, string | null][] = [];
  const hidden: [string, string][] = [];
  for (const [name, written] of wanted) {
    if (!HEADER_NAME.test(name) || name.length > 256)
      refuse(`headers has a name that no header can have: ${JSON.stringify(name.slice(0, 64))}`);
    if (written === null && !keepsCredentials && Object.hasOwn(stored, name)) continue;
    const value = written ?? secrets.headers?.[name];
    if (typeof value !== 'string' || !HEADER_VALUE.test(value))
      refuse(`headers.${name} must be 1 to 4,096 characters of ASCII, on one line`);
    const isSecret = isCredential(name.toLowerCase());
    shown.push([name, isSecret ? null : value]);
    if (isSecret) hidden.push([name, value]);
  }
  return {
    row: { ...row, headers: shown.length === 0 ? null : JSON.stringify(Object.fromEntries(shown)) },
    secrets: { ...secrets, headers: hidden.length === 0 ? undefined : Object.fromEntries(hidden) },
  };
}

/** A rule on a header that the source never keeps would fit nothing, without a word. */
export function checkFilteredHeaders(
  rules: Rule[],
  { source, kind }: Pick<SubscriptionRow, 'source' | 'kind'>,
  config: Config,
): void {
  const declared = config.sources.find((each) => each.name === source && each.kind === kind);
  const unknown =
    declared && headersNamedIn(rules).find((name) => !providerFor(declared).headers.canForward(name));
  if (unknown)
    refuse(
      `events has a condition on the header ${unknown}, which source ${source} does not keep: add it to the source's forward`,
    );
}

/** Applies the settings that are given, and checks the result. The destination is checked by `checkDestination`. */
export async function withSettings(
  { row: old, secrets: oldSecrets }: Terms,
  settings: SubscriptionSettings,
  config: Config,
): Promise<Terms> {
  const next = { ...old, ...(await columnsOf(settings, old.type)) };
  if (settings.events !== undefined) checkFilteredHeaders(settings.events as Rule[], old, config);
  if (old.type === 'kafka' && settings.secret !== undefined)
    refuse('secret is only for the type http or pull, and not for kafka');
  // Whoever may change the URL must not be able to have the stored credentials sent to a host of their own.
  const isNewOrigin =
    old.url !== '' && next.url !== '' && new URL(old.url).origin !== new URL(next.url).origin;
  const { row, secrets: withoutAuth } = withHeaders(
    { row: next, secrets: oldSecrets },
    settings.headers,
    !isNewOrigin,
  );
  let secrets = withoutAuth;
  if (settings.auth_header !== undefined || isNewOrigin) {
    row.auth_header_name = settings.auth_header?.name ?? null;
    secrets = { ...secrets, authHeaderValue: settings.auth_header?.value };
  }
  const isSpent =
    secrets.secret === '' ||
    row.signing !== old.signing ||
    (isNewOrigin && signingProvider(old, secrets).sendsSecret(secrets.secret));
  if (isSpent || settings.secret !== undefined) {
    // A topic's records are not signed, so its secret need not be of the provider's form.
    const origin = row.type === 'kafka' ? { ...row, signing: 'standard' as const } : row;
    secrets = withNewSecret(origin, secrets, config, { own: settings.secret, atOnce: isSpent });
  }
  checkCombination(row, secrets);

  // The change may be what the subscriber was waiting for, such as an auth header, so it is tried again at once.
  if (row.hold_reason === 'unconfirmed' || row.url !== old.url || row.topic !== old.topic)
    Object.assign(row, NO_HOLD);
  if (row.url !== old.url)
    Object.assign(row, { confirmed: 0, verified: Number(!providerOf(row.kind).sender.demandsProof) });
  return { row, secrets };
}
