import { randomUUID } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import avro from 'avsc';
import Database from 'better-sqlite3';
import type { Deployment } from './deployment.js';
import type { Group } from './model.js';
import { kafkaClient, withAdmin, type Servers } from './servers.js';
import { waitFor } from './wait.js';

export interface RawRecord {
  partition: number;
  offset: number;
  key: string;
  value: Buffer;
}

export interface StoredEvent {
  source: string;
  kind: string;
  id: string;
  type: string;
  received_at: number;
  via: string;
  headers: Record<string, string>;
  body: Buffer;
}

export interface Announcement {
  type: string;
  timestamp: string;
  data: Group & { revision: number };
}

const SCHEMAS = new URL('../../schemas/', import.meta.url);
const newestSchema = readdirSync(SCHEMAS)
  .filter((name) => name.endsWith('.avsc'))
  .sort()
  .at(-1)!;
const recordType = avro.Type.forSchema(
  JSON.parse(readFileSync(new URL(newestSchema, SCHEMAS), 'utf8')) as avro.Schema,
);

/** Confluent's frame is a zero and a four-byte id; Avro's is two marker bytes and a fingerprint of eight. */
export function decodeRecord(value: Buffer): StoredEvent {
  const { event_id: id, ...fields } = recordType.fromBuffer(value.subarray(value[0] === 0 ? 5 : 10));
  return { id, ...fields };
}

/** Hands over every record that the topic holds now, in order within each partition. */
export async function scanTopic(
  servers: Pick<Servers, 'kafkaBrokers'>,
  topic: string,
  onRecord: (record: RawRecord) => void,
): Promise<void> {
  const bounds = await withAdmin(servers, (admin) => admin.fetchTopicOffsets(topic));
  const unread = new Map(bounds.filter((b) => b.low !== b.high).map((b) => [b.partition, Number(b.high)]));
  if (unread.size === 0) return;
  const consumer = kafkaClient(servers).consumer({ groupId: `scan-${randomUUID()}`, maxWaitTimeInMs: 50 });
  await consumer.connect();
  try {
    await consumer.subscribe({ topic, fromBeginning: true });
    await consumer.run({
      autoCommit: false,
      eachBatch: ({ batch: { partition, messages } }) => {
        for (const { offset, key, value } of messages) {
          if (!unread.has(partition)) break;
          onRecord({ partition, offset: Number(offset), key: String(key), value: value! });
          if (Number(offset) + 1 === unread.get(partition)) unread.delete(partition);
        }
        return Promise.resolve();
      },
    });
    await waitFor(`the end of ${topic}`, () => unread.size === 0, { timeoutMs: 300_000, intervalMs: 10 });
  } finally {
    await consumer.disconnect();
  }
}

export function withEmbeddedLog<T>(deployment: Deployment, use: (log: Database.Database) => T): T {
  const log = new Database(join(deployment.dataDir, 'events.db'), { fileMustExist: true });
  try {
    return use(log);
  } finally {
    log.close();
  }
}

/** Like `scanTopic`, for either back end, and without the product's help. */
export async function scanLog(deployment: Deployment, onRecord: (record: RawRecord) => void): Promise<void> {
  if (deployment.servers) return scanTopic(deployment.servers, deployment.topic, onRecord);
  withEmbeddedLog(deployment, (log) => {
    const all = log.prepare<[], RawRecord>(
      'SELECT 0 AS partition, "offset", key, value FROM records ORDER BY 2',
    );
    for (const row of all.iterate()) onRecord({ ...row, key: String(row.key) });
  });
}

/** The log's records, duplicates included: those of one source, or all. */
export async function readLog(deployment: Deployment, source?: string): Promise<(RawRecord & StoredEvent)[]> {
  const records: (RawRecord & StoredEvent)[] = [];
  await scanLog(deployment, (record) => records.push({ ...record, ...decodeRecord(record.value) }));
  return records.filter((record) => source === undefined || record.source === source);
}

/** Removes a partition's records before `offset`, as retention would. */
export async function trimLog(
  deployment: Deployment,
  { partition, offset }: Pick<RawRecord, 'partition' | 'offset'>,
): Promise<void> {
  const { servers, topic } = deployment;
  if (servers) {
    const partitions = [{ partition, offset: String(offset) }];
    await withAdmin(servers, async (admin) => {
      // kafkajs deletes only from a topic whose metadata it happens to hold.
      await admin.fetchTopicOffsets(topic);
      await admin.deleteTopicRecords({ topic, partitions });
    });
  } else {
    withEmbeddedLog(deployment, (log) => log.prepare('DELETE FROM records WHERE "offset" < ?').run(offset));
  }
}

/** The `group.*` events among these records, each once, by rising revision. */
export function announcementsIn(records: StoredEvent[], group?: string): Announcement[] {
  const derived = records.filter(({ via, type }) => via === 'derived' && type.startsWith('group.'));
  return [...new Map(derived.map(({ id, body }) => [id, body])).values()]
    .map((body) => JSON.parse(body.toString()) as Announcement)
    .filter(({ data }) => group === undefined || data.group_id === group)
    .sort((a, b) => a.data.revision - b.data.revision);
}
