import { createHmac, randomBytes, randomInt, randomUUID } from 'node:crypto';

export type Kind = 'notes' | 'anynote' | 'standard';

export interface Signable {
  id: string;
  body: Buffer;
  /** Unix seconds; the default is now. */
  timestamp?: number | string;
}

const BASE62 = '0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz';

export const nowSeconds = (): number => Math.floor(Date.now() / 1000);

export function newSecret(kind: Kind): string {
  if (kind !== 'anynote') return `whsec_${randomBytes(32).toString('base64')}`;
  return `whsec_${Array.from({ length: 32 }, () => BASE62[randomInt(62)]).join('')}`;
}

export function standardSignature(secret: string, { id, timestamp, body }: Required<Signable>): string {
  const key = Buffer.from(secret.replace(/^whsec_/, ''), 'base64');
  return `v1,${createHmac('sha256', key).update(`${id}.${timestamp}.`).update(body).digest('base64')}`;
}

export function anynoteSignature(secret: string, timestamp: number | string, body: Buffer): string {
  return `sha256=${createHmac('sha256', secret).update(`${timestamp}.`).update(body).digest('hex')}`;
}

/** The headers that a provider of this kind sends. `event` is AnyNote's unsigned copy of the type. */
export function signedHeaders(
  { kind, secret }: { kind: Kind; secret: string },
  { id, body, timestamp = nowSeconds() }: Signable,
  event = 'page.created',
): Record<string, string> {
  if (kind === 'anynote') {
    return {
      'content-type': 'application/json',
      'x-anynote-signature': anynoteSignature(secret, timestamp, body),
      'x-anynote-timestamp': String(timestamp),
      'x-anynote-event': event,
      'x-anynote-delivery': randomUUID(),
      'x-anynote-payload-version': '1',
    };
  }
  return {
    'content-type': 'application/json',
    'webhook-id': id,
    'webhook-timestamp': String(timestamp),
    'webhook-signature': standardSignature(secret, { id, timestamp, body }),
  };
}
