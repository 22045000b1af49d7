// An ordered subscription sends the events of one key one at a time. While one of them fails, the later ones leave
// their chunks and become rows of `deliveries` with the same `ordering_key`. Those rows are the key's queue:
//
// - Only the first, the head, is ever due. The others are parked.
// - A head that has failed for good stays at the front, until its event is delivered or skipped.
// - When the head leaves, the next becomes due in the same transaction.
//
// So the order outlasts any worker, and no reader of the chunks has to step over the deliveries that wait.
// Every writer here has locked the subscription's row.
import sql, { type Sql } from 'sql-template-tag';
import type { Queries, Transaction } from '../../lib/store/store.js';
import { indexKey } from '../../lib/store/text.js';
import { leaveChunks } from './queue.js';
import {
  deliveries,
  DUE_AT_ONCE,
  IS_PENDING,
  PARKED,
  type DeliveryRow,
  type SubscriptionRow,
} from './tables.js';

/** Above every message number. The backfill is queued after the first live events, but comes before them. */
const BACKFILL_HEAD_START = 2 ** 48;

/** A message's key. One that release 0.1.0 queued during an upgrade has none, and is alone with its id. */
export const KEY = sql`coalesce(record_key, event_id)`;

/** A delivery's place in the order of its key. */
export interface Place {
  key: string;
  position: number;
}

/** Undefined if the delivery goes in no order, as those of a later replay do. */
export function placeOf(
  { ordered, backfill }: Pick<SubscriptionRow, 'ordered' | 'backfill'>,
  { seq, key, replay }: { seq: number; key: string; replay: string | null },
): Place | undefined {
  if (!ordered || (replay !== null && replay !== backfill)) return undefined;
  return { key: indexKey(key), position: replay === null ? seq : seq - BACKFILL_HEAD_START };
}

export function storedPlace({
  ordering_key,
  key_position,
}: Pick<DeliveryRow, 'ordering_key' | 'key_position'>): Place | undefined {
  return ordering_key === null ? undefined : { key: ordering_key, position: key_position ?? 0 };
}

/** A delivery that has had no attempt, as a row. */
export function unattemptedRow(subscription: number, seq: number, dueAt: number, place?: Place): DeliveryRow {
  return {
    subscription,
    seq,
    status: 'pending',
    attempts: '[]',
    attempted_at: 0,
    next_attempt_at: dueAt,
    reason: null,
    ordering_key: place?.key ?? null,
    key_position: place?.position ?? null,
    superseded_by: null,
  };
}

/** An SQL expression for the `seq` at the front of a key's queue. It costs one look into the index. */
export function headOf(subscription: number, key: Sql): Sql {
  return sql`(select head.seq from deliveries head
    where head.subscription = ${subscription} and head.ordering_key is not null and head.ordering_key = ${key}
    order by head.key_position limit 1)`;
}

export async function keysWithQueues(
  db: Queries,
  subscription: number,
  keys: string[],
): Promise<Set<string>> {
  if (keys.length === 0) return new Set();
  const rows = await db.all<{ value: string }>(sql`select value from ${db.rowsOf([...new Set(keys)])} given
    where ${headOf(subscription, sql`given.value`)} is not null`);
  return new Set(rows.map(({ value }) => value));
}

/** Makes the head of each of these keys due, if it is parked. */
export async function releaseHeads(tx: Transaction, subscription: number, keys: string[]): Promise<void> {
  if (keys.length === 0) return;
  const heads = await tx.all<{ seq: number | null }>(
    sql`select ${headOf(subscription, sql`given.value`)} as seq from ${tx.rowsOf([...new Set(keys)])} given`,
  );
  const found = await tx.find(
    deliveries,
    heads.flatMap(({ seq }) => (seq === null ? [] : { subscription, seq })),
  );
  const parked = found.filter(({ next_attempt_at }) => next_attempt_at === PARKED);
  await tx.write(
    deliveries,
    parked.map((row) => ({ ...row, next_attempt_at: DUE_AT_ONCE })),
    'replace',
  );
}

/** For queues that a delivery has joined late, perhaps ahead of the one that was due. */
export async function reorderQueues(tx: Transaction, subscription: number, keys: string[]): Promise<void> {
  await tx.run(sql`update deliveries set next_attempt_at = ${PARKED} where subscription = ${subscription}
    and next_attempt_at is not null and next_attempt_at < ${PARKED} and ${tx.oneOf(sql`ordering_key`, keys)}`);
  await releaseHeads(tx, subscription, keys);
}

/** Moves deliveries from their chunks to the queues of their keys. One that has a result by now keeps it. */
export async function park(
  tx: Transaction,
  subscription: number,
  arriving: { seq: number; chunk: number | null; place: Place }[],
): Promise<void> {
  const rows = arriving.map(({ seq, place }) => unattemptedRow(subscription, seq, PARKED, place));
  await tx.write(deliveries, rows, 'keep');
  await leaveChunks(tx, new Map([[subscription, arriving]]));
  await releaseHeads(
    tx,
    subscription,
    arriving.map(({ place }) => place.key),
  );
}

/** After `ordered` has been switched on, the pending deliveries that have rows hold up their keys too. */
export async function buildQueues(tx: Transaction, subscription: SubscriptionRow): Promise<void> {
  const pending = await tx.all<DeliveryRow & { key: string; replay: string | null }>(sql`
    select deliveries.*, ${KEY} as key, replay from deliveries cross join messages
    where messages.seq = deliveries.seq and subscription = ${subscription.num} and ${IS_PENDING}`);
  const placed = pending
    .flatMap((row) => {
      const place = placeOf(subscription, row);
      return place ? { ...row, ordering_key: place.key, key_position: place.position } : [];
    })
    .sort((a, b) => a.key_position - b.key_position);
  const seen = new Set<string>();
  for (const row of placed) {
    if (seen.has(row.ordering_key)) row.next_attempt_at = PARKED;
    seen.add(row.ordering_key);
  }
  await tx.write<DeliveryRow>(deliveries, placed, 'replace');
}

/** After `ordered` has been switched off. */
export async function dissolveQueues(tx: Transaction, subscription: number): Promise<void> {
  await tx.run(sql`update deliveries set ordering_key = null, key_position = null,
      next_attempt_at = case when next_attempt_at = ${PARKED} then ${DUE_AT_ONCE} else next_attempt_at end
    where subscription = ${subscription} and ordering_key is not null`);
}
