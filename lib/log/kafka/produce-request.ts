// The body of a Produce request, versions 3 to 7, written straight into one buffer. kafkajs's encoder allocates
// several buffers a record and computes the checksum in JavaScript, which together cost more than verifying it.
import { crc32c } from '@node-rs/crc32';
import { headerBytes, type LogEntry } from '../event-log.js';

export interface Produce {
  topic: string;
  partitions: { partition: number; entries: LogEntry[] }[];
  /** How long the leader waits for its replicas. */
  timeoutMs: number;
  now: number;
}

const ALL_REPLICAS = -1;
const NONE = -1;
const BATCH_FORMAT = 2;
const MOST_REQUEST_FRAMING = 18;
const MOST_BATCH_FRAMING = 69;
const MOST_RECORD_FRAMING = 23;
const NO_HEADERS = Buffer.of(0);

/** Kafka's varints are zigzag-encoded, which for these sizes and counts is a doubling. */
function varintBytes(value: number): number {
  return Math.ceil((32 - Math.clz32((value << 1) | 1)) / 7);
}

function writeVarint(buffer: Buffer, value: number, start: number): number {
  let at = start;
  let rest = value << 1;
  for (; rest > 0x7f; rest >>>= 7) buffer[at++] = (rest & 0x7f) | 0x80;
  buffer[at++] = rest;
  return at;
}

/** A record's headers, after their count. Their names are ASCII. */
function encodeHeaders({ headers }: LogEntry): Buffer {
  if (!headers) return NO_HEADERS;
  const buffer = Buffer.allocUnsafe(MOST_RECORD_FRAMING + headerBytes(headers));
  let at = writeVarint(buffer, headers.length, 0);
  for (const [name, value] of headers) {
    at = writeVarint(buffer, name.length, at);
    at = writeVarint(buffer, value.length, at + buffer.write(name, at, 'ascii'));
    at += value.copy(buffer, at);
  }
  return buffer.subarray(0, at);
}

function writeRecord(buffer: Buffer, entry: LogEntry, index: number, start: number): number {
  const { key, value } = entry;
  const headers = encodeHeaders(entry);
  const keyBytes = Buffer.byteLength(key);
  const sized = varintBytes(keyBytes) + keyBytes + varintBytes(value.length) + value.length;
  let at = writeVarint(buffer, 2 + varintBytes(index) + sized + headers.length, start);
  at = buffer.writeInt16BE(0, at); // No attributes; the batch's own timestamp.
  at = writeVarint(buffer, index, at);
  at = writeVarint(buffer, keyBytes, at);
  at += buffer.write(key, at);
  at = writeVarint(buffer, value.length, at);
  buffer.set(value, at);
  buffer.set(headers, (at += value.length));
  return at + headers.length;
}

/** One uncompressed record batch, after its size. */
function writeBatch(buffer: Buffer, entries: LogEntry[], now: bigint, start: number): number {
  const lengthAt = buffer.writeBigInt64BE(0n, start + 4); // The broker gives the first offset.
  const crcAt = buffer.writeInt8(BATCH_FORMAT, buffer.writeInt32BE(0, lengthAt + 4));
  let at = buffer.writeInt16BE(0, crcAt + 4);
  at = buffer.writeInt32BE(entries.length - 1, at);
  at = buffer.writeBigInt64BE(now, buffer.writeBigInt64BE(now, at));
  buffer.fill(0xff, at, (at += 14)); // No producer id, epoch or sequence.
  at = buffer.writeInt32BE(entries.length, at);
  for (const [index, entry] of entries.entries()) at = writeRecord(buffer, entry, index, at);

  buffer.writeUInt32BE(crc32c(buffer.subarray(crcAt + 4, at)), crcAt);
  buffer.writeInt32BE(at - lengthAt - 4, lengthAt);
  buffer.writeInt32BE(at - start - 4, start);
  return at;
}

export function encodeProduce({ topic, partitions, timeoutMs, now }: Produce): Buffer {
  let room = MOST_REQUEST_FRAMING + topic.length + partitions.length * MOST_BATCH_FRAMING;
  for (const { entries } of partitions) {
    for (const { key, value, headers } of entries)
      room += MOST_RECORD_FRAMING + 3 * key.length + value.length + headerBytes(headers);
  }
  const buffer = Buffer.allocUnsafe(room);
  let at = buffer.writeInt16BE(NONE, 0); // No transactional id.
  at = buffer.writeInt16BE(ALL_REPLICAS, at);
  at = buffer.writeInt32BE(timeoutMs, at);
  at = buffer.writeInt16BE(topic.length, buffer.writeInt32BE(1, at));
  at = buffer.writeInt32BE(partitions.length, at + buffer.write(topic, at, 'ascii'));
  for (const { partition, entries } of partitions) {
    at = writeBatch(buffer, entries, BigInt(now), buffer.writeInt32BE(partition, at));
  }
  return buffer.subarray(0, at);
}
