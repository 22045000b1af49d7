import { cpus, totalmem } from 'node:os';
import { resolve } from 'node:path';
import { Argument, InvalidArgumentError, program } from 'commander';
import { build } from '../infra/build.js';
import { newSecret } from '../support/signers.js';
import { render, verdict } from './report.js';
import { benchServers } from './servers.js';
import type { Context, Peer, Suite } from './suite.js';

const SUITES: Record<string, () => Promise<{ default: Suite }>> = {
  ingest: () => import('./suites/ingest.js'),
  providers: () => import('./suites/providers.js'),
  console: () => import('./suites/console.js'),
  pipeline: () => import('./suites/pipeline.js'),
  rebuild: () => import('./suites/rebuild.js'),
  projection: () => import('./suites/projection.js'),
  fanout: () => import('./suites/fanout.js'),
  consumers: () => import('./suites/consumers.js'),
  growth: () => import('./suites/growth.js'),
  history: () => import('./suites/history.js'),
  transfer: () => import('./suites/transfer.js'),
  rest: () => import('./suites/rest.js'),
  baseline: () => import('./suites/baseline.js'),
};

const QUICK_SHARE = 1 / 20;

function count(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Give a whole number above 0.');
  return Number(text);
}

function addPeer(text: string, peers: Peer[] = []): Peer[] {
  const [, name, url, pid] = /^(?:([\w -]+)=)?(.*?)(?:,pid=(\d+))?$/.exec(text)!;
  const { protocol, hostname = '', host } = URL.parse(url!) ?? {};
  if (protocol !== 'http:' || !/^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname)) {
    throw new InvalidArgumentError('Give an http:// URL on loopback: a peer runs on the same machine.');
  }
  return [...peers, { name: name ?? `peer ${host}`, url: url!, pid: pid ? Number(pid) : undefined }];
}

program
  .name('npm run bench --')
  .description('Measures hooklog beside its baselines. Exits 1 if work was wrong, 2 if a target was missed.')
  .addArgument(new Argument('[suite...]', 'all, if none is named').choices(Object.keys(SUITES)))
  .option('--quick', 'a twentieth of the work and one round: shows that a suite runs, not how fast')
  .option('--rounds <n>', 'measured rounds (default: 5)', count)
  .option('--only <text>', 'only the cases whose title contains this')
  .option('--peer <[name=]url[,pid=n]>', 'also measure this outside program; may be repeated', addPeer)
  .option('--secret <secret>', 'the Standard Webhooks secret that the peers verify')
  .option('--baseline <file>', "another build's dist/services/cli/main.js", (file) => resolve(file))
  .parse();

const { quick, rounds = quick ? 1 : 5, only = '', peer: peers = [], secret, baseline } = program.opts();
const servers = benchServers();
const context: Context = {
  rounds,
  scaled: (amount) => Math.ceil(quick ? amount * QUICK_SHARE : amount),
  wants: (title) => title.includes(only),
  peers,
  baseline,
  secret: secret ?? newSecret('notes'),
  servers: servers.get,
};

for (const signal of ['SIGINT', 'SIGTERM']) {
  process.on(signal, () => void servers.close().finally(() => process.exit(130)));
}

try {
  await build();
  const machine = `${cpus().length} x ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
  console.log(
    `${machine}, Node ${process.version}. Rounds: ${rounds}${quick ? ', at the quick size' : ''}.\n`,
  );
  let tables = 0;
  for (const name of program.args.length > 0 ? program.args : Object.keys(SUITES)) {
    const { default: suite } = await SUITES[name]!();
    for await (const table of suite(context)) {
      tables++;
      console.log(render(table));
      if (!quick && table.targets?.some((target) => verdict(target) === 'MISSED')) process.exitCode = 2;
    }
  }
  if (tables === 0) throw new Error(`No case has "${only}" in its title`);
} catch (error) {
  console.error(error);
  process.exitCode = 1;
} finally {
  await servers.close();
}
