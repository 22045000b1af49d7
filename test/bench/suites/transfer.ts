import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { filesWritten, query } from '../../sink/parquet.js';
import { Deployment } from '../../support/deployment.js';
import { noteEvents } from '../bodies.js';
import { LONGEST_RUN_MS, transfer, writeExport } from '../export-file.js';
import { compare, CPU, cpuMicroseconds, PEAK_RSS, peakRssMegabytes, RATE } from '../measure.js';
import { withCleanUp, type Context, type Figures, type Table, type Target } from '../suite.js';

const EVENTS = 500_000;
const TITLE = 'Import, sink and export, 1 KB, embedded';

function figures(count: number, start: number, cpu: number | undefined, peak: number | undefined): Figures {
  return {
    [RATE]: (1000 * count) / (performance.now() - start),
    [CPU]: cpu && cpu / count,
    [PEAK_RSS]: peak,
  };
}

/** From the command's start to its end. Its CPU and memory are as last seen. */
async function timeCommand(hooklog: Deployment, args: string[], count: number): Promise<Figures> {
  let [cpu, peak]: (number | undefined)[] = [];
  const start = performance.now();
  await transfer(hooklog, args, count, (pid) => {
    try {
      [cpu, peak] = [cpuMicroseconds([pid]), peakRssMegabytes([pid])];
    } catch {
      // It has just ended.
    }
  });
  return figures(count, start, cpu, peak);
}

/** From the process's start until the last file is written. */
async function timeSink(hooklog: Deployment, count: number): Promise<Figures> {
  const lake = join(hooklog.dir, 'lake');
  const start = performance.now();
  const sink = await hooklog.start(['sink', 'api'], {
    env: { HOOKLOG_SINK_URL: lake, HOOKLOG_SINK_FLUSH_SECONDS: '1' },
  });
  await hooklog.api().drained(['sink'], { timeoutMs: LONGEST_RUN_MS });
  await filesWritten(sink.adminUrl);
  const result = figures(count, start, cpuMicroseconds([sink.pid!]), peakRssMegabytes([sink.pid!]));
  await sink.stop();
  for (const dataset of ['events', 'note_items']) {
    const [found] = await query(
      lake,
      `select count(*) as rows, count(distinct event_id) as ids from '${dataset}/*/*/*.parquet'`,
    );
    if (found!.rows !== String(count) || found!.ids !== String(count)) {
      throw new Error(`${dataset} has ${JSON.stringify(found)} for ${count} events`);
    }
  }
  rmSync(lake, { recursive: true });
  return result;
}

function runAt(count: number, { rounds }: Context): Promise<Record<string, Figures>> {
  return withCleanUp(async (defer) => {
    const hooklog = new Deployment();
    defer(() => hooklog.close());
    const [input, output] = [join(hooklog.dir, 'in.jsonl'), join(hooklog.dir, 'out.jsonl')];
    const bodies = noteEvents(1024);
    await writeExport(input, count, (n) => {
      const names = { type: 'note.created', key: `upload ${Math.floor(n / 77)}` };
      return {
        source: 'notes',
        kind: 'notes',
        ...names,
        receivedAt: Date.UTC(2026, 2, 14) + n,
        ...bodies.next().value,
      };
    });

    // The first consumer to read a record also indexes it. In a running hooklog, all share that work.
    const fresh = async (): Promise<Figures> => {
      rmSync(hooklog.dataDir, { recursive: true, force: true });
      return timeCommand(hooklog, ['import', input], count);
    };
    const runs = (each: Record<string, () => Promise<Figures>>) =>
      compare({
        rounds,
        contenders: Object.entries(each).map(([name, run]) => ({ name, run })),
        prepare: () => undefined,
        run: ({ run }) => run(),
      });
    return {
      ...(await runs({ import: fresh })),
      ...(await runs({ 'sink, indexing too': () => fresh().then(() => timeSink(hooklog, count)) })),
      ...(await runs({
        sink: () => timeSink(hooklog, count),
        export: () => timeCommand(hooklog, ['export', output], count),
      })),
    };
  });
}

/** Each as a user runs it, start-up included, and again at a quarter of the size to compare memory. */
export default async function* transferSuite(context: Context): AsyncIterable<Table> {
  if (!context.wants(TITLE)) return;
  const count = context.scaled(EVENTS);
  const small = await runAt(Math.ceil(count / 4), { ...context, rounds: 1 });
  const rows = await runAt(count, context);
  const targets = ['import', 'sink', 'export'].flatMap((name): Target[] => {
    const [peak, smallPeak] = [rows[name]![PEAK_RSS], small[name]![PEAK_RSS]];
    return [
      { what: `${name}, ${RATE}`, value: rows[name]![RATE], atLeast: 50_000 },
      {
        what: `${name}, memory at four times the events`,
        value: peak && smallPeak && peak / smallPeak,
        under: 1.3,
      },
    ];
  });
  yield { title: `${TITLE}, ${count.toLocaleString('en')} events`, rows, targets };
}
