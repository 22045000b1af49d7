import { BODY_SIZES, noteEvents, take, type BenchEvent, type Uploads } from '../bodies.js';
import { compare, PEAK_RSS, RATE } from '../measure.js';
import { timeReads } from '../reads.js';
import { withCleanUp, type Context, type Figures, type Table } from '../suite.js';
import { BACK_ENDS, wholeHooklog, type Whole } from '../whole.js';

const [SMALL, LARGE] = [100_000, 1_000_000];
const EVENTS_A_ROUND = 10_000;
const FILL_AT_ONCE = 50_000;
const SHAPES: Record<string, Uploads> = {
  'uploads of 77 parts': {},
  'uploads of 2 parts': { parts: 2, settling: true },
};

/** What ten times the data does to the cost of an event, and what reads cost at a million notes. */
export default async function* growth(context: Context): AsyncIterable<Table> {
  for (const backEnd of BACK_ENDS) {
    for (const [shape, uploads] of Object.entries(SHAPES)) {
      const title = `Growth and reads, 1 KB, ${backEnd}, ${shape}`;
      if (!context.wants(title)) continue;
      yield* await withCleanUp(async (defer) => {
        const hooklog = await wholeHooklog(backEnd, context, defer);
        return [
          { title: `${title}: writes`, ...(await grow(hooklog, uploads, context)) },
          {
            title: `${title}: reads at a million notes`,
            ...(await timeReads(hooklog, context.scaled(LARGE), context, defer)),
          },
        ];
      });
    }

    const uploads = `Upload size, 1 KB, ${backEnd}`;
    if (!context.wants(uploads)) continue;
    yield withCleanUp(async (defer): Promise<Table> => {
      const contenders = [];
      for (const parts of [77, 10_000]) {
        const stream = noteEvents(BODY_SIZES['1 KB'], { parts });
        contenders.push({
          name: `${parts} parts`,
          stream,
          hooklog: await wholeHooklog(backEnd, context, defer),
        });
      }
      const rows = await compare({
        rounds: context.rounds,
        contenders,
        prepare: () => context.scaled(2 * EVENTS_A_ROUND),
        run: ({ hooklog, stream }, count) => hooklog.absorb(take(stream, count)),
      });
      const value = rows['10000 parts']![RATE]! / rows['77 parts']![RATE]!;
      return { title: uploads, rows, targets: [{ what: 'rate of 10,000 parts over 77', value, atLeast: 1 }] };
    });
  }
}

async function grow(hooklog: Whole, uploads: Uploads, context: Context): Promise<Omit<Table, 'title'>> {
  const stream = noteEvents(BODY_SIZES['1 KB'], uploads);
  let stored = 0;
  const next = (count: number): BenchEvent[] => ((stored += count), take(stream, count));
  const rows: Record<string, Figures> = {};
  for (const size of [SMALL, LARGE].map(context.scaled)) {
    while (stored < size) await hooklog.absorb(next(Math.min(FILL_AT_ONCE, size - stored)));
    const measured = await compare({
      rounds: context.rounds,
      contenders: [{ name: `after ${size.toLocaleString('en')} events` }],
      prepare: () => next(context.scaled(EVENTS_A_ROUND)),
      run: (_, events) => hooklog.absorb(events),
    });
    Object.assign(rows, measured);
  }
  const [small, large] = Object.values(rows) as [Figures, Figures];
  const targets = [
    { what: 'time an event, large over small', value: small[RATE]! / large[RATE]!, under: 1.5 },
    { what: 'peak memory, large over small', value: large[PEAK_RSS]! / small[PEAK_RSS]!, under: 1.2 },
  ];
  return { rows, targets };
}
