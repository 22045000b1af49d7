// A pull leases deliveries for a while. They stay where they are, in chunks or in rows, and one row of `pull_leases`
// lists them all. So a pulled event is written once, when it is finished. Each function here runs with the
// subscription's row locked, which lets any number of workers pull through any number of API processes.
import { randomBytes } from 'node:crypto';
import sql from 'sql-template-tag';
import { clock } from '../../../lib/clock.js';
import type { Transaction } from '../../../lib/store/store.js';
import { readChunks, readRetries, type Page } from '../delivery/pending.js';
import { resultOf, type Result } from '../delivery/result.js';
import { KEY, park, placeOf, storedPlace } from '../key-queues.js';
import { reconcile, saveOutcomes } from '../outcomes.js';
import { attemptWithoutAnswer, updateHealth, type Attempt } from '../policy.js';
import { CHUNK_BYTES } from '../queue.js';
import {
  deliveries,
  pullLeases,
  type PullLeaseRow,
  type StoredAttempt,
  type SubscriptionRow,
} from '../tables.js';

/** No more is read for one pull once its bodies may be this large together. */
const PULL_BYTES = 4 * CHUNK_BYTES;
/** A transaction moves no more pages than this to the queues of their keys. */
const PAGES_A_STEP = 4;
/** A clock that has stepped back must not lengthen a lease. Processes' clocks may differ by this much. */
const TOLERANCE_MS = 2000;

export type LeaseMember = [seq: number, chunk: number | null];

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
  const replayed = await tx.all<{ seq: number; replay: string }>(
    sql`select seq, replay from messages where ${tx.oneOf(
      sql`seq`,
      all.map(([seq]) => seq),
    )} and replay is not null`,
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

/** Reads the live or the replayed chunks page by page, without the deliveries that are leased. */
async function* pagesOf(
  tx: Transaction,
  subscription: SubscriptionRow,
  replayed: boolean,
  leased: Set<number>,
): AsyncGenerator<Page> {
  for (let page: Page | undefined; !page || page.more;) {
    page = await readChunks(tx, subscription, replayed, page?.after ?? 0);
    const wanted = page.wanted.filter(({ seq }) => !leased.has(seq));
    if (wanted.length > 0) yield { ...page, wanted };
  }
}

/** An ordered subscription's deliveries go through the queues of their keys. Returns whether there were any. */
async function parkSome(
  tx: Transaction,
  subscription: SubscriptionRow,
  leased: Set<number>,
): Promise<boolean> {
  const { num, backfill } = subscription;
  let pages = 0;
  for await (const { wanted } of pagesOf(tx, subscription, backfill !== null, leased)) {
    const keys = await tx.all<{ seq: number; key: string; replay: string | null }>(
      sql`select seq, ${KEY} as key, replay from messages where ${tx.oneOf(
        sql`seq`,
        wanted.map(({ seq }) => seq),
      )}`,
    );
    const placeBySeq = new Map(keys.map((message) => [message.seq, placeOf(subscription, message)]));
    const arriving = wanted.flatMap(({ seq, chunk }) => {
      const place = placeBySeq.get(seq);
      return place ? { seq, chunk, place } : [];
    });
    await park(tx, num, arriving);
    if (arriving.length > 0 && ++pages === PAGES_A_STEP) break;
  }
  return pages > 0;
}

/** Retries, live events and replayed events each get a share, so that none waits behind the others' backlog. */
function interleave(lists: LeaseMember[][], most: number): LeaseMember[] {
  const taken = lists.map((): LeaseMember[] => []);
  const longest = Math.max(...lists.map(({ length }) => length));
  // The lists take turns at being first, for pulls of one event.
  const first = Math.floor(Math.random() * lists.length);
  for (let turn = 0, count = 0; count < most && turn < longest * lists.length; turn++) {
    const list = (first + turn) % lists.length;
    const member = lists[list]?.[Math.floor(turn / lists.length)];
    if (member && taken[list]?.push(member)) count++;
  }
  return taken.flat();
}

async function firstOf(pages: AsyncIterable<Page>, most: number): Promise<LeaseMember[]> {
  const members: LeaseMember[] = [];
  let bytes = 0;
  for await (const page of pages) {
    for (const { seq, chunk } of page.wanted) members.push([seq, chunk]);
    if (members.length >= most || (bytes += page.bytes) >= PULL_BYTES) break;
  }
  return members;
}

async function* duePages(
  tx: Transaction,
  subscription: SubscriptionRow,
  leased: Set<number>,
): AsyncGenerator<Page> {
  const except = new Set(leased);
  for (let page: Page | undefined; !page || page.more;) {
    yield (page = await readRetries(tx, subscription, except));
    for (const { seq } of page.wanted) except.add(seq);
  }
}

/** Leases up to `most` deliveries. With none, `mayHaveMore` says whether to look again at once. */
export async function takeLease(
  tx: Transaction,
  subscription: SubscriptionRow,
  { leased, most, leaseMs }: { leased: Set<number>; most: number; leaseMs: number },
): Promise<{ lease?: Lease; mayHaveMore: boolean }> {
  const { num, ordered, backfill, revision } = subscription;
  let due = await firstOf(duePages(tx, subscription, leased), most);
  const hasParked = ordered === 1 && due.length < most && (await parkSome(tx, subscription, leased));
  if (hasParked) due = await firstOf(duePages(tx, subscription, leased), most);
  const live = ordered ? [] : await firstOf(pagesOf(tx, subscription, false, leased), most);
  const replayed =
    ordered && backfill !== null ? [] : await firstOf(pagesOf(tx, subscription, true, leased), most);
  const members = interleave([due, live, replayed], most);
  if (members.length === 0) return { mayHaveMore: hasParked };
  const taken_at = clock.wall();
  const lease = {
    id: randomBytes(12).toString('hex'),
    subscription: num,
    revision,
    taken_at,
    ends_at: taken_at + leaseMs,
    members,
  };
  await saveLeases(tx, [lease]);
  return { lease, mayHaveMore: true };
}
