// The body of a Fetch answer, versions 4 to 11, read in place. A broker sends whole batches, and kafkajs's
// decoder builds every record of them, wanted or not, with several objects and BigInts each.
import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { crc32c } from '@node-rs/crc32';
import { Unavailable } from '../../errors.js';
import type { LogRecord, Range, Slice } from '../event-log.js';

export interface Fetched {
  errorCode: number;
  /** The partition's high watermark. */
  end: number;
  /** Record batches. The last may be cut short. */
  batches: Buffer;
}

export interface FetchAnswer {
  /** kafkajs holds back the connection's next request for this many milliseconds. */
  clientSideThrottleTime: number;
  partitions: Map<number, Fetched>;
}

/** Where a batch has its fields. */
const BATCH = { length: 8, format: 16, crc: 17, attributes: 21, lastDelta: 23, records: 61 };
const BATCH_FORMAT = 2;
const CODECS = ['none', 'gzip', 'snappy', 'lz4', 'zstd'];
const CODEC_BITS = 0x07;
/** A batch of transaction markers, which take offsets and are no records. */
const CONTROL_BIT = 0x20;
const ABORTED_TRANSACTION_BYTES = 16;

class Cursor {
  at = 0;

  constructor(readonly bytes: Buffer) {}

  /** Returns where the skipped bytes begin. A null has a count of -1, and no bytes. */
  skip(count: number): number {
    const start = this.at;
    if (count > 0) this.at += count;
    return start;
  }

  take(count: number): Buffer {
    return this.bytes.subarray(this.skip(count), this.at);
  }

  text(count: number): string {
    return this.bytes.toString('utf8', this.skip(count), this.at);
  }

  int16(): number {
    return this.bytes.readInt16BE(this.skip(2));
  }

  int32(): number {
    return this.bytes.readInt32BE(this.skip(4));
  }

  int64(): number {
    return Number(this.bytes.readBigInt64BE(this.skip(8)));
  }

  /** Zigzag-encoded. One of more than 32 bits is passed rightly, though its value is lost. */
  varint(): number {
    let value = 0;
    for (let shift = 0, byte = 0x80; byte >= 0x80; shift += 7) {
      byte = this.bytes[this.at++] ?? 0;
      value |= (byte & 0x7f) << shift;
    }
    return (value >>> 1) ^ -(value & 1);
  }
}

/** For a request that named one topic, and no session. */
export function decodeFetch(payload: Buffer, version: number): FetchAnswer {
  const cursor = new Cursor(payload);
  const answer: FetchAnswer = { clientSideThrottleTime: cursor.int32(), partitions: new Map() };
  if (version >= 7) cursor.skip(6); // The session's error and id.
  if (cursor.int32() === 0) return answer;
  cursor.skip(cursor.int16()); // The topic.
  for (let left = cursor.int32(); left > 0; left--) {
    const [partition, errorCode, end] = [cursor.int32(), cursor.int16(), cursor.int64()];
    cursor.skip(version >= 5 ? 16 : 8); // The last stable offset, and the first.
    cursor.skip(cursor.int32() * ABORTED_TRANSACTION_BYTES);
    if (version >= 11) cursor.skip(4); // The preferred replica.
    answer.partitions.set(partition, { errorCode, end, batches: cursor.take(cursor.int32()) });
  }
  return answer;
}

function* wholeBatches(batches: Buffer): Generator<Buffer> {
  for (let at = 0; at + BATCH.records <= batches.length;) {
    const end = at + BATCH.length + 4 + batches.readUInt32BE(at + BATCH.length);
    if (end > batches.length) return;
    yield batches.subarray(at, (at = end));
  }
}

/** Why its records cannot be read. Passing over them would lose events, so this stops the reader. */
function faultOf(batch: Buffer): string | undefined {
  if (batch[BATCH.format] !== BATCH_FORMAT) return 'is damaged, or in a format from before Kafka 0.11';
  if (crc32c(batch.subarray(BATCH.attributes)) !== batch.readUInt32BE(BATCH.crc)) return 'fails its checksum';
  const codec = batch.readInt16BE(BATCH.attributes) & CODEC_BITS;
  return codec > 1 ? `is compressed with ${CODECS[codec] ?? codec}, and only gzip can be read` : undefined;
}

function addRecords(into: LogRecord[], bytes: Buffer, first: number, { partition, from, to }: Range): void {
  for (const cursor = new Cursor(bytes); cursor.at < bytes.length;) {
    const length = cursor.varint();
    const end = cursor.skip(1) + Math.max(length, 1); // The attributes.
    cursor.varint(); // The time.
    const offset = first + cursor.varint();
    if (offset >= to) return;
    if (offset >= from) {
      into.push({
        partition,
        offset,
        key: cursor.text(cursor.varint()),
        value: cursor.take(cursor.varint()),
      });
    }
    cursor.at = end;
  }
}

/** The batches can begin before `from` and run past `to`. */
export async function toSlice(topic: string, range: Range, { batches, end }: Fetched): Promise<Slice> {
  const { partition, from, to } = range;
  const slice: Slice = { partition, from, next: from, records: [] };
  for (const batch of wholeBatches(batches)) {
    if (slice.next >= to) break;
    const first = Number(batch.readBigInt64BE(0));
    const fault = faultOf(batch);
    // The records before it are served first, so that a reader stops exactly there.
    if (fault !== undefined && slice.next > from) break;
    if (fault !== undefined)
      throw new Unavailable(`${topic} partition ${partition}: the batch at offset ${first} ${fault}`);

    const attributes = batch.readInt16BE(BATCH.attributes);
    const stored = batch.subarray(BATCH.records);
    if (!(attributes & CONTROL_BIT)) {
      addRecords(
        slice.records,
        attributes & CODEC_BITS ? await promisify(gunzip)(stored) : stored,
        first,
        range,
      );
    }
    slice.next = Math.max(slice.next, Math.min(first + batch.readInt32BE(BATCH.lastDelta) + 1, to));
  }
  if (slice.next < Math.min(to, end)) slice.cut = true;
  return slice;
}
