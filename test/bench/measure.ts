import { existsSync, readdirSync, readFileSync } from 'node:fs';
import type { Figures } from './suite.js';

export const RATE = 'events/s';
/** The median, over the rounds, of a contender's rate divided by the first contender's in the same round. */
export const SHARE = 'times the first';
export const CPU = 'CPU µs/event';
export const PEAK_RSS = 'peak RSS MB';

/** The value that this share of the values does not exceed (nearest rank). */
export function percentile(values: ArrayLike<number>, share: number): number {
  return Float64Array.from(values).sort()[Math.ceil(values.length * share) - 1] ?? NaN;
}

export interface Comparison<Contender, Input> {
  rounds: number;
  contenders: Contender[];
  /** Adds `SHARE`. It is steadier than a ratio of medians when the machine's speed changes from round to round. */
  paired?: boolean;
  /** Makes a round's input, off the clock. Every contender gets the same. */
  prepare(round: number): Input | Promise<Input>;
  run(contender: Contender, input: Input): Promise<Figures>;
}

/**
 * Gives each contender's median figures, with the spread of its rate. Contenders take turns within a
 * round, and another goes first each time, so that a machine's changing mood falls on all alike.
 * Round 0 warms up and is not counted.
 */
export async function compare<Contender extends { name: string }, Input>({
  rounds,
  contenders,
  paired,
  prepare,
  run,
}: Comparison<Contender, Input>): Promise<Record<string, Figures>> {
  const samples = new Map(contenders.map(({ name }) => [name, [] as Figures[]]));
  for (let round = 0; round <= rounds; round++) {
    const input = await prepare(round);
    for (const turn of contenders.keys()) {
      const contender = contenders[(turn + round) % contenders.length]!;
      const figures = await run(contender, input);
      if (round > 0) samples.get(contender.name)!.push(figures);
    }
  }
  const [first = []] = samples.values();
  for (const own of paired ? samples.values() : [])
    own.forEach((figures, round) => (figures[SHARE] = figures[RATE]! / first[round]![RATE]!));
  return Object.fromEntries([...samples].map(([name, each]) => [name, summarise(each)]));
}

function summarise(samples: Figures[]): Figures {
  const summary: Figures = {};
  for (const column of Object.keys(samples[0]!)) {
    const values = samples.flatMap((sample) => sample[column] ?? []);
    if (values.length === 0) continue;
    const [least, median, most] = [Math.min(...values), percentile(values, 0.5), Math.max(...values)];
    summary[column] = column === PEAK_RSS ? most : median;
    if (column === RATE) summary['spread %'] = (100 * (most - least)) / median;
  }
  return summary;
}

export interface Watched {
  /** The contender's own processes. */
  pids: number[];
  /** Also counts the processes that they start, such as those of transforms. */
  withChildren?: boolean;
  /** Processes whose CPU is reported apart, by name: the broker, say. */
  others?: Record<string, number | undefined>;
}

/** Times `work`, which handles so many events, and reads what it cost from the processes. */
export async function measure(
  events: number,
  { pids, withChildren, others = {} }: Watched,
  work: () => Promise<Figures | void>,
): Promise<Figures> {
  const watched = [
    { column: CPU, pids },
    ...Object.entries(others).map(([name, pid]) => ({ column: `${name} ${CPU}`, pids: pid ? [pid] : [] })),
  ];
  const cpuOf = withChildren ? cpuWithChildren : cpuMicroseconds;
  const before = watched.map(({ pids }) => cpuOf(pids));
  const start = performance.now();
  const extra = await work();
  const figures: Figures = { [RATE]: (1000 * events) / (performance.now() - start), ...extra };
  for (const [index, { column, pids }] of watched.entries()) {
    const after = cpuOf(pids);
    figures[column] = after === undefined ? undefined : (after - before[index]!) / events;
  }
  const children = withChildren ? pids.flatMap(childrenOf) : [];
  return { ...figures, [PEAK_RSS]: peakRssMegabytes([...pids, ...children]) };
}

/** Linux reports CPU time in hundredths of a second, whatever its own tick. */
const MICROSECONDS_A_TICK = 10_000;

/** From /proc/<pid>/stat: the user and system time of a process, or of its children that have ended. */
function cpuIn(stat: string, whose: 'own' | 'ended children'): number {
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  const [user, system] = fields.slice(whose === 'own' ? 11 : 13);
  return (Number(user) + Number(system)) * MICROSECONDS_A_TICK;
}

/** User and system time of all the processes' threads. Unknown outside Linux. */
export function cpuMicroseconds(pids: number[]): number | undefined {
  return sumOver(pids, 'stat', (stat) => cpuIn(stat, 'own'));
}

/** The same, with the time of their children, whether those still run or have ended. */
function cpuWithChildren(pids: number[]): number | undefined {
  const all = [...pids, ...pids.flatMap(childrenOf)];
  return sumOver(all, 'stat', (stat) => cpuIn(stat, 'own') + cpuIn(stat, 'ended children'));
}

/** How long a virtual machine's cores have been kept waiting by its host, together. Unknown outside Linux. */
export function stolenMilliseconds(): number {
  if (!existsSync('/proc/stat')) return NaN;
  return (Number(readFileSync('/proc/stat', 'utf8').split(/\s+/)[8]) * MICROSECONDS_A_TICK) / 1000;
}

/** The most memory that each process has held since it started. Unknown outside Linux. */
export function peakRssMegabytes(pids: number[]): number | undefined {
  return sumOver(pids, 'status', (text) => (Number(/VmHWM:\s*(\d+)/.exec(text)![1]) * 1024) / 1e6);
}

/** The processes that any thread of a process has started. Unknown outside Linux. */
export function childrenOf(pid: number): number[] {
  const threads = `/proc/${pid}/task`;
  return (existsSync(threads) ? readdirSync(threads) : [])
    .map((thread) => `${threads}/${thread}/children`)
    .flatMap((file) => (existsSync(file) ? (readFileSync(file, 'utf8').match(/\d+/g) ?? []) : []))
    .map(Number);
}

function sumOver(pids: number[], file: string, parse: (text: string) => number): number | undefined {
  if (pids.length === 0 || !existsSync('/proc/self/stat')) return undefined;
  return pids.reduce((sum, pid) => sum + parse(readFileSync(`/proc/${pid}/${file}`, 'utf8')), 0);
}
