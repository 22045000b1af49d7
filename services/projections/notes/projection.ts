import sql from 'sql-template-tag';
import { groupBy } from '../../../lib/collections.js';
import type { Batch, Consumer } from '../../../lib/consumer/consumer.js';
import { noteFact, type NoteCreated, type NoteFact } from '../../../lib/providers/note-facts.js';
import type { Queries } from '../../../lib/store/store.js';
import { named, type Table } from '../../../lib/store/table.js';
import { indexKey } from '../../../lib/store/text.js';
import { applyCreation, applyVerdict, blankNote, idsIn, statusOf } from '../note-rules.js';
import { Rows } from '../rows.js';
import { notes, texts, type NoteRow, type TextRow } from './tables.js';

interface Changes {
  /** The notes that a reader would now see differently. */
  changed: Set<NoteRow>;
  texts: Map<NoteRow, TextRow>;
}

function blank(source: string, id: number): NoteRow {
  return blankNote(source, id, { status: null, group_key: null, size: 0, seq: null });
}

function takeText(note: NoteRow, { source, id, groupId, text }: NoteCreated): TextRow {
  const { title, summary, content, created_at, origin } = text;
  note.group_key = groupId === null ? null : indexKey(groupId);
  note.size = [title, summary, content, created_at, origin, groupId].reduce(
    (size, each) => size + (each?.length ?? 0),
    0,
  );
  return { source, id, title, summary, content, created_at, origin, group_id: groupId };
}

function fold(rows: Rows<number, NoteRow>, facts: NoteFact[]): Changes {
  const changes: Changes = { changed: new Set(), texts: new Map() };
  for (const fact of facts) {
    for (const id of idsIn(fact)) {
      const note = rows.at(fact.source, id);
      if (note.deleted) continue;
      if (fact.kind === 'deleted') {
        Object.assign(note, blank(fact.source, id), { deleted: 1 });
        changes.texts.delete(note);
        changes.changed.add(note);
        continue;
      }
      if (fact.kind === 'verdict') applyVerdict(note, fact);
      else if (applyCreation(note, fact)) {
        changes.texts.set(note, takeText(note, fact));
        changes.changed.add(note);
      }
      if (note.created_event !== null && note.status !== statusOf(note)) {
        note.status = statusOf(note);
        changes.changed.add(note);
      }
    }
  }
  return changes;
}

async function lastSeq(db: Queries, table: Table<NoteRow>, source: string): Promise<number> {
  const [last] = await db.all<{ seq: number }>(
    sql`select seq from ${named(table)} where source = ${source} and seq is not null order by seq desc limit 1`,
  );
  return last?.seq ?? 0;
}

/**
 * Batches commit one at a time, so numbers rise in commit order and a reader of the feed skips nothing.
 * They also follow the clock, so that a store restored from a backup does not hand out old ones again.
 */
async function number(changed: Set<NoteRow>, { tx, table, now }: Batch): Promise<void> {
  for (const [source, own] of groupBy(changed, (note) => note.source)) {
    let seq = Math.max(await lastSeq(tx, table(notes), source), now * 1000);
    for (const note of own) note.seq = ++seq;
  }
}

/** A copy of every note, with its current status. */
export const notesProjection: Consumer<NoteFact> = {
  name: 'notes',
  version: 1,
  tables: [notes, texts],
  understand: noteFact,

  async apply(facts, batch) {
    const { tx, table } = batch;
    const rows = new Rows(({ id }) => id, blank);
    for (const fact of facts) for (const id of idsIn(fact)) rows.at(fact.source, id);
    await rows.load(tx, table(notes));

    const changes = fold(rows, facts);
    await number(changes.changed, batch);
    const erased = [...changes.changed]
      .filter(({ deleted }) => deleted)
      .map(({ source, id }) => ({ source, id }));
    await rows.save(tx, table(notes));
    for (const [stored, own] of groupBy(changes.texts, ([note]) => rows.isStored(note))) {
      const written = own.map(([, text]) => text);
      await tx.write(table(texts), written, stored ? 'replace' : 'fail');
    }
    await tx.remove(table(texts), erased);
  },
};
