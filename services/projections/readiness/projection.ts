import { groupBy } from '../../../lib/collections.js';
import type { Batch, Consumer } from '../../../lib/consumer/consumer.js';
import { noteFact } from '../../../lib/providers/note-facts.js';
import { createTables } from '../../../lib/store/migrate.js';
import { indexKey } from '../../../lib/store/text.js';
import { blankNote, idsIn } from '../note-rules.js';
import { Rows } from '../rows.js';
import { announce } from './announce.js';
import { fold, type Readiness, type Sighting } from './fold.js';
import { toGroup } from './group.js';
import { announcements, groups, parts, trackedNotes, type GroupRow, type TrackedNote } from './tables.js';

function blankTracked(source: string, id: number): TrackedNote {
  return blankNote(source, id, { part: null, total: null, last_event_at: null });
}

function blankGroup(source: string, group_key: string): GroupRow {
  const counts = { ready: 0, failed: 0, pending: 0, deleted: 0 };
  return { source, group_key, group_id: '', state: '', expected: null, ...counts, last_event_at: null };
}

async function load(sightings: Sighting[], { tx, table }: Batch): Promise<Readiness> {
  const notes = new Rows(({ id }) => id, blankTracked);
  const groupRows = new Rows(({ group_key }) => group_key, blankGroup);
  for (const { fact, group } of sightings) {
    for (const id of idsIn(fact)) notes.at(fact.source, id);
    if (group) groupRows.at(fact.source, group.key);
  }
  const stored = await notes.load(tx, table(trackedNotes));
  const keys = stored.map(({ source, id }) => ({ source, id }));
  const memberships = await tx.find(table(parts), keys);
  for (const { source, group_key } of memberships) groupRows.at(source, group_key);
  await groupRows.load(tx, table(groups));
  return {
    notes,
    groups: groupRows,
    partsOf: groupBy(memberships, ({ source, id }) => notes.at(source, id)),
  };
}

/** Whether each upload is searchable yet. The provider never says so of a whole file; this does. */
export const readinessProjection: Consumer<Sighting> = {
  name: 'readiness',
  version: 1,
  tables: [trackedNotes, parts, groups],
  migrations: [createTables(announcements)],

  understand(event) {
    const fact = noteFact(event);
    // An event that names no note says nothing of its group either.
    if (!fact || (fact.kind === 'verdict' && fact.items.length === 0)) return undefined;
    const id = fact.kind === 'deleted' ? null : fact.groupId;
    return {
      fact,
      group: id === null ? undefined : { id, key: indexKey(id) },
      imported: event.via === 'import',
    };
  },

  async apply(sightings, batch) {
    const { tx, table } = batch;
    const readiness = await load(sightings, batch);
    const touched = fold(readiness, sightings);
    const changed = readiness.groups.all();
    for (const group of changed) group.state = toGroup(group).state;

    await readiness.notes.save(tx, table(trackedNotes));
    await tx.write(table(parts), [...touched.parts], 'replace');
    await readiness.groups.save(tx, table(groups));
    if (batch.live) await announce(changed, touched.news, batch);
  },
};
