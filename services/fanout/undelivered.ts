// An event is undelivered from the moment that a delivery of it fails for good, until another delivery of it succeeds
// or an operator writes it off. Exactly one failed row stands for it meanwhile. Every writer here has locked the
// subscription's row.
import sql, { raw, type Sql } from 'sql-template-tag';
import { groupBy } from '../../lib/collections.js';
import type { Transaction } from '../../lib/store/store.js';
import { releaseHeads } from './key-queues.js';
import { deliveries, IS_UNDELIVERED, type DeliveryRow } from './tables.js';

/** The condition that two rows of `messages` are of the same event. In a log that was replaced, a position may not be. */
export function isSameEvent(first: string, second: string): Sql {
  const columns = ['log_partition', 'log_offset', 'event_id'];
  return raw(columns.map((column) => `${first}.${column} = ${second}.${column}`).join(' and '));
}

type Ended = Pick<DeliveryRow, 'seq' | 'status'>;

/**
 * Call it once these deliveries are stored as ended. Each takes over from the earlier failure of its event: a success
 * frees that one's key, and another failure goes on holding it.
 */
export async function supersedeFailures(
  tx: Transaction,
  subscription: number,
  ended: Ended[],
): Promise<void> {
  const statusOf = new Map(ended.map(({ seq, status }) => [seq, status]));
  const siblings = await tx.all<{ own: number; other: number; event_id: string }>(sql`
    select own.seq as own, other.seq as other, own.event_id from messages own cross join messages other
    where ${tx.oneOf(sql`own.seq`, [...statusOf.keys()])} and ${isSameEvent('other', 'own')} and other.seq <> own.seq`);
  const seqs = [...new Set(siblings.flatMap(({ own, other }) => [own, other]))];
  const rows = await tx.find(
    deliveries,
    seqs.map((seq) => ({ subscription, seq })),
  );
  const failures = new Map(
    rows.filter((row) => row.status === 'failed' && row.superseded_by === null).map((row) => [row.seq, row]),
  );

  const changed = new Set<DeliveryRow>();
  const freedKeys: string[] = [];
  for (const pairs of groupBy(siblings, ({ event_id }) => event_id).values()) {
    const candidates = pairs.map(({ own }) => own);
    const latest = candidates.find((seq) => statusOf.get(seq) !== 'failed') ?? Math.max(...candidates);
    const successor = failures.get(latest);
    for (const { own, other } of pairs) {
      const failure = own === latest ? failures.get(other) : undefined;
      if (!failure) continue;
      const { ordering_key, key_position } = failure;
      changed.add(Object.assign(failure, { superseded_by: latest, ordering_key: null, key_position: null }));
      if (ordering_key === null) continue;
      if (successor) changed.add(Object.assign(successor, { ordering_key, key_position }));
      else freedKeys.push(ordering_key);
    }
  }
  await tx.write(deliveries, [...changed], 'replace');
  await releaseHeads(tx, subscription, freedKeys);
}

/** Marks as `skipped` up to `limit` of the undelivered events that fit a condition. Returns how many. */
export async function writeOff(
  tx: Transaction,
  subscription: number,
  { which, reason, limit }: { which: Sql; reason: string; limit: number },
): Promise<number> {
  const failures = await tx.all<DeliveryRow>(sql`select * from deliveries
    where subscription = ${subscription} and ${IS_UNDELIVERED} and ${which} order by seq limit ${limit}`);
  const skipped = { status: 'skipped', reason, ordering_key: null, key_position: null } as const;
  await tx.write(
    deliveries,
    failures.map((row) => ({ ...row, ...skipped })),
    'replace',
  );
  await releaseHeads(
    tx,
    subscription,
    failures.flatMap(({ ordering_key }) => ordering_key ?? []),
  );
  return failures.length;
}
