import { randomBytes } from 'node:crypto';
import { pino } from 'pino';
import { describe, expect, onTestFinished, test } from 'vitest';
import { parseConfig } from '../../lib/config/config.js';
import type { EventLog, Follower, LogRecord } from '../../lib/log/event-log.js';
import { openLog } from '../../lib/log/open.js';
import { backends, ownDeployment } from '../support/backends.js';
import { trimLog } from '../support/log.js';
import { waitFor } from '../support/wait.js';

const NEVER = new AbortController().signal;
const entry = (key: string, text: string) => ({ key, value: Buffer.from(text) });
const texts = (records: LogRecord[]) => records.map(({ value }) => value.toString());

async function readAll(log: EventLog): Promise<LogRecord[]> {
  const records: LogRecord[] = [];
  for (const { partition, start, end } of await log.bounds()) {
    for (let from = start; from < end;) {
      const slice = await log.read({ partition, from, to: end });
      expect(slice.next).toBeGreaterThan(from);
      records.push(...slice.records);
      from = slice.next;
    }
  }
  return records;
}

/** Appends in order under one key, and returns the partition that they went to. */
async function fill(log: EventLog, ...values: string[]): Promise<number> {
  for (const value of values) await log.append(entry('key', value));
  return (await log.bounds()).find(({ end }) => end > 0)!.partition;
}

function follow(log: EventLog): Follower {
  const follower = log.follow('readers');
  onTestFinished(() => follower.close());
  return follower;
}

describe.each(backends)('the log on $name', (backend) => {
  async function fresh() {
    const deployment = ownDeployment(backend);
    const connect = (name = 'events') => openLog(parseConfig(deployment.env), name, pino({ enabled: false }));
    const open = async (name?: string) => {
      const log = await connect(name);
      onTestFinished(() => log.close());
      return log;
    };
    return { deployment, connect, open, log: await open() };
  }

  test('gives back concurrent appends once each, at dense offsets, one partition a key', async () => {
    const { log } = await fresh();
    expect((await log.bounds()).filter(({ start, end }) => start !== 0 || end !== 0)).toEqual([]);
    const entries = Array.from({ length: 600 }, (_, n) => ({ key: `kéy-${n % 30}`, value: randomBytes(n) }));
    await Promise.all(entries.map((each) => log.append(each)));

    const records = await readAll(log);
    const bySize = records.toSorted((a, b) => a.value.length - b.value.length);
    const inHex = ({ key, value }: { key: string; value: Buffer }) => [key, value.toString('hex')];
    expect(bySize.map(inHex)).toEqual(entries.map(inHex));
    expect(new Set(records.map(({ key, partition }) => `${key} ${partition}`)).size).toBe(30);
    for (const { partition, end } of await log.bounds()) {
      const offsets = records.filter((record) => record.partition === partition).map(({ offset }) => offset);
      expect(offsets).toEqual([...Array(end).keys()]);
    }
  });

  test('reads exactly the range asked for, even from the middle of one write', async () => {
    const { log } = await fresh();
    await Promise.all(['a', 'b', 'c', 'd'].map((value) => log.append(entry('key', value))));
    const partition = await fill(log);
    const middle = await log.read({ partition, from: 1, to: 3 });
    expect([texts(middle.records), middle.next, middle.outside]).toEqual([['b', 'c'], 3, undefined]);
    for (const range of [
      { from: 2, to: 2 },
      { from: 4, to: 9 },
    ]) {
      expect(await log.read({ partition, ...range })).toEqual({
        partition,
        from: range.from,
        next: range.from,
        records: [],
      });
    }
  });

  test('reads about as many bytes as asked for, and always one record', async () => {
    const { log } = await fresh();
    const partition = await fill(
      log,
      'x'.repeat(5 * 1024 * 1024),
      ...Array<string>(10).fill('y'.repeat(10_000)),
    );
    expect((await log.read({ partition, from: 0, to: 11 }, 100)).records.length).toBe(1);
    expect([2, 3]).toContain((await log.read({ partition, from: 1, to: 11 }, 25_000)).records.length);
  });

  test('says whether a read has left some of its range unread', async () => {
    const { log } = await fresh();
    const partition = await fill(log, ...Array<string>(10).fill('y'.repeat(10_000)));
    const isCut = async (to: number, bytes?: number) =>
      (await log.read({ partition, from: 0, to }, bytes)).cut ?? false;
    expect([await isCut(10, 25_000), await isCut(5), await isCut(10), await isCut(99)]).toEqual([
      true,
      false,
      false,
      false,
    ]);
  });

  test('moves every partition that has a backlog with each batch of a follower', async () => {
    const { log } = await fresh();
    const keys = ['a', 'b', 'c', 'd'];
    for (let round = 0; round < 60; round++) {
      await Promise.all(keys.map((key) => log.append(entry(key, 'y'.repeat(50_000)))));
    }
    const filled = (await log.bounds()).filter(({ end }) => end > 0);
    const offsets = new Map(filled.map(({ partition }) => [partition, 0]));
    const follower = follow(log);
    const moved: number[] = [];
    for (let batch = 0; batch < 3; batch++) {
      const slices = await follower.poll(offsets, 60_000, NEVER);
      for (const { partition, next } of slices) offsets.set(partition, next);
      moved.push(slices.length);
    }
    // The first answer is what tells of the backlogs.
    expect(moved.slice(1)).toEqual([filled.length, filled.length]);
  });

  test('says what it holds instead when asked for what is trimmed, or beyond its end', async () => {
    const { deployment, log } = await fresh();
    const partition = await fill(log, 'a', 'b', 'c');
    await trimLog(deployment, { partition, offset: 2 });
    const outside = { partition, start: 2, end: 3 };
    expect(await log.bounds()).toContainEqual(outside);
    expect(await log.read({ partition, from: 0, to: 3 })).toMatchObject({ records: [], next: 0, outside });
    expect(await log.read({ partition, from: 7, to: 9 })).toMatchObject({ records: [], outside: { end: 3 } });
    expect(await log.read({ partition: 99, from: 1, to: 2 })).toMatchObject({
      records: [],
      outside: { end: 0 },
    });
    expect(await follow(log).poll(new Map([[partition, 0]]), 60_000, NEVER)).toMatchObject([{ outside }]);
  });

  test('never uses an offset twice, even when all its records are gone', async () => {
    const { deployment, log } = await fresh();
    const partition = await fill(log, 'a', 'b');
    await trimLog(deployment, { partition, offset: 2 });
    await fill(log, 'c');
    expect(await readAll(log)).toMatchObject([{ offset: 2 }]);
  });

  test('finishes the appends under way when closed, and keeps logs of other names apart', async () => {
    const { log, connect, open } = await fresh();
    const writer = await connect();
    await Promise.all([writer.append(entry('key', 'last words')), writer.close()]);
    expect(texts(await readAll(log))).toEqual(['last words']);
    expect(await readAll(await open('other'))).toEqual([]);
  });

  test("wakes a follower for another writer's append, and serves whichever offset it asks for", async () => {
    const { log, open } = await fresh();
    const partition = await fill(log, 'a');
    const follower = follow(log);
    const poll = async (from: number, waitMs = 60_000, signal = NEVER) =>
      texts((await follower.poll(new Map([[partition, from]]), waitMs, signal)).flatMap((s) => s.records));
    await waitFor('the partition', () => follower.partitions().own.includes(partition));

    expect(await poll(1, 10)).toEqual([]);
    const waiting = poll(1);
    await fill(await open(), 'b');
    expect(await waiting).toEqual(['b']);
    expect(await poll(0)).toEqual(['a', 'b']);

    const stopping = new AbortController();
    const forEver = poll(2, 3_600_000, stopping.signal);
    stopping.abort();
    expect(await forEver).toEqual([]);
  });
});
