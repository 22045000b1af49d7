import type { Changes, Page } from '../../support/api.js';
import type { Note } from '../../support/events.js';
import { BODY_SIZES, noteEvents, take, type BenchEvent } from '../bodies.js';
import { latencyFigures, sendLoad, serialise } from '../load.js';
import { compare, PEAK_RSS, RATE } from '../measure.js';
import { withCleanUp, type Context, type Figures, type Table } from '../suite.js';
import { BACK_ENDS, wholeHooklog, type Whole } from '../whole.js';
import { deleted, bytesOf } from '../../support/events.js';

const [SMALL, LARGE] = [100_000, 1_000_000];
const EVENTS_A_ROUND = 10_000;
const FILL_AT_ONCE = 50_000;
const READS_A_ROUND = 200;

/** What ten times the data does to the cost of an event, and what reads cost at a million notes. */
export default async function* growth(context: Context): AsyncIterable<Table> {
  for (const backEnd of BACK_ENDS) {
    const title = `Growth and reads, 1 KB, ${backEnd}`;
    if (context.wants(title)) {
      yield* await withCleanUp(async (defer) => {
        const hooklog = await wholeHooklog(backEnd, context, defer);
        return [
          { title: `${title}: writes`, ...(await grow(hooklog, context)) },
          { title: `${title}: reads at a million notes`, ...(await read(hooklog, context)) },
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

async function grow(hooklog: Whole, context: Context): Promise<Omit<Table, 'title'>> {
  const stream = noteEvents(BODY_SIZES['1 KB']);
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

/** One request at a time, each for something else; lists at their default length, from cursors all over them. */
async function read({ api, deployment, absorb }: Whole, context: Context): Promise<Omit<Table, 'title'>> {
  const notes = context.scaled(LARGE);
  const ids = Array.from({ length: context.scaled(20_000) }, (_, n) => 2 * n + 2);
  const deletion = deleted(ids);
  await absorb([{ id: deletion.id, body: bytesOf(deletion) }]);

  const odd = (): number => 1 + 2 * Math.floor((Math.random() * notes) / 2);
  const samples: Note[] = [];
  for (let n = 0; n < READS_A_ROUND; n++) samples.push(await api.note(odd()));
  const group = (n: number): string => samples[n]!.group_id!;
  async function deepIn(path: string): Promise<(n: number) => string> {
    const cursors = [''];
    for (let page = 0; page < 20; page++) {
      const { next_cursor } = await api.get<Page<unknown> | Changes>(
        `${path}limit=1000&cursor=${cursors.at(-1)}`,
      );
      if (next_cursor !== null) cursors.push(next_cursor);
    }
    return (n) => `${path}cursor=${cursors[n % cursors.length]}`;
  }
  const routes: Record<string, (n: number) => string> = {
    '/status': () => '/status',
    '/notes/{id}': () => `/notes/${odd()}`,
    '/notes': await deepIn('/notes?'),
    '/notes?status=pending': await deepIn('/notes?status=pending&'),
    '/notes?status=failed': () => '/notes?status=failed',
    '/notes/changes': await deepIn('/notes/changes?'),
    '/notes/group/{id}': (n) => `/notes/group/${group(n)}`,
    '/groups': await deepIn('/groups?'),
    '/groups?state=ready': () => '/groups?state=ready',
    '/groups/{id}': (n) => `/groups/${group(n)}`,
    '/groups/{id}/parts': (n) => `/groups/${group(n)}/parts`,
    '/stuck-groups': await deepIn('/stuck-groups?'),
    '/deletions': await deepIn('/deletions?'),
    '/projections': () => '/projections',
    '/dead-letters': () => '/dead-letters',
  };

  const base = new URL(deployment.instances[0]!.adminUrl);
  const headers = { authorization: `Bearer ${deployment.adminToken}` };
  const rows = await compare({
    rounds: context.rounds,
    contenders: Object.entries(routes).map(([name, path]) => ({ name, path })),
    prepare: () => undefined,
    async run({ path }) {
      const requests = samples.map((_, n) => serialise('GET', new URL(`/api/v1${path(n)}`, base), headers));
      return latencyFigures(await sendLoad(base, requests, { connections: 1 }));
    },
  });
  const value = Math.max(...Object.values(rows).map((figures) => figures['p99 ms']!));
  return { rows, targets: [{ what: 'p99 ms of the slowest route', value, under: 10 }] };
}
