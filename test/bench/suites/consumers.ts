import { fork } from 'node:child_process';
import { once } from 'node:events';
import { groupBy } from '../../../lib/collections.js';
import { decodeRecord, scanLog } from '../../support/log.js';
import { BODY_SIZES, noteEvents, take, type BenchEvent, type Size } from '../bodies.js';
import { Gateway } from '../gateway.js';
import { compare, measure, SHARE, type Watched } from '../measure.js';
import { startSink, type Sink } from '../sink.js';
import {
  withCleanUp,
  type BenchServers,
  type Context,
  type Defer,
  type Figures,
  type Table,
} from '../suite.js';

const SUBSCRIBERS = 10;
const TRANSFORM = '{"event": $event.id, "note": data.id, "title": data.title, "status": data.status}';
/** The transform's result is smaller than this, and every event is larger. */
const TRANSFORMED_BYTES = 300;

/** The first is the one that the others are compared with. `pull` takes up to 1,000 events at a time. */
const KINDS = ['plain', 'ordered', 'transform', 'batch', 'pull', 'pull of 100'] as const;
type Kind = (typeof KINDS)[number];

/** The least rate of each kind, as a multiple of the plain one's. */
const TARGETS = { ordered: 0.7, transform: 0.6, batch: 2, pull: 2 };

interface Case {
  what: string;
  kinds: readonly Kind[];
  size: Size;
  keys: number;
  eventsARound: number;
  /** Loads the events while the subscriptions are paused, and times only their delivery. */
  backlog?: boolean;
  hasTargets?: boolean;
}

const USUAL = { kinds: KINDS, size: '1 KB', keys: 1000, eventsARound: 5000 } as const;

const CASES: Case[] = [
  { ...USUAL, what: 'end to end: 1 KB over 1,000 keys', hasTargets: true },
  { ...USUAL, what: 'draining a backlog: 1 KB over 1,000 keys', backlog: true, hasTargets: true },
  { ...USUAL, what: 'one hot key: 1 KB', kinds: ['plain', 'ordered'], keys: 1, eventsARound: 1000 },
  { ...USUAL, what: 'large bodies: 256 KB', size: '256 KB', eventsARound: 200 },
];

interface Rig {
  context: Context;
  defer: Defer;
  servers: BenchServers | undefined;
  sink: Sink;
}

/** A deployment of its own, with ten subscriptions of one kind. */
interface Contender extends Watched {
  name: Kind;
  gateway: Gateway;
  paths: string[];
  /** Resolves once every subscriber has had so many more events. */
  received(events: number): Promise<unknown>;
}

function settingsOf(kind: Kind, { origin }: Sink, subscriber: number): object {
  return {
    plain: { url: `${origin}/hook` },
    ordered: { url: `${origin}/ordered/${subscriber}`, ordered: true },
    transform: { url: `${origin}/transformed`, transform: TRANSFORM },
    // The wait is short, because a round ends only when its last batch has come, full or not.
    batch: { url: `${origin}/batch`, batch: { max_events: 100, max_wait_seconds: 0.05 } },
    pull: { type: 'pull' },
    'pull of 100': { type: 'pull' },
  }[kind];
}

async function startPullWorkers(
  defer: Defer,
  gateway: Gateway,
  paths: string[],
  max: number,
): Promise<Contender['received']> {
  const child = fork(new URL('../pull-workers.js', import.meta.url), [String(max)], { execArgv: [] });
  const exited = once(child, 'exit');
  defer(() => (child.kill('SIGKILL'), exited));
  async function answer(): Promise<void> {
    const ended = exited.then(() => [{ error: 'The pulling workers have ended' }]);
    const [{ error }] = (await Promise.race([once(child, 'message'), ended])) as [{ error?: string }];
    if (error) throw new Error(error);
  }
  await answer();
  const urls = paths.map((path) => gateway.apiUrl + path);
  return (events) => {
    child.send({ urls, token: gateway.deployment.adminToken, events });
    return answer();
  };
}

async function startContender({ context, defer, servers, sink }: Rig, kind: Kind): Promise<Contender> {
  const gateway = await Gateway.start({ secret: context.secret, defer, servers });
  const paths: string[] = [];
  while (paths.length < SUBSCRIBERS)
    paths.push(await gateway.subscribe(settingsOf(kind, sink, paths.length)));
  return {
    name: kind,
    gateway,
    paths,
    pids: [gateway.pid],
    withChildren: true,
    others: { broker: servers?.brokerPid },
    received: kind.startsWith('pull')
      ? await startPullWorkers(defer, gateway, paths, kind === 'pull' ? 1000 : 100)
      : (events) => sink.received(events * SUBSCRIBERS),
  };
}

/** Times one contender's round: from the first signed request, or from the end of the pause, to the last delivery. */
async function runRound(contender: Contender, events: BenchEvent[], { backlog }: Case): Promise<Figures> {
  const { gateway, paths, received } = contender;
  const tellAll = (action: string) => Promise.all(paths.map((path) => gateway.api.post(`${path}/${action}`)));
  const send = gateway.load(events);
  if (backlog) {
    await tellAll('pause');
    await send();
    await gateway.untilBacklog(paths, events.length);
  }
  const figures = await measure(events.length * SUBSCRIBERS, contender, async () => {
    await Promise.all([backlog ? tellAll('resume') : send(), received(events.length)]);
  });
  // Its last results must not be recorded during the next contender's turn.
  await gateway.untilBacklog(paths, 0);
  return figures;
}

/** Fails unless each subscriber got the events of each key in the order that they have in the log. */
async function checkOrder({ sink }: Rig, { gateway }: Contender, keys: number): Promise<void> {
  const keyOf = new Map<string, string>();
  await scanLog(gateway.deployment, ({ key, value }) => keyOf.set(decodeRecord(value).id, key));
  const byKey = (ids: string[]) => groupBy(ids, (id) => keyOf.get(id));
  const expected = byKey([...keyOf.keys()]);
  if (expected.size > keys) throw new Error(`The log has ${expected.size} keys, not ${keys}`);
  const orders = Object.entries((await sink.seen()).orders);
  if (orders.length !== SUBSCRIBERS) throw new Error(`${orders.length} subscribers noted an order`);
  for (const [path, ids] of orders) {
    const found = byKey(ids);
    for (const [key, inLog] of expected) {
      if (found.get(key)?.join() !== inLog.join()) throw new Error(`${path} got the key ${key} out of order`);
    }
  }
}

async function checkTransformed({ sink }: Rig): Promise<void> {
  const { largestTransformed: bytes } = await sink.seen();
  if (!(bytes > 0 && bytes < TRANSFORMED_BYTES)) throw new Error(`A transformed body had ${bytes} bytes`);
}

async function race(rig: Rig, each: Case): Promise<Omit<Table, 'title'>> {
  const { rounds, scaled } = rig.context;
  const contenders: Contender[] = [];
  for (const kind of each.kinds) contenders.push(await startContender(rig, kind));
  const stream = noteEvents(BODY_SIZES[each.size], { groups: each.keys });
  const eventsARound = scaled(each.eventsARound);
  const rows = await compare({
    paired: true,
    rounds,
    contenders,
    prepare: () => take(stream, eventsARound),
    run: (contender, events) => runRound(contender, events, each),
  });
  for (const contender of contenders) {
    await contender.gateway.checkRecorded(contender.paths, eventsARound * (rounds + 1));
    if (contender.name === 'ordered') await checkOrder(rig, contender, each.keys);
    if (contender.name === 'transform') await checkTransformed(rig);
  }
  const targets = Object.entries(TARGETS).map(([kind, atLeast]) => ({
    what: `${kind}, times the rate of plain`,
    value: rows[kind]?.[SHARE],
    atLeast,
  }));
  return { rows, targets: each.hasTargets ? targets : [] };
}

/** Each kind of consumer beside plain fan-out. Rates and CPU count events delivered, not requests or events received. */
export default async function* consumers(context: Context): AsyncIterable<Table> {
  for (const each of CASES) {
    for (const backend of ['embedded', 'Kafka']) {
      const title = `Consumers, ${backend}, ${each.what}, to ${SUBSCRIBERS} subscribers`;
      if (!context.wants(title)) continue;
      const servers = backend === 'Kafka' ? await context.servers() : undefined;
      const table = await withCleanUp(async (defer) =>
        race({ context, defer, servers, sink: await startSink(defer) }, each),
      );
      yield { title, ...table };
    }
  }
}
