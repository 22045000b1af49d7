// A source, as `hooklog.yaml` declares it.
import { KIND } from '../providers/check-definition.js';
import { isProviderKind, providerFor, providerKinds } from '../providers/registry.js';
import { choice, described, mapping, named, parsed, refined, scalar, wholeNumber } from './fields.js';
import { url } from './parsers.js';
import { overridesOf, schemeFields } from './scheme-fields.js';
import { secret, secrets } from './secret-fields.js';
import {
  authHeader,
  BODY_BYTES,
  mayLackSecret,
  MOST_SUBSCRIPTIONS,
  signingSecrets,
  variablesOfSource,
} from './sources.js';
import type { DeclaredSource } from './sources.js';

const names = {
  pattern: /^[a-z0-9][a-z0-9_-]{0,63}$/,
  fault: (name: string): string =>
    name.startsWith('_')
      ? "starts with an underscore, which is reserved for hooklog's own events: choose another name"
      : 'must be named in 1 to 64 lower-case letters, digits, underscores and dashes, and start with a letter or digit',
};

const httpUrl = scalar(url('http', 'https'), () => ({ type: 'string', pattern: '^https?://.' }));

const settings = mapping({
  kind: described("The provider. The default is the source's name, if that is a kind", {
    ...choice(providerKinds),
    // A user's own providers add kinds, so the schema cannot list them.
    schema: () => ({ type: 'string', pattern: KIND.source }),
  }),
  secret: described('Verifies requests. Of several, each is accepted and the first signs', secrets),
  auth_header: described(
    '"name: value", which every request must then carry',
    refined(secret, (found, place) => parsed(found.text, authHeader, place)),
  ),
  verify_token: described('For providers whose check of the URL shows a second secret', secret),
  public_url: described('The whole URL that the provider calls, for those that sign it', httpUrl),
  max_body_bytes: described('In place of HOOKLOG_MAX_BODY_BYTES', wholeNumber(...BODY_BYTES)),
  ...schemeFields,
  api_url: described("The provider's API, for catch-up", httpUrl),
  api_token: described("The token for the provider's API", secret),
  max_subscriptions: described(
    'How many subscriptions the source may have',
    wholeNumber(0, MOST_SUBSCRIPTIONS),
  ),
});

const source = refined(settings, (given, place, written): DeclaredSource | undefined => {
  const name = String(place.path.at(-1));
  const variables = variablesOfSource(place.reading.settings, name);
  if (variables.length > 0) {
    place.fault(`is also declared by ${variables.join(', ')}: keep all of a source's settings in one place`);
  }
  const kind = 'kind' in given ? given.kind : name;
  // A key that is misspelt has been reported, and may be the secret.
  const hasUnknownKey = (written as Map<unknown, unknown>).size > Object.keys(given).length;
  if (!('secret' in given) && !hasUnknownKey && !mayLackSecret(kind)) place.fault('has no secret: add one');
  if (kind === undefined) return undefined;
  if (!isProviderKind(kind)) return place.fault(`has no kind: add one of ${providerKinds().join(', ')}`);
  const overrides = overridesOf(kind, given, given.auth_header?.name, place);
  // Only the proof decides what a secret looks like.
  const parse = signingSecrets(providerFor({ kind, overrides: overrides?.proof && overrides }));
  return {
    name,
    kind,
    overrides,
    secrets: (given.secret ?? []).flatMap((each) => parsed(each.text, parse, each.place) ?? []),
    authHeader: given.auth_header,
    verifyToken: given.verify_token?.text,
    publicUrl: given.public_url,
    maxBodyBytes: given.max_body_bytes,
    apiUrl: given.api_url,
    apiToken: given.api_token?.text,
    maxSubscriptions: given.max_subscriptions,
  };
});

export const sources = named(names, source);
