import type { LoggedEvent } from '../../lib/log/event.js';
import { fieldsOf, isObject } from '../../lib/providers/json.js';
import { deletedIn } from '../../lib/providers/note-redaction.js';
import type { Queries, Transaction } from '../../lib/store/store.js';
import type { Outgoing } from './queue.js';
import { deletedNotes, type SubscriptionRow } from './tables.js';

/** The id alone is read: a `note.created` that is a dead letter for another reason still has the note's text. */
function createdNoteId({ type, body }: Outgoing): number | undefined {
  const data = type === 'note.created' ? fieldsOf(body).data : undefined;
  return isObject(data) && Number.isSafeInteger(data.id) ? Number(data.id) : undefined;
}

export async function rememberDeletions(tx: Transaction, events: LoggedEvent[]): Promise<void> {
  const gone = new Map<string, { source: string; id: number }>();
  for (const event of events) {
    const { source } = event;
    for (const id of deletedIn(event)) gone.set(`${source} ${id}`, { source, id });
  }
  await tx.write(deletedNotes, [...gone.values()], 'keep');
}

/** The events, less the `note.created` of each note that has been deleted. */
export async function withoutDeletedNotes(
  db: Queries,
  { source, kind }: Pick<SubscriptionRow, 'source' | 'kind'>,
  events: Outgoing[],
): Promise<Outgoing[]> {
  if (kind !== 'notes') return events;
  const noteIds = events.map(createdNoteId);
  const keys = noteIds.flatMap((id) => (id === undefined ? [] : [{ source, id }]));
  const gone = new Set<number | undefined>((await db.find(deletedNotes, keys)).map(({ id }) => id));
  return events.filter((_, index) => !gone.has(noteIds[index]));
}
