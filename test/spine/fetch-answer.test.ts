import { createRequire } from 'node:module';
import kafkajs, { type Message } from 'kafkajs';
import { pino } from 'pino';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { parseConfig } from '../../lib/config/config.js';
import { toSlice } from '../../lib/log/kafka/fetch-answer.js';
import { encodeProduce } from '../../lib/log/kafka/produce-request.js';
import { unsafeSettings } from '../../lib/log/kafka/topic-rules.js';
import { openLog } from '../../lib/log/open.js';
import { lacks, run } from '../infra/tools.js';
import { ownDeployment, scaledOut } from '../support/backends.js';
import { kafkaClient } from '../support/servers.js';

const Broker = createRequire(import.meta.url)('kafkajs/src/broker');
const FETCH = 1;

describe.skipIf(scaledOut.skip)('what other producers wrote to a broker', () => {
  async function fresh() {
    const deployment = ownDeployment(scaledOut);
    const open = async () => {
      const log = await openLog(parseConfig(deployment.env), 'events', pino({ enabled: false }));
      onTestFinished(() => log.close());
      return log;
    };
    const log = await open();
    const producer = kafkaClient(deployment.servers!).producer({ createPartitioner: () => () => 0 });
    await producer.connect();
    onTestFinished(() => producer.disconnect());
    const send = (messages: Message[], compression = kafkajs.CompressionTypes.None) =>
      producer.send({ topic: deployment.topic, messages, compression });
    return { deployment, log, open, send };
  }

  test('is read in any range and with every version of Fetch, gzipped or not', async () => {
    const { open, send } = await fresh();
    const messages: Message[] = [
      { key: 'kéy', value: 'plain', timestamp: '1' },
      { key: null, value: 'no key', headers: { trace: 'abc', twice: ['1', '2'] } },
      { key: 'no value', value: null },
      { key: 'k'.repeat(300), value: 'é'.repeat(70_000) },
    ];
    await send(messages);
    await send(messages, kafkajs.CompressionTypes.GZIP);
    const expected = [...messages, ...messages].map(({ key, value }, offset) => [
      offset,
      key ?? '',
      value ?? '',
    ]);

    const { apiVersions } = Broker.prototype;
    onTestFinished(() => void vi.restoreAllMocks());
    for (let maxVersion = 4; maxVersion <= 11; maxVersion++) {
      // The broker is real. Only its list of versions is cut short.
      vi.spyOn(Broker.prototype, 'apiVersions').mockImplementation(async function (this: unknown) {
        return { ...(await apiVersions.call(this)), [FETCH]: { minVersion: 4, maxVersion } };
      });
      const log = await open();
      for (let from = 0; from < 8; from++) {
        for (const to of [from + 1, 8]) {
          const { records, next, cut } = await log.read({ partition: 0, from, to });
          const read = records.map(({ offset, key, value }) => [offset, key, value.toString()]);
          expect([read, next, cut]).toEqual([expected.slice(from, to), to, undefined]);
        }
      }
    }
  });

  test('is read up to a batch in another compression, which is named and never passed over', async ({
    skip,
  }) => {
    skip(lacks('kcat'));
    const { deployment, log, send } = await fresh();
    await send([{ value: 'before' }]);
    const brokers = deployment.servers!.kafkaBrokers;
    const kcat = run('kcat', ['-P', '-b', brokers, '-t', deployment.topic, '-p', '0', '-z', 'snappy']);
    kcat.child.stdin!.end(`${'a'.repeat(5000)}\n`);
    await kcat;
    await send([{ value: 'after' }]);

    expect(await log.read({ partition: 0, from: 0, to: 3 })).toMatchObject({ next: 1, cut: true });
    await expect(log.read({ partition: 0, from: 1, to: 3 })).rejects.toThrow(
      'partition 0: the batch at offset 1 cannot be read: it is compressed with snappy',
    );
  });
});

describe('a record batch', () => {
  const entries = ['a', 'b'].map((key) => ({ key, value: Buffer.from(key.repeat(20)) }));
  const request = encodeProduce({
    topic: 't',
    partitions: [{ partition: 0, entries }],
    timeoutMs: 1,
    now: 1,
  });
  const batch = request.subarray(27);
  const read = (batches: Buffer) =>
    toSlice('t', { partition: 0, from: 0, to: 9 }, { errorCode: 0, end: 2, batches });

  test('gives its records only when it has come whole', async () => {
    expect(await read(batch)).toMatchObject({ next: 2, records: entries });
    for (let length = 0; length < batch.length; length++) {
      expect(await read(batch.subarray(0, length))).toMatchObject({ next: 0, records: [], cut: true });
    }
  });

  test('loses only the record whose value is damaged', async () => {
    const damaged = Buffer.from(batch);
    damaged.write('x', batch.indexOf(entries[0]!.value));
    const values = (await read(damaged)).records.map(({ value }) => value.toString());
    expect(values).toEqual([`x${'a'.repeat(19)}`, 'b'.repeat(20)]);
  });

  test('never has a record passed over, whichever bit of its contents is flipped', async () => {
    const fates = { read: 0, refused: 0 };
    // Past the offset, the length and the attributes, which say what kind of batch it is.
    for (let bit = 23 * 8; bit < batch.length * 8; bit++) {
      const damaged = Buffer.from(batch);
      damaged[bit >> 3]! ^= 1 << (bit & 7);
      const slice = await read(damaged).catch(
        (error) => void expect(error.message).toMatch(/it is damaged$/),
      );
      if (slice) expect(slice.records.map(({ offset }) => offset)).toEqual([...Array(slice.next).keys()]);
      fates[slice?.next === 2 ? 'read' : 'refused']++;
    }
    expect(Math.min(fates.read, fates.refused)).toBeGreaterThan(20);
  });
});

test('a topic in a format that cannot be read is refused', () => {
  const needs = { name: 't', maxBodyBytes: 1, allowFiniteRetention: false };
  const faults = (format: string) => unsafeSettings(needs, new Map([['message.format.version', format]]), 1);
  expect(faults('0.10.2-IV0')).toEqual([expect.stringContaining('message.format.version=0.10.2-IV0')]);
  expect([...faults('0.11.0-IV2'), ...faults('3.0-IV1')]).toEqual([]);
});
