import { setTimeout } from 'node:timers/promises';
import { waitFor } from '../../support/wait.js';
import { compare, cpuMicroseconds, PEAK_RSS, peakRssMegabytes } from '../measure.js';
import { withCleanUp, type Context, type Table } from '../suite.js';
import { BACK_ENDS, wholeHooklog } from '../whole.js';

const READY = 'ready after ms';
const IDLE = 'idle % of a core';
/** Lets the collector and the compiler finish what the start began. */
const SETTLE_MS = 20_000;
const IDLE_MS = 20_000;

/** What every service together costs with nothing to do. */
export default async function* rest(context: Context): AsyncIterable<Table> {
  for (const backEnd of BACK_ENDS) {
    const title = `At rest, ${backEnd}`;
    if (!context.wants(title)) continue;
    yield withCleanUp(async (defer): Promise<Table> => {
      const instance = (await wholeHooklog(backEnd, context, defer)).deployment.instances[0]!;
      const { hooklog } = await compare({
        rounds: context.rounds,
        contenders: [{ name: 'hooklog' }],
        prepare: () => instance.stop(),
        async run() {
          const start = performance.now();
          await instance.launch({ until: 'nothing' });
          await waitFor('readiness', async () => (await fetch(`${instance.adminUrl}/readyz`)).ok, {
            intervalMs: 20,
          });
          return { [READY]: performance.now() - start };
        },
      });

      const pids = [instance.pid!];
      await setTimeout(context.scaled(SETTLE_MS));
      const before = cpuMicroseconds(pids);
      await setTimeout(context.scaled(IDLE_MS));
      const idle = before && (cpuMicroseconds(pids)! - before) / context.scaled(IDLE_MS) / 10;
      const figures = { ...hooklog, [IDLE]: idle, [PEAK_RSS]: peakRssMegabytes(pids) };
      const targets = [
        ...(backEnd === 'embedded' ? [{ what: READY, value: hooklog![READY], under: 1500 }] : []),
        { what: IDLE, value: idle, under: 2 },
        { what: PEAK_RSS, value: figures[PEAK_RSS], under: 400 },
      ];
      return { title, rows: { hooklog: figures }, targets };
    });
  }
}
