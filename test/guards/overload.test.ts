import { join } from 'node:path';
import Database from 'better-sqlite3';
import { describe, expect, it, onTestFinished } from 'vitest';
import { backends, embedded, ownDeployment } from '../support/backends.js';
import type { Deployment } from '../support/deployment.js';
import { decodeRecord, scanLog } from '../support/log.js';
import type { PostOptions } from '../support/sender.js';
import { newSecret } from '../support/signers.js';
import { waitFor } from '../support/wait.js';
import { heapCap, peakMib } from './capped.js';

/** The benchmark's load, in connections. */
const USUAL = 64;
const body = Buffer.alloc(64 * 1024, 'x');
const PEAK_MIB = 400;

/** Each connection posts so many events, one after another, whatever the answers. */
class Load {
  readonly stored: string[] = [];
  readonly refusals: { status: number; retryAfter: unknown; text: string }[] = [];
  private sent = 0;

  constructor(
    private readonly deployment: Deployment,
    private readonly options?: PostOptions,
  ) {}

  async run(connections: number, each: number): Promise<void> {
    const work = async () => {
      for (let n = 0; n < each; n++) {
        const id = `event-${this.sent++}`;
        const { status, headers, text } = await this.deployment.sender().post({ id, body }, this.options);
        if (status === 200) this.stored.push(id);
        else this.refusals.push({ status, retryAfter: headers['retry-after'], text });
      }
    };
    await Promise.all(Array.from({ length: connections }, work));
  }

  async expectNothingLost(): Promise<void> {
    expect(this.refusals.filter(({ status, retryAfter }) => status !== 503 || retryAfter !== '5')).toEqual(
      [],
    );
    const logged = new Set<string>();
    await scanLog(this.deployment, ({ value }) => logged.add(decodeRecord(value).id));
    expect(this.stored.filter((id) => !logged.has(id))).toEqual([]);
  }
}

/** Keeps every other writer out of an embedded log, until the result is called. */
function stall(deployment: Deployment, file: string): () => void {
  const db = new Database(join(deployment.dataDir, file), { fileMustExist: true }).exec('begin immediate');
  onTestFinished(() => void db.close());
  return () => db.exec('rollback');
}

describe.each(backends)('ingest at ten times the usual load, on $name', (backend) => {
  it('answers each request with 200 or 503, and holds its memory', async () => {
    const deployment = ownDeployment(backend, { env: heapCap(96) });
    const ingest = await deployment.start(['ingest']);
    const load = new Load(deployment);
    await load.run(USUAL, 2);
    expect(load.refusals).toEqual([]);
    await load.run(10 * USUAL, 3);
    await load.expectNothingLost();
    expect(await peakMib(ingest)).toBeLessThan(PEAK_MIB);
  });
});

it('sheds with 503 what a stalled log cannot take, holds its memory, and recovers', async () => {
  const deployment = ownDeployment(embedded, { env: heapCap(96) });
  const ingest = await deployment.start(['ingest']);
  const load = new Load(deployment);
  const resume = stall(deployment, 'events.db');
  const running = load.run(10 * USUAL, 8);
  const shed = () =>
    load.refusals.filter(({ text }) => text.includes('too many requests are waiting')).length;
  await waitFor('500 requests to be shed', () => shed() >= 500);
  expect(load.stored).toEqual([]);
  resume();
  await running;

  await load.expectNothingLost();
  expect(await peakMib(ingest)).toBeLessThan(PEAK_MIB);
  await deployment.sender().send({ id: 'afterwards', body });
});

it('takes good traffic through a flood of forgeries at a stalled quarantine', async () => {
  const deployment = ownDeployment(embedded, { env: heapCap(96) });
  const ingest = await deployment.start(['ingest']);
  const [forged, good] = [new Load(deployment, { secret: newSecret('notes') }), new Load(deployment)];
  const resume = stall(deployment, 'rejected.db');
  const flood = forged.run(10 * USUAL, 3);
  await waitFor('the quarantine to turn some away', () => forged.refusals.length >= 10 * USUAL);
  await good.run(8, 10);
  resume();
  await flood;

  expect([good.stored.length, forged.stored.length]).toEqual([80, 0]);
  const metrics = await ingest.metrics();
  expect(metrics).toMatch(/^hooklog_quarantine_requests_total(?=.*"notes")(?=.*"over_rate").* [1-9]\d*$/m);
  expect(await peakMib(ingest)).toBeLessThan(PEAK_MIB);
});
