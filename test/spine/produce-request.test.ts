import { createRequire } from 'node:module';
import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { encodeProduce } from '../../lib/log/kafka/produce-request.js';

const seed = 20270102;
const kafkajsProduce = createRequire(import.meta.url)('kafkajs/src/protocol/requests/produce/v7/request');

test("a Produce request has the very bytes that kafkajs's encoder gives it", async () => {
  const now = 1_798_900_000_123;
  vi.useFakeTimers({ now, toFake: ['Date'] });
  const entry = fc.record({
    key: fc.string({ unit: 'binary', minLength: 1, maxLength: 80 }),
    value: fc
      .tuple(fc.constantFrom(0, 1, 55, 63, 64, 8191, 8192, 20_000), fc.nat(255))
      .map(([size, fill]) => Buffer.alloc(size, fill)),
  });
  const partition = fc.record({
    partition: fc.nat(300),
    entries: fc.array(entry, { minLength: 1, maxLength: 70, size: 'max' }),
  });
  await fc
    .assert(
      fc.asyncProperty(fc.array(partition, { minLength: 1, maxLength: 3 }), async (partitions) => {
        const topicData = [
          {
            topic: 'a.events',
            partitions: partitions.map((each) => ({ ...each, messages: each.entries, firstSequence: -1 })),
          },
        ];
        const theirs = await kafkajsProduce({
          acks: -1,
          timeout: 3000,
          producerEpoch: -1,
          topicData,
        }).encode();
        expect(
          encodeProduce({ topic: 'a.events', partitions, timeoutMs: 3000, now }).equals(theirs.buffer),
        ).toBe(true);
      }),
      { seed, numRuns: 40 },
    )
    .finally(() => vi.useRealTimers());
});
