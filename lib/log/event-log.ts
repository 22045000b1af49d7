import { sum } from '../collections.js';
import { Unavailable } from '../errors.js';

export interface LogEntry {
  key: string;
  value: Buffer;
  /** Only for a `Producer`. */
  headers?: [name: string, value: Buffer][];
}

/** The most that a record's headers take, with the two lengths of each. */
export function headerBytes(headers: LogEntry['headers']): number {
  return headers ? sum(headers.map(([name, value]) => name.length + value.length + 10)) : 0;
}

/** The topic does not take a record of this size. */
export class RecordTooLarge extends Unavailable {}

/** Writes to a topic that is not hooklog's own. It never creates the topic. */
export interface Producer {
  /** Rejects if the topic does not exist, or cannot be reached. */
  check(): Promise<void>;
  /** As `EventLog.append`. */
  append(entry: LogEntry): Promise<void>;
  /** Does not wait for the appends under way. */
  close(): void;
}

export interface Position {
  partition: number;
  offset: number;
}

export interface LogRecord extends LogEntry, Position {
  /** Set if the record says that it is in a schema that this release does not know. */
  unknownSchema?: string;
  /** The size of its body once inflated, if that came with a `Content-Encoding`. */
  inflatedBytes?: number;
}

/** Records that are in the log but cannot be read: from `from` up to `to`, exclusive. */
export interface Damage extends Range {
  reason: string;
}

export interface Bounds {
  partition: number;
  /** The first offset that the log still holds. */
  start: number;
  /** The offset that the next record will get. */
  end: number;
}

/** Consecutive records of one partition. */
export interface Slice {
  partition: number;
  from: number;
  /** Where to go on. It can be past the last record, since aborted transactions and markers take offsets. */
  next: number;
  records: LogRecord[];
  /** Set if the range had more records than the read could bring. */
  cut?: true;
  /** Set, with no records, when `from` is not in the log: what the log holds instead. */
  outside?: Bounds;
  /** Set, with `outside`, when the record at `from` is damaged. `outside.start` is then the offset after the damage. */
  damage?: Damage;
}

export function bytesOf({ records }: Slice): number {
  return sum(records.map(({ value, inflatedBytes = 0 }) => value.length + inflatedBytes));
}

export interface Range {
  partition: number;
  from: number;
  /** Exclusive. */
  to: number;
}

/**
 * A member of a consumer group. The group only shares out work: two members may both work on
 * one partition, and the conditional checkpoint decides between them.
 */
export interface Follower {
  /** All partitions: those that the group has assigned to this member, and the others. */
  partitions(): { own: number[]; others: number[] };
  /**
   * Reads new records from these offsets, which are by partition. Waits up to `waitMs` for the first. A partition
   * that is damaged at its offset gives no slice, and shows in the log's `recentDamage`.
   */
  poll(offsets: ReadonlyMap<number, number>, waitMs: number, signal: AbortSignal): Promise<Slice[]>;
  /** Tells lag tools how far the group is. Nothing reads it back. */
  report(offsets: ReadonlyMap<number, number>): void;
  close(): Promise<void>;
}

export interface AppendOptions {
  patient?: boolean;
}

/** Kafka or a SQLite file. Every failure is `Unavailable`. */
export interface EventLog {
  /** The topic or file, for messages. */
  readonly name: string;
  /**
   * Resolves once the record is durable; concurrent calls share one write. Rejects within 8 s if that
   * cannot be told, and the record may then be in the log or not. A `patient` append waits for as long as the
   * log is only slow.
   */
  append(entry: LogEntry, options?: AppendOptions): Promise<void>;
  bounds(): Promise<Bounds[]>;
  /**
   * The front of the range: about `maxBytes` of it, and at least one record. Joins no group. An empty range only
   * asks whether `from` is outside the log. The slice may be shared, and must not be changed.
   */
  read(range: Range, maxBytes?: number): Promise<Slice>;
  follow(group: string): Follower;
  /** The damage that reads and polls have met in the last minute, and not found repaired since. */
  recentDamage(): Damage[];
  /** Deletes the records before an offset. Absent on Kafka, where the topic's retention does that. */
  trim?(before: number): Promise<void>;
  /** Rejects with the reason if an append would fail now. */
  check(): Promise<void>;
  /** Waits for the appends under way. */
  close(): Promise<void>;
}

/** How much one read or poll brings by default, and so the size of a consumer's batch. */
export const READ_BYTES = 2 * 1024 * 1024;

/** What a record needs beyond its body, at the most: headers, id, type, key and framing. */
export const RECORD_OVERHEAD_BYTES = 128 * 1024;
