import { NOTE_PROJECTIONS } from '../../support/api.js';
import { scanLog, type RawRecord } from '../../support/log.js';
import { waitFor } from '../../support/wait.js';
import { BODY_SIZES, noteEvents, take } from '../bodies.js';
import { compare, measure, RATE } from '../measure.js';
import { plainConsumer } from '../plain-consumer.js';
import { withCleanUp, type Context, type Table } from '../suite.js';
import { BACK_ENDS, wholeHooklog } from '../whole.js';

const EVENTS = 100_000;
const BASELINE_EVENTS = 3000;
const BASELINE = 'one transaction an event';

/** From the request to the swap, for each projection, beside a plain consumer that keeps the same note copy. */
export default async function* rebuild(context: Context): AsyncIterable<Table> {
  for (const backEnd of BACK_ENDS) {
    const title = `Rebuild, 1 KB, ${backEnd}`;
    if (!context.wants(title)) continue;
    yield withCleanUp(async (defer): Promise<Table> => {
      const hooklog = await wholeHooklog(backEnd, context, defer);
      const { api, deployment } = hooklog;
      const events = context.scaled(EVENTS);
      await hooklog.absorb(take(noteEvents(BODY_SIZES['1 KB']), events));
      const records: RawRecord[] = [];
      await scanLog(
        deployment,
        (record) => records.length < context.scaled(BASELINE_EVENTS) && records.push(record),
      );
      const plain = await plainConsumer(deployment, defer);

      async function rebuilt(name: string): Promise<void> {
        const { generation } = await api.post<{ generation: number }>(`/projections/${name}/rebuild`);
        await waitFor('the swap', async () => (await api.consumer(name))?.generation === generation);
      }
      const rows = await compare({
        rounds: context.rounds,
        contenders: [...NOTE_PROJECTIONS, BASELINE].map((name) => ({ name })),
        prepare: () => undefined,
        run: ({ name }) =>
          name === BASELINE
            ? measure(records.length, { pids: [] }, () => plain(records))
            : measure(events, hooklog, () => rebuilt(name)),
      });
      await api.note(events);
      const value = rows.notes![RATE]! / rows[BASELINE]![RATE]!;
      const targets = [
        { what: `notes, times ${BASELINE}`, value, atLeast: backEnd === 'embedded' ? 15 : 10 },
      ];
      return { title, rows, targets };
    });
  }
}
