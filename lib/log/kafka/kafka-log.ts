import type { Logger } from 'pino';
import { retryFor } from '../../async/retry.js';
import type { KafkaSettings } from '../../config/kafka.js';
import { Appender } from '../appender.js';
import { READ_BYTES, type Bounds, type EventLog, type Range, type Slice } from '../event-log.js';
import { ensureTopic } from './ensure-topic.js';
import { KafkaFollower } from './follower.js';
import { KafkaReader } from './reader.js';
import type { TopicNeeds } from './topic-rules.js';
import { Topology } from './topology.js';
import { Links } from './wire.js';
import { KafkaWriter } from './writer.js';

const BATCH_BYTES = 1024 * 1024;
/** A leader that moves is routine, so reads ride it out. */
const LEADER_MOVE_MS = 2000;

export interface KafkaLogOptions {
  settings: KafkaSettings;
  namespace: string;
  topic: TopicNeeds;
  logger: Logger;
}

export async function openKafkaLog(options: KafkaLogOptions): Promise<EventLog> {
  const { settings, namespace, topic, logger } = options;
  const topology = new Topology(settings, topic.name);
  await ensureTopic(topology, options).catch((error: unknown) => {
    topology.close();
    throw error;
  });
  const writeLinks = new Links(settings);
  const readLinks = new Links(settings);
  // The topic is known to take one body at the limit, so it takes a batch no larger than that.
  const appender = new Appender(
    new KafkaWriter(topology, writeLinks),
    Math.min(BATCH_BYTES, topic.maxBodyBytes),
  );
  const reader = new KafkaReader(topology, readLinks);

  const bounds = (): Promise<Bounds[]> =>
    retryFor(LEADER_MOVE_MS, async () => {
      await topology.refresh();
      return reader.bounds([...topology.leaders().keys()]);
    });

  async function read(range: Range, maxBytes: number): Promise<Slice> {
    const { partition, from } = range;
    if (partition >= topology.leaders().length) await topology.refresh();
    const [slice] =
      partition < topology.leaders().length
        ? await reader.fetch(topology.leaderAddress(partition), [range], { maxBytes, waitMs: 0 })
        : [];
    return slice ?? { partition, from, next: from, records: [], outside: { partition, start: 0, end: 0 } };
  }

  return {
    name: topic.name,
    append: (entry) => appender.append(entry),
    bounds,
    read: (range, maxBytes = READ_BYTES) => retryFor(LEADER_MOVE_MS, () => read(range, maxBytes)),
    follow: (group) =>
      new KafkaFollower(topology, { settings, topic: topic.name, groupId: `${namespace}.${group}`, logger }),
    async check(): Promise<void> {
      appender.check();
      await bounds();
    },
    async close(): Promise<void> {
      await appender.drain();
      for (const each of [writeLinks, readLinks, topology]) each.close();
    },
  };
}
