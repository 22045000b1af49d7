import sql, { raw } from 'sql-template-tag';
import { clock } from '../../lib/clock.js';
import type { LoggedEvent } from '../../lib/log/event.js';
import { HEADER_VALUE } from '../../lib/providers/headers.js';
import { providerOf } from '../../lib/providers/registry.js';
import type { Queries, Transaction } from '../../lib/store/store.js';
import { chunks, counters, messages, type ChunkRow, type MessageRow } from './tables.js';

/** No chunk reaches further than this from its first message, so the chunk of any message is quick to find. An index
 * of `delivery_queue` holds the same number. */
export const CHUNK_SPAN = 256;
export const CHUNK_BYTES = 1024 * 1024;

export type Outgoing = Pick<
  LoggedEvent,
  'partition' | 'offset' | 'kind' | 'id' | 'type' | 'key' | 'receivedAt' | 'headers' | 'body'
>;

export interface Addressed {
  event: Outgoing;
  subscriptions: number[];
  /** The message that holds its body already. */
  storedIn?: number | undefined;
}

type Counter = 'message' | 'subscription' | 'deletion';

export async function nextNumber(db: Queries, name: Counter): Promise<number> {
  return (await db.find(counters, [{ name }]))[0]?.next_value ?? 1;
}

/** With these, a number fits the 48 bits that a delivery's id has for it until the year 2060. */
const NUMBERING_BEGAN = Date.UTC(2026, 0);
const NUMBERS_PER_MS = 256;
let highestTaken = 0;

/**
 * The first of `count` new, rising numbers. The caller holds the dispatcher's lock.
 *
 * A store that fails over or is restored goes back in time, and so does its counter. Workers and subscribers still
 * know the lost numbers, so those must never name anything else. Therefore numbers also keep up with the clock,
 * and with all that this process has taken. They are consecutive only within one call.
 */
export async function takeNumbers(tx: Transaction, name: Counter, count: number): Promise<number> {
  const byClock = Math.floor(clock.wall() - NUMBERING_BEGAN) * NUMBERS_PER_MS;
  const first = Math.max(await nextNumber(tx, name), byClock, highestTaken + 1);
  highestTaken = first + count - 1;
  await tx.write(counters, [{ name, next_value: first + count }], 'replace');
  return first;
}

export function seqsOf({ first_seq, members }: ChunkRow): number[] {
  return (JSON.parse(members) as number[]).map((distance) => first_seq + distance);
}

export function chunkWith(chunk: Omit<ChunkRow, 'members' | 'waiting'>, seqs: number[]): ChunkRow {
  const { subscription, first_seq, replay, bytes } = chunk;
  const members = JSON.stringify(seqs.map((seq) => seq - first_seq));
  return { subscription, first_seq, replay, bytes, members, waiting: seqs.length };
}

/** Every subscription's chunks that may hold one of these messages. */
export function chunksHolding(db: Queries, seqs: number[]): Promise<ChunkRow[]> {
  const blocks = new Set(seqs.map((seq) => Math.floor(seq / CHUNK_SPAN)));
  // A chunk may begin in the block before that of its message.
  for (const block of [...blocks]) blocks.add(block - 1);
  const inBlocks = db.oneOf(raw(`first_seq / ${CHUNK_SPAN}`), [...blocks]);
  return db.all(sql`select * from delivery_queue where ${inBlocks}`);
}

/** The `first_seq` of the subscription's chunk that holds this message, if one does. */
export async function chunkOf(db: Queries, subscription: number, seq: number): Promise<number | undefined> {
  const nearby = await db.all<ChunkRow>(sql`select * from delivery_queue
    where subscription = ${subscription} and first_seq > ${seq - CHUNK_SPAN} and first_seq <= ${seq}`);
  return nearby.find((chunk) => seqsOf(chunk).includes(seq))?.first_seq;
}

/** Null stands for JSON, which is also what an event goes out as if it has no type that can be sent. */
export function contentTypeOf({ headers }: Outgoing): string | null {
  const type = headers['content-type']?.trim() ?? '';
  return type !== 'application/json' && HEADER_VALUE.test(type) ? type : null;
}

export function forwardedHeaders({ kind, headers }: Outgoing): Record<string, string> | undefined {
  return providerOf(kind).headers.forwarded(headers);
}

/**
 * Stores a message for each event, and a delivery for each of its subscriptions. Returns the number of the first
 * message. The caller holds the dispatcher's lock.
 */
export async function enqueue(
  tx: Transaction,
  addressed: Addressed[],
  replay: string | null,
): Promise<number> {
  if (addressed.length === 0) return 0;
  const now = clock.wall();
  const first = await takeNumbers(tx, 'message', addressed.length);
  const drafts: (Omit<ChunkRow, 'members' | 'waiting'> & { seqs: number[] })[] = [];
  const open = new Map<number, (typeof drafts)[number]>();
  const rows = addressed.map(({ event, subscriptions, storedIn }, index): MessageRow => {
    const [seq, size, headers] = [first + index, event.body.length, forwardedHeaders(event)];
    for (const subscription of subscriptions) {
      let draft = open.get(subscription);
      if (!draft || seq - draft.first_seq >= CHUNK_SPAN || draft.bytes + size > CHUNK_BYTES) {
        draft = { subscription, first_seq: seq, replay, bytes: 0, seqs: [] };
        open.set(subscription, draft);
        drafts.push(draft);
      }
      draft.seqs.push(seq);
      draft.bytes += size;
    }
    return {
      seq,
      log_partition: event.partition,
      log_offset: event.offset,
      event_id: event.id,
      type: event.type,
      received_at: event.receivedAt,
      queued_at: now,
      replay,
      size,
      content_type: contentTypeOf(event),
      headers: headers ? JSON.stringify(headers) : null,
      body_seq: storedIn ?? null,
      body: storedIn === undefined ? event.body : null,
      record_key: event.key,
    };
  });
  await tx.write(messages, rows, 'fail');
  await tx.write(
    chunks,
    drafts.map((draft) => chunkWith(draft, draft.seqs)),
    'fail',
  );
  return first;
}

/** Takes deliveries out of their chunks, by subscription. `chunk` is null for one that is in none. */
export async function leaveChunks(
  tx: Transaction,
  leaving: Map<number, { seq: number; chunk: number | null }[]>,
): Promise<void> {
  const gone = new Map<number, Set<number>>();
  const keys: { subscription: number; first_seq: number }[] = [];
  for (const [subscription, own] of leaving) {
    gone.set(subscription, new Set(own.map(({ seq }) => seq)));
    for (const first_seq of new Set(own.map(({ chunk }) => chunk))) {
      if (first_seq !== null) keys.push({ subscription, first_seq });
    }
  }
  const rest = (await tx.find(chunks, keys)).map((chunk) => {
    const own = gone.get(chunk.subscription);
    return chunkWith(
      chunk,
      seqsOf(chunk).filter((seq) => !own?.has(seq)),
    );
  });
  const emptied = rest.filter(({ waiting }) => waiting === 0);
  await tx.remove(
    chunks,
    emptied.map(({ subscription, first_seq }) => ({ subscription, first_seq })),
  );
  await tx.write(
    chunks,
    rest.filter(({ waiting }) => waiting > 0),
    'replace',
  );
}
