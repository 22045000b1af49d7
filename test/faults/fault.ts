import { setTimeout as delay } from 'node:timers/promises';
import { waitFor } from '../support/wait.js';
import type { Findings } from './findings.js';
import type { Node } from './node.js';
import type { Provider } from './provider.js';
import type { Random } from './random.js';
import { apiOf, PROJECTIONS, runnable, type Rig } from './rig.js';
import type { Subscriber } from './subscribers/subscriber.js';
import type { Timeline } from './timeline.js';

export interface Scene {
  rig: Rig;
  subscribers: Subscriber[];
  provider: Provider;
  timeline: Timeline;
  random: Random;
  findings: Findings;
  /** Marks these parts as faulty while `work` runs. Recovery is timed from its end. */
  during(parts: string[], work: () => Promise<unknown>): Promise<void>;
  /** Runs `work` once no other fault holds one of these targets. Faults on other targets overlap with it. */
  holding(targets: string[], work: () => Promise<unknown>): Promise<void>;
  /** Counts something that the fault was seen to achieve. */
  saw(what: string): void;
}

export interface Fault {
  name: string;
  /** How many times it comes in one pass through the catalogue. */
  weight: number;
  /**
   * It comes once, at the start of the run, with no other fault beside it. This is for faults that copy or read
   * everything stored so far, which would take minutes later on, and for those that another fault would hide.
   */
  alone?: boolean;
  /** What this machine lacks for it, if anything. It is then skipped. */
  lacks?: string;
  inject(scene: Scene): Promise<void>;
}

/** How long a fault lasts. This sleep is the fault itself, and waits for nothing. */
export const lasting = ({ random }: Scene, leastSeconds: number, mostSeconds: number): Promise<void> =>
  delay(random.between(leastSeconds * 1000, mostSeconds * 1000));

export const nodeWith = ({ rig, random }: Scene, service: string): Node =>
  random.pick(rig.nodes.filter(({ services }) => services.includes(service)));

/** `kill -9`. The fault ends when the process is launched again, so its start counts as recovery. */
export async function killAndStart(scene: Scene, node: Node, { midBatch = false } = {}): Promise<void> {
  await scene.during(node.services, async () => {
    if (midBatch && (await node.freezeMidBatch())) scene.saw('kills inside a transaction');
    await node.kill();
    await lasting(scene, 0, 1);
  });
  await node.start();
}

export const killMidRebuild: Fault = {
  name: 'kill -9 mid-rebuild',
  weight: 1,
  async inject(scene) {
    const projection = scene.random.pick(runnable(scene.rig.bin, PROJECTIONS));
    const node = nodeWith(scene, projection);
    await scene.holding([node.name], async () => {
      const { generation } = await waitFor('a rebuild to be accepted', () =>
        apiOf(scene.rig).post<{ generation: number }>(`/projections/${projection}/rebuild`),
      );
      // The API may be in the frozen process. The generation before this one is dropped at the swap.
      const building = `select 1 from checkpoints where consumer = '${projection}' and generation = ${generation - 1}`;
      await scene.during(node.services, async () => {
        await node.freezeMidBatch();
        if ((await scene.rig.query(building).catch(() => [])).length > 0) scene.saw('kills during a rebuild');
        await node.kill();
      });
      await node.start();
    });
  },
};

export const failSubscriber: Fault = {
  name: 'subscriber answers 503',
  weight: 1,
  inject: (scene) =>
    scene.holding(['subscribers'], () =>
      scene.during(['subscribers'], async () => {
        const subscriber = scene.random.pick(scene.subscribers);
        subscriber.failing = true;
        subscriber.cutConnections();
        await lasting(scene, 1, 3);
        subscriber.failing = false;
      }),
    ),
};
