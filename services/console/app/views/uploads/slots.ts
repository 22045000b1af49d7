import { sum } from '../../../../../lib/collections.js';
import type { Part, PartStatus } from '../../api/types.js';

/** One known part, or a run of missing ones, so that a claimed total of a billion costs nothing. */
export interface Slot {
  status: PartStatus | 'missing';
  /** The first part's number; null if no title gave it. */
  from: number | null;
  count: number;
  noteId?: number;
}

/**
 * An upload's parts in order. Missing parts get their numbers only where the gaps between the known numbers
 * add up to them; otherwise nobody can tell which they are, and they go last.
 */
export function slotsOf(parts: Part[], expected: number | null, missing: number): Slot[] {
  const known = parts.map(({ id, part, status }): Slot => ({ status, from: part, count: 1, noteId: id }));
  const numbers = [...new Set(parts.flatMap(({ part }) => part ?? []))].sort((a, b) => a - b);
  const gaps = [...numbers, (expected ?? 0) + 1]
    .map((number, n): Slot => {
      const from = (numbers[n - 1] ?? 0) + 1;
      return { status: 'missing', from, count: number - from };
    })
    .filter(({ count }) => count > 0);
  const explained = sum(gaps.map(({ count }) => count)) === missing;
  const unnumbered: Slot[] = missing > 0 ? [{ status: 'missing', from: null, count: missing }] : [];
  const place = ({ from }: Slot): number => from ?? Number.MAX_SAFE_INTEGER;
  return [...known, ...(explained ? gaps : unnumbered)].sort((a, b) => place(a) - place(b));
}

/** Joins neighbours of one status. */
export function runsOf(slots: Slot[]): Slot[] {
  const runs: Slot[] = [];
  for (const slot of slots) {
    const last = runs.at(-1);
    const continues =
      last?.status === slot.status && last.from !== null && last.from + last.count === slot.from;
    if (continues) last.count += slot.count;
    else runs.push({ ...slot });
  }
  return runs;
}

export function nameOf({ from, count, noteId }: Slot): string {
  if (from === null) return noteId === undefined ? `${count} more` : `Note ${noteId}`;
  return count === 1 ? `Part ${from}` : `Parts ${from}–${from + count - 1}`;
}
