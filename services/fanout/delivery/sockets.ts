import { existsSync, readFileSync } from 'node:fs';
import { sum } from '../../../lib/collections.js';

/** Bounds their memory too, where the system allows far more. */
const MOST_SOCKETS = 16_384;
/** Linux alone tells a process its limit on open files. Elsewhere, that of macOS is assumed. */
const LIMITS = '/proc/self/limits';
const USUAL_OPEN_FILES = 10_240;

/** How many sockets deliveries may have: half of the process's files, so that ingest and the store keep the rest. */
export function socketBudget(): number {
  const limits = existsSync(LIMITS) ? readFileSync(LIMITS, 'utf8') : '';
  const openFiles = Number(/^Max open files +(\d+)/m.exec(limits)?.[1] ?? USUAL_OPEN_FILES);
  return Math.min(Math.floor(openFiles / 2), MOST_SOCKETS);
}

/**
 * The most sockets that one subscription may have, so that all of them at once stay within the budget. It follows
 * from what they ask for and never from how they behave, so those that hang can take none from the others.
 * It is at least one, and a power of two so that it seldom changes.
 */
export function socketsEach(wanted: number[], budget: number): number {
  if (sum(wanted) <= budget) return Infinity;
  let each = 2 ** Math.floor(Math.log2(budget));
  while (each > 1 && sum(wanted.map((count) => Math.min(count, each))) > budget) each /= 2;
  return each;
}
