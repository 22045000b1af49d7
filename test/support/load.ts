import { setTimeout as delay } from 'node:timers/promises';
import type { NotesEvent } from './events.js';
import type { Sender } from './sender.js';
import { repeatDuring } from './wait.js';
import { seededWorkload } from './workload.js';

export interface LoadOptions {
  /** Deliveries sent at once, every `pauseMs`. */
  burst?: number;
  pauseMs?: number;
}

/**
 * Keeps a seeded workload flowing while `work` runs, and returns the deliveries, all acknowledged. `work` sees
 * the list as it grows.
 */
export async function underLoad(
  sender: Sender,
  work: (acknowledged: NotesEvent[]) => Promise<unknown>,
  { burst = 8, pauseMs = 40 }: LoadOptions = {},
): Promise<NotesEvent[]> {
  const acknowledged: NotesEvent[] = [];
  const workload = seededWorkload({ seed: 1 });
  await repeatDuring(
    () => work(acknowledged),
    async () => {
      const events = Array.from({ length: burst }, () => workload.next().value as NotesEvent);
      await sender.deliver(events, { concurrency: burst });
      acknowledged.push(...events);
      await delay(pauseMs);
    },
  );
  return acknowledged;
}
