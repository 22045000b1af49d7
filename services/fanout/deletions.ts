// Text that was deleted at the provider never goes to a subscriber. The provider says what an event deletes and
// names. The dispatcher keeps its own list of the deleted ids, so that fan-out depends on no projection.
import sql, { join, type Sql } from 'sql-template-tag';
import { getOrAdd, groupBy } from '../../lib/collections.js';
import type { LoggedEvent } from '../../lib/log/event.js';
import { DeletedSubjects } from '../../lib/providers/deleted-subjects.js';
import type { DeletionRules, SubjectId } from '../../lib/providers/deletions.js';
import { installedProviders, providerOf } from '../../lib/providers/registry.js';
import type { Queries, Transaction } from '../../lib/store/store.js';
import { named } from '../../lib/store/table.js';
import { takeNumbers, type Outgoing } from './queue.js';
import { deletionsTable, type DeletionRow, type SubscriptionRow } from './tables.js';

/** A worker that has missed more deletions than this looks up the subjects of its own messages instead. */
const MOST_DELETIONS_A_READ = 5000;

export const SKIP_REASON = 'its subject was deleted at the provider';

/** A message in a worker's memory. Deletions change it in place. */
export interface Redactable {
  readonly source: string;
  readonly kind: string;
  readonly type: string;
  body: Buffer;
  /** Set once it must not be sent at all. */
  skipReason: string | null;
  /** The subjects that it names, once its body has been parsed. */
  subjects: readonly SubjectId[] | undefined;
}

/** An SQL expression that rises with each deletion. It is null until the first. */
export function newestDeletion(): Sql {
  const newest = installedProviders().definitions.flatMap(({ deletions }) =>
    deletions ? [sql`select max(seq) as seq from ${named(deletionsTable(deletions))}`] : [],
  );
  return newest.length === 0
    ? sql`null`
    : sql`(select max(seq) from (${join(newest, ' union all ')}) newest)`;
}

/** The caller holds the dispatcher's lock. */
export async function rememberDeletions(tx: Transaction, events: LoggedEvent[]): Promise<void> {
  const deleted = new DeletedSubjects();
  for (const event of events) deleted.add(event);
  for (const [source, { kind, ids }] of deleted.bySource) {
    const rules = providerOf(kind).deletions;
    if (!rules) continue;
    const seq = await takeNumbers(tx, 'deletion', 1);
    const rows = [...ids].map((id) => ({ source, id, seq }));
    await tx.write(deletionsTable(rules), rows, 'keep');
  }
}

function subjectsOf(message: Redactable): readonly SubjectId[] {
  return (message.subjects ??= providerOf(message.kind).deletions?.subjectsIn(message) ?? []);
}

/** Whether a deletion could change what this message sends. */
export function canBeRedacted(message: Redactable): boolean {
  return subjectsOf(message).length > 0;
}

/** The messages of each provider that has deletions. */
function byRules(messages: Redactable[]): [DeletionRules, Redactable[]][] {
  return [...groupBy(messages, ({ kind }) => kind)].flatMap(([kind, own]) => {
    const rules = providerOf(kind).deletions;
    return rules ? [[rules, own]] : [];
  });
}

function applyDeletions(rules: DeletionRules, messages: Redactable[], deletions: DeletionRow[]): void {
  const deletedIn = new Map<string, Set<SubjectId>>();
  for (const { source, id } of deletions) getOrAdd(deletedIn, source, () => new Set()).add(id);
  for (const message of messages) {
    const deleted = deletedIn.get(message.source);
    if (!deleted || !subjectsOf(message).some((id) => deleted.has(id))) continue;
    if (rules.isWithheld(message.type)) message.skipReason = SKIP_REASON;
    else message.body = rules.redact(message, deleted) ?? message.body;
  }
}

/** Applies every deletion that the store knows to these messages. */
export async function redact(db: Queries, messages: Redactable[]): Promise<void> {
  for (const [rules, ofKind] of byRules(messages)) {
    const keys = [...groupBy(ofKind, ({ source }) => source)].flatMap(([source, own]) =>
      [...new Set(own.flatMap(subjectsOf))].map((id) => ({ source, id })),
    );
    applyDeletions(rules, ofKind, await db.find(deletionsTable(rules), keys));
  }
}

/** Applies only the deletions after `seen`, which is an earlier value of `newestDeletion`. */
export async function redactSince(db: Queries, messages: Redactable[], seen: number): Promise<void> {
  for (const [rules, ofKind] of byRules(messages)) {
    const deletions = await db.all<DeletionRow>(sql`select * from ${named(deletionsTable(rules))}
      where seq > ${seen} order by seq limit ${MOST_DELETIONS_A_READ}`);
    if (deletions.length < MOST_DELETIONS_A_READ) applyDeletions(rules, ofKind, deletions);
    else await redact(db, ofKind);
  }
}

/** The events as they may be sent: without those that are withheld, and without deleted text in the others. */
export async function withoutDeletedText(
  db: Queries,
  { source, kind }: Pick<SubscriptionRow, 'source' | 'kind'>,
  events: Outgoing[],
): Promise<Outgoing[]> {
  if (!providerOf(kind).deletions) return events;
  const messages = events.map((event): Redactable & { event: Outgoing } => {
    const { type, body } = event;
    return { event, source, kind, type, body, skipReason: null, subjects: undefined };
  });
  await redact(db, messages);
  return messages
    .filter(({ skipReason }) => skipReason === null)
    .map(({ event, body }) => ({ ...event, body }));
}
