// The interpreter. It makes from a definition everything that the engine knows about one kind of source.
import { hash } from 'node:crypto';
import { describeError } from '../errors.js';
import type { Outline, ProviderDataset } from './analytics.js';
import { replaceField } from './body-edit.js';
import { signaturePlaces } from './claim.js';
import type { Proof } from './definition.js';
import type { DeletionRules } from './deletions.js';
import type { ProviderEvent } from './event.js';
import { HeaderRules, QUERY_ENTRY, type HeaderSettings } from './headers.js';
import { idChoices, identifier, idFinder, isId, type Identity } from './identity.js';
import type { Key } from './keys.js';
import { compileLocator, findAllAt, headerNamesOf, isList, placesOf } from './locator.js';
import type { Message } from './message.js';
import { CompiledProof, type Draft } from './proof.js';
import { WebhookRequest, type RequestParts } from './request.js';
import { defaultSenderRules, type SenderRules } from './sender-rules.js';
import { verifier, type Verify } from './verify.js';

/** A definition, with the parts that only the config file and hooklog's own providers can give. */
export interface FullDefinition extends HeaderSettings {
  /** Headers that a delivery has besides its proof's. */
  deliveryHeaders?: (message: Message) => Record<string, string>;
  /** How its subscribers are treated, where that differs from the default. */
  sender?: Partial<SenderRules>;
  /** What the sink's `events` dataset shows of an event's body. Never throws. */
  outline?: (event: ProviderEvent) => Outline;
  /** Parquet rows that the sink writes beside `events`. */
  dataset?: ProviderDataset;
  /** Absent if no event of the provider deletes anything. */
  deletions?: DeletionRules;
}

/** The request that the provider would send with this message at `now`, in Unix milliseconds. */
export type Sign = (message: Message, now: number) => Draft;

const NO_OUTLINE: Outline = { at: null, workspaceId: null, actorId: null };

export class Provider {
  readonly kind: string;
  readonly proofs: readonly CompiledProof[];
  readonly headers: HeaderRules;
  readonly sender: SenderRules;
  readonly deletions: DeletionRules | undefined;
  readonly #identify: (request: WebhookRequest) => Identity;
  /** The paths at which a body holds a signature. */
  readonly #signatureFields: string[];

  constructor(readonly definition: FullDefinition) {
    const proofs: readonly Proof[] = isList(definition.proof) ? definition.proof : [definition.proof];
    this.kind = definition.kind;
    this.proofs = proofs.map((proof) => new CompiledProof(proof));
    this.headers = new HeaderRules(definition, this.proofs);
    this.sender = { ...defaultSenderRules(definition), ...definition.sender };
    this.deletions = definition.deletions;
    this.#identify = identifier(definition);
    this.#signatureFields = proofs
      .flatMap(signaturePlaces)
      .flatMap((place) => ('body' in place ? place.body : []));
  }

  /** What a secret must look like, if this one does not. */
  secretFault(secret: string): string | undefined {
    if (this.proofs.some((proof) => proof.keyOf(secret))) return undefined;
    try {
      this.proofs[0]?.keyType.parse(secret);
    } catch (error) {
      return describeError(error);
    }
    return undefined;
  }

  /** A new secret, for the same proof as `like`. For a key pair it is the private key. */
  generateSecret(like?: string): string {
    const proof = (like === undefined ? undefined : this.#proofFor(like)) ?? this.proofs[0];
    if (!proof) throw new Error(`the kind ${this.kind} has no proof`);
    return proof.keyType.generate();
  }

  /** What a handler verifies with: the secret itself, or the public half of a key pair. */
  secretForHandler(secret: string): string {
    return this.#keyOf(secret)?.forHandler ?? secret;
  }

  /** False for a public key. */
  canSignWith(secret: string): boolean {
    return this.#keyOf(secret)?.sign !== undefined;
  }

  /** Whether a delivery can carry the signatures of an old and a new secret. */
  canSignTwice(secret: string): boolean {
    return this.#proofFor(secret)?.definition.signature.several === true;
  }

  /** `publicUrl` is the URL that the provider calls, for those that sign it. */
  verifier(secrets: readonly string[], publicUrl?: string): Verify {
    return verifier(this.proofs, secrets, publicUrl);
  }

  /** The newest secret comes first. `url` is the one that the receiver believes it has. */
  signer(secrets: readonly string[], url = ''): Sign {
    const signers = this.proofs
      .filter((proof) => proof.keyOf(secrets[0] ?? '')?.sign)
      .map((proof) => ({ proof, keys: secrets.flatMap((secret) => proof.keyOf(secret) ?? []) }));
    const [first] = signers;
    if (!first) throw new Error(`the secret cannot sign for the kind ${this.kind}`);
    const { deliveryHeaders } = this.definition;
    return (message, now) => {
      const headers = { 'content-type': message.contentType ?? 'application/json' };
      const draft: Draft = { headers, body: message.body, url, query: undefined };
      if (message.headers) {
        const { [QUERY_ENTRY]: query, ...forwarded } = message.headers;
        Object.assign(headers, forwarded);
        if (query !== undefined) draft.query = Object.fromEntries(new URLSearchParams(query));
      }
      if (deliveryHeaders) Object.assign(headers, deliveryHeaders(message));
      const { proof, keys } = signers.findLast((each) => each.proof.fits(draft)) ?? first;
      proof.sign(draft, keys, message.id, now);
      return draft;
    };
  }

  identify(request: RequestParts): Identity {
    return this.#identify(WebhookRequest.of(request));
  }

  /** The event's id, if a signature covers it. A captured request that is sent again is then only a duplicate. */
  signedId(request: WebhookRequest): string | undefined {
    const signedHeaders = this.proofs
      .filter((proof) => typeof proof.read(request) !== 'string')
      .flatMap(({ definition, signedPlaces }) =>
        [...placesOf(definition.id), ...signedPlaces].flatMap(headerNamesOf),
      );
    for (const choice of idChoices(this.definition)) {
      const id = idFinder(choice)(request);
      if (!isId(id)) continue;
      const isSigned = placesOf(choice).every(
        (place) => 'body' in place || headerNamesOf(place).some((name) => signedHeaders.includes(name)),
      );
      return isSigned && typeof choice !== 'function' ? id : undefined;
    }
    return undefined;
  }

  /** The same for every copy of a request. It covers only what is signed, so no copy can be made to look new. */
  fingerprint(request: WebhookRequest): string {
    const claim = this.proofs.map((proof) => proof.read(request)).find((each) => typeof each !== 'string');
    const signed =
      this.signedId(request) ?? Buffer.concat([Buffer.from(claim?.timestamp ?? ''), request.body]);
    return hash('sha256', signed, 'base64url');
  }

  subjectsOf(parts: RequestParts): string[] {
    const request = WebhookRequest.of(parts);
    const found = (this.definition.subjects ?? []).flatMap((locator) =>
      'body' in locator ? findAllAt(locator)(request) : compileLocator(locator)(request),
    );
    return [...new Set(found)].filter((subject) => subject !== undefined);
  }

  get hasSignatureInBody(): boolean {
    return this.#signatureFields.length > 0;
  }

  /** Whether signing writes into the body, or reads its id there. Only the provider's own bodies can then be signed. */
  get signsWithinBody(): boolean {
    const places = this.proofs.flatMap(({ definition: { id, timestamp } }) => [id, timestamp]);
    return this.hasSignatureInBody || places.some((place) => place !== undefined && 'body' in place);
  }

  /** Whether a delivery shows this secret itself, and not a signature made with it. */
  sendsSecret(secret: string): boolean {
    return this.#proofFor(secret)?.isToken === true;
  }

  /** The URL without any token, if the quarantine needs it to verify the request again. */
  storedUrl({ url, search, query }: WebhookRequest): string | undefined {
    const { id, type, key } = this.definition;
    const proofPlaces = this.proofs.flatMap(({ definition, signedPlaces }) => [
      ...signaturePlaces(definition),
      ...placesOf(definition.id),
      ...signedPlaces,
    ]);
    const readsQuery =
      [...[id, type, key].flatMap(placesOf), ...proofPlaces].some((place) => 'query' in place) ||
      this.proofs.some(({ definition: { timestamp } }) => timestamp && 'query' in timestamp);
    if (!readsQuery && !this.proofs.some(({ signsUrl }) => signsUrl)) return undefined;
    const tokens = this.proofs.flatMap(({ isToken, definition: { signature } }) =>
      isToken && 'query' in signature ? signature.query : [],
    );
    if (tokens.length === 0) return url;
    for (const name of tokens) query.delete(name);
    return `${url.slice(0, url.length - search.length)}?${query.toString()}`;
  }

  /** The request as it is stored. A signature inside its body is blanked, since it could prove another body too. */
  withoutSignature(request: WebhookRequest): WebhookRequest {
    let blanked = request;
    for (const path of this.#signatureFields)
      blanked = blanked.with({ body: replaceField(blanked, path, () => '') });
    return blanked;
  }

  outline(event: ProviderEvent): Outline {
    return this.definition.outline?.(event) ?? NO_OUTLINE;
  }

  #proofFor(secret: string): CompiledProof | undefined {
    return this.proofs.findLast((proof) => proof.keyOf(secret));
  }

  #keyOf(secret: string): Key | undefined {
    return this.#proofFor(secret)?.keyOf(secret);
  }
}
