import { setTimeout } from 'node:timers/promises';
import { waitFor } from '../../support/wait.js';
import { compare, cpuMicroseconds, PEAK_RSS, peakRssMegabytes } from '../measure.js';
import { withCleanUp, type Context, type Table } from '../suite.js';
import { BACK_ENDS, wholeHooklog } from '../whole.js';

const READY = 'ready after ms';
const IDLE = 'idle % of a core';
/** In the first minute V8 also compacts the heaps that the start has left, once. */
const SETTLING = 'the same in the first minute';
const MINUTE_MS = 60_000;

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
      const overAMinute = async () => {
        const before = cpuMicroseconds(pids);
        await setTimeout(context.scaled(MINUTE_MS));
        return before && (cpuMicroseconds(pids)! - before) / context.scaled(MINUTE_MS) / 10;
      };
      const [settling, idle] = [await overAMinute(), await overAMinute()];
      const figures = { ...hooklog, [IDLE]: idle, [SETTLING]: settling, [PEAK_RSS]: peakRssMegabytes(pids) };
      const targets = [
        ...(backEnd === 'embedded' ? [{ what: READY, value: hooklog![READY], under: 1500 }] : []),
        { what: IDLE, value: idle, under: 2 },
        { what: PEAK_RSS, value: figures[PEAK_RSS], under: 400 },
      ];
      return { title, rows: { hooklog: figures }, targets };
    });
  }
}
