// The settings of a subscription that do not go together. Each is refused by its name.
import type { SubscriptionType } from '../../../lib/config/subscriptions.js';
import { providerFor } from '../../../lib/providers/registry.js';
import { refuse } from '../refuse.js';
import { signingProvider } from '../signer.js';
import type { SubscriptionRow } from '../tables.js';
import type { Secrets } from '../vault.js';

/** Each request under way has a connection of its own. */
const MOST_REQUESTS = 1024;

const ONLY_FOR: [setting: string, isSet: (row: SubscriptionRow) => boolean, types: SubscriptionType[]][] = [
  ['url', ({ url }) => url !== '', ['http']],
  ['topic', ({ topic }) => topic !== null, ['kafka']],
  ['auth_header', ({ auth_header_name }) => auth_header_name !== null, ['http']],
  ['batch', ({ batch_events }) => batch_events !== null, ['http']],
  ['timeout_seconds', ({ timeout_seconds }) => timeout_seconds !== null, ['http']],
  ['signing', ({ signing }) => signing !== 'provider', ['http', 'pull']],
  ['signed_url', ({ signed_url }) => signed_url !== null, ['http', 'pull']],
  ['expires_after_seconds', ({ expires_after_seconds }) => expires_after_seconds !== null, ['pull']],
];

/** Why a subscription's transform or batches cannot be signed, if they cannot. */
export function signingFault(row: SubscriptionRow, secrets: Secrets): string | undefined {
  const setting = row.transform !== null ? 'transform' : row.batch_events !== null ? 'batch' : undefined;
  if (setting === undefined || !signingProvider(row, secrets).signsWithinBody) return undefined;
  return `${setting} needs signing to be standard, since the kind ${row.kind} has its proof inside the body`;
}

function checkHeaderNames(row: SubscriptionRow, secrets: Secrets): void {
  const providers = [
    providerFor({ kind: row.kind, overrides: secrets.overrides }),
    signingProvider(row, secrets),
  ];
  const isReserved = (name: string): boolean => providers.some(({ headers }) => headers.isReserved(name));
  const authName = row.auth_header_name;
  if (authName !== null && isReserved(authName))
    refuse(`auth_header cannot be ${authName}, which hooklog sets itself`);
  for (const name of Object.keys(JSON.parse(row.headers ?? '{}') as object)) {
    if (isReserved(name)) refuse(`headers cannot have ${name}, which hooklog sets itself`);
    if (name.toLowerCase() === authName?.toLowerCase())
      refuse(`headers cannot have ${name}, which is the auth_header`);
  }
}

export function checkCombination(row: SubscriptionRow, secrets: Secrets): void {
  const { type } = row;
  for (const [setting, isSet, types] of ONLY_FOR) {
    if (isSet(row) && !types.includes(type))
      refuse(`${setting} is only for the type ${types.join(' or ')}, and not for ${type}`);
  }
  if (type === 'http' && row.url === '') refuse('url is required, unless type is pull or kafka');
  if (type === 'kafka' && row.topic === null) refuse('topic is required for the type kafka');
  if (type === 'http' && row.max_in_flight > MOST_REQUESTS)
    refuse(`max_in_flight must be at most ${MOST_REQUESTS} for the type http`);
  checkHeaderNames(row, secrets);
  const fault = type === 'http' ? signingFault(row, secrets) : undefined;
  if (fault !== undefined) refuse(fault);
}
