import { noteFact, type NoteFact } from '../../lib/providers/note-facts.js';
import type { LoggedEvent } from '../../lib/log/event.js';
import type { Queries, Transaction } from '../../lib/store/store.js';
import type { Outgoing } from './queue.js';
import { deletedNotes, type SubscriptionRow } from './tables.js';

/** An event that cannot be understood is still delivered: the projections make the dead letter. */
function factOf(event: Parameters<typeof noteFact>[0], type: string): NoteFact | undefined {
  try {
    return event.type === type ? noteFact(event) : undefined;
  } catch {
    return undefined;
  }
}

export async function rememberDeletions(tx: Transaction, events: LoggedEvent[]): Promise<void> {
  const gone = new Map<string, { source: string; id: number }>();
  for (const event of events) {
    const fact = factOf(event, 'note.deleted');
    if (fact?.kind !== 'deleted') continue;
    for (const id of fact.ids) gone.set(`${fact.source} ${id}`, { source: fact.source, id });
  }
  await tx.write(deletedNotes, [...gone.values()], 'keep');
}

/** The events, less the `note.created` of each note that has been deleted. */
export async function withoutDeletedNotes(
  db: Queries,
  { source, kind }: Pick<SubscriptionRow, 'source' | 'kind'>,
  events: Outgoing[],
): Promise<Outgoing[]> {
  const noteIds = events.map(({ id, type, body }) => {
    const fact = factOf({ source, kind, id, type, body }, 'note.created');
    return fact?.kind === 'created' ? fact.id : undefined;
  });
  const keys = noteIds.flatMap((id) => (id === undefined ? [] : [{ source, id }]));
  const gone = new Set<number | undefined>((await db.find(deletedNotes, keys)).map(({ id }) => id));
  return events.filter((_, index) => !gone.has(noteIds[index]));
}
