import { join } from 'node:path';
import type { Logger } from 'pino';
import type { Config } from '../config/config.js';
import type { KafkaSettings } from '../config/kafka.js';
import type { EventLog, Producer } from './event-log.js';
import { limitInflation } from './inflation-limit.js';

export function topicOf(config: Config, name: string): string {
  return (name === 'events' ? config.kafka?.topic : undefined) ?? `${config.namespace}.${name}`;
}

export function fileOf(config: Config, name: string): string {
  return join(config.dataDir, `${name}.db`);
}

/**
 * Opens the log called `name`, and creates it if it is absent. Only the driver of that back end is loaded. With
 * `keepMs`, records are deleted after that time, and a power cut may lose the latest ones.
 */
export async function openLog(
  config: Config,
  name: string,
  logger: Logger,
  keepMs?: number,
): Promise<EventLog> {
  if (!config.kafka) {
    const { SqliteLog } = await import('./sqlite-log.js');
    return limitInflation(new SqliteLog(fileOf(config, name), { synced: keepMs === undefined }));
  }
  const { openKafkaLog } = await import('./kafka/kafka-log.js');
  const { namespace, maxBodyBytes, allowFiniteRetention } = config;
  const topic = { name: topicOf(config, name), maxBodyBytes, allowFiniteRetention, keepMs };
  return limitInflation(await openKafkaLog({ settings: config.kafka, namespace, topic, logger }));
}

export async function openProducer(settings: KafkaSettings, topic: string): Promise<Producer> {
  return (await import('./kafka/producer.js')).openKafkaProducer(settings, topic);
}
