import { setTimeout as delay } from 'node:timers/promises';
import type { Fault, Scene } from './fault.js';
import type { Random } from './random.js';
import type { Timeline } from './timeline.js';

/** A target is left alone for this long after a fault, so that work gets done between two. */
const REST_MS = 1500;

export interface Planned {
  fault: Fault;
  /** From the start of the run. It waits longer if another fault holds its target. */
  atMs: number;
  random: Random;
}

/** Deals from a shuffled deck, pass after pass, so that every kind comes its share of times. */
export function plan(faults: Fault[], count: number, spanMs: number, random: Random): Planned[] {
  const once = () => random.shuffled(faults);
  const again = () => random.shuffled(faults.flatMap((fault) => Array<Fault>(fault.weight - 1).fill(fault)));
  const dealt: Fault[] = [];
  // A pass that is cut short has had each kind once before any kind twice.
  while (dealt.length < count) {
    dealt.push(...random.shuffled([...once(), ...again()].slice(0, count - dealt.length)));
  }
  return dealt.map((fault, index) => ({
    fault,
    atMs: ((index + 0.25 + random.next() / 2) * spanMs) / count,
    random: random.fork(),
  }));
}

/** Carries out a plan, and counts what it did. */
export class Injector {
  readonly done: Record<string, number> = {};
  readonly seen: Record<string, number> = {};
  private readonly free = new Map<string, Promise<unknown>>();

  constructor(
    private readonly stage: Pick<Scene, 'rig' | 'subscribers' | 'findings'>,
    private readonly timeline: Timeline,
    private readonly note: (line: string) => void,
  ) {}

  get count(): number {
    return Object.values(this.done).reduce((sum, each) => sum + each, 0);
  }

  async carryOut(planned: Planned[]): Promise<void> {
    await Promise.all(
      planned.map((each, index) => delay(each.atMs).then(() => this.inject(each, index + 1))),
    );
  }

  private inject({ fault, random }: Planned, number: number): Promise<void> {
    const label = `#${number} ${fault.name}`;
    const scene: Scene = {
      ...this.stage,
      random,
      during: async (parts, work) => {
        this.note(`${label}: ${parts.join(', ')} out`);
        await this.timeline.during(label, parts, work);
        this.note(`${label}: ${parts.join(', ')} back`);
      },
      holding: (targets, work) => this.holding(targets, work),
      saw: (what) => void (this.seen[what] = (this.seen[what] ?? 0) + 1),
    };
    return this.stage.findings.attempt(`could not carry out: ${fault.name}`, async () => {
      await fault.inject(scene);
      this.done[fault.name] = (this.done[fault.name] ?? 0) + 1;
    });
  }

  private async holding(targets: string[], work: () => Promise<unknown>): Promise<void> {
    const turn = Promise.all(targets.map((target) => this.free.get(target))).then(work);
    const rested = turn.catch(() => undefined).then(() => delay(REST_MS));
    for (const target of targets) this.free.set(target, rested);
    await turn;
  }
}
