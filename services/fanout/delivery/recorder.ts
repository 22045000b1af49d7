import { randomUUID } from 'node:crypto';
import type { Logger } from 'pino';
import { Wakeup } from '../../../lib/async/wakeup.js';
import { Mutex } from '../../../lib/async/mutex.js';
import { supervise, type Loop } from '../../../lib/async/supervise.js';
import { countAttempts } from './result.js';
import type { Sender } from './sender.js';
import type { Leases } from './leases.js';
import type { Report } from './record.js';

/**
 * Results are gathered for this long before they are written. After a crash, the deliveries of about this much time
 * are sent again.
 */
const GATHER_MS = 50;
const IDLE_MS = 60_000;

/** Writes the results of all of a worker's senders together. A batch that fails is kept and tried again. */
export class Recorder {
  readonly loop: Loop;
  readonly #wakeup = new Wakeup();
  readonly #urgent = new Wakeup();
  readonly #flushing = new Mutex();
  #batch: { id: string; reports: Map<number, Report & { sender: Sender }> } | undefined;

  constructor(
    private readonly leases: Leases,
    private readonly senders: ReadonlyMap<number, Sender>,
    private readonly logger: Logger,
  ) {
    this.loop = supervise(logger, async (signal) => {
      if (!this.#batch) await this.#wakeup.wait(IDLE_MS, signal);
      await this.flush();
      await this.#urgent.wait(GATHER_MS, signal);
    });
  }

  /** A result is urgent if its sender has nothing else to send until it is recorded. */
  wake(isUrgent: boolean): void {
    this.#wakeup.notify();
    if (isUrgent) this.#urgent.notify();
  }

  /** Records every result that there is now. */
  flush(): Promise<void> {
    return this.#flushing.run(async () => {
      await this.#write();
      const reports = [...this.senders.values()].flatMap((sender) => {
        const report = sender.takeReport();
        return report ? [{ ...report, sender }] : [];
      });
      if (reports.length === 0) return;
      this.#batch = { id: randomUUID(), reports: new Map(reports.map((each) => [each.sender.num, each])) };
      await this.#write();
    });
  }

  /** Forgets the results of a sender that has lost its lease. */
  forget(sender: Sender): void {
    this.#batch?.reports.delete(sender.num);
  }

  async #write(): Promise<void> {
    if (!this.#batch) return;
    const { reports } = this.#batch;
    const disabled = await this.leases.record(this.#batch);
    this.#batch = undefined;
    for (const { num, id, last_error } of disabled) {
      reports.get(num)?.sender.suspend();
      this.logger.warn(
        { subscription: id, error: last_error },
        'a subscription is disabled: it kept failing, or answered 410',
      );
    }
    for (const { sender, results } of reports.values()) {
      countAttempts(results);
      sender.recorded(results);
    }
  }
}
