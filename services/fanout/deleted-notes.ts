import type { LoggedEvent } from '../../lib/log/event.js';
import { bodyWithout, deletedIn, notesNamedIn } from '../../lib/providers/note-redaction.js';
import type { Queries, Transaction } from '../../lib/store/store.js';
import type { Outgoing } from './queue.js';
import { deletedNotes, type SubscriptionRow } from './tables.js';

export async function rememberDeletions(tx: Transaction, events: LoggedEvent[]): Promise<void> {
  const gone = new Map<string, { source: string; id: number }>();
  for (const event of events) {
    const { source } = event;
    for (const id of deletedIn(event)) gone.set(`${source} ${id}`, { source, id });
  }
  await tx.write(deletedNotes, [...gone.values()], 'keep');
}

/** The events, less the `note.created` of each note that has been deleted, and less its text in the others. */
export async function withoutDeletedNotes(
  db: Queries,
  { source, kind }: Pick<SubscriptionRow, 'source' | 'kind'>,
  events: Outgoing[],
): Promise<Outgoing[]> {
  if (kind !== 'notes') return events;
  const named = events.map(notesNamedIn);
  const keys = [...new Set(named.flat())].map((id) => ({ source, id }));
  const gone = new Set((await db.find(deletedNotes, keys)).map(({ id }) => id));
  return events.flatMap((event, index) => {
    if (!named[index]?.some((id) => gone.has(id))) return event;
    return event.type === 'note.created' ? [] : { ...event, body: bodyWithout(event, gone) ?? event.body };
  });
}
