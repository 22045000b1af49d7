import { anynoteEvent, type NotesEvent } from '../support/events.js';
import { seededWorkload } from '../support/workload.js';

const PAGES = 100;
/** Every second comment goes to one of these few pages, so that several wait behind a key that is blocked. */
const BUSY_PAGES = 20;

/** Deliveries that share no note or group with another round's, so each round is checked by itself. */
export interface Round {
  notes: NotesEvent[];
  comments: ReturnType<typeof anynoteEvent>[];
}

const uuid = (n: number): string => `00000000-0000-0000-0000-${String(n).padStart(12, '0')}`;

function commentsOf(round: number): Round['comments'] {
  const page = uuid(round % 2 === 0 ? (round / 2) % BUSY_PAGES : ((round - 1) / 2) % PAGES);
  const fields = { eventId: uuid(round), page, workspace: uuid(0), actor: null };
  const comment = anynoteEvent('comment.created', { ...fields, hints: { commentId: uuid(round) } });
  return round % 5 === 0 ? [comment, comment] : [comment];
}

/** Endless, and the same for the same seed: the checker makes them again instead of keeping them. */
export function* rounds(seed: number): Generator<Round, never> {
  const roundOf = ({ id }: NotesEvent): number => Number(id.split('_')[1]);
  let notes: NotesEvent[] = [];
  for (const event of seededWorkload({ seed })) {
    if (notes[0] && roundOf(notes[0]) !== roundOf(event)) {
      yield { notes, comments: commentsOf(roundOf(notes[0])) };
      notes = [];
    }
    notes.push(event);
  }
  throw new Error('The workload ended');
}
