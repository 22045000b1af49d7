import { setTimeout } from 'node:timers/promises';

const PAUSE_MS = 75;

/** Tries `attempt` until it succeeds. A failure that comes after `ms` is the last. */
export async function retryFor<Result>(ms: number, attempt: () => Promise<Result>): Promise<Result> {
  for (const deadline = Date.now() + ms; ; await setTimeout(PAUSE_MS)) {
    try {
      return await attempt();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}
