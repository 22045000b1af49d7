import type { Event } from '../log/event.js';
import { fieldsOf, parseInstant } from './json.js';
import { readableFact, type NoteFact } from './note-facts.js';
import { idIn } from './page-facts.js';

/** What analytics want to know of any event. Null stands for what it does not say. */
export interface Outline {
  /** The envelope's timestamp, in Unix milliseconds. */
  at: number | null;
  workspaceId: string | null;
  actorId: string | null;
  notes: NoteFact | undefined;
}

/** Never fails: an event that is a dead letter to the folds is still an event, though it names no note. */
export function outline(event: Event): Outline {
  const notes = readableFact(event);
  if (notes) return { at: notes.at, workspaceId: null, actorId: null, notes };
  const fields = fieldsOf(event.body);
  const ofAnynote = event.kind === 'anynote' ? fields : {};
  return {
    at: parseInstant(fields.timestamp),
    workspaceId: idIn(ofAnynote, 'workspaceId'),
    actorId: idIn(ofAnynote.actor, 'id'),
    notes,
  };
}
