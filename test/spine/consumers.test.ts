import { describe, expect, onTestFinished, test } from 'vitest';
import { NOTE_PROJECTIONS } from '../support/api.js';
import { ownDeployment, scaledOut } from '../support/backends.js';
import { consumerGroup } from '../support/consumer-group.js';
import { created, newEventId } from '../support/events.js';
import { underLoad } from '../support/load.js';
import { referenceModel } from '../support/model.js';
import { TcpProxy } from '../support/proxy.js';
import { repeatDuring, waitFor } from '../support/wait.js';

const SESSION_TIMEOUT_MS = 6000;
const env = { HOOKLOG_KAFKA_SESSION_TIMEOUT_MS: String(SESSION_TIMEOUT_MS) };

async function databaseProxy() {
  const { proxy, url } = await TcpProxy.before(scaledOut.servers!.databaseUrl);
  onTestFinished(() => proxy.close());
  return { proxy, env: { HOOKLOG_DATABASE_URL: url } };
}

describe.skipIf(scaledOut.skip)('consumers on Kafka and PostgreSQL', () => {
  test('count each event once as partitions move from A to B and back, and A wakes as a stale owner', async () => {
    const deployment = ownDeployment(scaledOut, { env });
    const [, a] = await Promise.all([
      deployment.start(['ingest', 'api']),
      deployment.start(NOTE_PROJECTIONS),
    ]);
    const [api, sender, group] = [deployment.api(), deployment.sender(), consumerGroup(deployment, 'notes')];
    let broken = 0;
    /** Shows that every partition has an owner at work. Dead letters are counted, where a fold would hide a repeat. */
    const progress = async () => {
      const events = Array.from({ length: 40 }, () => ({ id: newEventId(), body: 'not JSON' }));
      await sender.deliver([...events, ...events]);
      broken += events.length;
      await waitFor('the dead letters', async () => (await api.consumer('notes'))!.dead_letters >= broken);
    };

    const events = await underLoad(sender, async () => {
      await progress();
      const b = await deployment.start(NOTE_PROJECTIONS);
      await group.settledWith(2);
      await progress();
      a.freeze();
      await group.settledWith(1);
      await progress();
      a.thaw();
      await group.settledWith(2);
      await b.stop();
      await progress();
    });

    await api.drained(NOTE_PROJECTIONS);
    expect(await api.readModels()).toEqual(referenceModel(events));
    expect(await api.consumer('notes')).toMatchObject({ dead_letters: broken });
  });

  test('stand in for a member that keeps its place in the group but cannot reach the store', async () => {
    const database = await databaseProxy();
    const deployment = ownDeployment(scaledOut, { env });
    await Promise.all([deployment.start(['ingest', 'api', 'notes']), deployment.start(['notes'], database)]);
    const [api, group] = [deployment.api(), consumerGroup(deployment, 'notes')];
    const members = await group.settledWith(2);
    const events = Array.from({ length: 200 }, (_, index) => created({ id: index + 1 }));

    database.proxy.cut();
    await deployment.sender().deliver(events);
    await api.drained(['notes']);
    const { generation } = await api.post<{ generation: number }>('/projections/notes/rebuild');
    await waitFor('the swap', async () => (await api.consumer('notes'))?.generation === generation);

    expect(await api.list('/notes')).toEqual(events.map(({ body }) => body.data));
    expect(await group.members()).toEqual(members);
    database.proxy.restore();
  });

  test('share a large backlog with a newcomer after one rebalance', async () => {
    const database = await databaseProxy();
    const deployment = ownDeployment(scaledOut, { env });
    await Promise.all([deployment.start(['ingest', 'api']), deployment.start(['notes'], database)]);
    const [api, group] = [deployment.api(), consumerGroup(deployment, 'notes')];
    await group.settledWith(1);
    database.proxy.stall();
    const backlog = Array.from({ length: 8000 }, (_, index) => created({ id: index + 1 }));
    await deployment.sender().deliver(backlog, { concurrency: 64 });
    expect(await api.consumer('notes')).toMatchObject({ lag: backlog.length });

    await deployment.start(['notes'], { until: '/healthz' });
    database.proxy.restore();
    const members = await group.settledWith(2);
    await repeatDuring(
      () => api.drained(['notes']),
      async () => expect(await group.members()).toEqual(members),
    );
    expect(await api.list('/notes')).toEqual(backlog.map(({ body }) => body.data));
  });

  test('wait out a store that is away for longer than the session timeout, while ingest goes on', async () => {
    const database = await databaseProxy();
    const deployment = ownDeployment(scaledOut, { env: { ...env, ...database.env } });
    await deployment.start();
    const api = deployment.api();

    const events = await underLoad(deployment.sender(), async (acknowledged) => {
      await waitFor('the first notes', async () => (await api.list('/notes')).length > 0);
      database.proxy.cut();
      const [back, before] = [Date.now() + SESSION_TIMEOUT_MS + 1500, acknowledged.length];
      expect((await api.call('GET', '/notes')).status).toBe(503);
      await waitFor(
        'the outage to outlast a session',
        () => Date.now() > back && acknowledged.length > before + 50,
      );
      database.proxy.restore();
    });

    await api.caughtUp();
    expect(await api.readModels()).toEqual(referenceModel(events));
    expect(await api.deadLetters()).toEqual([]);
  });
});
