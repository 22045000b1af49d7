import sql from 'sql-template-tag';
import type { Queries } from '../../../lib/store/store.js';
import { BODY } from '../bodies.js';
import type { Redactable } from '../deletions.js';
import { KEY } from '../key-queues.js';
import type { MessageRow } from '../tables.js';

type Stored = { key: string } & Pick<
  MessageRow,
  | 'seq'
  | 'event_id'
  | 'type'
  | 'replay'
  | 'content_type'
  | 'headers'
  | 'received_at'
  | 'queued_at'
  | 'size'
  | 'body'
>;

/** A message in memory. */
export interface Payload extends Omit<Stored, 'type' | 'headers' | 'body'>, Redactable {
  headers: Record<string, string> | undefined;
  /** How many subscriptions are using it. */
  holders: number;
}

/** In no particular order, and not yet redacted. */
export async function readPayloads(
  db: Queries,
  seqs: number[],
  { source, kind }: Pick<Redactable, 'source' | 'kind'>,
): Promise<Payload[]> {
  const rows = await db.all<Stored>(sql`
    select seq, event_id, type, ${KEY} as key, replay, content_type, headers, received_at, queued_at, size, ${BODY} as body
    from messages where ${db.oneOf(sql`seq`, seqs)}`);
  const payloads: Payload[] = [];
  for (const {
    seq,
    event_id,
    type,
    key,
    replay,
    content_type,
    headers,
    received_at,
    queued_at,
    size,
    body,
  } of rows) {
    // The body is gone if the delivery was cancelled, or made by another worker, since its number was read.
    if (body === null) continue;
    // prettier-ignore
    payloads.push({
      seq, event_id, type, key, replay, content_type, received_at, queued_at, size, body,
      headers: headers === null ? undefined : (JSON.parse(headers) as Payload['headers']),
      source, kind, skipReason: null, subjects: undefined, holders: 0,
    });
  }
  return payloads;
}
