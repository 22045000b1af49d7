import sql from 'sql-template-tag';
import { describe, expect, test } from 'vitest';
import { backends, embedded, ownDeployment } from '../support/backends.js';
import { created, deleted, failed, ready, upload } from '../support/events.js';
import { trimLog } from '../support/log.js';
import { ALLOW_LOOPBACK } from '../support/subscriber.js';
import { waitFor } from '../support/wait.js';
import { idsOf, notes, stages, storeOf, subscribe, subscriber } from './helpers.js';

/** A time after all that has been received, and not after anything that is sent later. */
async function watershed(): Promise<string> {
  const at = Date.now() + 1;
  await waitFor('the clock', () => Date.now() >= at, { intervalMs: 1 });
  return new Date(at).toISOString();
}

describe.each(backends)('replay, $name', (backend) => {
  const stage = stages(backend);

  test('a subscriber made under load gets each event from the beginning exactly once', async () => {
    const { sender, subscribe } = stage();
    const [all, fromNow] = [await subscriber(), await subscriber()];
    const events = notes(600);
    const acknowledged: string[] = [];
    const sending = sender.deliver([...events.slice(0, 500), ...events.slice(0, 50)], {
      onAcknowledged: ({ id }) => acknowledged.push(id),
    });
    await waitFor('some history', () => acknowledged.length > 100, { intervalMs: 1 });
    const earlier = new Set(acknowledged);
    const subscriptions = await Promise.all([subscribe(all, { from: 'beginning' }), subscribe(fromNow)]);
    await Promise.all([sending, sender.deliver(events.slice(500))]);
    for (const each of subscriptions) await each.settled();
    expect(all.ids).toEqual(idsOf(events));
    expect(fromNow.ids.filter((id) => earlier.has(id))).toEqual([]);
    expect(fromNow.ids).toEqual(expect.arrayContaining(idsOf(events.slice(500))));
  });

  test('a range is counted, then sent under the same ids, and ends though partitions have nothing in it', async () => {
    const { sender, subscribe } = stage();
    const [early, inside, late] = notes(3);
    const verdict = ready(undefined, [2]);
    await sender.send(early!);
    const since = await watershed();
    await sender.send(inside!, verdict);
    const until = await watershed();
    await sender.send(late!);
    const team = await subscriber();
    const subscription = await subscribe(team);

    const scope = { since, until, events: ['note.created'] };
    expect(await subscription.post('replay', { ...scope, dry_run: true })).toEqual({ count: 1, exact: true });
    const { id } = await subscription.post('replay', scope);
    await subscription.post('replay', { since: '2001-01-01', until: '2001-01-02' });
    await subscription.api.withToken(subscription.made.token).post(`${subscription.path}/replay`);
    expect(await subscription.settled()).toMatchObject([{ event_id: inside!.id, replay_id: id }]);
    expect(team.receipts).toMatchObject([{ id: inside!.id, headers: { 'hooklog-replay-id': id } }]);
    const replay = await subscription.api.get<any>(`${subscription.path}/replays/${id}`);
    expect(replay).toMatchObject({ state: 'completed', queued: 1, waiting: 0, read: replay.total });

    const fromThen = await subscriber();
    await (await subscribe(fromThen, { from: since })).settled();
    expect(fromThen.ids).toEqual(idsOf([inside!, verdict, late!]));
  });

  test("a deleted note's text is left out, whichever came first", async () => {
    const { sender, subscribe } = stage();
    const kept = [deleted([1]), created({ id: 3 }), deleted([2])];
    const deadLetter = created({ id: 2, group_id: 'g'.repeat(9000) });
    await sender.send(kept[0]!, created({ id: 1 }), created({ id: 2 }), deadLetter, kept[1]!, kept[2]!);
    const team = await subscriber();
    await (await subscribe(team, { from: 'beginning' })).settled();
    expect(team.ids).toEqual(idsOf(kept));
  });

  test("a replayed verdict keeps only the marker of a deleted note's title", async () => {
    const { sender, subscribe } = stage();
    const titled = [1, 2].map((id) => ({ id, title: `${id === 1 ? 'Hush' : 'Kept'} (${id}/2)` }));
    const untouched = { id: 'spaced', body: JSON.stringify(ready('g', [titled[1]!]).body, null, 1) };
    const team = await subscriber(() => 400);
    const subscription = await subscribe(team, { events: ['note.ready'] });
    await sender.send(ready('g', titled), untouched, deleted([1]));
    await subscription.settled();

    for (const only_failed of [true, false]) {
      team.receipts.length = 0;
      await subscription.post('replay', { only_failed });
      await subscription.settled();
      const [blanked, whole] = team.receipts.toSorted((a, b) => a.id.localeCompare(b.id));
      expect(JSON.parse(String(blanked!.body)).data.items).toEqual([
        { id: 1, title: '(1/2)', status: 'ready' },
        { id: 2, title: 'Kept (2/2)', status: 'ready' },
      ]);
      expect(String(whole!.body)).toBe(untouched.body);
    }
    const events = [{ type: 'note.ready', where: { 'data.items.0.title': 'Hush (1/2)' } }];
    expect(await subscription.post('replay', { events, dry_run: true })).toMatchObject({ count: 0 });
  });

  test('only failed deliveries are sent again, each until it has succeeded', async () => {
    const { sender, subscribe } = stage();
    const [fine, fixed, stubborn, gone] = notes(4);
    const team = await subscriber(({ id }) => (id === fine!.id ? 200 : 400));
    const subscription = await subscribe(team, { events: ['note.created'] });
    await sender.send(fine!, fixed!, stubborn!, gone!, deleted([4]));
    await subscription.settled();
    team.behaviour = ({ id }) => (id === fixed!.id ? 200 : 400);
    for (const expected of [[fixed!, stubborn!], [stubborn!]]) {
      team.receipts.length = 0;
      expect(await subscription.post('replay', { only_failed: true, dry_run: true })).toEqual({
        count: expected.length,
        exact: true,
      });
      await subscription.post('replay', { only_failed: true });
      await subscription.settled();
      expect(team.ids).toEqual(idsOf(expected));
    }
  });

  test('an export during a replay of failed deliveries owes from the first failure, not all history', async () => {
    const { sender, subscribe, source } = stage();
    const [fine, refused] = notes(2);
    const subscription = await subscribe(await subscriber(({ id }) => (id === fine!.id ? 200 : 400)));
    await sender.send(fine!, refused!);
    await subscription.settled();
    await subscription.post('pause');
    await subscription.post('replay', { only_failed: true });

    const { api, made } = subscription;
    const { received_at } = await api.get<any>(`/events/${source}/${refused!.id}`);
    const { subscriptions } = await api.get<any>('/subscriptions/export');
    expect(subscriptions).toContainEqual(expect.objectContaining({ id: made.id, owed_since: received_at }));
  });

  test('a slow replay reads only a little ahead, lets live events by, and can be cancelled', async () => {
    const { sender, subscribe } = stage();
    const history = Array.from({ length: 120 }, (_, id) => created({ id, content: 'x'.repeat(100_000) }));
    await sender.deliver(history);
    const team = await subscriber();
    const subscription = await subscribe(team, { from: 'beginning', rate_per_second: 4 });
    await team.received(2);
    const [live, last] = notes(2, 1000);
    await sender.send(live!);
    await waitFor('the live event', () => team.ids.includes(live!.id));
    const [replay] = await subscription.replays();
    expect(replay).toMatchObject({ state: 'running' });
    expect(replay!.queued).toBeLessThan(history.length);

    expect(await subscription.post(`replays/${replay!.id}/cancel`)).toMatchObject({
      state: 'cancelled',
      waiting: 0,
    });
    await subscription.patch({ rate_per_second: null });
    await sender.send(last!);
    await subscription.settled();
    expect(team.ids).toContain(last!.id);
    expect(team.receipts.length).toBeLessThan(60);
  });

  test('a backfill keeps the filter that it began with, and says when a pause holds it', async () => {
    const { sender, subscribe } = stage();
    const history = Array.from({ length: 100 }, (_, id) => created({ id, content: 'x'.repeat(100_000) }));
    await sender.deliver(history);
    const team = await subscriber();
    const subscription = await subscribe(team, { from: 'beginning', rate_per_second: 1 });
    await team.received(1);
    await subscription.post('pause');
    const [replay] = await subscription.replays();
    expect(replay).toMatchObject({ state: 'running', hold: { reason: 'paused' } });
    expect(replay!.queued).toBeLessThan(history.length);

    await subscription.patch({ events: ['note.ready'], rate_per_second: null });
    await subscription.post('resume');
    await sender.send(created({ id: 500 }));
    await subscription.settled();
    expect(team.ids).toEqual(idsOf(history));
    expect(await subscription.replays()).toMatchObject([{ state: 'completed', delivered: 100, hold: null }]);
  });

  test('a replay that meets an unexpected error shows it, and holds up no other', async () => {
    const { sender, subscribe, deployment } = stage();
    await sender.deliver(notes(3));
    const subscription = await subscribe(await subscriber());
    await subscription.post('pause');
    const [broken, later] = [await subscription.post('replay'), await subscription.post('replay')];
    const store = await storeOf(deployment);
    const setFilter = (json: string) =>
      store.transaction((tx) =>
        tx.run(sql`update replays set subscription_events = ${json} where id = ${broken.id}`),
      );
    const show = ({ id }: any) => subscription.api.get<any>(`${subscription.path}/replays/${id}`);
    await setFilter('damaged');
    await subscription.post('resume');
    await waitFor('the later replay', async () => (await show(later)).state === 'completed');
    expect(await waitFor('the error', async () => (await show(broken)).problem)).toMatch(/JSON/);
    await setFilter('["*"]');
    await subscription.settled();
    expect(await show(broken)).toMatchObject({ state: 'completed', delivered: 3, problem: null });
  });

  if (backend === embedded)
    test('replay start --wait fails unless every event was delivered', async () => {
      const { sender, subscribe, deployment } = stage();
      const [fine, refused, retried] = notes(3);
      await sender.send(fine!, refused!, retried!);
      const team = await subscriber(({ id }) => ({ [refused!.id]: 400, [retried!.id]: 500 })[id] ?? 200);
      const replayTo = async (to: { url: string }) =>
        deployment.cli(['replay', 'start', (await subscribe(to)).made.id, '--wait']);
      const [partly, held] = await Promise.all([replayTo(team), replayTo(await subscriber(() => 401))]);
      expect(partly).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('1 failed and 1 will be retried'),
      });
      expect(partly.stdout).toMatch(/RETRYING +DELIVERED +FAILED +SKIPPED.*\n.* 1 +1 +1 +0 /);
      expect(held).toMatchObject({ code: 1, stderr: expect.stringMatching(/has stopped.*not answered 2xx/) });
    });

  if (backend === embedded)
    test('a replay to a subscriber that refuses everything waits for it, instead of using up its retries', async () => {
      const { sender, subscribe } = stage();
      await sender.deliver(
        notes(3500).map((note) => ({ ...note, body: JSON.stringify(note.body).padEnd(1000) })),
        { concurrency: 64 },
      );
      const team = await subscriber(() => 429);
      const subscription = await subscribe(team, { from: 'beginning' });
      await team.received(2000);
      await waitFor('its first attempts', async () => (await subscription.replays())[0]!.waiting === 0);
      expect(await subscription.replays()).toMatchObject([{ state: 'running' }]);
      expect(team.receipts.length).toBeLessThan(3500);

      team.behaviour = () => 200;
      await sender.send(created({ id: 9000 }));
      await team.received(3501);
    });

  test('a second hooklog that subscribes ends with the same notes and groups', async () => {
    const { sender, deployment, source, subscribe } = stage();
    await sender.send(
      ...upload('a', 1, 3),
      ready('a', [1, 2]),
      created({ id: 10 }),
      created({ id: 11 }),
      deleted([11]),
    );
    const second = ownDeployment(embedded);
    const ingest = await second.start(['ingest']);
    await ingest.stop();
    const chained = await subscribe(
      { url: `${ingest.ingestUrl}/webhooks/notes` },
      { from: 'beginning', retry_schedule_seconds: Array(50).fill(1) },
    );
    await ingest.launch({ env: { HOOKLOG_SOURCE_NOTES_SECRET: chained.made.secret } });
    await second.start(['api', 'notes', 'readiness', 'deletions']);
    await chained.settled();
    await sender.send(failed('a', [3]), ...upload('b', 20, 2), ready('b', [20, 21]));
    // A deletion that overtook the creation would withhold it.
    await chained.settled();
    await sender.send(deleted([20, 10]));
    await chained.settled();
    await Promise.all([
      deployment.api().caughtUp(),
      second.api().drained(['notes', 'readiness', 'deletions']),
    ]);

    const models = await deployment.api(source).readModels();
    expect(models.notes.map(({ id }) => id)).toEqual([1, 2, 3, 21]);
    expect(await second.api().readModels()).toEqual(models);
  });
});

test('a replay stops at records that the log has lost, until the gap is accepted', async () => {
  const deployment = ownDeployment(embedded, { env: ALLOW_LOOPBACK });
  await deployment.start();
  const events = notes(5);
  await deployment.sender().send(...events);
  await deployment.api().caughtUp();
  await trimLog(deployment, { partition: 0, offset: 2 });
  const team = await subscriber();
  const subscription = await subscribe(deployment, 'notes', team.url, { from: 'beginning' });
  const problem = await waitFor('the gap', async () => (await subscription.replays())[0]!.problem);
  expect(problem).toMatch(/lost offsets 0 to 1.*gaps accept fanout/);
  await deployment.api().post('/consumers/fanout/accept-gaps');
  await subscription.settled();
  expect(team.ids).toEqual(idsOf(events.slice(2)));
});
