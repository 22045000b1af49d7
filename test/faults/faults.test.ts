import { rmSync } from 'node:fs';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { embeddedOnly } from '../infra/servers.js';
import { lacks } from '../infra/tools.js';
import { Recovery } from './check/evidence.js';
import { Findings } from './findings.js';
import { runFaults, type RunOptions } from './run.js';
import { faultCount, summarise } from './summary.js';
import { Timeline } from './timeline.js';

const timeout = 400_000;

/** It must recover, but how soon is left to `npm run faults`: here other tests share the machine. */
async function expectToHold(options: RunOptions): Promise<void> {
  const result = await runFaults(options);
  const broken = Object.keys(result.findings).filter((kind) => !kind.endsWith(' late'));
  expect(broken, summarise(result)).toEqual([]);
  if (result.keptIn) rmSync(result.keptIn, { recursive: true });
  expect(faultCount(result)).toBe(options.faults);
  expect(result.provider.acknowledged).toBeGreaterThanOrEqual(options.events);
  expect(result.totals["events that the user's projection counted"]).toBe(result.provider.acknowledged);
  expect(result.totals.announcements).toBeGreaterThan(0);
  expect(result.totals['ordered events that followed another of their key']).toBeGreaterThan(0);
}

async function findingsOf(options: Pick<RunOptions, 'mutation' | 'only'>): Promise<string[]> {
  const result = await runFaults({
    backend: 'embedded',
    seed: 1,
    faults: 1,
    events: 600,
    rate: 300,
    ...options,
  });
  onTestFinished(() => void (result.keptIn && rmSync(result.keptIn, { recursive: true })));
  return Object.keys(result.findings);
}

describe.skipIf(lacks('prlimit'))('embedded', { timeout }, () => {
  it('keeps its promises through a short run of faults', () =>
    expectToHold({
      backend: 'embedded',
      seed: 1,
      faults: 4,
      events: 2000,
      rate: 200,
      only: 'mid-batch|mid-rebuild|then kill|second process',
    }));

  it('is caught answering before the append', async () => {
    const findings = await findingsOf({ mutation: ['answer-before-append'], only: 'then kill' });
    expect(findings).toContain('an acknowledged event is not in the log');
  });

  it('is caught moving a checkpoint without its condition, and ignoring the order of a key', async () => {
    const findings = await findingsOf({
      mutation: ['unconditional-checkpoint', 'ignore-order'],
      only: 'second process',
    });
    expect(findings).toContain('the sink has an event twice');
    expect(findings).toContain('an event was queued twice for a subscriber');
    expect(findings).toContain('an event arrived before an earlier one of its key was accepted');
  });
});

describe.skipIf(embeddedOnly || lacks('java', 'mvn', 'initdb'))('on three brokers', { timeout }, () => {
  it('keeps its promises through a short run of faults', () =>
    expectToHold({
      backend: 'cluster',
      packed: true,
      seed: 1,
      faults: 6,
      events: 2000,
      rate: 150,
      only: 'fail over|every leader|cut connections to Kafka|crash PostgreSQL|kill -9 (ingest|fanout)',
    }));
});

describe('the recovery clock', () => {
  it('stands still during faults on the parts named, and is not reset by a later one', async () => {
    vi.useFakeTimers({ now: 0 });
    onTestFinished(() => void vi.useRealTimers());
    const timeline = new Timeline();
    const fault = async (part: string, from: number, to: number) => {
      vi.setSystemTime(1000 * from);
      await timeline.during('a fault', [part], async () => vi.setSystemTime(1000 * to));
    };
    await fault('log', 10, 20);
    await fault('store', 15, 30);
    await fault('sink', 40, 50);
    await fault('log', 60, 70);

    const findings = new Findings();
    const recovery = new Recovery(timeline, findings);
    recovery.meter('notes', ['log', 'store'])('an event', 12_000, 75_000);
    recovery.meter('files', ['log', 'store', 'sink'])('an event', 12_000, 75_000);
    expect(recovery.slowest).toMatchObject({ notes: { ms: 35_000 }, files: { ms: 25_000 } });
    expect(Object.keys(findings.byKind)).toEqual(['notes recovered late']);
  });
});
