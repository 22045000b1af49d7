import type { Findings } from '../findings.js';
import type { Provider } from '../provider.js';
import type { Rig } from '../rig.js';
import type { Subscriber } from '../subscribers/subscriber.js';
import type { Timeline } from '../timeline.js';
import type { Watch } from '../watch.js';

export const RECOVERY_LIMIT_MS = 30_000;

/** All that a run leaves to the checker, which imports nothing from the product. */
export interface Evidence {
  seed: number;
  rig: Rig;
  provider: Provider;
  subscribers: Subscriber[];
  watch: Watch;
  timeline: Timeline;
  findings: Findings;
  recovery: Recovery;
}

export interface Slowest {
  ms: number;
  faults: string[];
}

/** Times each event's way to each output, less the time that something on that way was under a fault. */
export class Recovery {
  readonly slowest: Record<string, Slowest> = {};

  constructor(
    private readonly timeline: Timeline,
    private readonly findings: Findings,
  ) {}

  /** `parts` are what `output` depends on. */
  meter(output: string, parts: string[]): (what: string, from: number, to: number) => void {
    const healthyTime = this.timeline.healthyTime(parts);
    const slowest = (this.slowest[output] ??= { ms: 0, faults: [] });
    return (what, from, to) => {
      if (to - from <= Math.min(slowest.ms, RECOVERY_LIMIT_MS)) return;
      const ms = healthyTime(from, to);
      if (ms > slowest.ms)
        Object.assign(slowest, { ms, faults: this.timeline.faultsBetween(parts, from, to) });
      if (ms > RECOVERY_LIMIT_MS) {
        this.findings.add(
          `${output} recovered late`,
          `${what}, due at ${new Date(from).toISOString()}: ${ms} ms`,
        );
      }
    };
  }
}
