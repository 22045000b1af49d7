import { fork } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { resolve } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { build } from '../infra/build.js';
import { MUTATIONS } from './mutations.js';
import type { Result, RunOptions } from './run.js';
import { faultCount, summarise } from './summary.js';

/**
 * A million events in all, and enough faults for every kind to come. The rates leave two cores room to catch up.
 * Every fault strikes the one embedded process, which must also get to work between them.
 */
const SIZES = {
  cluster: { faults: 60, events: 400_000, rate: 320 },
  embedded: { faults: 17, events: 600_000, rate: 1250 },
};

const defaultsOf = (size: keyof typeof SIZES.cluster): string =>
  `(default: ${SIZES.cluster[size]} on the cluster, ${SIZES.embedded[size]} embedded)`;

function whole(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('It must be a whole number above 0.');
  return Number(text);
}

function inWorker(options: RunOptions): Promise<Result | undefined> {
  return new Promise((resolve) => {
    let result: Result | undefined;
    fork(new URL('worker.ts', import.meta.url), [JSON.stringify(options)])
      .on('message', (message: Result) => (result = message))
      .on('close', () => {
        console.log(result ? summarise(result) : `${options.backend}, seed ${options.seed}: FAILED to run`);
        resolve(result);
      });
  });
}

const {
  backend,
  build: rebuild,
  ...asked
} = new Command('npm run faults --')
  .description('Loads hooklog while faults strike, then checks its promises: one back end after the other.')
  .addOption(new Option('--backend <name>').choices(['cluster', 'embedded', 'both']).default('both'))
  .option('--seed <n>', 'decides the events and the faults (default: random)', whole)
  .option('--faults <n>', `how many faults ${defaultsOf('faults')}`, whole)
  .option('--events <n>', `the least number of events to have acknowledged ${defaultsOf('events')}`, whole)
  .option(
    '--rate <n>',
    `events a second; the faults are spread over events / rate seconds ${defaultsOf('rate')}`,
    whole,
  )
  .option('--only <pattern>', 'only the kinds of fault whose names match')
  .option('--packed', 'four processes on the cluster, rather than one for each copy of a service')
  .addOption(
    new Option('--mutation <name...>', 'break a copy of hooklog on purpose').choices(Object.keys(MUTATIONS)),
  )
  .option('--bin <path>', 'test another build: its dist/services/cli/main.js', (path) => resolve(path))
  .option('--no-build', 'use dist/ as it is')
  .parse()
  .opts<Partial<Omit<RunOptions, 'backend'>> & { backend: string; build: boolean }>();

const seed = asked.seed ?? randomInt(1, 100_000);
console.error(`seed ${seed}`);
if (rebuild && !asked.bin) await build();

const backends = (['cluster', 'embedded'] as const).filter((name) => [name, 'both'].includes(backend));
const results: (Result | undefined)[] = [];
for (const name of backends) results.push(await inWorker({ ...SIZES[name], ...asked, backend: name, seed }));

const total = (of: (result: Result) => number) =>
  results.reduce((sum, each) => sum + (each ? of(each) : 0), 0);
const passed = results.every((result) => result && !result.keptIn);
const events = total(({ provider }) => provider.acknowledged);
console.log(`${passed ? 'Passed' : 'FAILED'}: seed ${seed}, ${total(faultCount)} faults, ${events} events`);
process.exitCode = passed ? 0 : 1;
