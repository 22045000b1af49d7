import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { Deployment } from '../support/deployment.js';
import { bytesOf, created } from '../support/events.js';
import type { Instance } from '../support/instance.js';
import { readLog } from '../support/log.js';
import { waitFor } from '../support/wait.js';
import { heapCap, Line, MIB, peakMib } from './capped.js';

const BODY_LIMIT = 5 * MIB;
const MOST_CONNECTIONS = 4096;

describe('ingest, with a heap of 96 MiB', () => {
  const deployment = new Deployment({ env: heapCap(96) });
  let ingest: Instance;
  const sender = deployment.sender();
  beforeAll(async () => void (ingest = await deployment.start(['ingest'])));
  afterAll(() => deployment.close());

  it('takes a body at the limit, and refuses a longer one before it has been sent', async () => {
    await sender.send({ id: 'at-the-limit', body: Buffer.alloc(BODY_LIMIT, 'x') });
    const declared = await Line.open(sender.url);
    await declared.post({ 'content-length': BODY_LIMIT + 1 });
    expect(await waitFor('an answer', () => declared.status)).toBe(413);
  });

  it('refuses a chunked body as it passes the limit, and keeps none of the rest', async () => {
    const line = await Line.open(sender.url);
    await line.post({ 'transfer-encoding': 'chunked' });
    const chunk = Buffer.from(`${MIB.toString(16)}\r\n${'x'.repeat(MIB)}\r\n`);
    for (let n = 0; n < 6; n++) await line.write(chunk);
    expect(await waitFor('an answer', () => line.status)).toBe(413);
    for (let n = 0; n < 400; n++) await line.write(chunk);
  });

  it('stores a body that comes in a million chunks of one byte', async () => {
    const event = { id: 'crumbs', body: 'abcdefghij'.repeat(100_000) };
    const line = await Line.open(sender.url);
    await line.post({ ...sender.headersFor(event), 'transfer-encoding': 'chunked' });
    await line.write(`${event.body.replace(/./g, '1\r\n$&\r\n')}0\r\n\r\n`);
    await waitFor('an answer', () => line.status ?? line.closed);
    expect(line.status).toBe(200);
    expect((await readLog(deployment)).at(-1)!.body.equals(bytesOf(event))).toBe(true);
  });

  it('takes 15 KiB of headers, and refuses 17', async () => {
    const withPadding = (kib: number) =>
      sender.post(created({ id: 1 }), { headers: { 'x-padding': 'x'.repeat(kib * 1024) } });
    expect([(await withPadding(15)).status, (await withPadding(17)).status]).toEqual([200, 431]);
  });

  it('does not let stalled uploads keep the room that webhooks need', async () => {
    const stalled = await Promise.all(Array.from({ length: 8 }, () => Line.open(sender.url)));
    for (const line of stalled) {
      await line.post({ 'content-length': BODY_LIMIT });
      await line.write(Buffer.alloc(4 * MIB - 1024));
    }
    const event = created({ id: 2, content: 'x'.repeat(4 * MIB) });
    await waitFor('a 200', async () => (await sender.post(event)).status === 200, { intervalMs: 200 });
    // Had they been left to their timeout, they would all have got 408.
    await waitFor('a stalled upload to be shed', () => stalled.some(({ status }) => status));
    expect(stalled.map(({ status }) => status)).toContain(503);
  });

  it('makes room for a new connection by closing the one that has been quiet longest', async () => {
    const lines: Line[] = [];
    while (lines.length < MOST_CONNECTIONS + 64) {
      const more = await Promise.all(Array.from({ length: 64 }, () => Line.open(sender.url)));
      await Promise.all(more.map((line) => line.write('GET /healthz HTTP/1.1\r\nhost: x\r\n\r\n')));
      await waitFor('answers', () => more.every(({ status }) => status === 200), { intervalMs: 2 });
      lines.push(...more);
    }
    expect(lines.at(-1)!.heard).toMatch(/keep-alive: timeout=75/i);
    await waitFor('the oldest to be closed', () => lines.slice(0, 64).every(({ closed }) => closed), {
      timeoutMs: 30_000,
    });
    expect(lines.slice(128).filter(({ closed }) => closed)).toHaveLength(0);
    await sender.send(created({ id: 3 }));
  });

  it('has stayed under 350 MiB through all of this', async () => {
    expect(await peakMib(ingest)).toBeLessThan(350);
  });
});
