import type { Result, RunOptions } from './run.js';

const seconds = (ms: number): string => `${(ms / 1000).toFixed(1)} s`;

export const faultCount = ({ faults }: Result): number => Object.values(faults).reduce((a, b) => a + b, 0);

function section(title: string, rows: [string, string | number][]): string[] {
  return [`  ${title}`, ...rows.map(([name, value]) => `    ${name.padEnd(52)} ${value}`)];
}

function commandFor({ packed, ...options }: RunOptions): string {
  const flags = Object.entries(options).filter(([, value]) => value !== undefined);
  const quoted = flags.map(
    ([name, value]) => `--${name} ${name === 'only' ? `'${value}'` : [value].flat().join(' ')}`,
  );
  return ['npm run faults --', ...quoted, ...(packed ? ['--packed'] : [])].join(' ');
}

export function summarise(result: Result): string {
  const { options, provider, findings, keptIn } = result;
  return [
    `${options.backend}, seed ${options.seed}: ${keptIn ? 'FAILED' : 'passed'} in ${result.seconds} s`,
    ...section(`Faults: ${faultCount(result)}`, Object.entries(result.faults).sort()),
    ...result.skipped.map((line) => `  Skipped: ${line}`),
    ...section('Among them', Object.entries(result.seen).sort()),
    ...section('Traffic', [
      ['events acknowledged', provider.acknowledged],
      ['attempts retried', provider.retries],
      ...Object.entries(result.totals),
      ['slowest answer of ingest', seconds(provider.slowestAnswerMs)],
      ['provider held back by lag', seconds(provider.heldBackMs)],
    ]),
    ...section(
      'Slowest recovery',
      Object.entries(result.slowest).map(([name, { ms, faults }]) => [
        name,
        `${seconds(ms)}  ${faults.join('; ')}`,
      ]),
    ),
    ...Object.entries(findings).flatMap(([kind, { count, examples }]) => [
      `  FOUND ${count} times: ${kind}`,
      ...examples.map((example) => `    ${example}`),
    ]),
    ...(keptIn ? [`  Logs and data: ${keptIn}`, `  Again: ${commandFor(options)}`] : []),
  ].join('\n');
}
