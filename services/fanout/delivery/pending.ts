import sql, { type Sql } from 'sql-template-tag';
import { clock } from '../../../lib/clock.js';
import type { Queries, Store, Transaction } from '../../../lib/store/store.js';
import { newestDeletion } from '../deletions.js';
import { storedPlace, unattemptedRow, type Place } from '../key-queues.js';
import { skippedOutcome, type Outcome } from '../outcomes.js';
import { CHUNK_BYTES, CHUNK_SPAN, seqsOf } from '../queue.js';
import type { ChunkRow, DeliveryRow, StoredAttempt, SubscriptionRow } from '../tables.js';
import type { Payload } from './payloads.js';

// The queries with which a worker, or a pull, reads the pending deliveries of a subscription that it holds.

const CHUNKS_A_READ = 32;

export type Holder = Pick<
  SubscriptionRow,
  'num' | 'source' | 'kind' | 'revision' | 'owner' | 'hold_reason' | 'hold_count' | 'ordered' | 'backfill'
>;

export interface Delivery {
  payload: Payload;
  /** The `first_seq` of its chunk; null if it has a row. */
  chunk: number | null;
  earlier: StoredAttempt[];
  /** Undefined if it goes in no order. */
  place: Place | undefined;
}

/** The next deliveries in the store, without their messages. */
export interface Page {
  /** Only those that have a row know their `place` yet. */
  wanted: (Omit<Delivery, 'payload'> & { seq: number })[];
  /** Their bodies are no larger than this together. */
  bytes: number;
  /** The last chunk in it. */
  after: number;
  more: boolean;
  newestDeletion: number | null;
}

type WithDeletion<Row> = Row & { newest_deletion: number | null };

function emptyPage(after: number, [first]: WithDeletion<object>[]): Page {
  return { wanted: [], bytes: 0, after, more: false, newestDeletion: first?.newest_deletion ?? null };
}

/** Part of every query, so that no event that comes after a pause or a rotation goes out with the old settings. */
function isHeld({ num, revision, owner }: Holder): Sql {
  return sql`num = ${num} and revision = ${revision} and coalesce(owner, '') = ${owner ?? ''}`;
}

/** The deliveries that have had no attempt, in the live or the replayed chunks that follow `after`. */
export async function readChunks(
  db: Queries,
  holder: Holder,
  replayed: boolean,
  after: number,
  enough = CHUNK_SPAN,
): Promise<Page> {
  const unread = replayed
    ? sql`first_seq in (select first_seq from delivery_queue
        where subscription = ${holder.num} and replay is not null and first_seq + 0 > ${after})`
    : sql`replay is null and first_seq > ${after}`;
  const rows = await db.all<WithDeletion<ChunkRow>>(sql`
    select delivery_queue.*, ${newestDeletion()} as newest_deletion from delivery_queue
    where subscription = ${holder.num} and ${unread} and exists (select 1 from subscriptions where ${isHeld(holder)})
    order by first_seq limit ${CHUNKS_A_READ}`);
  const page = emptyPage(after, rows);
  for (const row of rows) {
    if (page.wanted.length >= enough || page.bytes >= CHUNK_BYTES) return { ...page, more: true };
    for (const seq of seqsOf(row))
      page.wanted.push({ seq, chunk: row.first_seq, earlier: [], place: undefined });
    page.after = row.first_seq;
    page.bytes += row.bytes;
  }
  return { ...page, more: rows.length === CHUNKS_A_READ };
}

/** The live delivery that was queued last, as a page that moves no reader on. */
export async function readNewest(db: Queries, holder: Holder): Promise<Page> {
  const rows = await db.all<WithDeletion<ChunkRow>>(sql`
    select delivery_queue.*, ${newestDeletion()} as newest_deletion from delivery_queue
    where subscription = ${holder.num} and replay is null and exists (select 1 from subscriptions where ${isHeld(holder)})
    order by first_seq desc limit 1`);
  const wanted = rows.flatMap((row) =>
    seqsOf(row)
      .slice(-1)
      .map((seq) => ({ seq, chunk: row.first_seq, earlier: [], place: undefined })),
  );
  return { ...emptyPage(0, rows), wanted, bytes: rows[0]?.bytes ?? 0, more: true };
}

/** The deliveries that have a row and are due, the longest due first. Most are retries. */
export async function readRetries(db: Queries, holder: Holder, except: Set<number>): Promise<Page> {
  const rows = await db.all<WithDeletion<DeliveryRow & { size: number | null }>>(sql`
    select seq, attempts, ordering_key, key_position, (select size from messages where messages.seq = deliveries.seq) as size,
      ${newestDeletion()} as newest_deletion
    from deliveries where subscription = ${holder.num} and next_attempt_at <= ${clock.wall()}
      and not ${db.oneOf(sql`seq`, [...except])} and exists (select 1 from subscriptions where ${isHeld(holder)})
    order by next_attempt_at limit ${CHUNK_SPAN}`);
  const page = emptyPage(0, rows);
  for (const row of rows) {
    const earlier = JSON.parse(row.attempts) as StoredAttempt[];
    page.wanted.push({ seq: row.seq, chunk: null, earlier, place: storedPlace(row) });
    if ((page.bytes += row.size ?? 0) >= CHUNK_BYTES) break;
  }
  return { ...page, more: page.bytes >= CHUNK_BYTES || rows.length === CHUNK_SPAN };
}

/** The outcome of a delivery whose payload has a `skipReason`. */
export function withheld(subscription: number, { payload, chunk, earlier, place }: Delivery): Outcome {
  const row = { ...unattemptedRow(subscription, payload.seq, 0, place), attempts: JSON.stringify(earlier) };
  return skippedOutcome({ row, chunk, replay: payload.replay }, payload.skipReason ?? '', clock.wall());
}

/** Does `work` with the subscription's row locked. Returns false if the row has changed or has another owner. */
export function whileHeld(
  store: Store,
  holder: Holder,
  work: (tx: Transaction) => Promise<void>,
): Promise<boolean> {
  return store.transaction(async (tx) => {
    const locked = await tx.run(sql`update subscriptions set revision = revision where ${isHeld(holder)}`);
    if (locked > 0) await work(tx);
    return locked > 0;
  });
}
