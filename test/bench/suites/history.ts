import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { Deployment } from '../../support/deployment.js';
import { LONGEST_RUN_MS, transfer, writeExport, type Made } from '../export-file.js';
import { percentile } from '../measure.js';
import { withCleanUp, type Context, type Defer, type Table } from '../suite.js';
import { BACK_ENDS, type BackEnd } from '../whole.js';

const EVENTS = 1_000_000;
const REQUESTS = 500;
const WARM_UP = 20;
const START = Date.UTC(2026, 0, 1);
const P99 = 'p99 ms';

const idOf = (n: number): string => `msg_${createHash('md5').update(String(n)).digest('hex').slice(0, 24)}`;
const timeOf = (n: number): string => new Date(START + n * 1000).toISOString();

/** The oldest tenth has one key, and a type that never comes again: the worst case for a walk by time. */
function eventAt(n: number, count: number): Made {
  const old = n < count / 10;
  const anynote = !old && n % 7 === 0;
  const usual = n % 997 === 0 ? 'note.failed' : n % 5 === 0 ? 'note.ready' : 'note.created';
  return {
    source: anynote ? 'anynote' : 'notes',
    kind: anynote ? 'anynote' : 'notes',
    id: idOf(n),
    type: anynote
      ? ['page.created', 'page.moved', 'comment.created'][n % 3]!
      : old && usual === 'note.created'
        ? 'note.retired'
        : usual,
    key: old ? 'huge' : `upload ${Math.floor(n / 77)}`,
    receivedAt: START + n * 1000,
    body: Buffer.from(JSON.stringify({ n })),
  };
}

async function runCase(backEnd: BackEnd, context: Context, defer: Defer): Promise<Omit<Table, 'title'>> {
  const count = context.scaled(EVENTS);
  const hooklog = new Deployment({ servers: backEnd === 'embedded' ? undefined : await context.servers() });
  defer(() => hooklog.close());
  const file = join(hooklog.dir, 'history.jsonl');
  await writeExport(file, count, (n) => eventAt(n, count));
  await transfer(hooklog, ['import', file], count);
  await hooklog.start(['api', 'deletions']);
  const api = hooklog.api();
  await api.drained(['deletions'], { timeoutMs: LONGEST_RUN_MS });

  const pathOf = (n: number): string => `/events/${eventAt(n, count).source}/${idOf(n)}`;
  const lookUps: Record<string, (n: number) => string> = {
    newest: () => '/events',
    'by time': (n) => `/events?since=${timeOf(n)}&order=oldest`,
    'by id': (n) => `/events?id=${idOf(n)}`,
    'by source': (n) => `/events?source=notes&until=${timeOf(n)}`,
    'by a rare type': () => '/events?type=note.failed',
    'by an old, frequent type': () => '/events?type=note.retired',
    'by key': (n) => `/events?key=${encodeURIComponent(eventAt(n, count).key)}`,
    'by a key with a tenth of all': (n) => `/events?key=huge&source=notes&until=${timeOf(n)}`,
    'one event': pathOf,
    'its body': (n) => `${pathOf(n)}/body`,
    tail: () => '/events/tail?from=beginning',
  };
  const rows: Table['rows'] = {};
  for (const [name, path] of Object.entries(lookUps)) {
    const times: number[] = [];
    for (let request = -WARM_UP; request < context.scaled(REQUESTS); request++) {
      const url = path(1 + (((request + WARM_UP + 1) * 7_368_787) % (count - 1)));
      const start = performance.now();
      const { status, body, text } = await api.call<{ items?: unknown[] }>('GET', url);
      if (request >= 0) times.push(performance.now() - start);
      if (status !== 200 || body.items?.length === 0) throw new Error(`${url} answered ${status} ${text}`);
    }
    rows[name] = { 'p50 ms': percentile(times, 0.5), [P99]: percentile(times, 0.99) };
  }
  const worst = Math.max(...Object.values(rows).map((row) => row[P99]!));
  return {
    rows,
    targets: [{ what: `the worst ${P99}, at ${count.toLocaleString('en')} events`, value: worst, under: 10 }],
  };
}

/** Pages of 100 and single events, one request at a time, from all over a long history. */
export default async function* history(context: Context): AsyncIterable<Table> {
  for (const backEnd of BACK_ENDS) {
    const title = `History, ${backEnd}`;
    if (context.wants(title))
      yield { title, ...(await withCleanUp((defer) => runCase(backEnd, context, defer))) };
  }
}
