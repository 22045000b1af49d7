// The side of the watchdog that runs beside the user's code. It tells the watchdog's thread what is running.
import { writeSync } from 'node:fs';
import { Worker } from 'node:worker_threads';

/** The pipe on which a child process tells its parent why it is ending. */
export const REASON_FD = 4;

/** What the main thread is doing. */
export const ACTIVITY = { engine: 0, event: 1, batch: 2, loading: 3, expression: 4 } as const;

const LONGEST_TEXT = 240;
const HEARTBEAT_MS = 1000;
const [PROGRESS, DOING, SOURCE_BYTES, ID_BYTES] = [0, 1, 2, 3];

export interface Limits {
  /** For one call. */
  seconds: number;
  memoryBytes: number;
  /** The settings that raise each limit, if there are any. */
  settings?: { seconds: string; memoryBytes: string };
}

export interface WatchdogData {
  memory: SharedArrayBuffer;
  limits: Limits;
}

/** The memory that both threads share. A thread that is stuck cannot send a message, but this can still be read. */
export class Progress {
  readonly #numbers: Int32Array;
  readonly #text: Buffer;

  constructor(readonly memory = new SharedArrayBuffer(16 + 2 * LONGEST_TEXT)) {
    this.#numbers = new Int32Array(memory, 0, 4);
    this.#text = Buffer.from(memory, 16);
  }

  /** Changes whenever the main thread gets somewhere. */
  get count(): number {
    return Atomics.load(this.#numbers, PROGRESS);
  }

  get activity(): number {
    return Atomics.load(this.#numbers, DOING);
  }

  advance(activity = this.activity): void {
    this.#numbers[DOING] = activity;
    Atomics.add(this.#numbers, PROGRESS, 1);
  }

  readonly watch = (subject?: { source: string; id: string } | 'batch'): void => {
    if (subject === undefined) return this.advance(ACTIVITY.engine);
    if (subject === 'batch') return this.advance(ACTIVITY.batch);
    this.#numbers[SOURCE_BYTES] = this.#text.write(subject.source, 0, LONGEST_TEXT);
    this.#numbers[ID_BYTES] = this.#text.write(subject.id, LONGEST_TEXT, LONGEST_TEXT);
    this.advance(ACTIVITY.event);
  };

  /** Ends the process at once, and tells the parent why and during what. */
  abort(reason: string): void {
    writeSync(REASON_FD, reason + this.#describe());
    process.kill(process.pid, 'SIGKILL');
  }

  #describe(): string {
    if (this.activity === ACTIVITY.batch) return ', in afterBatch';
    if (this.activity === ACTIVITY.loading) return ', while its file was being loaded';
    if (this.activity !== ACTIVITY.event) return '';
    const source = this.#text.toString('utf8', 0, this.#numbers[SOURCE_BYTES]);
    const id = this.#text.toString('utf8', LONGEST_TEXT, LONGEST_TEXT + (this.#numbers[ID_BYTES] ?? 0));
    return `, on event ${id} of ${source}`;
  }
}

export function startWatchdog(progress: Progress, limits: Limits): void {
  const workerData: WatchdogData = { memory: progress.memory, limits };
  new Worker(new URL('./watchdog-thread.js', import.meta.url), { workerData, execArgv: [] }).unref();
  // A file that awaits something for ever is stuck too, although timers still fire.
  setInterval(() => progress.activity === ACTIVITY.engine && progress.advance(), HEARTBEAT_MS).unref();
}
