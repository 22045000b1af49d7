import type { NoteText } from '../../../lib/providers/note-facts.js';
import type { Table } from '../../../lib/store/table.js';
import { noteStateColumns, type NoteKey, type NoteState } from '../note-rules.js';

export interface NoteRow extends NoteState {
  /** Null while the note cannot be read: before its `note.created`, and once deleted. */
  status: string | null;
  group_key: string | null;
  /** The length of its text, so that a page can be cut before any text is loaded. */
  size: number;
  /** Its place in the changes feed; null until there is something to tell. */
  seq: number | null;
}

export const notes: Table<NoteRow> = {
  name: 'notes',
  columns: { ...noteStateColumns, status: 'text?', group_key: 'text?', size: 'int', seq: 'int?' },
  key: ['source', 'id'],
  indexes: [
    '(source, seq) where seq is not null',
    '(source, status, id) where status is not null',
    '(source, group_key, id) where group_key is not null',
  ],
};

/** Apart from the state, so that a verdict never rewrites a note's text. */
export interface TextRow extends NoteKey, NoteText {
  group_id: string | null;
}

export const texts: Table<TextRow> = {
  name: 'note_texts',
  columns: {
    source: 'text',
    id: 'int',
    title: 'text?',
    summary: 'text?',
    content: 'text?',
    created_at: 'text?',
    origin: 'text?',
    group_id: 'text?',
  },
  key: ['source', 'id'],
  wide: true,
};
