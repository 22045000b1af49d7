// Makes a subscription's secrets, in the form that the scheme which signs its deliveries uses.
import { clock } from '../../../lib/clock.js';
import type { Config } from '../../../lib/config/config.js';
import { hasOwnProof } from '../../../lib/config/sources.js';
import type { Provider } from '../../../lib/providers/provider.js';
import { DAY_MS } from '../../../lib/time.js';
import { refuse } from '../refuse.js';
import { signingProvider } from '../signer.js';
import type { SubscriptionRow } from '../tables.js';
import { MAX_REPLACED_SECRETS, rotated, type Secrets } from '../vault.js';

/** How long a replaced secret goes on signing, where a delivery can carry two signatures. */
const OVERLAP_MS = DAY_MS;
const SENDABLE = /^[\x20-\x7e]+$/;

type Origin = Pick<SubscriptionRow, 'source' | 'kind' | 'signing'>;

function checkOwnSecret(secret: string, provider: Provider): void {
  const fault = provider.secretFault(secret);
  if (fault !== undefined) refuse(`secret must be ${fault}`);
  if (!provider.canSignWith(secret) || provider.secretForHandler(secret) !== secret) {
    refuse(
      `secret cannot be given for the kind ${provider.kind}, since hooklog makes a key pair for each subscription. ` +
        'Leave it out, or set signing to standard',
    );
  }
  if (provider.sendsSecret(secret) && !SENDABLE.test(secret))
    refuse('secret must be ASCII, since it is sent in a header');
}

export interface Replacement {
  /** One takes over as a new secret does. A list is all the secrets that sign. Without any, one is made. */
  own?: string | string[] | undefined;
  /** The old secrets stop signing now. */
  atOnce: boolean;
}

/**
 * Replaces the signing secret, or makes the first. The handler must be changed for a new secret anyway, so this is
 * when a change to its source's scheme reaches it.
 */
export function withNewSecret(
  origin: Origin,
  old: Secrets,
  config: Config,
  { own, atOnce }: Replacement,
): Secrets {
  const source = config.sources.find(({ name, kind }) => name === origin.source && kind === origin.kind);
  const overrides = source ? source.overrides : old.overrides;
  if (!source && !overrides && hasOwnProof(origin.kind) && origin.signing === 'provider')
    refuse(`the API must have source ${origin.source} in its hooklog.yaml, to know how that signs`);
  const provider = signingProvider(origin, { overrides });
  const given = [own ?? []].flat();
  if (given.length > MAX_REPLACED_SECRETS) refuse(`secret must list at most ${MAX_REPLACED_SECRETS} secrets`);
  for (const each of given) checkOwnSecret(each, provider);

  const [secret = provider.generateSecret(source?.secrets[0] ?? old.secret), ...others] = given;
  if (Array.isArray(own)) {
    const older = others.map((each) => ({ secret: each, until: Number.MAX_SAFE_INTEGER }));
    return { ...old, secret, previous: undefined, older, overrides };
  }
  if (secret === old.secret) return { ...old, overrides };
  const overlaps =
    !atOnce && signingProvider(origin, old).canSignTwice(old.secret) && provider.canSignTwice(secret);
  return { ...rotated(old, secret, overlaps ? OVERLAP_MS : 0, clock.wall()), overrides };
}

/** What the subscriber verifies with. */
export function secretForHandler(origin: Origin, secrets: Secrets): string {
  return signingProvider(origin, secrets).secretForHandler(secrets.secret);
}
