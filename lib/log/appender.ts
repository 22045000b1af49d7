import { Histogram } from 'prom-client';
import { Batcher } from '../async/batcher.js';
import { Wakeup } from '../async/wakeup.js';
import { clock } from '../clock.js';
import { describeError, Unavailable } from '../errors.js';
import { headerBytes, RecordTooLarge, type AppendOptions, type LogEntry } from './event-log.js';

/** Leaves time to answer 503 before the quickest provider's 10 s timeout. */
const APPEND_DEADLINE_MS = 8000;
const SLOWEST_RETRY_MS = 250;
const FRAMING_BYTES = 128;
const THE_LOG = 'the log';

const writeSeconds = new Histogram({
  name: 'hooklog_log_write_seconds',
  help: 'Time of one group commit to the log',
  buckets: [0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2, 8],
});

export interface LogWriter {
  /** Entries of one queue share a write. Queues do not wait for each other, so a slow broker delays only its own. */
  queueOf(entry: LogEntry): number;
  /** Makes one attempt. Returns the error of each entry that is not known to be durable. */
  write(queue: number, entries: LogEntry[]): Promise<Map<LogEntry, unknown>>;
  /** Why writes are slow now, if that is known. */
  slowness?(): string | undefined;
}

interface Append {
  /** Cleared once the caller has its answer, which frees the body and drops it from any queue. */
  entry: LogEntry | undefined;
  attempts: number;
  failure: unknown;
  /** Gives the caller its answer. */
  settle: (error?: Error) => void;
}

/** An entry of a write that was too large goes alone, which shows whether it is the cause. */
function sizeOf({ entry, failure }: Append): number {
  if (failure instanceof RecordTooLarge) return Infinity;
  return entry ? entry.value.length + 3 * entry.key.length + headerBytes(entry.headers) + FRAMING_BYTES : 0;
}

/** Writes concurrent appends together, with retries and a deadline. Every kind of log uses it. */
export class Appender {
  readonly #queues = new Map<number, Batcher<Append>>();
  readonly #idle = new Wakeup();
  #waiting = 0;
  #isAbandoned = false;
  #expired: { at: number; error: Unavailable } | undefined;

  constructor(
    private readonly writer: LogWriter,
    private readonly batchBytes: number,
    private readonly name = THE_LOG,
  ) {}

  append(entry: LogEntry, options?: AppendOptions): Promise<void> {
    return new Promise((resolve, reject) => {
      const settle = (error?: Error): void => {
        clearTimeout(timer);
        append.entry = undefined;
        if (--this.#waiting === 0) this.#idle.notify();
        if (error) reject(error);
        else resolve();
      };
      const timer = setTimeout(() => {
        // The writer reports a failure when the log stops answering. With no failure yet, the log is only slow, so
        // a patient append keeps waiting.
        if (options?.patient && append.failure === undefined) return void timer.refresh();
        const late = this.writer.slowness?.() ?? `no answer within ${APPEND_DEADLINE_MS} ms`;
        const cause = describeError(append.failure ?? late);
        this.#expired = {
          at: clock.monotonic(),
          error: new Unavailable(`cannot append to ${this.name}: ${cause}`),
        };
        settle(this.#expired.error);
      }, APPEND_DEADLINE_MS);
      const append: Append = { entry, attempts: 0, failure: undefined, settle };
      this.#waiting++;
      this.#enqueue(append);
    });
  }

  /** Throws if an append has just failed, and none has succeeded since. */
  check(): void {
    if (this.#expired && clock.monotonic() - this.#expired.at < APPEND_DEADLINE_MS) throw this.#expired.error;
  }

  async drain(): Promise<void> {
    while (this.#waiting > 0) await this.#idle.wait(APPEND_DEADLINE_MS);
  }

  /** From now on, an append that fails is not tried again. */
  abandon(): void {
    this.#isAbandoned = true;
  }

  #enqueue(append: Append): void {
    if (!append.entry) return;
    if (this.#isAbandoned) return append.settle(new Unavailable(`${this.name} was closed`));
    const queue = this.writer.queueOf(append.entry);
    let batcher = this.#queues.get(queue);
    if (!batcher) {
      batcher = new Batcher({
        maxSize: this.batchBytes,
        sizeOf,
        flush: (appends) => this.#flush(queue, appends),
      });
      this.#queues.set(queue, batcher);
    }
    batcher.add(append);
  }

  async #flush(queue: number, appends: Append[]): Promise<void> {
    const entries = appends.map(({ entry }) => entry).filter((entry) => entry !== undefined);
    if (entries.length === 0) return;
    const stopTimer = writeSeconds.startTimer();
    const failures = await this.writer
      .write(queue, entries)
      .catch((error: unknown) => new Map(entries.map((entry) => [entry, error])));
    if (this.name === THE_LOG) stopTimer();
    if (failures.size < entries.length) this.#expired = undefined;

    for (const append of appends) {
      if (!append.entry) continue;
      const failure = failures.get(append.entry);
      if (!failures.has(append.entry)) append.settle();
      else if (failure instanceof RecordTooLarge && entries.length === 1) append.settle(failure);
      else {
        append.failure = failure;
        setTimeout(() => this.#enqueue(append), Math.min(2 ** append.attempts++, SLOWEST_RETRY_MS));
      }
    }
  }
}
