import type { Event } from '../../lib/log/event.js';
import { titledIn, type NoteFact } from '../../lib/providers/note-facts.js';
import { outline } from '../../lib/providers/outline.js';
import { partMarker } from '../../lib/providers/part-marker.js';
import { DAY_MS, isoTime } from '../../lib/time.js';

export type ColumnKind = 'text' | 'int' | 'time' | 'bytes';
export type Columns = Readonly<Record<string, ColumnKind>>;

/** Stands for the value in the row above, so that an event's rows weigh little more than the event. */
export const DITTO = true;

/** Values in the order of a dataset's columns, as JSON can hold them: times in milliseconds, bytes in base64. */
export type Row = (string | number | null | typeof DITTO)[];

/** The columns under `content` follow the others, and only with HOOKLOG_SINK_BODIES. */
export const DATASETS = {
  events: {
    columns: {
      source: 'text',
      event_id: 'text',
      type: 'text',
      key: 'text',
      via: 'text',
      received_at: 'time',
      occurred_at: 'time',
      size: 'int',
      workspace_id: 'text',
      actor_id: 'text',
    },
    content: { body: 'bytes' },
  },
  note_items: {
    columns: {
      event_id: 'text',
      type: 'text',
      note_id: 'int',
      group_id: 'text',
      status: 'text',
      origin: 'text',
      part: 'int',
      total: 'int',
      occurred_at: 'time',
    },
    content: { title: 'text', summary: 'text', content: 'text' },
  },
} satisfies Record<string, { columns: Columns; content: Columns }>;

export type Dataset = keyof typeof DATASETS;
export const DATASET_NAMES = Object.keys(DATASETS) as Dataset[];

/** One event's rows. */
export interface EventRows extends Record<Dataset, Row[]> {
  /** Their Hive partition, as a path. */
  folder: string;
}

let latest = { source: '', day: NaN, folder: '' };

/** Neighbouring events mostly share a folder, so the last one is remembered. */
function folderOf({ source, receivedAt }: Event): string {
  const day = Math.floor(receivedAt / DAY_MS);
  if (latest.day !== day || latest.source !== source) {
    // Only a record from another producer can have such a name. It must not become a path.
    if (!/^[\w-]{1,64}$/.test(source)) throw new Error('the source is not a name that hooklog gives');
    latest = { source, day, folder: `source=${source}/date=${isoTime(receivedAt).slice(0, 10)}` };
  }
  return latest.folder;
}

function noteRows({ id: eventId, type }: Event, fact: NoteFact, at: number | null, bodies: boolean): Row[] {
  const groupId = fact.kind === 'deleted' ? null : fact.groupId;
  const status = fact.kind === 'deleted' ? 'deleted' : fact.status;
  const text = fact.kind === 'created' ? fact.text : undefined;
  const row = (id: number, title: string | null, index = 0): Row => {
    const { part = null, total = null } = partMarker(title) ?? {};
    const names: Row = index === 0 ? [eventId, type, id, groupId] : [DITTO, DITTO, id, DITTO];
    const values = [...names, status, text?.origin ?? null, part, total, at];
    return bodies ? [...values, title, text?.summary ?? null, text?.content ?? null] : values;
  };
  if (fact.kind === 'created') return [row(fact.id, fact.text.title)];
  // An event that names a note twice still has one row for it.
  const named = new Map(titledIn(fact).map(({ id, title }) => [id, title]));
  return [...named].map(([id, title], index) => row(id, title, index));
}

export function rowsOf(event: Event, bodies: boolean): EventRows {
  const { source, id, type, key, via, receivedAt, body } = event;
  const { at: instant, workspaceId, actorId, notes } = outline(event);
  const at = instant === null ? null : Math.floor(instant);
  const row: Row = [source, id, type, key, via, receivedAt, at, body.length, workspaceId, actorId];
  if (bodies) row.push(body.toString('base64'));
  return {
    folder: folderOf(event),
    events: [row],
    note_items: notes ? noteRows(event, notes, at, bodies) : [],
  };
}
