import { fork } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { Command, InvalidArgumentError, Option } from 'commander';
import { build } from '../infra/build.js';
import { MUTATIONS } from './mutations.js';
import type { Result, RunOptions } from './run.js';
import { faultCount, summarise } from './summary.js';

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
  .description(
    'Loads hooklog while faults strike, then checks its promises. Both back ends share the totals.',
  )
  .addOption(new Option('--backend <name>').choices(['cluster', 'embedded', 'both']).default('both'))
  .option('--seed <n>', 'decides the events and the faults (default: random)', whole)
  .option('--faults <n>', 'how many faults', whole, 200)
  .option('--events <n>', 'the least number of events to have acknowledged', whole, 1_000_000)
  .option('--rate <n>', 'events a second; the faults are spread over events / rate seconds', whole, 1200)
  .option('--only <pattern>', 'only the kinds of fault whose names match')
  .option('--packed', 'four processes on the cluster, rather than one for each copy of a service')
  .addOption(
    new Option('--mutation <name>', 'break a copy of hooklog on purpose').choices(Object.keys(MUTATIONS)),
  )
  .option('--no-build', 'use dist/ as it is')
  .parse()
  .opts<Omit<RunOptions, 'backend' | 'seed'> & { backend: string; seed?: number; build: boolean }>();

const seed = asked.seed ?? randomInt(1, 100_000);
console.error(`seed ${seed}`);
if (rebuild) await build();

const backends = (['cluster', 'embedded'] as const).filter((name) => [name, 'both'].includes(backend));
function shareOf(name: RunOptions['backend']): RunOptions {
  const part = (all: number, embeddedPercent: number): number => {
    if (backend !== 'both') return all;
    return Math.ceil((all * (name === 'embedded' ? embeddedPercent : 100 - embeddedPercent)) / 100);
  };
  // Every fault strikes the one embedded process, which must also get to work. An event costs it far less.
  const [faults, events, rate] = [part(asked.faults, 20), part(asked.events, 60), part(asked.rate, 60)];
  return { ...asked, backend: name, seed, faults, events, rate };
}

const results = await Promise.all(backends.map((name) => inWorker(shareOf(name))));

const total = (of: (result: Result) => number) =>
  results.reduce((sum, each) => sum + (each ? of(each) : 0), 0);
const passed = results.every((result) => result && !result.keptIn);
const events = total(({ provider }) => provider.acknowledged);
console.log(`${passed ? 'Passed' : 'FAILED'}: seed ${seed}, ${total(faultCount)} faults, ${events} events`);
process.exitCode = passed ? 0 : 1;
