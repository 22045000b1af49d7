import { describe, expect, onTestFinished, test } from 'vitest';
import { parseConfig } from '../../lib/config/config.js';
import { topicFault } from '../../services/fanout/topic.js';
import { scaledOut } from '../support/backends.js';
import { bytesOf, created, deleted } from '../support/events.js';
import { kafkaClient, withAdmin } from '../support/servers.js';
import { waitFor } from '../support/wait.js';
import { inOrder, notes, ofKey, stages, type Stage } from './helpers.js';

test('a topic must fit HOOKLOG_EGRESS_TOPICS, which is empty by default, and is never one of our own', () => {
  const env = {
    HOOKLOG_KAFKA_BROKERS: 'kafka:9092',
    HOOKLOG_DATABASE_URL: 'postgres://db/hooklog',
    HOOKLOG_KAFKA_TOPIC: 'log',
  };
  const allowed = (setting?: string) =>
    [
      'orders',
      'orders2',
      'team.a',
      'log',
      'hooklog.events',
      'hooklog.rejected',
      '__consumer_offsets',
      '_schemas',
      'a b',
      '..',
    ].filter(
      (topic) => topicFault(topic, parseConfig({ ...env, HOOKLOG_EGRESS_TOPICS: setting })) === undefined,
    );
  expect([allowed(), allowed('orders, team.*'), allowed('*')]).toEqual([
    [],
    ['orders', 'team.a'],
    ['orders', 'orders2', 'team.a'],
  ]);
});

describe.skipIf(scaledOut.skip)('a kafka subscription', () => {
  const stage = stages(scaledOut, { HOOKLOG_EGRESS_TOPICS: 't*' });
  const servers = scaledOut.servers!;

  /** A new topic, and what kafkajs's own consumer reads from it. */
  async function teamTopic(
    { deployment, source }: Stage,
    configEntries: { name: string; value: string }[] = [],
  ) {
    const topic = `${deployment.namespace}.team-${source}`;
    await withAdmin(servers, (admin) =>
      admin.createTopics({ topics: [{ topic, numPartitions: 3, configEntries }] }),
    );
    const consumer = kafkaClient(servers).consumer({ groupId: topic, maxWaitTimeInMs: 100 });
    onTestFinished(() => consumer.disconnect());
    const records: { id: string; key: string; value: Buffer; headers: Record<string, string> }[] = [];
    await consumer.connect();
    await consumer.subscribe({ topic, fromBeginning: true });
    await consumer.run({
      async eachMessage({ message: { key, value, headers } }) {
        const texts = Object.fromEntries(
          Object.entries(headers ?? {}).map(([name, each]) => [name, String(each)]),
        );
        records.push({ id: texts['hooklog-id']!, key: String(key), value: value!, headers: texts });
      },
    });
    return {
      topic,
      received: (count: number) => waitFor(`${count} records`, () => records.length >= count && records),
    };
  }

  test("gets the filtered events under their keys, in order, without the provider's duplicates or deleted text", async () => {
    const own = stage();
    const { topic, received } = await teamTopic(own);
    const [events, gone] = [
      ofKey('größe', 20).map((event, n) => ({ ...event, id: `e${n}` })),
      created({ id: 1 }),
    ];
    await own.sender.send(...events.slice(0, 10), events[0]!, gone, deleted([1]));
    const fields = {
      type: 'kafka',
      topic,
      ordered: true,
      from: 'beginning',
      events: ['note.created'],
      headers: { 'X-Team': 'a' },
    };
    const subscription = await own.subscribe({}, fields);
    expect(subscription.made).toMatchObject({ url: null, topic, secret: null });
    await own.sender.send(...events.slice(9));
    expect(await subscription.settled()).toHaveLength(20);
    const records = await received(20);
    expect(inOrder(records)).toEqual(inOrder(events));
    const headers = {
      'hooklog-id': 'e19',
      'hooklog-type': 'note.created',
      'hooklog-source': own.source,
      'content-type': 'application/json',
      'x-team': 'a',
    };
    expect(records.at(-1)).toEqual({ id: 'e19', key: 'größe', value: bytesOf(events[19]!), headers });
    expect(await subscription.post('test')).toMatchObject({ ok: true });
  });

  test('a record that is too large for the topic fails alone, and says why', async () => {
    const own = stage();
    const { topic, received } = await teamTopic(own, [{ name: 'max.message.bytes', value: '2000' }]);
    const subscription = await own.subscribe({}, { type: 'kafka', topic, paused: true, transform: 'data' });
    const large = created({ id: 100, content: 'x'.repeat(3000) });
    await own.sender.deliver([...notes(30), large]);
    await subscription.post('resume');
    await subscription.settled();
    expect(await subscription.deliveries({ status: 'failed' })).toMatchObject([
      { event_id: large.id, reason: expect.stringContaining('MESSAGE_TOO_LARGE') },
    ]);
    expect(
      (await received(30)).map(({ value }) => JSON.parse(String(value)).id).sort((a, b) => a - b),
    ).toEqual(notes(30).map((_, n) => n + 1));
  });

  test('a topic that does not exist is refused, and is not created', async () => {
    const { subscribe, deployment } = stage();
    const topic = `${deployment.namespace}.absent`;
    await expect(subscribe({}, { type: 'kafka', topic })).rejects.toThrow(/422 .*does not exist/);
    await expect(subscribe({}, { type: 'kafka', topic: deployment.topic })).rejects.toThrow(/422 .*own/);
    await expect(subscribe({}, { type: 'kafka', topic: 'other' })).rejects.toThrow(
      /422 .*HOOKLOG_EGRESS_TOPICS/,
    );
    expect(await withAdmin(servers, (admin) => admin.listTopics())).not.toContain(topic);
  });
});
