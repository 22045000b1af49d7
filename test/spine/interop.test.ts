import { AvroDeserializer, SchemaRegistryClient, SerdeType } from '@confluentinc/schemaregistry';
import { describe, expect, test } from 'vitest';
import { lacks, run } from '../infra/tools.js';
import { ownDeployment, scaledOut } from '../support/backends.js';
import { bytesOf, created, type Note } from '../support/events.js';
import { readLog } from '../support/log.js';
import { kafkaClient, withAdmin } from '../support/servers.js';
import { waitFor } from '../support/wait.js';

const registryUrl = scaledOut.servers?.registryUrl;

describe.skipIf(scaledOut.skip)("other teams' tools", () => {
  test("kcat shows group_id as the key, in the partition that Java's clients would choose", async ({
    skip,
  }) => {
    skip(lacks('kcat'));
    const deployment = ownDeployment(scaledOut);
    await deployment.start(['ingest']);
    const groups = Array.from({ length: 30 }, (_, index) => `${'ü'.repeat(index % 5)}upload-${index}`);
    await deployment.sender().deliver(groups.map((group_id, id) => created({ id, group_id })));
    const brokers = deployment.servers!.kafkaBrokers;
    const kcat = async (args: string[], input = '') => {
      const running = run('kcat', ['-b', brokers, '-t', deployment.topic, ...args]);
      running.child.stdin!.end(input);
      return (await running).stdout.trim().split('\n').sort();
    };
    const read = () => kcat(['-C', '-e', '-q', '-X', 'fetch.wait.max.ms=20', '-f', '%k %p\\n']);

    const ours = await read();
    expect(ours.map((line) => line.split(' ')[0]).sort()).toEqual(groups.toSorted());
    await kcat(
      ['-P', '-K', ':', '-X', 'partitioner=murmur2'],
      groups.map((group) => `${group}:x\n`).join(''),
    );
    expect(await read()).toEqual([...ours, ...ours].sort());
  });

  test("a registry can be added later, and Confluent's AvroDeserializer then decodes records", async ({
    skip,
  }) => {
    skip(!registryUrl);
    const deployment = ownDeployment(scaledOut);
    const [before, after] = [1, 2].map((id) => created({ id, group_id: 'file' }));
    const ingest = await deployment.start(['ingest']);
    await deployment.sender().send(before!);
    await ingest.stop();
    await deployment.start([], { env: { HOOKLOG_SCHEMA_REGISTRY_URL: registryUrl } });
    await deployment.sender().send(after!);

    const [singleObject, framed] = await readLog(deployment);
    expect([...singleObject!.value.subarray(0, 2)]).toEqual([0xc3, 0x01]);
    const registry = new SchemaRegistryClient({ baseURLs: [registryUrl!] });
    const decoded = await new AvroDeserializer(registry, SerdeType.VALUE, {}).deserialize(
      deployment.topic,
      framed!.value,
    );
    expect(decoded).toMatchObject({
      source: 'notes',
      event_id: after!.id,
      type: 'note.created',
      body: bytesOf(after!),
    });
    expect(await registry.getAllSubjects()).toContain(`${deployment.topic}-value`);

    await deployment.api().caughtUp();
    expect((await deployment.api().list<Note>('/notes')).map(({ id }) => id)).toEqual([1, 2]);
  });

  test("a stranger's transaction in the topic makes dead letters, and lag tools see our offsets", async () => {
    const deployment = ownDeployment(scaledOut);
    await deployment.start();
    await deployment.sender().send(created({ id: 1, group_id: 'file' }));
    const { partition } = (await readLog(deployment))[0]!;
    const producer = kafkaClient(deployment.servers!).producer({
      createPartitioner: () => () => partition,
      transactionalId: deployment.namespace,
      idempotent: true,
    });
    await producer.connect();
    const transaction = await producer.transaction();
    await transaction.send({ topic: deployment.topic, messages: [{ value: 'not Avro' }, { value: null }] });
    await transaction.commit();
    await producer.disconnect();
    // The commit's marker takes an offset but is no record, and is the last thing in the partition.
    await waitFor('the marker', async () => {
      const ends = await withAdmin(deployment.servers!, (admin) => admin.fetchTopicOffsets(deployment.topic));
      return ends.some(({ high }) => high === '4');
    });
    await deployment.api().caughtUp();
    await deployment.sender().send(created({ id: 2, group_id: 'file' }));

    await deployment.api().caughtUp();
    await deployment.api().rebuild(['notes']);
    expect(await deployment.api().list('/notes')).toHaveLength(2);
    expect(await deployment.api().consumer('notes')).toMatchObject({ state: 'running', dead_letters: 2 });
    await withAdmin(deployment.servers!, async (admin) => {
      const committed = async () => {
        const [offsets] = await admin.fetchOffsets({
          groupId: `${deployment.namespace}.notes`,
          topics: [deployment.topic],
        });
        return offsets?.partitions.find((entry) => entry.partition === partition)?.offset;
      };
      await expect.poll(committed, { timeout: 60_000 }).toBe('5');
    });
  });
});
