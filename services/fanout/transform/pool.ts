import { LRUCache } from 'lru-cache';
import { Counter } from 'prom-client';
import { clock } from '../../../lib/clock.js';
import { describeError, Unavailable } from '../../../lib/errors.js';
import { startChild, type Child } from '../../../lib/user-code/child.js';
import type { Input, Output } from './expression.js';
import type { TransformMethods } from './main.js';

const MIB = 1024 * 1024;
const MOST_PROCESSES = 4;
/** Another process is started once a call has waited this long. */
const PATIENCE_MS = 100;
const IDLE_MS = 60_000;
const SLOW_CALL_MS = 500;
const MOST_INPUTS_A_CALL = 1024;

const failures = new Counter({
  name: 'hooklog_transform_failures_total',
  help: 'Events on which a transform failed, or was stopped for its time or memory',
});

/** What is known of one subscription's transform. */
interface Usage {
  /** How many inputs its next call gets. */
  inputs: number;
  isSlow: boolean;
}

interface Call {
  usage: Usage;
  since: number;
  start: (process: Process) => void;
}

interface Process {
  child: Child<TransformMethods>;
  started: Promise<void>;
  /** The call that it is running. */
  call: Call | undefined;
  idle: NodeJS.Timeout;
}

/**
 * Runs transforms in a few child processes, which start when they are needed and end when they are not. Calls take
 * turns. The transforms that were slow last time share one process between them, so they hold up no others.
 */
export class TransformPool {
  readonly #processes = new Set<Process>();
  readonly #usages = new LRUCache<number, Usage>({
    max: 10_000,
    memoMethod: () => ({ inputs: 1, isSlow: false }),
  });
  readonly #waiting = new Set<Call>();
  readonly #memoryBytes: number;
  #impatience: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(maxBodyBytes: number) {
    this.#memoryBytes = Math.max(512 * MIB, 24 * maxBodyBytes);
  }

  /**
   * The outputs of the first few inputs, and of at least one. An event on which the transform fails has an error for
   * its output. It rejects only if no process can be started.
   */
  async run(subscription: number, expression: string, inputs: Input[]): Promise<Output[]> {
    const usage = this.#usages.memo(subscription);
    for (;;) {
      const outputs = await this.#runOnce(usage, expression, inputs.slice(0, usage.inputs));
      if (!outputs) continue;
      return outputs.map((output) => {
        if (typeof output === 'string') return output;
        failures.inc();
        return { error: `the transform failed: ${output.error}` };
      });
    }
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    const processes = [...this.#processes];
    for (const process of processes) this.#end(process);
    await Promise.all(processes.map(({ child }) => child.ended));
  }

  /** Undefined if the process ended, and it is not known which input was the cause. */
  async #runOnce(usage: Usage, expression: string, inputs: Input[]): Promise<Output[] | undefined> {
    if (this.#isClosed) throw new Unavailable('hooklog is stopping');
    const process = await new Promise<Process>((start) => {
      this.#waiting.add({ usage, since: clock.monotonic(), start });
      this.#assign();
    });
    try {
      await process.started;
      const startedAt = clock.monotonic();
      const outputs = await process.child.client.call('run', expression, inputs).catch(describeError);
      if (this.#isClosed) throw new Unavailable('hooklog is stopping');
      const wasSlow = usage.isSlow;
      usage.isSlow = typeof outputs === 'string' || clock.monotonic() > startedAt + SLOW_CALL_MS;
      if (typeof outputs !== 'string') {
        // Inputs that a call does not get to are copied for nothing, so the next gets at most twice what this one did.
        const wasFull = outputs.length < inputs.length || inputs.length === usage.inputs;
        if (wasFull) usage.inputs = Math.min(2 * outputs.length, MOST_INPUTS_A_CALL);
        return outputs;
      }
      this.#end(process);
      usage.inputs = 1;
      // Something else may have ended the process, so an event is not blamed for the first time that happens.
      return inputs.length === 1 && wasSlow ? [{ error: outputs }] : undefined;
    } finally {
      process.call = undefined;
      process.idle.refresh();
      this.#assign();
    }
  }

  #assign(): void {
    for (const call of this.#isClosed ? [] : this.#waiting) {
      const processes = [...this.#processes];
      if (call.usage.isSlow && processes.some((each) => each.call?.usage.isSlow)) continue;
      const mayStart =
        processes.every((each) => each.call?.usage.isSlow) || clock.monotonic() >= call.since + PATIENCE_MS;
      const process =
        processes.find((each) => !each.call) ??
        (mayStart && processes.length < MOST_PROCESSES ? this.#start() : undefined);
      if (!process) break;
      this.#waiting.delete(call);
      process.call = call;
      call.start(process);
    }
    clearTimeout(this.#impatience);
    if (this.#waiting.size > 0 && !this.#isClosed)
      this.#impatience = setTimeout(() => this.#assign(), PATIENCE_MS / 2);
  }

  #start(): Process {
    const child = startChild<TransformMethods>(new URL('./main.js', import.meta.url), this.#memoryBytes);
    const started = child.client.call('start', this.#memoryBytes).catch((error: unknown) => {
      throw new Unavailable(`cannot start a process for transforms: ${describeError(error)}`);
    });
    const idle = setTimeout(() => process.call ?? this.#end(process), IDLE_MS).unref();
    const process: Process = { child, started, call: undefined, idle };
    this.#processes.add(process);
    void child.ended.then(() => this.#end(process));
    return process;
  }

  #end(process: Process): void {
    this.#processes.delete(process);
    clearTimeout(process.idle);
    process.child.kill();
  }
}
