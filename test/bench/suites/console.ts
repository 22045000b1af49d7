import { backdate, type Dated } from '../../console/backdate.js';
import { launchChromium, visit } from '../../console/browser.js';
import { Deployment } from '../../support/deployment.js';
import { created, ready, upload } from '../../support/events.js';
import { ALLOW_LOOPBACK, Subscriber } from '../../support/subscriber.js';
import { waitFor } from '../../support/wait.js';
import { type Context, type Defer, type Table, withCleanUp } from '../suite.js';

const EVENTS = 1_000_000;
const PARTS = 20;
const WEEK_MS = 7 * 86_400_000;
const PATIENCE = { timeoutMs: 1_800_000, intervalMs: 500 };

/** In the page: the time from the start of its navigation to the first frame with nothing left loading. */
const STOPWATCH = `window.opened = new Promise((resolve) => {
  const look = () => document.querySelector('h1') && !document.querySelector('[aria-busy]')
    ? setTimeout(() => resolve(performance.now()))
    : requestAnimationFrame(look);
  requestAnimationFrame(look);
})`;

/** Each view of the console, as a fresh page load in Chromium, with the console's files in the browser's cache. */
export default async function* views(context: Context): AsyncIterable<Table> {
  const count = context.scaled(EVENTS);
  for (const embedded of [true, false]) {
    const title = `Console, ${count.toLocaleString('en')} events, ${embedded ? 'embedded' : 'Kafka and PostgreSQL'}`;
    if (!context.wants(title)) continue;
    const servers = embedded ? undefined : await context.servers();
    const deployment = new Deployment({ servers, env: ALLOW_LOOPBACK });
    yield { title, ...(await withCleanUp((defer) => timeViews(deployment, count, context.rounds, defer))) };
  }
}

/** A week of uploads of which one in fifty is stuck, some dead letters, and one upload of 2,000 parts. */
function* history(count: number): Iterable<Dated> {
  const start = Date.now() - WEEK_MS;
  let n = 0;
  const dated = (event: Pick<Dated, 'id' | 'body'>): Dated => ({
    ...event,
    source: 'notes',
    receivedAt: start + Math.floor((WEEK_MS * Math.min(n++, count)) / count),
  });
  yield* upload('large', 1, 2000).map(dated);
  for (let file = 1; n < count; file++) {
    const parts = upload(`file-${file}`, 2000 + file * PARTS, PARTS);
    yield* parts.map(dated);
    if (file % 50 > 0)
      yield dated(
        ready(
          `file-${file}`,
          parts.map(({ body }) => body.data.id),
        ),
      );
    else yield dated(created({ id: 2 ** 60 }));
  }
}

async function timeViews(
  deployment: Deployment,
  count: number,
  rounds: number,
  defer: Defer,
): Promise<Omit<Table, 'title'>> {
  defer(() => deployment.close());
  await backdate(deployment, history(count));
  await deployment.start();
  const api = deployment.api();
  await api.caughtUp(PATIENCE);

  const subscriber = await Subscriber.start();
  defer(() => subscriber.close());
  const from = new Date(Date.now() - WEEK_MS / 20).toISOString();
  const { id } = await api.post<{ id: string }>('/subscriptions', {
    name: 'team',
    source: 'notes',
    url: subscriber.url,
    from,
  });
  const replayed = async () =>
    (await api.list<any>(`/subscriptions/${id}/replays`)).every(({ state }) => state === 'completed');
  await waitFor('the deliveries', replayed, PATIENCE);

  const paths = {
    Health: '/',
    'Health, 7 days': '/?range=7d',
    Events: '/events',
    'Events, by type': '/events?source=notes&type=note.ready',
    'Live tail': '/events?live=1',
    'One event': `/events/notes/${subscriber.receipts[0]!.id}`,
    Uploads: '/uploads',
    'Uploads, stuck': '/uploads?state=stuck',
    'An upload of 2,000 parts': '/uploads/notes/large',
    'One note': '/uploads/notes/notes/1',
    Subscriptions: '/subscriptions',
    'One subscription': `/subscriptions/${id}`,
    Projections: '/projections',
    'Dead letters': '/dead-letters',
    Quarantine: '/quarantine',
    Sources: '/sources',
  };
  const browser = await launchChromium();
  defer(() => browser.close());
  const { page, faults } = await visit(browser, deployment);
  await page.addInitScript(STOPWATCH);

  const rows: Table['rows'] = {};
  for (const [name, path] of Object.entries(paths)) {
    const times: number[] = [];
    for (let round = 0; round <= rounds; round++) {
      await page.goto(path);
      const time = await page.evaluate<number>('window.opened');
      faults.push(...(await page.locator('[role=alert]').allTextContents()));
      if (round > 0) times.push(time);
    }
    times.sort((a, b) => a - b);
    rows[name] = { 'median ms': times[times.length >> 1], 'slowest ms': times.at(-1) };
  }
  if (faults.length > 0) throw new Error(`A view did not open cleanly:\n${faults.join('\n')}`);
  const value = Math.max(...Object.values(rows).map((row) => row['median ms']!));
  return { rows, targets: [{ what: 'median ms of the slowest view', value, under: 300 }] };
}
