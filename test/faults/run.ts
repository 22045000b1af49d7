import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { HOOKLOG } from '../infra/build.js';
import { waitFor } from '../support/wait.js';
import { Recovery, type Evidence, type Slowest } from './check/evidence.js';
import { checkCounts } from './check/counts.js';
import { checkLog, type LogContents } from './check/log.js';
import { checkModels } from './check/models.js';
import { checkOrder } from './check/order.js';
import { checkParquet } from './check/parquet.js';
import { checkDeliveries } from './check/receipts.js';
import { startCluster } from './cluster.js';
import { startEmbedded } from './embedded.js';
import { Findings, type Finding } from './findings.js';
import { mutate, type Mutation } from './mutations.js';
import { Provider } from './provider.js';
import { Random } from './random.js';
import { apiOf, CONSUMERS, runnable, type Rig, type RigOptions } from './rig.js';
import { Injector, plan } from './schedule.js';
import { hasEveryKind, newSubscribers } from './subscribers/index.js';
import { OrderedSubscriber } from './subscribers/ordered.js';
import { Timeline } from './timeline.js';
import { hasUserProjections } from './user-project.js';
import { Watch } from './watch.js';

const BACKENDS = { cluster: startCluster, embedded: startEmbedded };

const PROGRESS_MS = 10_000;
/** Past this many seconds' worth of lag the provider waits, so that a slow machine is not taken for a fault. */
const LAG_SECONDS = 15;
/** The longest time without a 2xx, once the faults are over. */
const STUCK_MS = 90_000;
/** A subscriber with a backfill subscribes after this share of the run's time, or after this long if that is sooner. */
const BEFORE_BACKFILL = { share: 1 / 5, ms: 5000 };

export interface RunOptions {
  backend: keyof typeof BACKENDS;
  seed: number;
  faults: number;
  /** At least this many are acknowledged: sending goes on until the last fault has ended. */
  events: number;
  rate: number;
  /** Only the kinds of fault whose names match. */
  only?: string;
  packed?: boolean;
  mutation?: Mutation[];
  /** The entry file of another build than this checkout's. */
  bin?: string;
}

export interface Result {
  options: RunOptions;
  seconds: number;
  faults: Record<string, number>;
  /** Kinds of fault or of subscriber that cannot run here, each with what it lacks. */
  skipped: string[];
  seen: Record<string, number>;
  provider: Provider['figures'];
  totals: Record<string, number>;
  slowest: Record<string, Slowest>;
  findings: Record<string, Finding>;
  /** Where the logs and data of a failed run are. */
  keptIn?: string;
}

async function settle({ rig, provider, subscribers }: Evidence): Promise<void> {
  const api = apiOf(rig);
  const patient = { intervalMs: 250 };
  for (const subscriber of subscribers) subscriber.reliable = true;
  await provider.finish();
  await api.caughtUp(patient);
  const isDelivered = async () =>
    (await Promise.all(subscribers.map((s) => s.backlog(api)))).every((n) => n === 0);
  await waitFor('the last deliveries', isDelivered, patient);
  const isRebuilt = async () => (await api.status()).consumers.every(({ rebuild }) => !rebuild);
  await waitFor('the rebuilds', isRebuilt, { ...patient, timeoutMs: 300_000 });
}

const sum = (counts: number[]): number => counts.reduce((a, b) => a + b, 0);

function checkOrders({ rig, subscribers, timeline, findings }: Evidence, log: LogContents): Result['totals'] {
  const thaws = rig.nodes
    .filter(({ instance }) => instance.runsService('fanout'))
    .flatMap((node) => node.thaws);
  const figures = subscribers
    .filter((subscriber) => subscriber instanceof OrderedSubscriber)
    .map((subscriber) =>
      checkOrder({ findings, thaws, lostWrites: timeline.lostWrites }, log.events, subscriber),
    );
  return {
    'ordered events that followed another of their key': sum(figures.map(({ followers }) => followers)),
    'ordered requests excused as late duplicates': sum(figures.map(({ late }) => late)),
    'keys repeated after the store went back': sum(figures.map(({ rewinds }) => rewinds)),
  };
}

async function check(evidence: Evidence): Promise<Result['totals']> {
  const { rig, findings, subscribers, watch } = evidence;
  await findings.attempt('it did not settle', () => settle(evidence));
  await watch.stop();
  const log = await checkLog(evidence);
  let withheld = 0;
  await findings.attempt(
    'the deliveries could not be read',
    async () => (withheld = await checkDeliveries(evidence, log)),
  );
  await findings.attempt('the Parquet files could not be read', () => checkParquet(evidence, log));
  await findings.attempt('the read models could not be read', () => checkModels(evidence, log));
  let counted = 0;
  if (hasUserProjections(rig.bin)) {
    await findings.attempt(
      'the counts could not be read',
      async () => (counted = await checkCounts(evidence, 1)),
    );
  }
  const mishaps: Result['totals'] = {};
  for (const [what, count] of subscribers.flatMap((each) => Object.entries(each.mishaps)))
    mishaps[what] = (mishaps[what] ?? 0) + count;
  return {
    'records in the log': log.records,
    "events that the user's projection counted": counted,
    announcements: sum([...log.announcements.values()].map(({ length }) => length)),
    'events delivered': sum(subscribers.map(({ receipts }) => receipts.size)),
    'deliveries skipped for deleted text': withheld,
    'claims of caught_up checked': watch.caughtUpClaims.length,
    'deliveries repeated': sum(subscribers.map(({ repeats }) => repeats)),
    ...mishaps,
    ...checkOrders(evidence, log),
    "the machine's highest load average": Math.round(watch.highestLoad),
  };
}

async function keepLogs({ deployment, nodes, serverOutput }: Rig, journal: string[]): Promise<string> {
  const outputs = Object.fromEntries(nodes.map(({ name, instance }) => [name, instance.output]));
  for (const [name, text] of Object.entries({ ...outputs, ...serverOutput(), faults: journal.join('\n') })) {
    await writeFile(join(deployment.dir, `${name}.log`), text);
  }
  return deployment.dir;
}

interface Hooks {
  progress: (line: string) => void;
  undoLast: RigOptions['defer'];
}

async function exercise(options: RunOptions, rigOptions: RigOptions, { progress, undoLast }: Hooks) {
  const { backend, seed, rate, only } = options;
  const { has, defer } = rigOptions;
  const [findings, timeline, journal] = [new Findings(), new Timeline(), [] as string[]];
  const rig = await BACKENDS[backend](rigOptions);
  const chosen = rig.faults.filter(({ name }) => has(name));
  const kinds = chosen.filter(({ lacks }) => !lacks);
  const skipped = chosen
    .filter(({ lacks }) => lacks)
    .map(({ name, lacks }) => `${name}, which needs ${lacks}`);
  if (kinds.length === 0) {
    throw new Error(
      [`No fault of the ${backend} back end that can run matches ${only}`, ...skipped].join('. Skipped: '),
    );
  }
  await waitFor('every consumer to run', async () => {
    const { consumers } = await apiOf(rig).status();
    return runnable(rig.bin, CONSUMERS).every((name) =>
      consumers.some((each) => each.name === name && each.state === 'running'),
    );
  });
  if (!hasEveryKind(rig.bin))
    skipped.push('ordered, pull and batched subscribers, which need a release that has them');
  const subscribers = newSubscribers(rig.bin, findings);
  for (const subscriber of subscribers) {
    defer(() => subscriber.close());
    if (!subscriber.terms.backfills) await subscriber.subscribe(apiOf(rig));
  }

  const watch = new Watch({ rig, subscribers, timeline, findings });
  defer(() => watch.stop());
  const provider = new Provider({
    seed,
    rate,
    findings,
    sources: rig.deployment.sources,
    ingestUrls: rig.nodes.filter((node) => node.services.includes('ingest')).map((n) => n.instance.ingestUrl),
    holdBack: () => watch.behind > rate * LAG_SECONDS,
  });
  defer(() => provider.close());
  for (const subscriber of subscribers) subscriber.sent = (id) => provider.events.get(id);
  const { figures } = provider;
  const note = (line: string) => void journal.push(`${new Date().toISOString()} ${line}`);
  const injector = new Injector({ rig, subscribers, provider, timeline, findings }, note);
  const reporting = setInterval(() => {
    const line = `${injector.count}/${options.faults} faults, ${figures.acknowledged}/${options.events} events, ${watch.behind} behind`;
    const underWay = [...injector.underWay].map((label) => `now ${label}`);
    note(line);
    progress([line, ...underWay, ...Object.keys(findings.byKind).map((kind) => `FOUND: ${kind}`)].join('; '));
  }, PROGRESS_MS);
  defer(() => clearInterval(reporting));

  const spanMs = (1000 * options.events) / rate;
  const historyMs = Math.min(spanMs * BEFORE_BACKFILL.share, BEFORE_BACKFILL.ms);
  await delay(historyMs);
  for (const subscriber of subscribers)
    if (subscriber.terms.backfills) await subscriber.subscribe(apiOf(rig));
  await injector.carryOut(plan(kinds, options.faults, new Random(seed)), spanMs - historyMs);
  await findings.attempt('ingest is stuck', async () => {
    while (figures.acknowledged < options.events) {
      const before = figures.acknowledged;
      await waitFor('a 2xx', () => figures.acknowledged > before, { timeoutMs: STUCK_MS });
    }
  });
  clearInterval(reporting);
  progress('checking');
  const recovery = new Recovery(timeline, findings);
  let totals = {};
  await findings.attempt('the log could not be read', async () => {
    totals = await check({ seed, rig, provider, subscribers, watch, timeline, findings, recovery });
  });
  for (const subscriber of subscribers) subscriber.close();
  await Promise.all(rig.nodes.filter(({ up }) => up).map((node) => node.stop(findings)));

  const failed = Object.keys(findings.byKind).length > 0;
  // Last of all, since a disk may be mounted inside it.
  if (!failed) undoLast(() => rm(rig.deployment.dir, { recursive: true, force: true }));
  return {
    faults: injector.done,
    skipped,
    seen: injector.seen,
    provider: figures,
    totals,
    slowest: recovery.slowest,
    findings: findings.byKind,
    keptIn: failed ? await keepLogs(rig, journal) : undefined,
  };
}

/** Starts a back end, loads it while faults strike, checks what it made of that, and takes it down. */
export async function runFaults(
  options: RunOptions,
  progress: (line: string) => void = () => undefined,
): Promise<Result> {
  const startedAt = Date.now();
  const undo: (() => unknown)[] = [];
  const defer = (step: () => unknown) => void undo.unshift(step);
  try {
    const { bin = HOOKLOG, packed = false, only = '', mutation } = options;
    const mutant = mutation && (await mutate(bin, mutation));
    if (mutant) defer(() => rm(mutant.folder, { recursive: true, force: true }));
    const outcome = await exercise(
      options,
      { bin: mutant?.bin ?? bin, packed, has: (name) => new RegExp(only).test(name), defer },
      { progress, undoLast: (step) => void undo.push(step) },
    );
    return { options, seconds: Math.round((Date.now() - startedAt) / 1000), ...outcome };
  } finally {
    // One step that fails must not leave the servers and mounts of the later ones behind.
    for (const step of undo) await (async () => step())().catch((error: Error) => progress(error.message));
  }
}
