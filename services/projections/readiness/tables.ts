import type { Table } from '../../../lib/store/table.js';
import { noteStateColumns, type NoteKey, type NoteState } from '../note-rules.js';

/** The greatest title marker seen, by total and then by part. */
export interface Marker {
  part: number | null;
  total: number | null;
}

/** Its marker and time are from events that named no group. They count for every group that it joins. */
export interface TrackedNote extends NoteState, Marker {
  last_event_at: number | null;
}

export const trackedNotes: Table<TrackedNote> = {
  name: 'readiness_notes',
  columns: { ...noteStateColumns, part: 'int?', total: 'int?', last_event_at: 'real?' },
  key: ['source', 'id'],
};

export interface PartRow extends NoteKey, Marker {
  group_key: string;
}

export const parts: Table<PartRow> = {
  name: 'readiness_parts',
  columns: { source: 'text', id: 'int', group_key: 'text', part: 'int?', total: 'int?' },
  key: ['source', 'id', 'group_key'],
  indexes: ['(source, group_key, id)'],
};

/** The counts are kept as parts change, so a part costs the same in an upload of any size. */
export interface GroupRow {
  source: string;
  group_key: string;
  group_id: string;
  state: string;
  expected: number | null;
  ready: number;
  failed: number;
  pending: number;
  deleted: number;
  /** The latest envelope timestamp of any event about it. */
  last_event_at: number | null;
  /** The same in a form that can order a list: whole, and zero for none. */
  active_at: number;
}

export const groups: Table<GroupRow> = {
  name: 'readiness_groups',
  columns: {
    source: 'text',
    group_key: 'text',
    group_id: 'text',
    state: 'text',
    expected: 'int?',
    ready: 'int',
    failed: 'int',
    pending: 'int',
    deleted: 'int',
    last_event_at: 'real?',
    active_at: 'int',
  },
  key: ['source', 'group_key'],
  indexes: [
    '(source, state, group_key, active_at)',
    '(source, active_at, group_key)',
    '(source, state, active_at, group_key)',
  ],
};

/** How many groups are in a state, kept so that the answer costs the same however many there are. */
export interface StateCount {
  source: string;
  state: string;
  count: number;
}

export const stateCounts: Table<StateCount> = {
  name: 'readiness_counts',
  columns: { source: 'text', state: 'text', count: 'int' },
  key: ['source', 'state'],
};

/** The last word on each group. It outlives the generations, so a rebuild does not make us say it again. */
export interface Announcement {
  source: string;
  group_key: string;
  state: string;
  ready: number;
  revision: number;
}

export const announcements: Table<Announcement> = {
  name: 'announcements',
  columns: { source: 'text', group_key: 'text', state: 'text', ready: 'int', revision: 'int' },
  key: ['source', 'group_key'],
};
