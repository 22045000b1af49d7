// Chooses the deliveries of the next pull. The caller has locked the subscription's row.
import { randomBytes } from 'node:crypto';
import sql from 'sql-template-tag';
import { clock } from '../../../lib/clock.js';
import { sum } from '../../../lib/collections.js';
import type { Transaction } from '../../../lib/store/store.js';
import { newestDeletion } from '../deletions.js';
import { readChunks, readRetries, type Page } from '../delivery/pending.js';
import { KEY, park, placeOf } from '../key-queues.js';
import { CHUNK_BYTES, CHUNK_SPAN } from '../queue.js';
import type { SubscriptionRow } from '../tables.js';
import { saveLeases, type Lease, type LeaseMember } from './leases.js';

/** No more is read for one pull once its bodies may be this large together. */
const PULL_BYTES = 4 * CHUNK_BYTES;
/** A transaction moves no more pages than this to the queues of their keys. */
const PAGES_A_STEP = 4;

/** Reads the live or the replayed chunks page by page, without the deliveries that are leased. */
async function* pagesOf(
  tx: Transaction,
  subscription: SubscriptionRow,
  replayed: boolean,
  leased: Set<number>,
  enough = CHUNK_SPAN,
): AsyncGenerator<Page> {
  for (let page: Page | undefined; !page || page.more;) {
    page = await readChunks(tx, subscription, replayed, page?.after ?? 0, leased.size + enough);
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

interface Candidates {
  members: LeaseMember[];
  bytes: number;
}

const NONE: Candidates = { members: [], bytes: 0 };

async function firstOf(pages: AsyncIterable<Page>, most: number, isLive = false): Promise<Candidates> {
  const members: LeaseMember[] = [];
  let bytes = 0;
  for await (const page of pages) {
    for (const { seq, chunk } of page.wanted) members.push(isLive ? [seq, chunk] : [seq, chunk, 1]);
    bytes += page.bytes;
    if (members.length >= most || bytes >= PULL_BYTES) break;
  }
  return { members, bytes };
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

export interface Taken {
  lease?: Lease;
  /** Its bodies are no larger than this together. */
  bytes?: number;
  newestDeletion?: number | null | undefined;
  /** Whether to look again at once, if this gives nothing to hand out. */
  mayHaveMore: boolean;
}

/** Leases up to `most` deliveries. */
export async function takeLease(
  tx: Transaction,
  subscription: SubscriptionRow,
  { leased, most, leaseMs }: { leased: Set<number>; most: number; leaseMs: number },
): Promise<Taken> {
  const { num, ordered, backfill, revision } = subscription;
  // One look tells which of the three can have anything.
  const [waits] = await tx.all<{
    due_at: number | null;
    replayed: number | null;
    newest_deletion: number | null;
  }>(sql`select
    (select min(next_attempt_at) from deliveries where subscription = ${num} and next_attempt_at is not null) as due_at,
    (select max(first_seq + 0) from delivery_queue where subscription = ${num} and replay is not null) as replayed,
    ${newestDeletion()} as newest_deletion`);
  let due =
    (waits?.due_at ?? Infinity) <= clock.wall()
      ? await firstOf(duePages(tx, subscription, leased), most)
      : NONE;
  const hasParked = ordered === 1 && due.members.length < most && (await parkSome(tx, subscription, leased));
  if (hasParked) due = await firstOf(duePages(tx, subscription, leased), most);
  const live = ordered ? NONE : await firstOf(pagesOf(tx, subscription, false, leased, most), most, true);
  const hasReplayed = waits?.replayed != null && !(ordered && backfill !== null);
  const replayed = hasReplayed ? await firstOf(pagesOf(tx, subscription, true, leased, most), most) : NONE;
  const members = interleave([due.members, live.members, replayed.members], most);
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
  return {
    lease,
    bytes: sum([due, live, replayed].map(({ bytes }) => bytes)),
    newestDeletion: waits?.newest_deletion,
    mayHaveMore: true,
  };
}
