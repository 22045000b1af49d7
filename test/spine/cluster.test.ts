import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startKafkaCluster, type KafkaCluster } from '../infra/kafka.js';
import { lacks } from '../infra/tools.js';
import { scaledOut } from '../support/backends.js';
import { Deployment, notesSources } from '../support/deployment.js';
import { newEventId } from '../support/events.js';
import { underLoad } from '../support/load.js';
import { readLog } from '../support/log.js';
import { referenceModel } from '../support/model.js';
import { waitFor } from '../support/wait.js';

describe.skipIf(scaledOut.skip || lacks('java', 'mvn'))('on three brokers', () => {
  let cluster: KafkaCluster;
  let deployment: Deployment;

  beforeAll(async () => {
    cluster = await startKafkaCluster({ brokers: 3 });
    const servers = { ...scaledOut.servers!, kafkaBrokers: cluster.bootstrap };
    deployment = new Deployment({ servers, sources: notesSources(2) });
    await deployment.start();
  });
  afterAll(() => cluster?.close());
  afterAll(() => deployment?.close());

  test('the topic is made with 12 partitions, three replicas, two in sync, and no expiry', async () => {
    const { topics } = await cluster.admin((admin) =>
      admin.fetchTopicMetadata({ topics: [deployment.topic] }),
    );
    expect(topics[0]!.partitions.map(({ replicas }) => replicas.length)).toEqual(Array(12).fill(3));
    const resource = { type: 2, name: deployment.topic };
    const { resources } = await cluster.admin((admin) =>
      admin.describeConfigs({ includeSynonyms: false, resources: [resource] }),
    );
    const settings = Object.fromEntries(
      resources[0]!.configEntries.map((e) => [e.configName, e.configValue]),
    );
    expect(settings).toMatchObject({
      'min.insync.replicas': '2',
      'retention.ms': '-1',
      'cleanup.policy': 'delete',
    });
    expect(Number(settings['max.message.bytes'])).toBeGreaterThan(5 * 1024 * 1024);
  });

  test('every acknowledged event is in the topic while leaders move under load', async () => {
    const events = await underLoad(
      deployment.sender('run0'),
      async (acknowledged) => {
        for (let move = 0; move < 4; move++) {
          const [before, leaders] = [acknowledged.length, await cluster.leaders(deployment.topic)];
          await waitFor('traffic', () => acknowledged.length > before + 200);
          await cluster.moveLeaders(deployment.topic);
          expect(await cluster.leaders(deployment.topic)).not.toEqual(leaders);
        }
      },
      { burst: 48, pauseMs: 20 },
    );

    // Counted with their duplicates, or a second copy would hide the loss of the first.
    const copies = new Map<string, number>();
    for (const { id } of await readLog(deployment, 'run0')) copies.set(id, (copies.get(id) ?? 0) + 1);
    for (const { id } of events) copies.set(id, (copies.get(id) ?? 0) - 1);
    expect([...copies].filter(([, spare]) => spare < 0)).toEqual([]);

    await deployment.api().caughtUp();
    const { notes, deletions } = referenceModel(events);
    expect(await deployment.api('run0').list('/notes')).toEqual(notes);
    expect(await deployment.api('run0').list('/deletions')).toEqual(deletions);
  });

  test('an event refused with 503 while no broker answers counts once when it comes again', async () => {
    const [sender, event] = [
      deployment.sender('run1'),
      { id: newEventId(), body: 'counted as a dead letter' },
    ];
    const signalAll = (signal: NodeJS.Signals) =>
      cluster.brokers.forEach(({ pid }) => process.kill(pid, signal));
    signalAll('SIGSTOP');
    const refusal = await sender.post(event).finally(() => signalAll('SIGCONT'));
    expect(refusal).toMatchObject({ status: 503, headers: { 'retry-after': expect.any(String) } });

    await sender.deliver([event, event]);
    await deployment.api().caughtUp();
    expect(await deployment.api().consumer('notes')).toMatchObject({ dead_letters: 1 });
  });
});
