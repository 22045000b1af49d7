import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';
import { describe, expect, it, onTestFinished } from 'vitest';
import { newSecret } from '../support/signers.js';
import { BODY_SIZES, noteEvents, take } from './bodies.js';
import { sendLoad, signedRequests } from './load.js';
import { compare, percentile, RATE } from './measure.js';
import { render } from './report.js';

const secret = newSecret('notes');

async function listen(handler) {
  const server = createServer(async (request, response) => handler(request, await buffer(request), response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return new URL(`http://127.0.0.1:${server.address().port}/webhooks/notes`);
}

describe('benchmark bodies', () => {
  it.each(Object.entries(BODY_SIZES))('of %s are exact, valid, unique and repeatable', (_, bytes) => {
    const count = bytes > 10_000 ? 5 : 1000;
    const events = take(noteEvents(bytes), count);
    expect(new Set(events.map(({ body }) => body.length))).toEqual(new Set([bytes]));
    expect(new Set(events.map(({ id }) => id)).size).toBe(count);
    expect(new Set(events.map(({ body }) => JSON.parse(body).data.id)).size).toBe(count);
    expect(take(noteEvents(bytes), count).at(-1).body.equals(events.at(-1).body)).toBe(true);
  });
});

describe('the load generator', () => {
  it.each([
    ['an empty 204', (response) => response.writeHead(204).end()],
    ['a body longer than one read', (response) => response.end('x'.repeat(200_000))],
    ['chunks', (response) => response.write('o', () => response.end('k'))],
  ])('sends each signed request once to a server that answers with %s', async (_, answer) => {
    const received = [];
    const url = await listen((request, body, response) => {
      new Webhook(secret).verify(body, request.headers);
      received.push(request.headers['webhook-id']);
      answer(response);
    });
    const events = take(noteEvents(1024), 200);
    const latencies = await sendLoad(url, signedRequests(url, secret, events));
    expect(received.sort()).toEqual(events.map(({ id }) => id).sort());
    expect(latencies.filter((ms) => ms > 0)).toHaveLength(200);
  });

  it('fails when one request is refused', async () => {
    let seen = 0;
    const url = await listen((_request, _body, response) =>
      response.writeHead(++seen === 150 ? 503 : 200).end(),
    );
    await expect(sendLoad(url, signedRequests(url, secret, take(noteEvents(300), 200)))).rejects.toThrow(
      '503',
    );
  });

  it('charges a stall to the requests that fell due during it', async () => {
    let seen = 0;
    const url = await listen((_request, _body, response) =>
      setTimeout(() => response.end(), seen++ ? 0 : 300),
    );
    const requests = signedRequests(url, secret, take(noteEvents(300), 20));
    const latencies = await sendLoad(url, requests, { connections: 1, rate: 1000 });
    expect(Math.min(...latencies)).toBeGreaterThan(250);
  });
});

describe('a comparison', () => {
  it('alternates who goes first, drops the warm-up and takes the median', async () => {
    const order = [];
    const rows = await compare({
      rounds: 3,
      contenders: [{ name: 'a' }, { name: 'b' }],
      prepare: (round) => [1, 100, 300, 200][round],
      run: async ({ name }, rate) => (order.push(name), { [RATE]: rate }),
    });
    expect(order.join('')).toBe('abbaabba');
    expect(rows.a).toEqual({ [RATE]: 200, 'spread %': 100 });
    expect(percentile([10, 9, 200, 1], 0.99)).toBe(200);
  });

  it('reports a near miss as missed, and no figure as not measured', () => {
    const targets = [
      { what: 'speed-up', value: 2.999, atLeast: 3 },
      { what: 'memory', value: undefined, under: 200 },
    ];
    const text = render({ title: 'Case', rows: { a: { [RATE]: 1 } }, targets });
    expect(text).toContain('MISSED: speed-up: 2.99 ');
    expect(text).toContain('not measured: memory');
  });
});
