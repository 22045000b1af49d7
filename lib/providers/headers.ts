// Which of a request's headers are stored, and which of those go on to a subscriber.
import { hasOwnPlace, signaturePlaces } from './claim.js';
import type { Locator, Place, ProviderDefinition } from './definition.js';
import { headerNamesOf, placesOf } from './locator.js';
import type { CompiledProof } from './proof.js';
import type { WebhookRequest } from './request.js';

/** HTTP's own and hooklog's. The content's type and encoding are handled apart. */
const HTTP_OR_OWN =
  /^(host|connection|keep-alive|upgrade|expect|te|trailer|transfer-encoding|user-agent|(content|hooklog)-.*)$/;
/** A proxy adds these, and may repeat the whole URL in them, with a token in its query. */
const OF_A_PROXY = /^(x-(forwarded|original|real|rewrite|envoy)-|forwarded$|referer$)/;
const CREDENTIAL = /signature|hmac|authorization|cookie/;
const LIKELY_CREDENTIAL = /(?<!idempotency-)token(?![a-z])|secret|password|api-?key/;
/** This entry of an event's headers holds the parameters of the URL that its source reads. A delivery's URL gets them. */
export const QUERY_ENTRY = 'hooklog-query';
/** What a header's value may hold. An imported event's headers can be any text. */
export const HEADER_VALUE = /^[\t\x20-\x7e\x80-\xff]{1,16384}$/;
export const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;

export function isCredential(name: string): boolean {
  return CREDENTIAL.test(name) || LIKELY_CREDENTIAL.test(name);
}

/** Whether a locator may not name this header, since its value would be stored and sent on. */
export function isUnfitForLocator(name: string): boolean {
  return CREDENTIAL.test(name) || name.startsWith('hooklog-');
}

/** A definition, with the parts that decide on headers and that a user's provider cannot give. */
export interface HeaderSettings extends ProviderDefinition {
  /** Finds what an event is about. */
  subjects?: readonly Locator[];
  /** Headers that are stored with an event, and that a delivery gets afresh. */
  alsoStored?: readonly string[];
  /** Headers that are forwarded whatever `forward` says. */
  alwaysForwarded?: readonly string[];
}

export class HeaderRules {
  /** Every header of the provider's that is read by its name. */
  readonly names: readonly string[];
  /** Those that hold a signature or a token. */
  readonly #signatures: ReadonlySet<string>;
  /** Those that a delivery gets afresh. */
  readonly #signed: ReadonlySet<string>;
  readonly #stored: readonly string[];
  /** What the quarantine keeps besides, to verify a request again. */
  readonly #evidence: readonly string[];
  readonly #prefixes: readonly string[];
  /** The parameters of the URL that are stored, and those that hold a token. */
  readonly #query: Record<'stored' | 'secret', readonly string[]>;

  constructor(definition: HeaderSettings, proofs: readonly CompiledProof[]) {
    const { id, type, key, subjects, forward = [], alsoStored = [], alwaysForwarded = [] } = definition;
    const namesIn = (places: Place[]): string[] => places.flatMap(headerNamesOf);
    const signaturesOf = (some: readonly CompiledProof[]): string[] =>
      namesIn(some.flatMap((proof) => signaturePlaces(proof.definition)));
    const signed = namesIn(
      proofs.flatMap(({ definition: { id, timestamp } }) => [
        ...placesOf(id),
        ...(hasOwnPlace(timestamp) ? [timestamp] : []),
      ]),
    );
    this.#signatures = new Set(signaturesOf(proofs));
    this.#signed = new Set([...this.#signatures, ...signed, ...alsoStored]);

    const listed = forward.map((name) => name.toLowerCase());
    const read = [
      ...[id, type, key, subjects].flatMap(placesOf),
      ...proofs.flatMap(({ signedPlaces }) => signedPlaces),
    ];
    const located = namesIn(read);
    const parametersIn = (places: Place[]): string[] =>
      places.flatMap((place) => ('query' in place ? place.query : []));
    const secret = parametersIn(proofs.flatMap((proof) => signaturePlaces(proof.definition)));
    this.#query = { secret, stored: parametersIn(read).filter((name) => !secret.includes(name)) };
    this.#prefixes = listed.filter((name) => name.endsWith('*')).map((name) => name.slice(0, -1));
    this.#stored = [
      ...new Set([
        'content-type',
        ...alsoStored,
        ...[...located, ...alwaysForwarded].filter(
          (name) => !this.#signatures.has(name) && !isUnfitForLocator(name),
        ),
        ...listed.filter((name) => !name.endsWith('*') && this.#mayList(name)),
      ]),
    ];
    this.#evidence = [...signaturesOf(proofs.filter(({ isReusable }) => !isReusable)), ...signed, ...located];
    this.names = [...new Set([...this.#stored, ...this.#signed])];
  }

  /** The headers that are kept with an event. `secretName` is that of the source's auth header. */
  stored(request: WebhookRequest, secretName?: string): Record<string, string> {
    const { headers } = request;
    const kept: Record<string, string> = {};
    const keep = (name: string): void => {
      const value = headers[name];
      if (typeof value !== 'string' || value === '' || name === secretName) return;
      if (!this.#query.secret.some((parameter) => value.includes(`${parameter}=`))) kept[name] = value;
    };
    for (const name of this.#stored) keep(name);
    if (this.#prefixes.length > 0) {
      for (const name in headers)
        if (this.#hasPrefix(name) && this.#mayList(name) && !OF_A_PROXY.test(name)) keep(name);
    }
    if (this.#query.stored.length > 0) {
      const parameters = [...request.query].filter(([name]) => this.#query.stored.includes(name));
      if (parameters.length > 0) kept[QUERY_ENTRY] = new URLSearchParams(parameters).toString();
    }
    return kept;
  }

  /** The headers that a signature needs, without any token. */
  evidence({ headers }: WebhookRequest): Record<string, string> {
    const present = this.#evidence.filter((name) => typeof headers[name] === 'string');
    return Object.fromEntries(present.map((name) => [name, headers[name] as string]));
  }

  /** Those of an event's stored headers that a subscriber is sent. Undefined if there are none. */
  forwarded(stored: Readonly<Record<string, string>>): Record<string, string> | undefined {
    let forwarded: Record<string, string> | undefined;
    for (const name in stored) {
      if (name === 'content-type' || this.#signed.has(name)) continue;
      const [lower, value = ''] = [name.toLowerCase(), stored[name]];
      const isSendable = HEADER_NAME.test(name) && HEADER_VALUE.test(value);
      const isOfProvider = name === QUERY_ENTRY || (!HTTP_OR_OWN.test(lower) && !CREDENTIAL.test(lower));
      if (isSendable && isOfProvider) (forwarded ??= {})[lower] = value;
    }
    return forwarded;
  }

  /** Whether an event can have this header for a subscriber. The name is in lower case. */
  canForward(name: string): boolean {
    if (this.#signed.has(name)) return false;
    return this.#stored.includes(name) || (this.#hasPrefix(name) && this.#mayList(name));
  }

  /** Whether a delivery may have this header already, so that a subscription's auth header cannot have the name. */
  isReserved(name: string): boolean {
    const lower = name.toLowerCase();
    return HTTP_OR_OWN.test(lower) || this.names.includes(lower) || this.#hasPrefix(lower);
  }

  #hasPrefix(name: string): boolean {
    return this.#prefixes.some((prefix) => name.startsWith(prefix));
  }

  #mayList(name: string): boolean {
    return !this.#signatures.has(name) && !isCredential(name) && !HTTP_OR_OWN.test(name);
  }
}
