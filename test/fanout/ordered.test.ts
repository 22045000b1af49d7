import { setTimeout as delay } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { groupBy } from '../../lib/collections.js';
import { backends, ownDeployment } from '../support/backends.js';
import { deleted } from '../support/events.js';
import { ALLOW_LOOPBACK, type Receipt } from '../support/subscriber.js';
import { repeatDuring, waitFor } from '../support/wait.js';
import { idsOf, inOrder, ofKey, stages, subscribe, subscriber } from './helpers.js';

const keyOf = ({ id }: { id: string }) => id.replace(/-\d+$/, '');
const of = (key: string, receipts: Receipt[]) => inOrder(receipts.filter((each) => keyOf(each) === key));
const withoutRepeats = (ids: string[]) => ids.filter((id, index) => id !== ids[index - 1]);
const ordered = { ordered: true };

/** The same numbers in each run. */
function seededRandom(seed: number) {
  return () => (seed = (seed * 48_271) % 2_147_483_647) / 2_147_483_647;
}

describe.each(backends)('ordered, $name', (backend) => {
  const stage = stages(backend);

  test('a failing event holds up only its key, after its last attempt too, however many wait behind it', async () => {
    const { sender, subscribe } = stage();
    const team = await subscriber(({ id }) => (id === 'stuck-1' ? 500 : 200));
    const subscription = await subscribe(team, { ...ordered, retry_schedule_seconds: [0], paused: true });
    const [front, rest, others] = [ofKey('stuck', 3), ofKey('stuck', 4500, 3), ofKey('free', 3)];
    await sender.send(...front);
    await sender.deliver(rest);
    await sender.send(...others);
    await subscription.post('resume');
    await team.received(6);
    await subscription.until(
      'the others',
      ({ backlog, undelivered }) => backlog === 4501 && undelivered === 1,
    );
    expect(of('free', team.receipts)).toEqual(inOrder(others));
    expect(of('stuck', team.receipts)).toEqual(['stuck-0', 'stuck-1', 'stuck-1']);
    expect(await subscription.show()).toMatchObject({ blocked_keys: 1, healthy: false, retrying: 0 });
    expect(await subscription.blockedKeys()).toMatchObject([
      { key: 'stuck', event_id: 'stuck-1', status: 'failed', waiting: 4501 },
    ]);
    expect(await subscription.deliveries({ event_id: 'stuck-2' })).toMatchObject([
      { status: 'pending', next_attempt_at: null },
    ]);
    expect(await subscription.refusal('deliveries/stuck-2/retry')).toMatch(/^409 .*waits for its turn/);

    // A retry that fails goes on holding the key.
    await subscription.post('retry');
    await team.received(8);
    await subscription.until('the failure', ({ backlog, retrying }) => backlog === 4501 && retrying === 0);
    expect(await subscription.blockedKeys()).toMatchObject([{ event_id: 'stuck-1', waiting: 4501 }]);
    team.behaviour = () => 200;
    await subscription.post('retry');
    await team.received(40);
    expect(withoutRepeats(of('stuck', team.receipts)).slice(0, 3)).toEqual(inOrder(front));
    await subscription.api.ok('DELETE', subscription.path);
  });

  test.each([
    ['waits for a retry', [3600]],
    ['has failed for good', []],
  ])('skipping the event that %s frees its key', async (_, retry_schedule_seconds) => {
    const { sender, subscribe } = stage();
    const team = await subscriber(({ id }) => (id === 'a-0' ? 500 : 200));
    const subscription = await subscribe(team, { ...ordered, retry_schedule_seconds });
    await sender.send(...ofKey('a', 4));
    await waitFor('the queue', async () => (await subscription.blockedKeys())[0]?.waiting === 3);
    await subscription.post('deliveries/a-2/skip');
    await subscription.post('deliveries/a-0/skip');
    expect(await subscription.settled()).toMatchObject([
      { status: 'skipped', reason: expect.stringContaining('an operator') },
      { status: 'delivered' },
      { status: 'skipped' },
      { status: 'delivered' },
    ]);
    expect(inOrder(team.receipts)).toEqual(['a-0', 'a-1', 'a-3']);
    expect(await subscription.show()).toMatchObject({ healthy: true, blocked_keys: 0 });
  });

  test('a key whose request hangs holds up no other, and skipping it starts no second request beside it', async () => {
    const { sender, subscribe } = stage();
    let answer = () => {};
    const answered = new Promise<number>((resolve) => (answer = () => resolve(500)));
    const team = await subscriber(({ id }) => (id === 'slow-0' ? answered : 200));
    const subscription = await subscribe(team, ordered);
    await sender.send(...ofKey('slow', 3));
    await team.received(1);
    await subscription.post('deliveries/slow-0/skip');
    await sender.send(...ofKey('quick', 2));
    await team.received(3);
    expect(inOrder(team.receipts)).toEqual(['slow-0', 'quick-0', 'quick-1']);
    answer();
    expect((await subscription.settled())[0]).toMatchObject({ event_id: 'slow-0', status: 'skipped' });
    expect(of('slow', team.receipts)).toEqual(['slow-0', 'slow-1', 'slow-2']);
  });

  test('live events wait behind the backfill, and a key that fails in it holds up no other', async () => {
    const { sender, subscribe } = stage();
    const [history, live] = [
      [...ofKey('a', 3), ...ofKey('b', 3)],
      [...ofKey('a', 2, 3), ...ofKey('b', 2, 3)],
    ];
    await sender.send(...history);
    const team = await subscriber(({ id }) => (id === 'a-0' ? 500 : 200));
    const subscription = await subscribe(team, { ...ordered, from: 'beginning', paused: true });
    await sender.send(...live);
    await subscription.until('the live events', ({ backlog }) => backlog === 4);
    await subscription.post('resume');
    await waitFor('the queue', async () => (await subscription.blockedKeys())[0]?.waiting === 4);
    await team.received(6);
    expect(of('b', team.receipts)).toEqual(['b-0', 'b-1', 'b-2', 'b-3', 'b-4']);
    expect(await subscription.replays()).toMatchObject([{ state: 'running', waiting: 2, retrying: 1 }]);
    team.behaviour = () => 200;
    await subscription.post('retry');
    await subscription.settled();
    expect(of('a', team.receipts)).toEqual(['a-0', 'a-0', 'a-1', 'a-2', 'a-3', 'a-4']);
  });

  test('a deleted note that holds up a key is not sent again, and frees the key', async () => {
    const { sender, subscribe } = stage();
    const events = ofKey('a', 2);
    const team = await subscriber(({ id }) => (id === 'a-0' ? 400 : 200));
    const subscription = await subscribe(team, { ...ordered, events: ['note.created'] });
    await sender.send(...events);
    await subscription.until('the failure', ({ undelivered }) => undelivered === 1);
    await sender.send(deleted([events[0]!.body.data.id]));
    await subscription.post('retry');
    expect(await subscription.settled()).toMatchObject([{ status: 'skipped' }, { status: 'delivered' }]);
    expect(inOrder(team.receipts)).toEqual(['a-0', 'a-1']);
  });

  test('switching it on makes a waiting retry hold its key, and switching it off frees all', async () => {
    const { sender, subscribe } = stage();
    const team = await subscriber(({ id }) => (id === 'a-0' ? 500 : 200));
    const subscription = await subscribe(team);
    await sender.send(...ofKey('a', 1));
    await subscription.until('the failure', ({ retrying }) => retrying === 1);
    await subscription.patch(ordered);
    await sender.send(...ofKey('a', 2, 1));
    await waitFor('the queue', async () => (await subscription.blockedKeys())[0]?.waiting === 2);
    await subscription.patch({ ordered: false });
    await subscription.until('the rest', ({ backlog }) => backlog === 1);
    expect([team.ids, await subscription.blockedKeys()]).toEqual([['a-0', 'a-1', 'a-2'], []]);
  });

  test('switching it on waits for the requests under way, and those that fail go again in order', async () => {
    const { sender, subscribe } = stage();
    const answers: ((status: number) => void)[] = [];
    const team = await subscriber(() =>
      answers.length < 2 ? new Promise((answer) => answers.push(answer)) : 200,
    );
    const subscription = await subscribe(team, { max_in_flight: 2, retry_schedule_seconds: [0] });
    await sender.send(...ofKey('a', 4));
    await team.received(2);
    await subscription.patch({ ...ordered, max_in_flight: 8 });
    await delay(300);
    for (const answer of answers.toReversed()) answer(500);
    await subscription.settled();
    expect(inOrder(team.receipts.slice(2))).toEqual(['a-0', 'a-1', 'a-2', 'a-3']);
  });

  test('an event that is written off is not sent by an earlier retry of it', async () => {
    const { sender, subscribe } = stage();
    const team = await subscriber(({ id }) => (id === 'a-0' ? 500 : 200));
    const subscription = await subscribe(team, { ...ordered, retry_schedule_seconds: [] });
    await sender.send(...ofKey('a', 2));
    await subscription.until('the failure', ({ undelivered }) => undelivered === 1);
    await subscription.patch({ retry_schedule_seconds: [600] });
    await subscription.post('retry');
    await subscription.until('its retry', ({ retrying }) => retrying === 1);
    expect(await subscription.post('write-off')).toEqual({ count: 1 });
    await subscription.settled();
    expect([inOrder(team.receipts), (await subscription.show()).healthy]).toEqual([
      ['a-0', 'a-0', 'a-1'],
      true,
    ]);
  });

  test('a batch holds one event of each key', async () => {
    const { sender, subscribe } = stage();
    const team = await subscriber();
    const batch = { max_events: 10, max_wait_seconds: 0.2 };
    const subscription = await subscribe(team, { ...ordered, batch, paused: true });
    await sender.send(...ofKey('a', 3), ...ofKey('b', 3));
    await subscription.until('the backlog', ({ backlog }) => backlog === 6);
    await subscription.post('resume');
    await subscription.settled();
    expect(team.receipts.map(({ body }) => idsOf(JSON.parse(body.toString())))).toEqual(
      [0, 1, 2].map((n) => [`a-${n}`, `b-${n}`]),
    );
  });

  test('the order holds through random failures, changes, retries and killed workers', async () => {
    const deployment = ownDeployment(backend, { env: ALLOW_LOOPBACK });
    await deployment.start(['ingest', 'api']);
    const worker = await deployment.start(['fanout']);
    const random = seededRandom(15);
    const accepted = new Set<string>();
    const open = new Set<string>();
    const faults: string[] = [];
    const team = await subscriber(async (receipt) => {
      const [key, number] = [keyOf(receipt), Number(receipt.id.split('-')[1])];
      if (open.has(key)) faults.push(`${receipt.id} came beside another of its key`);
      if (number > 0 && !accepted.has(`${key}-${number - 1}`)) faults.push(`${receipt.id} came too early`);
      open.add(key);
      await delay(random() * 4);
      open.delete(key);
      if (random() < 0.1) return random() < 0.2 ? 400 : 500;
      accepted.add(receipt.id);
      return 200;
    });
    const keys = Array.from({ length: 40 }, (_, n) => ofKey(`k${n}`, n === 0 ? 150 : 20));
    const sender = deployment.sender();
    await Promise.all(keys.map((events) => sender.send(...events.slice(0, 10))));
    const terms = { ...ordered, from: 'beginning', retry_schedule_seconds: [0, 0.05] };
    const subscription = await subscribe(deployment, 'notes', team.url, terms);
    await repeatDuring(
      async () => {
        await Promise.all(keys.map((events) => sender.send(...events.slice(10))));
        await team.received(300);
        await worker.restart();
        await team.received(600);
        // A lease outlasts its killed worker by ten seconds, so one back end is enough for that.
        if (backend.servers) await worker.kill().then(() => deployment.start(['fanout']));
        await waitFor('every event', () => accepted.size === keys.flat().length);
      },
      async () => {
        await subscription.api.call('POST', `${subscription.path}/retry`);
        await subscription.patch({ max_in_flight: 1 + Math.floor(random() * 32) });
        await delay(150);
      },
    );
    expect(faults).toEqual([]);
    const sent = groupBy(team.receipts, keyOf);
    for (const events of keys)
      expect(withoutRepeats(inOrder(sent.get(keyOf(events[0]!))!))).toEqual(inOrder(events));
    await subscription.until('its health', ({ healthy, backlog }) => healthy && backlog === 0);
  });
});
