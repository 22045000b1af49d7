// A pull leases deliveries for a while. They stay where they are, in chunks or in rows, and one row of `pull_leases`
// lists them all. So a pulled event is written once, when it is finished. Each function here runs with the
// subscription's row locked, which lets any number of workers pull through any number of API processes.
import sql from 'sql-template-tag';
import { clock } from '../../../lib/clock.js';
import type { Transaction } from '../../../lib/store/store.js';
import { resultOf, type Result } from '../delivery/result.js';
import { storedPlace, unattemptedRow } from '../key-queues.js';
import { reconcile, saveOutcomes } from '../outcomes.js';
import { attemptWithoutAnswer, updateHealth, type Attempt } from '../policy.js';
import { leaveChunks, seqsOf } from '../queue.js';
import {
  chunks,
  deliveries,
  pullLeases,
  type PullLeaseRow,
  type StoredAttempt,
  type SubscriptionRow,
} from '../tables.js';

/** A clock that has stepped back must not lengthen a lease. Processes' clocks may differ by this much. */
const TOLERANCE_MS = 2000;

/** `mayBeReplayed` saves looking up the messages of live events. */
export type LeaseMember = [seq: number, chunk: number | null, mayBeReplayed?: 1];

export interface Lease extends Omit<PullLeaseRow, 'members'> {
  members: LeaseMember[];
}

export function hasEnded({ taken_at, ends_at }: Omit<PullLeaseRow, 'members'>, now: number): boolean {
  return ends_at <= now || taken_at > now + TOLERANCE_MS;
}

export function toLease(row: PullLeaseRow): Lease {
  return { ...row, members: JSON.parse(row.members) as LeaseMember[] };
}

/** Writes the leases as they are now. One with no members left is removed. */
export async function saveLeases(tx: Transaction, leases: Lease[]): Promise<void> {
  const rows = leases
    .filter(({ members }) => members.length > 0)
    .map((each) => ({ ...each, members: JSON.stringify(each.members) }));
  await tx.remove(
    pullLeases,
    leases.filter(({ members }) => members.length === 0).map(({ id }) => ({ id })),
  );
  await tx.write(pullLeases, rows, 'replace');
}

export interface Finishing {
  lease: Lease;
  members: LeaseMember[];
  attempt: Attempt;
}

/** Records an attempt for each of these leased deliveries, and updates the health in `subscription`. Leaves the leases. */
export async function recordAttempts(
  tx: Transaction,
  subscription: SubscriptionRow,
  finishing: Finishing[],
): Promise<Result[]> {
  const all = finishing.flatMap(({ members }) => members);
  if (all.length === 0) return [];
  const { num } = subscription;
  const withRows = all.flatMap(([seq, chunk]) => (chunk === null ? { subscription: num, seq } : []));
  const rows = new Map((await tx.find(deliveries, withRows)).map((row) => [row.seq, row]));
  const doubtful = all.flatMap(([seq, , mayBeReplayed]) => (mayBeReplayed ? seq : []));
  const replayed =
    doubtful.length === 0
      ? []
      : await tx.all<{ seq: number; replay: string }>(
          sql`select seq, replay from messages where ${tx.oneOf(sql`seq`, doubtful)} and replay is not null`,
        );
  const replayOf = new Map(replayed.map(({ seq, replay }) => [seq, replay]));
  const results = finishing.flatMap(({ members, attempt }) =>
    members.map(([seq, chunk]) => {
      const row = rows.get(seq);
      const earlier = row ? (JSON.parse(row.attempts) as StoredAttempt[]) : [];
      const payload = { seq, replay: replayOf.get(seq) ?? null, event_id: '' };
      return resultOf(
        subscription,
        { payload, chunk, earlier, place: row && storedPlace(row) },
        attempt,
        undefined,
      );
    }),
  );
  const isCurrent = finishing.every(({ lease }) => lease.revision === subscription.revision);
  await saveOutcomes(tx, isCurrent ? results : await reconcile(tx, subscription, results));
  for (const { row, failure } of results) updateHealth(subscription, row.status, failure, row.attempted_at);
  return results;
}

/** Gives back what the leases that have ended still hold. Returns the deliveries that are still leased. */
export async function endLeases(
  tx: Transaction,
  subscription: SubscriptionRow,
): Promise<{ leased: Set<number>; results: Result[] }> {
  const now = clock.wall();
  const leases = (await tx.find(pullLeases, [{ subscription: subscription.num }])).map(toLease);
  const ended = leases.filter((lease) => hasEnded(lease, now));
  const finishing = ended.map((lease) => {
    const [from, to] = [Math.min(lease.taken_at, now), Math.min(lease.ends_at, now)];
    return {
      lease,
      members: lease.members,
      attempt: attemptWithoutAnswer(from, to - from, 'its lease ended with no ack'),
    };
  });
  const results = await recordAttempts(tx, subscription, finishing);
  await tx.remove(
    pullLeases,
    ended.map(({ id }) => ({ id })),
  );
  const leased = new Set<number>();
  for (const lease of leases) if (!ended.includes(lease)) for (const [seq] of lease.members) leased.add(seq);
  return { leased, results };
}

/** Moves the leased deliveries that are in chunks to rows, so that they can join the queues of their keys. */
export async function giveLeasedRows(tx: Transaction, subscription: number): Promise<void> {
  const members = (await tx.find(pullLeases, [{ subscription }])).flatMap((row) => toLease(row).members);
  const leaving = members.flatMap(([seq, chunk]) => (chunk === null ? [] : { seq, chunk }));
  // One that was skipped or cancelled since it was leased is in no chunk any more.
  const inChunks = new Set(
    (
      await tx.find(
        chunks,
        [...new Set(leaving.map(({ chunk }) => chunk))].map((first_seq) => ({ subscription, first_seq })),
      )
    ).flatMap(seqsOf),
  );
  const rows = leaving
    .filter(({ seq }) => inChunks.has(seq))
    .map(({ seq }) => unattemptedRow(subscription, seq, clock.wall()));
  await tx.write(deliveries, rows, 'fail');
  await leaveChunks(tx, new Map([[subscription, leaving]]));
}
