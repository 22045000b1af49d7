import { createHmac } from 'node:crypto';
import sql from 'sql-template-tag';
import { decrypt, encrypt } from '../../lib/encryption.js';
import { RequestError } from '../../lib/errors.js';
import type { Overrides } from '../../lib/providers/registry.js';
import type { Queries } from '../../lib/store/store.js';
import { isoTime } from '../../lib/time.js';
import type { SubscriptionRow } from './tables.js';

const KEY_ID_LENGTH = 8;

export const NO_KEY =
  'HOOKLOG_ENCRYPTION_KEY must be set for subscriptions when the store is PostgreSQL (openssl rand -base64 32)';
const WRONG_KEY =
  "HOOKLOG_ENCRYPTION_KEY is not the key that encrypted the subscriptions' secrets: set that one. Deliveries are kept meanwhile";

/** Each replaced secret that still signs adds a signature to every request. */
export const MAX_REPLACED_SECRETS = 10;

interface ReplacedSecret {
  secret: string;
  /** It signs beside the current secret until this time. */
  until: number;
}

export interface Secrets {
  secret: string;
  /** The secret before the last rotation. */
  previous?: ReplacedSecret;
  /** Those before `previous`, the newest first. They have their own field so that 0.1.0 can still read the rest. */
  older?: ReplacedSecret[];
  authHeaderValue?: string;
  /** What its source changed in the provider when the secret was made. The handler was written for that. */
  overrides?: Overrides | undefined;
  /** The values of its fixed headers that are credentials. */
  headers?: Record<string, string> | undefined;
  /** The config file gives the secret, so the API cannot replace it. */
  isDeclared?: boolean | undefined;
}

function replacedSecrets({ previous, older = [] }: Secrets): ReplacedSecret[] {
  return previous ? [previous, ...older] : older;
}

/** The secrets that sign at `now`, the newest first, and the time at which the next of them stops. */
export function signingSecrets(secrets: Secrets, now: number): { secrets: string[]; until: number } {
  const valid = replacedSecrets(secrets).filter(({ until }) => now < until);
  return {
    secrets: [secrets.secret, ...valid.map(({ secret }) => secret)],
    until: Math.min(...valid.map(({ until }) => until)),
  };
}

/**
 * Makes `secret` the current one. The one that it replaces signs for `overlapMs` more, and earlier ones keep their
 * own time. With no overlap, all of them stop. At the limit it refuses, since any of them may be the one in use.
 */
export function rotated(old: Secrets, secret: string, overlapMs: number, now: number): Secrets {
  if (overlapMs === 0) return { ...old, secret, previous: undefined, older: undefined };
  const older = replacedSecrets(old).filter(({ until }) => now < until);
  if (older.length >= MAX_REPLACED_SECRETS) {
    const freeAt = isoTime(signingSecrets(old, now).until);
    throw new RequestError(
      'conflict',
      `${MAX_REPLACED_SECRETS} replaced secrets still sign: rotate after ${freeAt}, or with at_once, which stops them all`,
    );
  }
  return { ...old, secret, previous: { secret: old.secret, until: now + overlapMs }, older };
}

/** Shorter words, such as `Bearer`, are no secret, and could occur in a challenge by chance. */
const SECRET_WORD = /\S{8,}/g;

/** A subscriber's answer is stored and shown, and an error page may repeat the request's headers or its own settings. */
export function withoutSecrets(answer: string, secrets: Secrets): string {
  const replaced = replacedSecrets(secrets).map(({ secret }) => secret);
  // HTTP Basic sends a secret in base64.
  const basic = Buffer.from(secrets.secret).toString('base64');
  const credentials = [secrets.authHeaderValue, ...Object.values(secrets.headers ?? {})];
  const words = [secrets.secret, basic, ...replaced, ...credentials].join(' ').match(SECRET_WORD) ?? [];
  return words.reduce((text: string, word) => text.replaceAll(word, '[secret]'), answer);
}

/** Encrypts a subscription's secrets, bound to its id. The text starts with an id of the key. */
export class Vault {
  constructor(private readonly base64Key: string | undefined) {}

  seal(id: string, secrets: Secrets): string {
    return this.#keyId() + encrypt(this.#key(), id, JSON.stringify(secrets));
  }

  open({ id, sealed }: Pick<SubscriptionRow, 'id' | 'sealed'>): Secrets {
    if (!sealed.startsWith(this.#keyId())) throw new RequestError('conflict', WRONG_KEY);
    const text = decrypt(this.#key(), id, sealed.slice(KEY_ID_LENGTH));
    if (text === undefined)
      throw new RequestError('conflict', `the encrypted secrets of subscription ${id} are damaged`);
    return JSON.parse(text) as Secrets;
  }

  /** Refuses unless every subscription is under this key, so that a store never holds a mix. */
  async checkAgainst(db: Queries): Promise<void> {
    const others = await db.all(sql`select 1 from subscriptions
      where deleted = 0 and substr(sealed, 1, 8) <> ${this.#keyId()} limit 1`);
    if (others.length > 0) throw new RequestError('conflict', WRONG_KEY);
  }

  #key(): string {
    if (this.base64Key === undefined) throw new RequestError('conflict', NO_KEY);
    return this.base64Key;
  }

  #keyId(): string {
    return createHmac('sha256', Buffer.from(this.#key(), 'base64'))
      .update('key id')
      .digest('hex')
      .slice(0, KEY_ID_LENGTH);
  }
}
