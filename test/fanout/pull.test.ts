import { setTimeout as delay } from 'node:timers/promises';
import fc from 'fast-check';
import { Webhook } from 'standardwebhooks';
import { describe, expect, test } from 'vitest';
import { parseReceipt, receiptOf } from '../../services/fanout/pull/items.js';
import { seeded } from '../guards/arbitraries.js';
import { backends, embedded, ownDeployment } from '../support/backends.js';
import { bytesOf, deleted } from '../support/events.js';
import { waitFor } from '../support/wait.js';
import { idsOf, inOrder, notes, ofKey, stages, subscribe, type Handle } from './helpers.js';

const pull = { type: 'pull' };
const eventIds = (items: { event_id: string }[]) => items.map(({ event_id }) => event_id);
const backlogOf = (subscription: Handle, count: number) =>
  subscription.until('the backlog', ({ backlog }) => backlog === count);

test('a receipt is read back, and no other text is taken for one with the same meaning', () => {
  const lease: any = { id: '0a'.repeat(12) };
  const seq = fc.integer({ min: 1, max: 2 ** 48 });
  fc.assert(
    fc.property(seq, fc.string(), (seq, noise) => {
      expect(parseReceipt(receiptOf(lease, seq))).toEqual({ leaseId: lease.id, seq });
      for (const text of [noise, `${lease.id}.${noise}`]) {
        const parsed = parseReceipt(text);
        if (parsed) expect(receiptOf({ id: parsed.leaseId } as any, parsed.seq)).toBe(text);
      }
    }),
    seeded(500),
  );
});

describe.each(backends)('pull, $name', (backend) => {
  const stage = stages(backend);

  test('a long poll answers when an event comes, with its exact bytes, and an ack finishes it', async () => {
    const { sender, subscribe } = stage();
    const subscription = await subscribe({}, { ...pull, headers: { 'X-Team': 'search' } });
    expect(subscription.made).toMatchObject({ type: 'pull', url: null, status: 'active' });
    expect(await subscription.pull({ wait_seconds: 0.1 })).toEqual([]);
    const waiting = subscription.api
      .withToken(subscription.made.token)
      .post<any>(`${subscription.path}/pull`, { wait_seconds: 60 });
    const [event] = notes(1);
    await delay(200);
    await sender.send(event!);
    const { items } = await waiting;
    const headers = { 'content-type': 'application/json', 'x-team': 'search' };
    const body = bytesOf(event!).toString();
    expect(items).toEqual([
      {
        receipt: expect.any(String),
        event_id: event!.id,
        type: 'note.created',
        key: 'note:1',
        headers,
        body,
      },
    ]);
    expect(await subscription.pull()).toEqual([]);
    expect(await subscription.ack(items)).toEqual({ count: 1, expired: [] });
    expect(await subscription.ack(items)).toEqual({ count: 0, expired: [items[0].receipt] });
    expect(await subscription.settled()).toMatchObject([
      { status: 'delivered', attempts: [{ error: null }] },
    ]);

    await sender.send({ id: 'binary', body: Buffer.of(0xff, 0) });
    const [binary] = await subscription.pull({ wait_seconds: 60, signed: true });
    expect([binary!.body, binary!.body_base64, binary!.headers['webhook-id']]).toEqual([
      undefined,
      '/wA=',
      'binary',
    ]);
  });

  test('a nack and the end of a lease give an event back, and a receipt is good for one lease of one subscription', async () => {
    const { sender, subscribe } = stage();
    const [subscription, other] = [
      await subscribe({}, { ...pull, retry_schedule_seconds: [0, 0] }),
      await subscribe({}, pull),
    ];
    await sender.send(...notes(1));
    const first = await subscription.pull({ wait_seconds: 60 });
    expect((await other.ack(first)).count).toBe(0);
    await subscription.post('nack', { receipts: [first[0]!.receipt], reason: 'the index is full' });
    const second = await subscription.pull({ lease_seconds: 0.3 });
    const third = await subscription.pull({ wait_seconds: 60, signed: true });
    expect(() =>
      new Webhook(subscription.made.secret).verify(third[0]!.body!, third[0]!.headers),
    ).not.toThrow();
    expect((await subscription.ack([...first, ...second])).count).toBe(0);
    await subscription.ack(third, 'nack');
    const [delivery] = await subscription.deliveries();
    expect(delivery!.attempts.map(({ error }) => error)).toEqual([
      'the index is full',
      'its lease ended with no ack',
      'the worker gave it back',
    ]);
    expect(await subscription.show()).toMatchObject({ undelivered: 1, healthy: false });

    await subscription.post('retry');
    const again = await subscription.pull({ wait_seconds: 60 });
    expect(again[0]!.headers['hooklog-replay-id']).toMatch(/^rpl_/);
    await subscription.ack(again);
    await subscription.settled();
    expect(await subscription.show()).toMatchObject({ undelivered: 0, healthy: true });
    expect(await subscription.replays()).toMatchObject([{ state: 'completed', delivered: 1 }]);
  });

  test('workers share history and live events, and none gets an event that another holds', async () => {
    const { sender, subscribe } = stage();
    const [history, live] = [notes(300), notes(300, 1000)];
    await sender.deliver(history);
    const subscription = await subscribe({}, { ...pull, from: 'beginning' });
    const got: string[] = [];
    async function work(max: number) {
      while (got.length < 600) {
        const items = await subscription.pull({ max, wait_seconds: 0.2 });
        got.push(...eventIds(items));
        expect([items.length <= max, (await subscription.ack(items)).count]).toEqual([true, items.length]);
      }
    }
    await Promise.all([sender.deliver(live), ...[1, 7, 50, 300].map(work)]);
    expect(got.sort()).toEqual(idsOf([...history, ...live]));
    expect((await subscription.settled()).filter(({ status }) => status === 'delivered')).toHaveLength(600);
  });

  test('each of several waiting pulls gets its event, also after the first has given up', async () => {
    const { sender, subscribe } = stage();
    const subscription = await subscribe({}, pull);
    const impatient = subscription.pull({ wait_seconds: 0.3 });
    const waiting = Array.from({ length: 5 }, () => subscription.pull({ max: 1, wait_seconds: 60 }));
    expect(await impatient).toEqual([]);
    const events = notes(5);
    await sender.deliver(events);
    expect(eventIds((await Promise.all(waiting)).flat()).sort()).toEqual(idsOf(events));
  });

  test('ordered, a key has one event out at a time, and a nack keeps its place', async () => {
    const { sender, subscribe } = stage();
    const events = ofKey('a', 4);
    await sender.send(...events.slice(0, 2));
    const subscription = await subscribe({}, { ...pull, ordered: true, from: 'beginning', paused: true });
    await sender.send(...events.slice(2));
    await sender.deliver(ofKey('a', 1200, 4));
    await sender.send(...ofKey('b', 1));
    await subscription.post('resume');
    const first = await subscription.pull({ wait_seconds: 60 });
    expect(eventIds(first)).toEqual(['a-0']);
    expect(eventIds(await subscription.pull({ wait_seconds: 60 }))).toEqual(['b-0']);
    await subscription.ack(first, 'nack');
    const got: string[] = [];
    while (got.length < 4) {
      const items = await subscription.pull();
      expect(items).toHaveLength(1);
      got.push(...eventIds(items));
      await subscription.ack(items);
    }
    expect(got).toEqual(inOrder(events));
  });

  test('switching ordered on makes the leased events hold their key', async () => {
    const { sender, subscribe } = stage();
    const subscription = await subscribe({}, pull);
    await sender.send(...ofKey('a', 3));
    await backlogOf(subscription, 3);
    const leased = await subscription.pull({ max: 2 });
    await subscription.patch({ ordered: true });
    expect(await subscription.pull()).toEqual([]);
    await subscription.ack(leased, 'nack');
    for (const id of ['a-0', 'a-1', 'a-2']) {
      const items = await subscription.pull();
      expect(eventIds(items)).toEqual([id]);
      await subscription.ack(items);
    }
  });

  test('a lease that ends shows as a failure, although nobody pulls again', async () => {
    const { sender, subscribe } = stage();
    const subscription = await subscribe({}, { ...pull, retry_schedule_seconds: [] });
    await sender.send(...notes(1));
    await subscription.pull({ wait_seconds: 60, lease_seconds: 0.1 });
    expect(await subscription.until('the failure', ({ undelivered }) => undelivered === 1)).toMatchObject({
      healthy: false,
    });
  });

  test('a pause, the rate, max_in_flight, deleted text and a transform hold for it', async () => {
    const { sender, subscribe } = stage();
    const transform = '{"n": data.id = 2 ? $error("not this one") : data.id}';
    const shaped = await subscribe({}, { ...pull, events: ['note.created'], transform, paused: true });
    const [slow, narrow] = [
      await subscribe({}, { ...pull, rate_per_second: 0.01 }),
      await subscribe({}, { ...pull, max_in_flight: 2 }),
    ];
    await sender.send(...notes(4), deleted([1]));
    await backlogOf(narrow, 5);
    expect(await shaped.pull()).toEqual([]);
    await shaped.post('resume');
    const items = await shaped.pull();
    const rest = [...items, ...(await shaped.pull())];
    expect(rest.map(({ body }) => body).sort()).toEqual(['{"n":3}', '{"n":4}']);
    await shaped.ack(rest);
    const ends = (await shaped.settled()).map(({ status, reason }) => `${status} ${reason}`).sort();
    expect(ends).toEqual([
      'delivered null',
      'delivered null',
      expect.stringMatching(/^failed .*not this one/),
      expect.stringMatching(/^skipped .*deleted/),
    ]);

    const taken = async (subscription: Handle) =>
      (await subscription.pull()).length +
      (await subscription.pull()).length +
      (await subscription.pull()).length;
    expect(await taken(slow)).toBeLessThanOrEqual(1);
    expect(await taken(narrow)).toBe(2);
  });

  test('one that is not pulled for its expires_after_seconds is deleted, and a waiting pull keeps it', async () => {
    const { subscribe } = stage();
    const [left, used] = [
      await subscribe({}, { ...pull, expires_after_seconds: 1 }),
      await subscribe({}, { ...pull, expires_after_seconds: 2 }),
    ];
    await used.pull({ wait_seconds: 4 });
    expect((await used.show()).last_pull_at).not.toBeNull();
    await waitFor('its deletion', async () => (await left.api.call('GET', left.path)).status === 404);
  });
});

test('a waiting pull is answered when hooklog stops, and a lease outlasts the restart', async () => {
  const deployment = ownDeployment(embedded);
  const instance = await deployment.start(['ingest', 'api', 'fanout']);
  const subscription = await subscribe(deployment, 'notes', undefined, pull);
  await deployment.sender().send(...notes(1));
  const leased = await subscription.pull({ wait_seconds: 60 });
  const { last_pull_at } = await subscription.show();
  await delay(150);
  const waiting = subscription.pull({ wait_seconds: 60 });
  await subscription.until('the pull', (now) => now.last_pull_at !== last_pull_at);
  await instance.restart();
  expect([await waiting, await subscription.pull(), (await subscription.ack(leased)).count]).toEqual([
    [],
    [],
    1,
  ]);
});
