import { setTimeout as delay } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { prune } from '../../services/fanout/prune.js';
import { backends, embedded } from '../support/backends.js';
import { deleted, ready } from '../support/events.js';
import { idsOf, notes, stages, storeOf, subscriber } from './helpers.js';

describe.each(backends)('incidents, $name', (backend) => {
  const stage = stages(backend);

  test('one retry sends exactly what is owed, and only then is the subscription healthy', async () => {
    const { sender, subscribe, deployment } = stage();
    const [fine, final, waiting, later] = [notes(3), notes(2, 10), notes(2, 20), notes(1, 30)];
    const team = await subscriber(({ id }) =>
      idsOf(final).includes(id) ? 400 : idsOf(waiting).includes(id) ? 500 : 200,
    );
    const subscription = await subscribe(team);
    await sender.deliver([...fine, ...final, ...waiting]);
    await subscription.until(
      'the failures',
      ({ undelivered, retrying }) => undelivered === 2 && retrying === 2,
    );
    await sender.deliver(later);
    await subscription.until('a later success', ({ failing_since }) => failing_since === null);

    // Neither that success, nor pruning, nor a narrower filter makes hooklog forget them.
    await prune(await storeOf(deployment), Date.now() + 60_000);
    await subscription.patch({ events: ['none'] });
    expect(await subscription.show()).toMatchObject({ healthy: false, undelivered: 2, retrying: 2 });
    expect(await deployment.instances[0]!.metrics()).toContain(
      `hooklog_subscription_undelivered{subscription="${subscription.made.id}",source="${subscription.made.source}"} 2`,
    );

    team.receipts.length = 0;
    team.behaviour = () => 200;
    await subscription.post('pause');
    expect([await subscription.post('retry'), await subscription.post('retry')]).toEqual([
      { count: 4 },
      { count: 4 },
    ]);
    await subscription.post('resume');
    await subscription.settled();
    expect(team.ids).toEqual(idsOf([...final, ...waiting]));
    expect(await subscription.show()).toMatchObject({ healthy: true, undelivered: 0, retrying: 0 });
    expect(await subscription.replays()).toMatchObject([{ only_failed: true, delivered: 2, failed: 0 }]);
    expect(await subscription.deliveries({ status: 'failed' })).toMatchObject([
      { undelivered: false },
      { undelivered: false },
    ]);
    expect(await subscription.post('retry')).toEqual({ count: 0 });
  });

  test('an event that fails again counts once, and any replay that delivers it settles it', async () => {
    const { sender, subscribe } = stage();
    const team = await subscriber(() => 400);
    const subscription = await subscribe(team);
    await sender.deliver(notes(2));
    await subscription.settled();
    await Promise.all([subscription.post('replay'), subscription.post('replay')]);
    expect(await subscription.settled()).toHaveLength(6);
    expect((await subscription.show()).undelivered).toBe(2);
    expect(await subscription.deliveries({ undelivered: 'true' })).toHaveLength(2);
    team.behaviour = () => 200;
    await subscription.post('replay');
    await subscription.settled();
    expect(await subscription.show()).toMatchObject({ healthy: true, undelivered: 0 });
  });

  test('writing off makes the deliveries skipped, and the subscription healthy', async () => {
    const { sender, subscribe } = stage();
    const events = notes(3);
    const subscription = await subscribe(await subscriber(() => 400));
    await sender.send(...events);
    await subscription.settled();
    await subscription.post(`deliveries/${events[0]!.id}/skip`);
    expect(await subscription.refusal(`deliveries/${events[0]!.id}/skip`)).toMatch(/^409 /);
    expect(await subscription.refusal('write-off', { json: { event_id: 'x' } })).toMatch(
      /^422 "event_id" cannot be given/,
    );
    expect(await subscription.show()).toMatchObject({ healthy: false, undelivered: 2 });
    expect(await subscription.post('write-off')).toEqual({ count: 2 });
    expect(await subscription.show()).toMatchObject({ healthy: true, undelivered: 0, failing_since: null });
    expect(await subscription.deliveries()).toMatchObject(
      Array(3).fill({ status: 'skipped', reason: 'an operator wrote it off' }),
    );
    expect(await subscription.post('retry')).toEqual({ count: 0 });
  });

  test('one event is sent now, whether it was delivered, failed, waits for a retry or waits in a backlog', async () => {
    const { sender, subscribe } = stage();
    const [delivered, failed, waiting] = notes(3);
    const team = await subscriber(({ id }) => (id === failed!.id ? 400 : id === waiting!.id ? 500 : 200));
    const subscription = await subscribe(team);
    await sender.send(delivered!, failed!, waiting!);
    await subscription.until(
      'the failures',
      ({ undelivered, retrying }) => undelivered === 1 && retrying === 1,
    );
    team.behaviour = () => 200;
    for (const { id } of [delivered!, failed!, waiting!]) {
      team.receipts.length = 0;
      expect(await subscription.post(`deliveries/${id}/retry`)).toEqual({ count: 1 });
      const [receipt] = await team.received(1);
      expect([receipt!.id, 'hooklog-replay-id' in receipt!.headers]).toEqual([id, id !== waiting!.id]);
    }
    await subscription.settled();
    expect((await subscription.show()).healthy).toBe(true);
    expect(await subscription.replays()).toMatchObject(
      [failed!, delivered!].map(({ id }) => ({ event_id: id, delivered: 1 })),
    );

    await subscription.post('pause');
    await subscription.patch({ max_in_flight: 1 });
    const backlog = notes(30, 10);
    await sender.send(...backlog);
    team.receipts.length = 0;
    await subscription.post(`deliveries/${backlog[20]!.id}/retry`);
    await subscription.post('resume');
    await subscription.settled();
    expect(team.ids).toEqual(idsOf(backlog));
    expect(idsOf(team.receipts.slice(0, 2))).toContain(backlog[20]!.id);
  });

  test('its own token retries only events within its filter and its from, and nobody gets deleted text', async () => {
    const { sender, subscribe } = stage();
    const [before, fitting, gone] = notes(3);
    const unfitting = ready('g', [1]);
    await sender.send(before!);
    const team = await subscriber();
    const subscription = await subscribe(team, { events: ['note.created'] });
    await sender.send(fitting!, unfitting, gone!);
    await subscription.settled();
    await sender.send(deleted([3]));
    team.receipts.length = 0;
    const unknown = await subscription.refusal('deliveries/nothing/retry', { own: true });
    expect(unknown).toMatch(/^404 /);
    for (const { id } of [before!, unfitting])
      expect(await subscription.refusal(`deliveries/${id}/retry`, { own: true })).toBe(unknown);
    expect(await subscription.refusal(`deliveries/${gone!.id}/retry`)).toMatch(/^410 /);
    await subscription.api
      .withToken(subscription.made.token)
      .post(`${subscription.path}/deliveries/${fitting!.id}/retry`);
    await subscription.post(`deliveries/${before!.id}/retry`);
    await subscription.settled();
    expect(team.ids).toEqual(idsOf([before!, fitting!]));
  });

  test('deliveries are searched by event id, status and time, in both orders and page by page', async () => {
    const { sender, subscribe } = stage();
    const subscription = await subscribe(await subscriber(({ id }) => (id === second[0]!.id ? 400 : 200)));
    const [first, second, third] = [notes(3), notes(3, 10), notes(3, 20)];
    const times: string[] = [];
    for (const events of [first, second, third]) {
      if (events === third) await subscription.post('pause');
      await sender.send(...events);
      await subscription.api.drained(['fanout']);
      if (events !== third) await subscription.settled();
      await delay(5);
      times.push(new Date().toISOString());
    }
    const [since, until] = times;
    const found = async (query: object) =>
      (await subscription.deliveries({ limit: 2, ...query })).map(({ event_id }) => event_id).sort();
    for (const order of ['oldest', 'newest']) {
      expect(await found({ order, since, until })).toEqual(idsOf(second));
      expect(await found({ order, until: since })).toEqual(idsOf(first));
      expect(await found({ order, since })).toEqual(idsOf([...second, ...third]));
    }
    expect(await found({ since: times[2] })).toEqual([]);
    expect(await found({ since, status: 'pending' })).toEqual(idsOf(third));
    for (const { id } of [second[0]!, third[1]!]) expect(await found({ event_id: id })).toEqual([id]);
    expect(await found({ event_id: second[0]!.id, status: 'delivered' })).toEqual([]);
    expect(await found({ event_id: 'nothing' })).toEqual([]);
    const faulty = await subscription.api.call('GET', `${subscription.path}/deliveries`, {
      query: { since: 'soon' },
    });
    expect([faulty.status, faulty.text]).toEqual([400, expect.stringContaining('since must be')]);
  });

  test.runIf(backend === embedded)(
    'a long run of bad events does not hold up the good ones behind it',
    async () => {
      const { sender, subscribe } = stage();
      const [bad, good] = [notes(95), notes(3, 1000)];
      const team = await subscriber(({ id }) => (idsOf(bad).includes(id) ? 500 : 200));
      const subscription = await subscribe(team, { max_in_flight: 1 });
      await sender.deliver(bad);
      await subscription.until('the hold', ({ hold }) => hold?.reason === 'down');
      await sender.send(...good);
      expect(
        await subscription.until('the good ones', ({ backlog }) => backlog === bad.length),
      ).toMatchObject({ undelivered: 0 });
    },
  );

  test('a subscriber that is down costs a few probes, and gets all at its return with no attempt used up', async () => {
    const { sender, subscribe } = stage();
    const team = await subscriber();
    const subscription = await subscribe(team, { retry_schedule_seconds: [3600], max_in_flight: 8 });
    await subscription.post('test');
    team.receipts.length = 0;
    team.behaviour = () => 503;
    const events = notes(300);
    await sender.deliver(events);
    await subscription.until('the hold', ({ hold }) => hold?.reason === 'down');
    await team.received(team.receipts.length + 1);
    expect(team.receipts.length).toBeLessThan(50 + 8 + 4);
    expect(await subscription.show()).toMatchObject({ backlog: 300, undelivered: 0, healthy: false });

    // Each event fails once more, which would be its last attempt if the outage had counted.
    const failedAgain = new Set(idsOf(team.receipts.splice(0)).slice(0, 10));
    team.behaviour = ({ id }) => (failedAgain.has(id) ? 429 : 200);
    await subscription.until('its return', ({ backlog }) => backlog === failedAgain.size);
    expect(await subscription.show()).toMatchObject({
      hold: null,
      undelivered: 0,
      retrying: failedAgain.size,
    });
    expect(team.ids).toEqual(idsOf(events));
  });
});
