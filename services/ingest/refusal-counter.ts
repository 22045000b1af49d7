import { randomBytes } from 'node:crypto';
import { within } from '../../lib/async/deadline.js';
import type { Quarantine } from '../../lib/quarantine/quarantine.js';
import type { RefusalCount } from '../../lib/quarantine/refusals.js';
import { HOUR_MS, MINUTE_MS } from '../../lib/time.js';
import { OUTCOMES, type Outcome } from './outcomes.js';

const REPORT_EVERY_MS = 10_000;
const LAST_REPORT_MS = 2000;
/** While the quarantine is away, older counts are given up. */
const HELD_MS = HOUR_MS;

/**
 * Counts one source's 4xx answers in the quarantine's log, where the API can see them whichever process gave
 * them. Only counts are written, and however many come, at most one record every ten seconds.
 */
export class RefusalCounter {
  readonly #writer = randomBytes(6).toString('base64url');
  /** Each count, and how much of it has been written. */
  readonly #counts = new Map<string, { said: RefusalCount; written: number }>();
  #resting: NodeJS.Timeout | undefined;

  constructor(
    private readonly source: string,
    private readonly quarantine: Quarantine,
  ) {}

  count(outcome: Outcome): void {
    const { status } = OUTCOMES[outcome];
    if (status < 400 || status >= 500) return;
    const minute = Math.floor(Date.now() / MINUTE_MS) * MINUTE_MS;
    const name = `${minute} ${outcome}`;
    const entry = this.#counts.get(name) ?? { said: [minute, this.#writer, outcome, 0], written: 0 };
    entry.said[3] += 1;
    this.#counts.set(name, entry);
    if (!this.#resting) void this.#report();
  }

  async stop(): Promise<void> {
    clearTimeout(this.#resting);
    await within(LAST_REPORT_MS, this.#report()).catch(() => undefined);
    clearTimeout(this.#resting);
  }

  async #report(): Promise<void> {
    this.#resting = undefined;
    for (const [name, { said }] of this.#counts)
      if (said[0] < Date.now() - HELD_MS) this.#counts.delete(name);
    const due = [...this.#counts.values()].filter(({ said, written }) => said[3] > written);
    if (due.length === 0) return;
    this.#resting = setTimeout(() => void this.#report(), REPORT_EVERY_MS).unref();
    const refused = due.map(({ said }): RefusalCount => [...said]);
    await this.quarantine.remark(this.source, { refused }).then(
      () => due.forEach((entry, n) => (entry.written = refused[n]?.[3] ?? 0)),
      // They stay due, and the quarantine says itself why it is away.
      () => undefined,
    );
  }
}
