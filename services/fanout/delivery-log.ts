import sql, { empty, raw, type Sql } from 'sql-template-tag';
import { findEvent } from '../../lib/consumer/event-index.js';
import type { EventRow } from '../../lib/consumer/tables.js';
import { RequestError } from '../../lib/errors.js';
import { decodeCursor, encodeCursor, type Page, type PageRequest } from '../../lib/store/paging.js';
import type { Queries, Store } from '../../lib/store/store.js';
import { instantOf, isoTime } from '../../lib/time.js';
import { CHUNK_SPAN, chunkOf, chunksHolding, seqsOf } from './queue.js';
import { findSubscription } from './subscriptions/queries.js';
import { deliveries, IS_UNDELIVERED, PARKED } from './tables.js';
import type {
  ChunkRow,
  DeliveryRow,
  DeliveryStatus,
  MessageRow,
  StoredAttempt,
  SubscriptionRow,
} from './tables.js';

export interface AttemptView {
  at: string;
  response_status: number | null;
  response_snippet: string | null;
  latency_ms: number;
  error: string | null;
}

export interface DeliveryView {
  event_id: string;
  type: string;
  key: string | null;
  status: DeliveryStatus;
  /** It failed, and its event has been neither delivered since nor written off. */
  undelivered: boolean;
  reason: string | null;
  attempts: AttemptView[];
  next_attempt_at: string | null;
  queued_at: string;
  replay_id: string | null;
}

export type EventDelivery = DeliveryView & { subscription_id: string; subscription_name: string };

export interface DeliveryQuery extends PageRequest {
  status?: DeliveryStatus;
  undelivered?: boolean;
  event_id?: string;
  /** When it was queued. */
  since?: string;
  until?: string;
  order?: 'oldest' | 'newest';
}

type MessageSummary = Pick<MessageRow, 'seq' | 'event_id' | 'type' | 'record_key' | 'queued_at' | 'replay'>;
const SUMMARIES = sql`select seq, event_id, type, record_key, queued_at, replay from messages`;

/** A delivery that has no row is still in its chunk, and has been due since it was queued. */
function toView(
  { event_id, type, record_key, queued_at, replay }: MessageSummary,
  row: DeliveryRow | undefined,
): DeliveryView {
  const attempts = (JSON.parse(row?.attempts ?? '[]') as StoredAttempt[]).map(
    ([at, response_status, latency_ms, response_snippet, error]) => ({
      at: isoTime(at),
      response_status,
      response_snippet,
      latency_ms,
      error,
    }),
  );
  const dueAt = row ? row.next_attempt_at : queued_at;
  return {
    event_id,
    type,
    key: record_key,
    status: row?.status ?? 'pending',
    undelivered: row?.status === 'failed' && row.superseded_by === null,
    reason: row?.reason ?? null,
    attempts,
    next_attempt_at: dueAt === PARKED ? null : isoTime(dueAt && Math.max(dueAt, queued_at)),
    queued_at: isoTime(queued_at),
    replay_id: replay,
  };
}

/** At least `count` of the deliveries beyond `after` that have had no attempt, if there are so many. */
async function unattempted(
  db: Queries,
  num: number,
  after: number,
  newest: boolean,
  count: number,
): Promise<number[]> {
  const rows = await db.all<ChunkRow>(
    newest
      ? sql`select * from delivery_queue where subscription = ${num} and first_seq < ${after}
          order by first_seq desc limit ${count + 1}`
      : sql`select * from delivery_queue where subscription = ${num} and first_seq > ${after - CHUNK_SPAN}
          order by first_seq limit ${count + CHUNK_SPAN}`,
  );
  const seqs: number[] = [];
  for (const row of rows) {
    seqs.push(...seqsOf(row).filter((seq) => (newest ? seq < after : seq > after)));
    if (seqs.length >= count) break;
  }
  return seqs;
}

/** The number of the first message that was queued at this time or later. Both rise together, so it is found by halving. */
async function firstQueuedFrom(db: Queries, time: number): Promise<number> {
  const isEarlier = sql`(select queued_at from messages where seq >= (low + high) / 2 order by seq limit 1) < ${time}`;
  const [found] = await db.all<{ seq: number }>(sql`with recursive search (low, high) as (
      select cast(0 as bigint), cast(coalesce((select max(seq) from messages), 0) + 1 as bigint)
      union all
      select case when ${isEarlier} then (low + high) / 2 + 1 else low end,
        case when ${isEarlier} then high else (low + high) / 2 end
      from search where low < high)
    select max(low) as seq from search`);
  return found?.seq ?? 0;
}

/** The condition on `messages` that one is of this event. */
function isOfEvent({ log_partition, log_offset, id }: EventRow): Sql {
  return sql`log_partition = ${log_partition} and log_offset = ${log_offset} and event_id = ${id}`;
}

export interface Found {
  summary: MessageSummary;
  /** Undefined while it is in a chunk. */
  row: DeliveryRow | undefined;
  chunk: number | null;
}

/** One subscription's deliveries of one event, the oldest first. */
export async function deliveriesTo(db: Queries, subscription: number, event: EventRow): Promise<Found[]> {
  const summaries = await db.all<MessageSummary>(sql`${SUMMARIES} where ${isOfEvent(event)} order by seq`);
  const rows = await db.find(
    deliveries,
    summaries.map(({ seq }) => ({ subscription, seq })),
  );
  const found: Found[] = [];
  for (const summary of summaries) {
    const row = rows.find(({ seq }) => seq === summary.seq);
    const chunk = row ? null : await chunkOf(db, subscription, summary.seq);
    if (chunk !== undefined) found.push({ summary, row, chunk });
  }
  return found;
}

export async function viewsOf(db: Queries, seqs: number[], rows: DeliveryRow[]): Promise<DeliveryView[]> {
  const summaries = await db.all<MessageSummary>(sql`${SUMMARIES} where ${db.oneOf(sql`seq`, seqs)}`);
  const summaryOf = new Map(summaries.map((summary) => [summary.seq, summary]));
  const rowOf = new Map(rows.map((row) => [row.seq, row]));
  return seqs.flatMap((seq) => {
    const summary = summaryOf.get(seq);
    return summary ? toView(summary, rowOf.get(seq)) : [];
  });
}

/** The deliveries between `after` and `before`, both exclusive, that fit the query: a page of them and one more, at least. */
async function search(
  db: Queries,
  { num, source }: SubscriptionRow,
  { status, undelivered, event_id, limit, order }: DeliveryQuery,
  [after, before]: [number, number],
): Promise<{ rows: DeliveryRow[]; inChunks: number[] }> {
  const newest = order === 'newest';
  const wantsChunks = (status ?? 'pending') === 'pending' && !undelivered;
  let seqs: number[] | undefined;
  let inChunks: number[] = [];
  if (event_id !== undefined) {
    const event = await findEvent(db, source, event_id);
    const found = event ? await deliveriesTo(db, num, event) : [];
    seqs = found.map(({ summary }) => summary.seq);
    if (wantsChunks) inChunks = found.flatMap(({ row, summary }) => (row ? [] : summary.seq));
  } else if (wantsChunks) {
    inChunks = await unattempted(db, num, newest ? before : after, newest, limit + 1);
  }
  // The database uses a partial index only if the query repeats its condition.
  const indexed = status !== undefined && status !== 'delivered' ? sql`and status <> 'delivered'` : empty;
  const rows = await db.all<DeliveryRow>(sql`select * from deliveries
    where subscription = ${num} and seq > ${after} and seq < ${before}
      ${seqs === undefined ? empty : sql`and ${db.oneOf(sql`seq`, seqs)}`}
      ${status === undefined ? empty : sql`and status = ${status}`} ${indexed}
      ${undelivered === undefined ? empty : sql`and ${raw(undelivered ? '' : 'not')} (${IS_UNDELIVERED})`}
    order by seq ${raw(newest ? 'desc' : 'asc')} limit ${limit + 1}`);
  return { rows, inChunks: inChunks.filter((seq) => seq > after && seq < before) };
}

/** A subscription's deliveries, in the order in which they were queued or its reverse. */
export function listDeliveries(store: Store, id: string, query: DeliveryQuery): Promise<Page<DeliveryView>> {
  const { limit, cursor, since, until } = query;
  const newest = query.order === 'newest';
  return store.snapshot(async (db) => {
    const subscription = await findSubscription(db, id);
    let after =
      since === undefined ? 0 : (await firstQueuedFrom(db, instantOf('since', since, 'invalid'))) - 1;
    let before =
      until === undefined
        ? Number.MAX_SAFE_INTEGER
        : await firstQueuedFrom(db, instantOf('until', until, 'invalid'));
    if (cursor && newest) before = Math.min(before, Number(decodeCursor(cursor, ['int'])[0]));
    else if (cursor) after = Math.max(after, Number(decodeCursor(cursor, ['int'])[0]));
    const { rows, inChunks } = await search(db, subscription, query, [after, before]);
    const seqs = [...rows.map(({ seq }) => seq), ...inChunks].sort((a, b) => (newest ? b - a : a - b));
    const shown = seqs.slice(0, limit);
    return {
      items: await viewsOf(db, shown, rows),
      next_cursor: seqs.length > limit ? encodeCursor([shown.at(-1)]) : null,
    };
  });
}

/** Every delivery of one event, to every subscription: the live ones first, then each replay's. */
export function deliveriesOfEvent(
  store: Store,
  { source, id }: { source: string; id: string },
  { limit, cursor }: PageRequest,
): Promise<Page<EventDelivery>> {
  const [afterSeq = 0, afterNum = 0] = cursor ? decodeCursor(cursor, ['int', 'int']).map(Number) : [];
  return store.snapshot(async (db) => {
    const event = await findEvent(db, source, id);
    if (!event) throw new RequestError('not_found', 'this source has no event with this id');
    const summaries = await db.all<MessageSummary>(sql`${SUMMARIES} where ${isOfEvent(event)} order by seq`);
    const subscribers = await db.all<{ num: number; id: string; name: string }>(
      sql`select num, id, name from subscriptions where source = ${source} and deleted = 0 order by num`,
    );
    const items: EventDelivery[] = [];
    let last: number[] = [];
    for (const summary of summaries.filter(({ seq }) => seq >= afterSeq)) {
      const { seq } = summary;
      const rows = await db.find(
        deliveries,
        subscribers.map(({ num }) => ({ subscription: num, seq })),
      );
      const attempted = new Map(rows.map((row) => [row.subscription, row]));
      const queued = (await chunksHolding(db, [seq])).filter((chunk) => seqsOf(chunk).includes(seq));
      const waiting = new Set(queued.map(({ subscription }) => subscription));
      for (const { num, id: subscription_id, name: subscription_name } of subscribers) {
        if ((seq === afterSeq && num <= afterNum) || !(attempted.has(num) || waiting.has(num))) continue;
        if (items.length === limit) return { items, next_cursor: encodeCursor(last) };
        items.push({ subscription_id, subscription_name, ...toView(summary, attempted.get(num)) });
        last = [seq, num];
      }
    }
    return { items, next_cursor: null };
  });
}
