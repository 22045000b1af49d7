import type { Consumer } from '../../../lib/consumer/consumer.js';
import { noteFact, type NotesDeleted } from '../../../lib/providers/note-facts.js';
import type { Table } from '../../../lib/store/table.js';
import type { NoteKey } from '../note-rules.js';
import { Rows } from '../rows.js';

export interface Tombstone extends NoteKey {
  /** Null only if none of its deletions had a timestamp. */
  deleted_at: number | null;
}

export const tombstones: Table<Tombstone> = {
  name: 'deletions',
  columns: { source: 'text', id: 'int', deleted_at: 'real?' },
  key: ['source', 'id'],
};

/** One tombstone an id, with its earliest deletion, whether or not the note was ever seen. */
export const deletionsProjection: Consumer<NotesDeleted> = {
  name: 'deletions',
  version: 1,
  tables: [tombstones],

  understand(event) {
    const fact = event.type === 'note.deleted' || event.type === '' ? noteFact(event) : undefined;
    return fact?.kind === 'deleted' ? fact : undefined;
  },

  async apply(facts, { tx, table }) {
    const rows = new Rows<number, Tombstone>(
      ({ id }) => id,
      (source, id) => ({ source, id, deleted_at: null }),
    );
    for (const { source, ids } of facts) for (const id of ids) rows.at(source, id);
    await rows.load(tx, table(tombstones));

    for (const { source, ids, at } of facts) {
      if (at === null) continue;
      for (const id of ids) {
        const tombstone = rows.at(source, id);
        tombstone.deleted_at = Math.min(tombstone.deleted_at ?? at, at);
      }
    }
    await rows.save(tx, table(tombstones));
  },
};
