import { createHmac, randomBytes } from 'node:crypto';
import { Pool, request } from 'undici';
import { waitFor } from '../../support/wait.js';
import { BODY_SIZES, noteEvents, SIZES, take, type BenchEvent, type Size } from '../bodies.js';
import { Gateway } from '../gateway.js';
import { latencyFigures, sendLoad, serialise, signedRequests } from '../load.js';
import { compare, measure, RATE, type Watched } from '../measure.js';
import { startSink, type Sink } from '../sink.js';
import { withCleanUp, type BenchServers, type Context, type Defer, type Peer, type Table } from '../suite.js';

const SUBSCRIBERS = 10;
const IN_FLIGHT = 32;
const EVENTS_A_ROUND = { '300 B': 5000, '1 KB': 10_000, '8 KB': 3000, '256 KB': 200 };
const BARE = 'bare signed undici loop';

interface Contender extends Watched {
  name: string;
  /** The part of each round's events that it is given, where all would take too long. */
  share?: number;
  /** Prepares off the clock, and gives the work that sends each event to each subscriber. */
  load(events: BenchEvent[]): () => Promise<unknown>;
  /** Fails unless each subscriber has a recorded, successful attempt for so many events. */
  check?(events: number): Promise<void>;
}

interface Rig {
  context: Context;
  defer: Defer;
  sink: Sink;
}

/** Signs and posts with hooklog's concurrency, from memory, and records nothing. */
function bareLoop({ sink, defer }: Rig): Contender {
  const key = randomBytes(32);
  const pools = Array.from({ length: SUBSCRIBERS }, () => new Pool(sink.origin, { connections: IN_FLIGHT }));
  defer(() => Promise.all(pools.map((pool) => pool.destroy())));
  async function drain(pool: Pool, queue: Iterable<BenchEvent>): Promise<void> {
    for (const { id, body } of queue) {
      const timestamp = String(Math.floor(Date.now() / 1000));
      const signature = createHmac('sha256', key).update(`${id}.${timestamp}.`).update(body).digest('base64');
      const headers = {
        'content-type': 'application/json',
        'webhook-id': id,
        'webhook-timestamp': timestamp,
        'webhook-signature': `v1,${signature}`,
      };
      await (await pool.request({ method: 'POST', path: '/hook', headers, body })).body.dump();
    }
  }
  const sendAll = (pool: Pool, queue: Iterable<BenchEvent>) =>
    Array.from({ length: IN_FLIGHT }, () => drain(pool, queue));
  return {
    name: BARE,
    pids: [process.pid],
    load: (events) => () => Promise.all(pools.flatMap((pool) => sendAll(pool, events.values()))),
  };
}

/** Hookdeck Outpost, through its own API, with a new tenant that has the ten subscribers. */
async function outpost({ context, sink }: Rig, { name, url, pid }: Peer): Promise<Contender> {
  const headers = { authorization: `Bearer ${context.secret}`, 'content-type': 'application/json' };
  const tenant = `bench${randomBytes(6).toString('hex')}`;
  async function call(method: 'PUT' | 'POST', path: string, json: object): Promise<void> {
    const answer = await request(new URL(`/api/v1/tenants/${tenant}${path}`, url), {
      method,
      headers,
      body: JSON.stringify(json),
    });
    const text = await answer.body.text();
    if (answer.statusCode >= 300) throw new Error(`${name} answered ${answer.statusCode} ${text}`);
  }
  await call('PUT', '', {});
  for (let count = 0; count < SUBSCRIBERS; count++) {
    await call('POST', '/destinations', {
      type: 'webhook',
      topics: '*',
      config: { url: `${sink.origin}/hook` },
    });
  }
  const publish = new URL('/api/v1/publish', url);
  const wrapped = (body: Buffer) =>
    Buffer.from(`{"tenant_id":"${tenant}","topic":"note.created","data":${body}}`);
  return {
    name,
    pids: pid ? [pid] : [],
    share: 0.1,
    load(events) {
      const requests = events.map(({ body }) => serialise('POST', publish, headers, wrapped(body)));
      return () => sendLoad(publish, requests);
    },
  };
}

async function hooklog(
  { context, defer, sink }: Rig,
  servers: BenchServers | undefined,
  note = '',
  bin?: string,
) {
  const gateway = await Gateway.start({ secret: context.secret, defer, servers, bin });
  const paths: string[] = [];
  const subscribe = (path: string) => gateway.subscribe({ url: sink.origin + path });
  return {
    name: `hooklog, ${servers ? 'Kafka' : 'embedded'}${note}`,
    pids: [gateway.pid],
    others: { broker: servers?.brokerPid },
    url: gateway.url,
    subscribe,
    backlogOf: (path: string) => gateway.backlogOf(path),
    load: (events: BenchEvent[]) => gateway.load(events),
    async addSubscribers(count: number, path = '/hook') {
      while (paths.length < count) paths.push(await subscribe(path));
    },
    check: (events: number) => gateway.checkRecorded(paths, events),
  };
}

/** From the first signed request to the last delivery. Rates and CPU count deliveries, not events received. */
async function race(
  { context, sink }: Rig,
  contenders: Contender[],
  subscribers: number,
  size: Size = '1 KB',
): Promise<Table['rows']> {
  const stream = noteEvents(BODY_SIZES[size]);
  const events = context.scaled(EVENTS_A_ROUND[size]);
  const rows = await compare({
    paired: true,
    rounds: context.rounds,
    contenders,
    prepare: () => take(stream, events),
    run(contender, input) {
      const given = input.slice(0, Math.ceil(events * (contender.share ?? 1)));
      const [work, deliveries] = [contender.load(given), given.length * subscribers];
      return measure(
        deliveries,
        contender,
        async () => void (await Promise.all([work(), sink.received(deliveries)])),
      );
    },
  });
  for (const contender of contenders) await contender.check?.(events * (context.rounds + 1));
  return rows;
}

async function throughput(
  rig: Rig,
  servers: BenchServers | undefined,
  size: Size,
): Promise<Omit<Table, 'title'>> {
  const { peers } = rig.context;
  const own = await hooklog(rig, servers);
  await own.addSubscribers(SUBSCRIBERS);
  const outposts = peers.filter(({ name }) => servers && size === '1 KB' && name === 'outpost');
  const outside = await Promise.all(outposts.map((peer) => outpost(rig, peer)));
  const rows = await race(rig, [own, bareLoop(rig), ...outside], SUBSCRIBERS, size);
  if (size !== '1 KB') return { rows };
  const times = (name: string, atLeast: number) => ({
    what: `times the rate of ${name}`,
    value: rows[own.name]![RATE]! / rows[name]![RATE]!,
    atLeast,
  });
  return { rows, targets: [times(BARE, servers ? 0.35 : 0.6), ...outside.map(({ name }) => times(name, 2))] };
}

/** This build and then the baseline, each delivering 1 KB events to ten subscribers. */
export async function fanoutBesideBaseline(
  context: Context,
  servers: BenchServers | undefined,
  defer: Defer,
): Promise<Table['rows']> {
  const rig = { context, defer, sink: await startSink(defer) };
  const builds = [await hooklog(rig, servers), await hooklog(rig, servers, ', baseline', context.baseline)];
  for (const each of builds) await each.addSubscribers(SUBSCRIBERS);
  return race(rig, builds, SUBSCRIBERS);
}

async function isolation(rig: Rig, servers: BenchServers | undefined): Promise<Omit<Table, 'title'>> {
  const [calm, burdened] = [await hooklog(rig, servers), await hooklog(rig, servers, ', one hanging')];
  const hanging = await burdened.subscribe('/hang');
  const [stream, step] = [noteEvents(1024, { seed: 'backlog' }), rig.context.scaled(10_000)];
  for (let steps = 0; steps < 10; steps++) {
    const events = take(stream, step);
    // Both get the events, so that their logs and indexes are of one size.
    for (const each of [calm, burdened]) await each.load(events)();
  }
  await waitFor('the backlog', async () => (await burdened.backlogOf(hanging)) === 10 * step);
  for (const each of [calm, burdened]) await each.addSubscribers(SUBSCRIBERS - 1);
  const rows = await race(rig, [calm, burdened], SUBSCRIBERS - 1);
  const value = rows[burdened.name]![RATE]! / rows[calm.name]![RATE]!;
  return { rows, targets: [{ what: 'share of their rate that the others keep', value, atLeast: 0.9 }] };
}

async function latency(rig: Rig, servers: BenchServers | undefined): Promise<Omit<Table, 'title'>> {
  const { context, sink } = rig;
  const own = await hooklog(rig, servers);
  await own.addSubscribers(1, '/timed');
  const stream = noteEvents(1024);
  const rows = await compare({
    rounds: context.rounds,
    contenders: [own],
    prepare: () => take(stream, context.scaled(500)),
    async run({ url }, events) {
      const answeredAt: number[] = [];
      const onAnswer = (index: number) => (answeredAt[index] = Number(process.hrtime.bigint()) / 1e6);
      await sendLoad(url, signedRequests(url, context.secret, events), {
        rate: 100,
        connections: 4,
        onAnswer,
      });
      const times = await sink.received(events.length);
      return latencyFigures(events.map(({ id }, index) => times[id]! - answeredAt[index]!));
    },
  });
  return { rows, targets: [{ what: 'p99 ms', value: rows[own.name]!['p99 ms'], under: 100 }] };
}

type Case = [what: string, run: typeof latency];

const CASES: Case[] = [
  ...SIZES.map((size): Case => [
    `${size} to 10 subscribers, counted in deliveries`,
    (rig, servers) => throughput(rig, servers, size),
  ]),
  ['beside a subscriber that hangs on a backlog of 100,000', isolation],
  ['from the 200 to the subscriber, 100 a second', latency],
];

/** Ingest and fan-out together, with every attempt recorded. */
export default async function* fanout(context: Context): AsyncIterable<Table> {
  for (const [what, runCase] of CASES) {
    for (const backend of ['embedded', 'Kafka']) {
      const title = `Fan-out, ${backend}, ${what}`;
      if (!context.wants(title)) continue;
      const servers = backend === 'Kafka' ? await context.servers() : undefined;
      const table = await withCleanUp(async (defer) => {
        const sink = await startSink(defer);
        return runCase({ context, defer, sink }, servers);
      });
      yield { title, ...table };
    }
  }
}
