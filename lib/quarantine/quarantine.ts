import { setImmediate } from 'node:timers/promises';
import type { Logger } from 'pino';
import { lazy } from '../async/lazy.js';
import { Mutex } from '../async/mutex.js';
import { groupBy } from '../collections.js';
import type { Config } from '../config/config.js';
import { describeError, Unavailable } from '../errors.js';
import { EventCodec } from '../log/codec.js';
import type { EventLog, LogEntry, Position, Slice } from '../log/event-log.js';
import { isEvent, type Event, type LoggedEvent } from '../log/event.js';
import { openLog } from '../log/open.js';
import { fieldsOf } from '../providers/json.js';
import { chargeFor, KEEP_MS, Ledger } from './ledger.js';
import type { RefusalCount } from './refusals.js';

export const QUARANTINE_LOG = 'rejected';

/** Small, since ingest reads on the event loop that serves good traffic. */
const READ_BYTES = 256 * 1024;
const COUNTS_A_MEMO = 1000;
const REOPEN_AFTER_MS = 30_000;

/** What the log says besides the requests themselves. A request can never pass for one: its `via` differs. */
interface Memo {
  /** Requests that were admitted or discarded, as `[partition, offset]`. */
  released?: [number, number][];
  /** How many requests a cap has turned away since the writer's last memo. */
  dropped?: number;
  /** An operator has seen the drops so far. */
  cleared?: true;
  /** Requests that were answered with a 4xx, kept or not. */
  refused?: RefusalCount[];
}

/**
 * Requests whose signature failed, in a log of their own that no consumer reads. All that is known of them is in
 * that log, so ingest needs no store, and every process that reads it arrives at the same ledgers.
 */
export class Quarantine {
  readonly ledgers = new Map<string, Ledger>();
  readonly #codec: EventCodec;
  readonly #next = new Map<number, number>();
  readonly #reading = new Mutex();
  #opened: EventLog | undefined;
  #failure: { at: number; error: Unavailable } | undefined;
  #closed = false;

  constructor(
    private readonly config: Config,
    private readonly logger: Logger,
  ) {
    // Nobody else reads this topic, so it needs no subject in a registry.
    this.#codec = new EventCodec({ ...config, registry: undefined }, QUARANTINE_LOG);
  }

  /** Creates the log if it is absent. A failure stands for a while, so that a flood does not become one at Kafka. */
  readonly open = lazy(async (): Promise<EventLog> => {
    if (this.#failure && Date.now() < this.#failure.at + REOPEN_AFTER_MS) throw this.#failure.error;
    try {
      this.#opened = await openLog(this.config, QUARANTINE_LOG, this.logger, KEEP_MS);
    } catch (cause) {
      const error = new Unavailable(`rejected requests are not being kept: ${describeError(cause)}`);
      if (error.message !== this.#failure?.error.message) this.logger.warn(error.message);
      this.#failure = { at: Date.now(), error };
      throw error;
    }
    if (this.#closed) await this.#opened.close();
    return this.#opened;
  });

  ledgerOf(source: string): Ledger {
    let ledger = this.ledgers.get(source);
    if (!ledger) this.ledgers.set(source, (ledger = new Ledger()));
    return ledger;
  }

  /** Keyed by source, so that a memo follows the requests that it names. */
  async encode(request: Omit<Event, 'key'>): Promise<LogEntry> {
    return (await this.#codec.encoder())({ ...request, key: request.source });
  }

  async remark(source: string, memo: Memo): Promise<void> {
    const body = Buffer.from(JSON.stringify(memo));
    const blank = { kind: 'standard', id: '', type: 'memo', headers: {} } as const;
    const entry = await this.encode({ ...blank, source, via: 'derived', receivedAt: Date.now(), body });
    await (await this.open()).append(entry);
  }

  /** Brings the ledgers up to all that the log held when it was called. */
  async refresh(): Promise<void> {
    const log = await this.open();
    await this.#reading.run(async () => {
      const bounds = await log.bounds();
      if (bounds.some(({ partition, end }) => end < (this.#next.get(partition) ?? 0))) {
        // The log was made anew.
        this.#next.clear();
        this.ledgers.clear();
      }
      for (const { partition, start, end } of bounds) {
        const from = Math.max(start, this.#next.get(partition) ?? 0);
        for await (const slice of slicesOf(log, { partition, offset: from }, end)) await this.#enter(slice);
      }
      for (const ledger of this.ledgers.values()) ledger.expire(Date.now(), bounds);
    });
  }

  /** The requests at these positions, a few at a time. They rise within each partition. */
  async *read(positions: readonly Position[]): AsyncGenerator<LoggedEvent[]> {
    const log = await this.open();
    for (const [partition, own] of groupBy(positions, (each) => each.partition)) {
      const wanted = new Set(own.map(({ offset }) => offset));
      const first = { partition, offset: own[0]?.offset ?? 0 };
      for await (const { records } of slicesOf(log, first, (own.at(-1)?.offset ?? 0) + 1)) {
        const decoded = await this.#codec.decode(records.filter(({ offset }) => wanted.has(offset)));
        yield decoded.filter(isEvent);
      }
    }
  }

  /** Deletes what lies before the oldest record that still matters. Kafka does so by the topic's retention. */
  async trim(): Promise<void> {
    const log = await this.open();
    if (!log.trim) return;
    await this.refresh();
    const oldest = [...this.ledgers.values()].flatMap((ledger) => [ledger.held()[0], ledger.drops[0]]);
    const cut = Math.min(this.#next.get(0) ?? 0, ...oldest.map((each) => each?.offset ?? Infinity));
    // The counts are written anew, so that they keep no request's body on disk.
    for (const [source, { refusals }] of this.ledgers) {
      const counts = refusals.counts(cut);
      while (counts.length > 0) await this.remark(source, { refused: counts.splice(0, COUNTS_A_MEMO) });
    }
    await log.trim(cut);
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#opened?.close();
  }

  async #enter({ partition, records, next }: Slice): Promise<void> {
    for (const [n, event] of (await this.#codec.decode(records)).entries()) {
      const record = records[n];
      if (!record || !isEvent(event)) continue;
      const ledger = this.ledgerOf(event.source);
      const { offset, receivedAt: at } = event;
      if (event.via === 'webhook') {
        ledger.hold({ partition, offset, at, bytes: chargeFor(record.value) });
        continue;
      }
      const { released = [], dropped, cleared, refused = [] } = fieldsOf(event.body) as Memo;
      for (const position of released) ledger.release({ partition: position[0], offset: position[1] });
      if (dropped) ledger.drops.push({ partition, offset, at, count: dropped });
      for (const count of refused) ledger.refusals.enter(count, offset);
      if (cleared) ledger.drops = [];
    }
    this.#next.set(partition, next);
  }
}

/** Passes over what has been trimmed meanwhile. */
async function* slicesOf(log: EventLog, { partition, offset }: Position, to: number): AsyncGenerator<Slice> {
  for (let from = offset; from < to; await setImmediate()) {
    const slice = await log.read({ partition, from, to }, READ_BYTES);
    const next = slice.outside?.start ?? slice.next;
    if (next <= from) return;
    yield { ...slice, next };
    from = next;
  }
}
