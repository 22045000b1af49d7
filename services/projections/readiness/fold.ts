import { titledIn, type NoteFact } from '../../../lib/providers/note-facts.js';
import { partMarker } from '../../../lib/providers/part-marker.js';
import { applyCreation, applyVerdict } from '../note-rules.js';
import type { Rows } from '../rows.js';
import { partStatus } from './group.js';
import type { GroupRow, Marker, PartRow, TrackedNote } from './tables.js';

/** A fact, with its group's key in the store. */
export interface Sighting {
  fact: NoteFact;
  group: { key: string; id: string } | undefined;
  /** Imported history changes groups without announcing them. */
  imported: boolean;
}

/** Everything that a batch's facts can touch. */
export interface Readiness {
  notes: Rows<number, TrackedNote>;
  /** A note is normally part of one group or none, but nothing stops events from naming several. */
  partsOf: Map<TrackedNote, PartRow[]>;
  groups: Rows<string, GroupRow>;
}

export interface Touched {
  parts: Set<PartRow>;
  /** The groups that an event which was not imported is about. */
  news: Set<GroupRow>;
}

function greater(a: number | null, b: number | null): number | null {
  return a === null || (b !== null && b > a) ? b : a;
}

/** Returns whether `marker` was raised. */
function raise(marker: Marker, { part, total }: Marker): boolean {
  if (total === null || part === null) return false;
  if (total < (marker.total ?? 0) || (total === marker.total && part <= (marker.part ?? 0))) return false;
  marker.part = part;
  marker.total = total;
  return true;
}

/** Applies the facts in place. */
export function fold({ notes, partsOf, groups }: Readiness, sightings: Sighting[]): Touched {
  const touched: Touched = { parts: new Set(), news: new Set() };
  for (const { fact, group: named, imported } of sightings) {
    const { source } = fact;
    for (const { id, title } of titledIn(fact)) {
      const note = notes.at(source, id);
      const parts = partsOf.get(note) ?? [];
      const marker = partMarker(title);
      const before = partStatus(note);

      if (!named) {
        if (marker) raise(note, marker);
        note.last_event_at = greater(note.last_event_at, fact.at);
      } else if (!parts.some(({ group_key }) => group_key === named.key)) {
        const part: PartRow = { source, id, group_key: named.key, part: null, total: null };
        parts.push(part);
        partsOf.set(note, parts);
        touched.parts.add(part);
        const group = groups.at(source, named.key);
        group.group_id = named.id;
        group[before]++;
      }

      if (fact.kind === 'created') applyCreation(note, fact);
      else if (fact.kind === 'verdict') applyVerdict(note, fact);
      else note.deleted = 1;

      for (const part of parts) {
        const group = groups.at(source, part.group_key);
        group[before]--;
        group[partStatus(note)]++;
        if (raise(part, note)) touched.parts.add(part);
        if (part.group_key === named?.key) {
          if (marker && raise(part, marker)) touched.parts.add(part);
          group.last_event_at = greater(group.last_event_at, fact.at);
        }
        group.last_event_at = greater(group.last_event_at, note.last_event_at);
        group.expected = greater(group.expected, part.total);
        if (!imported) touched.news.add(group);
      }
    }
  }
  return touched;
}
