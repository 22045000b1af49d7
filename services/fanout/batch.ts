import { isUtf8 } from 'node:buffer';
import { hash } from 'node:crypto';
import { parseJson } from '../../lib/body-fields.js';
import type { Message } from '../../lib/providers/message.js';
import type { Parcel } from './destination.js';

const [OPEN, COMMA, CLOSE, END_OF_ITEM] = [
  Buffer.from('['),
  Buffer.from(','),
  Buffer.from(']'),
  Buffer.from('}'),
];

/** A body as a field of JSON: as text, or in base64 if it is not UTF-8. */
export function bodyAsText(body: Buffer): { body: string } | { body_base64: string } {
  return isUtf8(body) ? { body: body.toString() } : { body_base64: body.toString('base64') };
}

/** Subscriptions share a body, so it is parsed once for all of them. */
const verdicts = new WeakMap<Buffer, boolean>();

function isJson(body: Buffer): boolean {
  let verdict = verdicts.get(body);
  if (verdict === undefined)
    verdicts.set(body, (verdict = isUtf8(body) && parseJson(body.toString(), false) !== undefined));
  return verdict;
}

/** JSON goes in byte for byte, so no number is rounded. Any other body goes in as text, with its content type. */
function itemOf({ payload: { event_id: id, type, replay }, body, contentType }: Parcel): Buffer[] {
  const fields = { id, type, replay_id: replay ?? undefined };
  if (isJson(body)) return [Buffer.from(`${JSON.stringify(fields).slice(0, -1)},"body":`), body, END_OF_ITEM];
  return [
    Buffer.from(
      JSON.stringify({ ...fields, content_type: contentType ?? 'application/json', ...bodyAsText(body) }),
    ),
  ];
}

/** One message for several events. Its id is the same only for the same deliveries. */
export function batchMessage(subscriptionId: string, parcels: Parcel[]): Message {
  const parts: Buffer[] = [];
  for (const parcel of parcels) parts.push(parts.length === 0 ? OPEN : COMMA, ...itemOf(parcel));
  const digest = hash(
    'sha256',
    `${subscriptionId} ${parcels.map(({ payload }) => payload.seq).join()}`,
  ).slice(0, 32);
  return {
    id: `batch_${digest}`,
    type: 'batch',
    body: Buffer.concat([...parts, CLOSE]),
    deliveryId: () => digest.replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-'),
  };
}
