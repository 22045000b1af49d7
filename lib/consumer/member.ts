import sql from 'sql-template-tag';
import { Bell } from '../async/bell.js';
import type { Follower } from '../log/event-log.js';
import { Backfill } from './backfill.js';
import { commit } from './commit.js';
import type { Consumer, Runtime } from './consumer.js';
import type { FirstCopies } from './event-index.js';
import { feedOf, type Asking } from './feed.js';
import { describeGaps, gapsOf } from './gaps.js';
import { behind, rebuildIfOutdated } from './generations.js';
import { loadGenerations, type Generation, type Generations } from './progress.js';
import { StandIn } from './stand-in.js';

const IDLE_MS = 500;
const GAP_RECHECK_MS = 1000;
/** A member that has not heard from the log for this long cannot know that it is still the same log. */
const TRUST_MS = 3000;

/** One process's share of a consumer: its partitions of the live generation, and of any rebuild. */
export class Member<Fact> {
  /** The gap that has stopped it. */
  gap: string | undefined;
  /** As of the last commit. They may be stale, which costs a wasted read and never a wrong write. */
  #generations: Generations | undefined;
  #trustedUntil = 0;
  /** The live generation has a backlog, or may have. What is being served catches up before any rebuild goes on. */
  #isBehind = true;
  readonly #backfill: Backfill;
  readonly #standIn: StandIn;

  constructor(
    private readonly runtime: Runtime,
    private readonly consumer: Consumer<Fact>,
    private readonly follower: Follower,
  ) {
    this.#backfill = new Backfill(runtime);
    this.#standIn = new StandIn(runtime, consumer.name, follower);
  }

  /** Gives its partitions to the other members. */
  async leave(): Promise<void> {
    feedOf(this.runtime).leave(this.follower);
    await Promise.all([this.#standIn.stop(), this.follower.close()]);
  }

  /** One live batch and one batch of any rebuild. Returns whether it committed something. */
  async step(signal: AbortSignal): Promise<boolean> {
    const known = this.#generations;
    const trusted = Date.now() < this.#trustedUntil;
    // Both are restored only by a step that ends well.
    this.#generations = undefined;
    this.#trustedUntil = 0;
    let generations = known ?? (await loadGenerations(this.runtime.store, this.consumer.name));
    const { live, building } = generations;
    const { version } = this.consumer;
    if (building && live.version < version && building.version < version) {
      // In an upgrade, an API of the older release has put its own rebuild in the place of ours.
      await rebuildIfOutdated(this.runtime.store, this.consumer);
      return false;
    }
    const suspect =
      building?.problem != null || live.progress.all().some(({ rewind_to }) => rewind_to !== null);
    if (!trusted || suspect) await this.#lookForGaps(generations);
    if (this.gap !== undefined) {
      await new Bell().wait(GAP_RECHECK_MS, signal);
      return false;
    }

    const trustedUntil = Date.now() + TRUST_MS;
    const rebuilding = this.#rebuildable(generations).length > 0 || this.#canSwap(generations);
    const waitMs = rebuilding && !this.#isBehind ? 0 : IDLE_MS;
    const news = await this.#poll(live, { waitMs, trustedUntil, signal });
    if (news.some(({ slice }) => slice.outside)) return false;
    if (news.length > 0) generations = await commit(this.runtime, this.consumer, news);

    this.#isBehind = news.some(({ slice }) => slice.cut);
    const history = this.#isBehind ? [] : await this.#readHistory(generations, news);
    if (history.some(({ slice }) => slice.outside)) return false;
    if (history.length > 0 || this.#canSwap(generations)) {
      generations = await commit(this.runtime, this.consumer, history);
    }

    if (generations.live.generation !== live.generation) {
      this.runtime.logger.info({ generation: generations.live.generation }, 'a rebuilt generation is live');
    }
    const committed = news.length + history.length > 0;
    if (committed) this.#generations = generations;
    this.#trustedUntil = trustedUntil;
    return committed;
  }

  #poll(live: Generation, wait: Omit<Asking, 'follower' | 'offsets'>): Promise<FirstCopies[]> {
    // Another version's tables are never folded: they serve frozen until the rebuild replaces them.
    const partitions = live.version === this.consumer.version ? this.#standIn.partitions() : [];
    const offsets = new Map(partitions.map((partition) => [partition, live.progress.next(partition)]));
    if (offsets.size > 0) this.follower.report(offsets);
    return feedOf(this.runtime).next({ follower: this.follower, offsets, ...wait });
  }

  #isOurs(building: Generation | undefined): building is Generation {
    return building?.version === this.consumer.version && building.problem === null;
  }

  #canSwap(generations: Generations): boolean {
    return this.#isOurs(generations.building) && behind(generations).length === 0;
  }

  #rebuildable(generations: Generations): number[] {
    const owned = this.#standIn.partitions();
    return this.#isOurs(generations.building)
      ? behind(generations).filter((each) => owned.includes(each))
      : [];
  }

  #readHistory(generations: Generations, news: FirstCopies[]): Promise<FirstCopies[]> {
    const { live, building } = generations;
    const ranges = this.#rebuildable(generations).map((partition) => ({
      partition,
      from: building?.progress.next(partition) ?? 0,
      to: live.progress.next(partition),
    }));
    return this.#backfill.next(ranges, news);
  }

  /** A gap in the live generation stops the consumer. One that only a rebuild meets holds up just the rebuild. */
  async #lookForGaps({ live, building }: Generations): Promise<void> {
    const { log, store, logger } = this.runtime;
    const { name } = this.consumer;
    this.#backfill.forget();
    const described = async (generation: Generation): Promise<string | undefined> => {
      const gaps = await gapsOf(this.runtime, generation);
      return gaps.length > 0 ? describeGaps(log, name, gaps) : undefined;
    };

    const gap = await described(live);
    if (gap !== undefined && gap !== this.gap) logger.error(gap);
    this.gap = gap;
    if (!building) return;
    const problem = (await described(building)) ?? null;
    if (problem === building.problem) return;
    if (problem !== null) logger.error(`the rebuild has stopped: ${problem}`);
    building.problem = problem;
    await store.transaction((tx) =>
      tx.run(sql`update generations set problem = ${problem}
        where consumer = ${name} and generation = ${building.generation} and live = 0`),
    );
  }
}
