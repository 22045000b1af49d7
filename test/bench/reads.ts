import type { Page } from '../support/api.js';
import { anynoteEvent, bytesOf, deleted, type Note } from '../support/events.js';
import { Subscriber } from '../support/subscriber.js';
import { waitFor } from '../support/wait.js';
import { latencyFigures, sendLoad, serialise } from './load.js';
import { compare } from './measure.js';
import type { Context, Defer, Table } from './suite.js';
import type { Whole } from './whole.js';

const READS_A_ROUND = 200;
const OF_EACH = 20_000;

/** By the route as OpenAPI names it, with any query that sets a case apart: the path of the nth request. */
type Routes = Record<string, (n: number) => string>;

/** Beside the notes: deletions, pages, and a subscription that has had a replay of the newest events. */
async function furnish({ api, deployment, absorb }: Whole, context: Context, defer: Defer) {
  const count = context.scaled(OF_EACH);
  const deletion = deleted(Array.from({ length: count }, (_, n) => 2 * n + 2));
  const pages = Array.from({ length: count }, () => anynoteEvent('page.created'));
  await deployment.sender('anynote').deliver(pages, { concurrency: 64 });
  await absorb([{ id: deletion.id, body: bytesOf(deletion) }]);

  type Listed = Page<{ id: string; received_at: string }>;
  const events: Listed['items'] = [];
  for (let cursor: string | null = ''; events.length < count;) {
    const page: Listed = await api.get(`/events?source=notes&limit=1000&cursor=${cursor}`);
    events.push(...page.items);
    cursor = page.next_cursor;
  }
  const subscriber = await Subscriber.start();
  defer(() => subscriber.close());
  const terms = { name: 'team', source: 'notes', url: subscriber.url, from: events.at(-1)!.received_at };
  const subscription = `/subscriptions/${(await api.post<{ id: string }>('/subscriptions', terms)).id}`;
  const replay = await waitFor('the replay', async () =>
    (await api.list<{ id: string; state: string }>(`${subscription}/replays`)).find(
      ({ state }) => state === 'completed',
    ),
  );
  return { pages, events, subscription, replay };
}

async function routesOf(hooklog: Whole, notes: number, context: Context, defer: Defer): Promise<Routes> {
  const { api } = hooklog;
  const { pages, events, subscription, replay } = await furnish(hooklog, context, defer);
  const any = <Item>(items: Item[]): Item => items[Math.floor(Math.random() * items.length)]!;
  const kept = (): number => 1 + 2 * Math.floor((Math.random() * notes) / 2);
  const samples: Note[] = [];
  for (let n = 0; n < READS_A_ROUND; n++) samples.push(await api.note(kept()));
  const group = (n: number): string => samples[n]!.group_id!;
  const event = (): string => `/events/notes/${any(events).id}`;

  async function deepIn(path: string): Promise<(n: number) => string> {
    const start = `${path}${path.includes('?') ? '&' : '?'}cursor=`;
    const cursors = [''];
    for (let page = 0; page < 20; page++) {
      const { next_cursor } = await api.get<Page<unknown>>(`${start}${cursors.at(-1)}&limit=1000`);
      if (next_cursor === null) break;
      cursors.push(next_cursor);
    }
    return (n) => start + cursors[n % cursors.length];
  }
  const routes: Routes = {
    '/notes/{id}': () => `/notes/${kept()}`,
    '/notes/group/{group_id}': (n) => `/notes/group/${group(n)}`,
    '/groups/{group_id}': (n) => `/groups/${group(n)}`,
    '/groups/{group_id}/parts': (n) => `/groups/${group(n)}/parts`,
    '/pages/{id}': () => `/pages/${any(pages).body.resource.id}`,
    '/events/tail': () => '/events/tail?from=beginning',
    '/events/{source}/{id}': event,
    '/events/{source}/{id}/body': () => `${event()}/body`,
    '/events/{source}/{id}/deliveries': () => `${event()}/deliveries`,
    '/subscriptions/{id}': () => subscription,
    '/subscriptions/{id}/deliveries': await deepIn(`${subscription}/deliveries`),
    '/subscriptions/{id}/replays': () => `${subscription}/replays`,
    '/subscriptions/{id}/replays/{replay_id}': () => `${subscription}/replays/${replay.id}`,
  };
  const lists = `/notes /notes?status=pending /notes?status=failed /notes/changes /groups /groups?state=ready
    /stuck-groups /uploads /deletions /pages /events /dead-letters`;
  for (const path of lists.split(/\s+/)) routes[path] = await deepIn(path);

  // Any other route is asked as it stands, which fails if it needs a parameter.
  const { paths } = await api.get<{ paths: Record<string, { get?: unknown }> }>('/openapi.json');
  for (const [path, { get }] of Object.entries(paths)) {
    const route = path.replace('/api/v1', '');
    if (get) routes[route] ??= () => route;
  }
  return routes;
}

/** Every GET route, one request at a time and each for something else. Lists are at their default length. */
export async function timeReads(
  hooklog: Whole,
  notes: number,
  context: Context,
  defer: Defer,
): Promise<Omit<Table, 'title'>> {
  const routes = await routesOf(hooklog, notes, context, defer);
  const { instances, adminToken } = hooklog.deployment;
  const base = new URL(instances[0]!.adminUrl);
  const headers = { authorization: `Bearer ${adminToken}` };
  const rows = await compare({
    rounds: context.rounds,
    contenders: Object.keys(routes)
      .sort()
      .map((name) => ({ name })),
    prepare: () => undefined,
    async run({ name }) {
      const requests = Array.from({ length: READS_A_ROUND }, (_, n) =>
        serialise('GET', new URL(`/api/v1${routes[name]!(n)}`, base), headers),
      );
      return latencyFigures(await sendLoad(base, requests, { connections: 1 }));
    },
  });
  const value = Math.max(...Object.values(rows).map((figures) => figures['p99 ms']!));
  return { rows, targets: [{ what: 'p99 ms of the slowest route', value, under: 10 }] };
}
