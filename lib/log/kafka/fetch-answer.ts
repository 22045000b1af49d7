// The body of a Fetch answer, versions 4 to 11, read in place. A broker sends whole batches, and kafkajs's
// decoder builds every record of them, wanted or not, with several objects and BigInts each.
import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { describeError, Unavailable } from '../../errors.js';
import type { Range, Slice } from '../event-log.js';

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
const BATCH = { length: 8, format: 16, attributes: 21, lastDelta: 23, count: 57, records: 61 };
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
  const throttleMs = cursor.int32();
  // Before version 8 the broker has done the waiting itself.
  const answer: FetchAnswer = {
    clientSideThrottleTime: version >= 8 ? throttleMs : 0,
    partitions: new Map(),
  };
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

async function recordBytes(batch: Buffer): Promise<Buffer> {
  if (batch[BATCH.format] !== BATCH_FORMAT) throw new Error('it is in a format from before Kafka 0.11');
  const codec = batch.readInt16BE(BATCH.attributes) & CODEC_BITS;
  if (codec > 1)
    throw new Error(`it is compressed with ${CODECS[codec] ?? codec}, and only gzip can be read`);
  const stored = batch.subarray(BATCH.records);
  return codec === 0 ? stored : promisify(gunzip)(stored);
}

/**
 * The batch's checksum is not looked at: it would condemn every record for one damaged value, which becomes a
 * dead letter by itself. Damage to the framing is refused, since records could otherwise be passed over unseen.
 */
function extend(slice: Slice, to: number, batch: Buffer, bytes: Buffer): void {
  const { partition, from, records } = slice;
  const first = Number(batch.readBigInt64BE(0));
  const [count, lastDelta] = [batch.readInt32BE(BATCH.count), batch.readInt32BE(BATCH.lastDelta)];
  const isControl = (batch.readInt16BE(BATCH.attributes) & CONTROL_BIT) !== 0;
  const cursor = new Cursor(bytes);
  for (let index = 0; cursor.at < bytes.length && slice.next < to; index++) {
    const length = cursor.varint();
    const end = cursor.skip(1) + length; // The attributes.
    cursor.varint(); // The time.
    const delta = cursor.varint();
    // Only compaction leaves a record any other place than its index.
    const isInPlace = delta >= index && delta - index <= lastDelta + 1 - count;
    if (
      !isInPlace ||
      end < cursor.at ||
      end > bytes.length ||
      (end === bytes.length) !== (index === count - 1)
    ) {
      throw new Error('it is damaged');
    }
    const offset = first + delta;
    if (offset >= from) {
      slice.next = Math.min(offset + 1, to);
      if (offset < to && !isControl) {
        records.push({
          partition,
          offset,
          key: cursor.text(cursor.varint()),
          value: cursor.take(cursor.varint()),
        });
      }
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
    try {
      extend(slice, to, batch, await recordBytes(batch));
    } catch (error) {
      // What lies before it is served first, so that a reader stops exactly there.
      if (slice.next > from) break;
      const place = `${topic} partition ${partition}: the batch at offset ${batch.readBigInt64BE(0)}`;
      throw new Unavailable(`${place} cannot be read: ${describeError(error)}`);
    }
  }
  if (slice.next < Math.min(to, end)) slice.cut = true;
  return slice;
}
