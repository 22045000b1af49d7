// The read models as a function of the whole set of events. It is written to be plainly right rather than
// incremental, and imports nothing from the product.
import type { Note, NotesEvent, Status } from './events.js';

export interface Group {
  group_id: string;
  state: 'deleted' | 'pending' | 'ready' | 'failed' | 'partial';
  expected: number | null;
  ready: number;
  failed: number;
  pending: number;
  deleted: number;
  missing: number;
}

export interface Part {
  id: number;
  part: number | null;
  status: Status | 'deleted';
}

export interface Deletion {
  id: number;
  deleted_at: string;
}

export interface ReadModels {
  notes: Note[];
  groups: Record<string, Group & { parts: Part[] }>;
  deletions: Deletion[];
}

/** What one event says about one note. */
interface Mention {
  eventId: string;
  type: string;
  at: number;
  group: string | null;
  title: string | null;
  note?: Note;
}

function mentionsByNote(events: Iterable<NotesEvent>): [number, Mention[]][] {
  const seen = new Set<string>();
  const byNote = new Map<number, Mention[]>();
  for (const { id: eventId, body } of events) {
    if (seen.has(eventId) || body.type === 'webhook.ping') continue;
    seen.add(eventId);
    const note = body.type === 'note.created' ? body.data : undefined;
    const shared = { eventId, type: body.type, at: Date.parse(body.timestamp), note };
    for (const { id, title = null } of body.type === 'note.created' ? [body.data] : body.data.items) {
      byNote.set(id, [...(byNote.get(id) ?? []), { ...shared, group: body.data.group_id ?? null, title }]);
    }
  }
  return [...byNote].sort(([a], [b]) => a - b);
}

function latestCreation(mentions: Mention[]): Note | undefined {
  return mentions
    .filter(({ note }) => note)
    .sort((a, b) => a.at - b.at || (a.eventId < b.eventId ? -1 : 1))
    .at(-1)?.note;
}

function timesOf(mentions: Mention[], type: string): number[] {
  return mentions.filter((mention) => mention.type === type).map(({ at }) => at);
}

function statusOf(mentions: Mention[]): Status {
  const [readyAt, failedAt] = [timesOf(mentions, 'note.ready'), timesOf(mentions, 'note.failed')];
  if (readyAt.length + failedAt.length === 0) return latestCreation(mentions)?.status ?? 'pending';
  return Math.max(...readyAt) >= Math.max(...failedAt) ? 'ready' : 'failed';
}

function markersFor(group: string, mentions: Mention[]): { part: number; total: number }[] {
  return mentions
    .filter((mention) => mention.group === group || mention.group === null)
    .map(({ title }) => /\((\d+)\/(\d+)(?:, p\.[^()]*)?\)$/.exec(title ?? ''))
    .map((match) => ({ part: Number(match?.[1]), total: Number(match?.[2]) }))
    .filter(({ part, total }) => 1 <= part && part <= total);
}

function summarise(group_id: string, parts: Part[], totals: number[]): Group {
  const count = (status: Part['status']): number => parts.filter((part) => part.status === status).length;
  const [ready, failed, pending, deleted] = [
    count('ready'),
    count('failed'),
    count('pending'),
    count('deleted'),
  ];
  const expected = totals.length > 0 ? totals.reduce((a, b) => Math.max(a, b)) : null;
  const missing = Math.max(0, (expected ?? 0) - parts.length);
  let state: Group['state'] = 'partial';
  if (deleted === parts.length) state = 'deleted';
  else if (pending > 0 || missing > 0) state = 'pending';
  else if (failed === 0) state = 'ready';
  else if (ready === 0) state = 'failed';
  return { group_id, state, expected, ready, failed, pending, deleted, missing };
}

/** What one source's read models must be after these events. A note's markers must agree on its part number. */
export function referenceModel(events: Iterable<NotesEvent>): ReadModels {
  const models: ReadModels = { notes: [], groups: {}, deletions: [] };
  const members = new Map<string, { parts: Part[]; totals: number[] }>();
  for (const [id, mentions] of mentionsByNote(events)) {
    const deletedAt = timesOf(mentions, 'note.deleted');
    const status = deletedAt.length > 0 ? 'deleted' : statusOf(mentions);
    const note = latestCreation(mentions);
    if (status === 'deleted') {
      models.deletions.push({ id, deleted_at: new Date(Math.min(...deletedAt)).toISOString() });
    } else if (note) {
      models.notes.push({ ...note, status });
    }
    for (const group of new Set(mentions.map((mention) => mention.group))) {
      if (group === null) continue;
      const markers = markersFor(group, mentions);
      const member = members.get(group) ?? { parts: [], totals: [] };
      member.parts.push({ id, part: markers[0]?.part ?? null, status });
      member.totals.push(...markers.map(({ total }) => total));
      members.set(group, member);
    }
  }
  for (const [group, { parts, totals }] of members) {
    models.groups[group] = { ...summarise(group, parts, totals), parts };
  }
  return models;
}

/** What `/upload-counts` must say of groups in these states, apart from how many are stuck. */
export function referenceCounts(states: string[]): Record<string, number> {
  const counts: Record<string, number> = { pending: 0, ready: 0, partial: 0, failed: 0, deleted: 0 };
  for (const state of states) counts[state]!++;
  return counts;
}
