import { expect, test } from 'vitest';
import { nameOf, runsOf, slotsOf } from '../../services/console/app/views/uploads/slots.js';

function strip(numbers: (number | null)[], expected: number | null): string[] {
  const parts = numbers.map((part, n) => ({ id: 100 + n, part, status: 'ready' as const }));
  const missing = Math.max((expected ?? 0) - parts.length, 0);
  return runsOf(slotsOf(parts, expected, missing)).map((run) => `${nameOf(run)} ${run.status}`);
}

test('missing parts stand in their places, whatever the order of the ids', () => {
  expect(strip([4, 2, 3], 7)).toEqual(['Part 1 missing', 'Parts 2–4 ready', 'Parts 5–7 missing']);
});

test('no number is called missing while a part without one could be it', () => {
  expect(strip([1, null], 4)).toEqual(['Part 1 ready', 'Note 101 ready', '2 more missing']);
  expect(strip([1, null], 2)).toEqual(['Part 1 ready', 'Note 101 ready']);
});

test('parts that no title numbers are named by their notes', () => {
  expect(strip([null], null)).toEqual(['Note 100 ready']);
});
