import { crc32 } from 'node:zlib';
import { decodeRecord } from '../../support/log.js';
import { BODY_SIZES, noteEvents, take, type Size } from '../bodies.js';
import { latencyFigures, sendLoad, signedRequests } from '../load.js';
import { compare, measure, PEAK_RSS, RATE } from '../measure.js';
import {
  ceilingReceiver,
  hooklogReceiver,
  pairReceiver,
  peerReceiver,
  plainReceiver,
  type Receiver,
} from '../receivers.js';
import { type Context, type Defer, type Table, type Target, withCleanUp } from '../suite.js';

interface Case {
  size: Size;
  /** In each round. */
  events: number;
  rate?: number;
  /** Targets for hooklog on Kafka. */
  timesBaseline?: number;
  timesPeer?: number;
  megabytes?: number;
}

const CASES: Case[] = [
  { size: '300 B', events: 40_000 },
  { size: '1 KB', events: 40_000, timesBaseline: 4, timesPeer: 2, megabytes: 200 },
  { size: '8 KB', events: 10_000, timesBaseline: 2 },
  { size: '256 KB', events: 500 },
  { size: '1 KB', events: 6000, rate: 2000 },
];

/** Ingest alone, from the signed request to the 200, over 64 connections. */
export default async function* ingest(context: Context): AsyncIterable<Table> {
  for (const each of CASES) {
    const title = `Ingest, ${each.size}, ${each.rate ? `${each.rate} a second` : 'flat out'}`;
    if (!context.wants(title)) continue;
    yield { title, ...(await withCleanUp((defer) => runCase(each, context, defer))) };
  }
}

async function runCase(each: Case, context: Context, defer: Defer): Promise<Omit<Table, 'title'>> {
  const { secret, rounds } = context;
  const servers = await context.servers();
  const kafka = await hooklogReceiver(['ingest'], { secret, servers, defer });
  const pair = await pairReceiver({ secret, servers, defer });
  const embedded = await hooklogReceiver(['ingest'], { secret, defer });
  const plain = await plainReceiver(kafka.deployment, { secret, servers, defer });
  const peers = context.peers.map((peer) => peerReceiver(peer, servers));
  const contenders = [kafka, pair, embedded, plain, ...peers, await ceilingReceiver({ secret, defer })];

  const stream = noteEvents(BODY_SIZES[each.size], { seed: String(each.rate) });
  const acknowledged = new Map<string, number>();
  const rows = await compare({
    rounds,
    contenders,
    prepare() {
      const events = take(stream, context.scaled(each.events));
      for (const { id, body } of events) acknowledged.set(id, crc32(body));
      return events;
    },
    run(receiver, events) {
      const requests = signedRequests(receiver.url, secret, events);
      return measure(events.length, receiver, async () =>
        latencyFigures(
          await sendLoad(receiver.url, requests, { rate: each.rate, replicas: receiver.replicas }),
        ),
      );
    },
  });
  for (const receiver of contenders) await checkStored(receiver, acknowledged);

  const faster = ({ name }: Receiver, atLeast: number): Target => ({
    what: `times the rate of ${name}`,
    value: rows[kafka.name]![RATE]! / rows[name]![RATE]!,
    atLeast,
  });
  const { timesBaseline, timesPeer, megabytes } = each;
  const targets: Target[] = [];
  if (timesBaseline) targets.push(faster(plain, timesBaseline));
  if (timesPeer) targets.push(...peers.map((peer) => faster(peer, timesPeer)));
  if (megabytes) targets.push({ what: PEAK_RSS, value: rows[kafka.name]![PEAK_RSS], under: megabytes });
  return { rows, targets };
}

/** Fails unless every acknowledged event is stored, with the body that was sent. */
async function checkStored({ name, scan }: Receiver, acknowledged: Map<string, number>): Promise<void> {
  if (!scan) return;
  const missing = new Map(acknowledged);
  await scan(({ value }) => {
    const { id, body } = decodeRecord(value);
    if (missing.get(id) === crc32(body)) missing.delete(id);
  });
  if (missing.size > 0)
    throw new Error(`${name} lacks ${missing.size} of ${acknowledged.size} acknowledged events`);
}
