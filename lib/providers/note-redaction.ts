import type { Event } from '../log/event.js';
import { fieldsOf, isObject, type JsonObject } from './json.js';
import { noteFact } from './note-facts.js';
import { partMarker } from './part-marker.js';

/** Any other field of a deleted note is dropped, since one that is new to us may hold its text too. */
const KEPT = new Set(['id', 'created_at', 'origin', 'status', 'group_id']);
const BLANKED = new Set(['summary', 'content']);
const ONLY_NUMBERS = /^\([\d\s/,p.–-]+\)\s*$/;

/** The notes that an event deletes, as the folds see it. */
export function deletedIn(event: Event): number[] {
  try {
    const fact = event.type === 'note.deleted' ? noteFact(event) : undefined;
    return fact?.kind === 'deleted' ? fact.ids : [];
  } catch {
    return [];
  }
}

/** The marker stays, since it still tells how many parts the upload has. */
function markerOf(title: unknown): string {
  const marker = typeof title === 'string' && partMarker(title);
  if (!marker) return '';
  const written = title.slice(title.lastIndexOf('('));
  return ONLY_NUMBERS.test(written) ? written : `(${marker.part}/${marker.total})`;
}

function blank(note: JsonObject): JsonObject {
  const blanked: JsonObject = {};
  for (const [name, value] of Object.entries(note)) {
    if (KEPT.has(name)) blanked[name] = value;
    else if (BLANKED.has(name)) blanked[name] = '';
    else if (name === 'title') blanked[name] = markerOf(value);
  }
  return blanked;
}

/** The event without the text of these notes; undefined if it has none. Its signature is dropped with the text. */
export function withoutText(event: Event, deleted: ReadonlySet<number>): Event | undefined {
  if (event.kind !== 'notes' || !event.type.startsWith('note.')) return undefined;
  const fields = fieldsOf(event.body);
  const { data } = fields;
  if (!isObject(data)) return undefined;
  const isDeleted = (note: unknown): note is JsonObject =>
    isObject(note) && typeof note.id === 'number' && deleted.has(note.id);

  const items: unknown[] = Array.isArray(data.items) ? data.items : [];
  let blanked: JsonObject;
  if (items.some(isDeleted))
    blanked = { ...data, items: items.map((item) => (isDeleted(item) ? blank(item) : item)) };
  else if (isDeleted(data)) blanked = blank(data);
  else return undefined;
  if (JSON.stringify(blanked) === JSON.stringify(data)) return undefined;

  const headers = Object.entries(event.headers).filter(([name]) => !name.endsWith('-signature'));
  const body = Buffer.from(JSON.stringify({ ...fields, data: blanked }));
  return { ...event, headers: Object.fromEntries(headers), body };
}
