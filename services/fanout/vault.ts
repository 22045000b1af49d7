import { createCipheriv, createDecipheriv, createHmac, randomBytes } from 'node:crypto';
import sql from 'sql-template-tag';
import { Refusal } from '../../lib/errors.js';
import type { Queries } from '../../lib/store/store.js';
import type { SubscriptionRow } from './tables.js';

const CIPHER = 'aes-256-gcm';
const NONCE_BYTES = 12;
const TAG_BYTES = 16;
const KEY_ID_LENGTH = 8;

export const NO_KEY =
  'HOOKLOG_ENCRYPTION_KEY must be set for subscriptions when the store is PostgreSQL (openssl rand -base64 32)';
const WRONG_KEY =
  "HOOKLOG_ENCRYPTION_KEY is not the key that encrypted the subscriptions' secrets: set that one. Deliveries are kept meanwhile";

export interface Secrets {
  secret: string;
  /** The secret before the last rotation, and the time until which it signs too. */
  previous?: { secret: string; until: number };
  authHeaderValue?: string;
}

/** Shorter words, such as `Bearer`, are no secret, and could occur in a challenge by chance. */
const SECRET_WORD = /\S{8,}/g;

/** A subscriber's answer is stored and shown, and an error page may repeat the request's headers or its own settings. */
export function withoutSecrets(answer: string, { secret, previous, authHeaderValue }: Secrets): string {
  const words = [secret, previous?.secret, authHeaderValue].join(' ').match(SECRET_WORD) ?? [];
  return words.reduce((text: string, word) => text.replaceAll(word, '[secret]'), answer);
}

/** Encrypts a subscription's secrets, bound to its id. The text starts with an id of the key. */
export class Vault {
  constructor(private readonly base64Key: string | undefined) {}

  seal(id: string, secrets: Secrets): string {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv(CIPHER, this.#key(), nonce).setAAD(Buffer.from(id));
    const text = Buffer.concat([cipher.update(JSON.stringify(secrets)), cipher.final()]);
    return this.#keyId() + Buffer.concat([nonce, cipher.getAuthTag(), text]).toString('base64url');
  }

  open({ id, sealed }: Pick<SubscriptionRow, 'id' | 'sealed'>): Secrets {
    if (!sealed.startsWith(this.#keyId())) throw new Refusal('conflict', WRONG_KEY);
    const bytes = Buffer.from(sealed.slice(KEY_ID_LENGTH), 'base64url');
    try {
      const nonce = bytes.subarray(0, NONCE_BYTES);
      const decipher = createDecipheriv(CIPHER, this.#key(), nonce, { authTagLength: TAG_BYTES });
      decipher.setAAD(Buffer.from(id)).setAuthTag(bytes.subarray(NONCE_BYTES, NONCE_BYTES + TAG_BYTES));
      const text = Buffer.concat([
        decipher.update(bytes.subarray(NONCE_BYTES + TAG_BYTES)),
        decipher.final(),
      ]);
      return JSON.parse(text.toString()) as Secrets;
    } catch {
      throw new Refusal('conflict', `the encrypted secrets of subscription ${id} are damaged`);
    }
  }

  /** Refuses unless every subscription is under this key, so that a store never holds a mix. */
  async checkAgainst(db: Queries): Promise<void> {
    const others = await db.all(sql`select 1 from subscriptions
      where deleted = 0 and substr(sealed, 1, 8) <> ${this.#keyId()} limit 1`);
    if (others.length > 0) throw new Refusal('conflict', WRONG_KEY);
  }

  #key(): Buffer {
    if (this.base64Key === undefined) throw new Refusal('conflict', NO_KEY);
    return Buffer.from(this.base64Key, 'base64');
  }

  #keyId(): string {
    return createHmac('sha256', this.#key()).update('key id').digest('hex').slice(0, KEY_ID_LENGTH);
  }
}
