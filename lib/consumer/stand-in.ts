import { Bell } from '../async/bell.js';
import { supervise, type Loop } from '../async/supervise.js';
import type { Follower } from '../log/event-log.js';
import type { Runtime } from './consumer.js';
import { behind } from './generations.js';
import { loadGenerations } from './progress.js';

const LOOK_EVERY_MS = 2000;
/** After this a partition is left to its owner again, and taken anew if it still stands. */
const STAND_IN_MS = 10_000;

/**
 * Finds the other members' partitions on which nobody works. The group cannot: it keeps a dead member for a
 * session or more, and for ever one that heartbeats but cannot reach the store. If the owner was only slow, the
 * conditional checkpoint decides between the two.
 */
export class StandIn {
  /** At the last look, the checkpoints of each partition that had work waiting. */
  #waiting = new Map<number, string>();
  readonly #takenUntil = new Map<number, number>();
  readonly #loop: Loop;

  constructor(
    private readonly runtime: Runtime,
    private readonly consumer: string,
    private readonly follower: Follower,
  ) {
    // The consumer's own loop already says when the log or the store is away.
    this.#loop = supervise(runtime.logger.child({}, { level: 'silent' }), async (signal) => {
      await new Bell().wait(LOOK_EVERY_MS, signal);
      if (!signal.aborted) await this.#look();
    });
  }

  /** The member's own partitions, and those for which it stands in. */
  partitions(): number[] {
    const { own, others } = this.follower.partitions();
    return [...own, ...others.filter((partition) => Date.now() < (this.#takenUntil.get(partition) ?? 0))];
  }

  stop(): Promise<void> {
    return this.#loop.stop();
  }

  async #look(): Promise<void> {
    const { log, store, logger } = this.runtime;
    const before = this.#waiting;
    // A look that fails has met an outage, in which the owner could not work either.
    this.#waiting = new Map();
    const { others } = this.follower.partitions();
    if (others.length === 0) return;

    const [bounds, generations] = await Promise.all([log.bounds(), loadGenerations(store, this.consumer)]);
    const { live, building } = generations;
    const rebuilding = behind(generations);
    for (const { partition, end } of bounds.filter((each) => others.includes(each.partition))) {
      if (live.progress.next(partition) >= end && !rebuilding.includes(partition)) continue;
      this.#waiting.set(partition, `${live.progress.next(partition)} ${building?.progress.next(partition)}`);
    }
    const working = this.partitions();
    const stalled = [...this.#waiting]
      .filter(([partition, at]) => before.get(partition) === at && !working.includes(partition))
      .map(([partition]) => partition);
    for (const partition of stalled) this.#takenUntil.set(partition, Date.now() + STAND_IN_MS);
    if (stalled.length > 0) logger.info({ partitions: stalled }, 'standing in for a member that has stalled');
  }
}
