import { loadavg } from 'node:os';
import { setTimeout as delay } from 'node:timers/promises';
import type { Findings } from './findings.js';
import { apiOf, type Rig } from './rig.js';
import type { Subscriber } from './subscriber.js';

const CHECKPOINTS = `select consumer, log_partition, next_offset
  from checkpoints join generations using (consumer, generation) where live = 1`;

/** Watches the system while the faults go on, so that recovery is timed without a pause after each. */
export class Watch {
  /** The most records that any consumer or subscriber was last seen to be behind. */
  behind = 0;
  /** Tells a starved machine from a slow recovery. */
  highestLoad = 0;
  /** When the API answered. */
  readonly apiAnswers: number[] = [Date.now()];
  private readonly steps = new Map<string, { next: number; at: number }[]>();
  private watching = true;
  private readonly loops: Promise<unknown>;

  constructor(
    private readonly rig: Rig,
    private readonly subscribers: Subscriber[],
    findings: Findings,
  ) {
    this.loops = Promise.all([
      this.every(250, () => this.readCheckpoints()),
      this.every(1000, () => this.askApi()),
      this.every(1000, async () => (this.highestLoad = Math.max(this.highestLoad, loadavg()[0]!))),
      this.every(250, async () => rig.nodes.forEach((node) => node.noticeCrash(findings))),
    ]);
  }

  /** When a consumer was first seen to have committed this record. */
  passedAt(consumer: string, partition: number, offset: number): number | undefined {
    const steps = this.steps.get(`${consumer} ${partition}`) ?? [];
    let [low, high] = [0, steps.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (steps[middle]!.next > offset) high = middle;
      else low = middle + 1;
    }
    return steps[low]?.at;
  }

  async stop(): Promise<void> {
    this.watching = false;
    await this.loops;
  }

  /** A look that fails has met a fault, and the next one shows how long that lasted. */
  private async every(ms: number, look: () => Promise<unknown>): Promise<void> {
    for (let last = false; !last; last || (await delay(ms))) {
      last = !this.watching;
      await look().catch(() => undefined);
    }
  }

  private async readCheckpoints(): Promise<void> {
    type Row = { consumer: string; log_partition: number; next_offset: number };
    for (const { consumer, log_partition, next_offset } of await this.rig.query<Row>(CHECKPOINTS)) {
      const key = `${consumer} ${log_partition}`;
      const steps = this.steps.get(key) ?? [];
      const next = Number(next_offset);
      if (next > (steps.at(-1)?.next ?? 0)) steps.push({ next, at: Date.now() });
      this.steps.set(key, steps);
    }
  }

  private async askApi(): Promise<void> {
    const api = apiOf(this.rig);
    const { consumers } = await api.status();
    this.apiAnswers.push(Date.now());
    const backlogs = await Promise.all(this.subscribers.map((subscriber) => subscriber.backlog(api)));
    this.behind = Math.max(...consumers.map(({ lag }) => lag), ...backlogs);
  }
}
