import { RequestError } from '../../lib/errors.js';
import { OWN_KIND } from '../../lib/log/event.js';
import type { Message } from '../../lib/providers/message.js';
import type { Draft } from '../../lib/providers/proof.js';
import type { Provider, Sign } from '../../lib/providers/provider.js';
import { isProviderKind, providerFor, providerOf } from '../../lib/providers/registry.js';
import type { Parcel } from './destination.js';
import type { SubscriptionRow } from './tables.js';
import { signingSecrets, type Secrets } from './vault.js';

export type Signed = Pick<SubscriptionRow, 'id' | 'url' | 'signed_url' | 'kind' | 'signing'>;

/** The provider whose scheme signs a subscription's deliveries. */
export function signingProvider(
  { kind, signing }: Pick<SubscriptionRow, 'kind' | 'signing'>,
  { overrides }: Pick<Secrets, 'overrides'>,
): Provider {
  return signing === 'standard' ? providerOf(OWN_KIND) : providerFor({ kind, overrides });
}

/** Signs a subscription's messages, with the secrets that are valid at that moment. */
export class Signer {
  /** It is replaced when the first of its secrets expires. */
  #current: { sign: Sign; until: number } | undefined;

  constructor(
    private readonly subscription: Signed,
    private readonly secrets: Secrets,
  ) {
    if (isProviderKind(subscription.kind)) return;
    throw new RequestError(
      'conflict',
      `this process has no provider of the kind ${subscription.kind}: list its file under providers in hooklog.yaml`,
    );
  }

  messageOf({ payload: { seq, event_id, type, headers }, body, contentType }: Parcel): Message {
    // Shaped like a UUID: the same across retries, and another for each subscription. No `seq` is used twice.
    const deliveryId = (): string => this.subscription.id.slice(0, 24) + seq.toString(16).padStart(12, '0');
    // Standard Webhooks signs the id, and libraries disagree on how to read a header that is not ASCII.
    const id =
      this.subscription.signing === 'standard'
        ? event_id.toWellFormed().replace(/[^\0-\x7f]+/g, encodeURIComponent)
        : event_id;
    return { id, type, body, deliveryId, contentType, headers };
  }

  sign(message: Message, now: number): Draft {
    if (!this.#current || now >= this.#current.until) {
      const { secrets, until } = signingSecrets(this.secrets, now);
      const url = (this.subscription.signed_url ?? this.subscription.url).replace(/#.*/s, '');
      this.#current = { sign: signingProvider(this.subscription, this.secrets).signer(secrets, url), until };
    }
    return this.#current.sign(message, now);
  }
}
