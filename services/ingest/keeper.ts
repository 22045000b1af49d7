import { Counter } from 'prom-client';
import { Batcher } from '../../lib/async/batcher.js';
import { within } from '../../lib/async/deadline.js';
import type { Source } from '../../lib/config/sources.js';
import type { LogEntry } from '../../lib/log/event-log.js';
import { providers } from '../../lib/providers/kinds.js';
import { keptHeaders, type WebhookRequest } from '../../lib/providers/provider.js';
import { chargeFor } from '../../lib/quarantine/ledger.js';
import type { Quarantine } from '../../lib/quarantine/quarantine.js';

/** After a rotation at the wrong moment, all of a source's real traffic comes this way. */
const BURST = 10_000;
const PER_SECOND = 200;

/** A source's share of memory, apart from the budget of good traffic. One larger request fits too. */
const QUEUE_BYTES = 16 * 1024 * 1024;
const REQUEST_BYTES = 8192;
/** Also how far each further ingest process can take a source past its cap. */
const BATCH_BYTES = 1024 * 1024;
const ANSWER_WITHIN_MS = 5000;
const REPORT_DROPS_EVERY_MS = 10_000;
const LONGEST_CHALLENGE_BYTES = 4096;

const FATES = ['kept', 'challenge', 'over_size', 'over_rate', 'unavailable'] as const;
type Fate = (typeof FATES)[number];

const fates = new Counter({
  name: 'hooklog_quarantine_requests_total',
  help: 'Requests whose signature alone failed, by whether they were kept, and if not, why',
  labelNames: ['source', 'outcome'],
});

interface Rejection extends WebhookRequest {
  headers: Record<string, string>;
  receivedAt: number;
  decide(fate: Fate): void;
}

/** Puts one source's rejected requests in the quarantine, as far as that source's own caps allow. */
export class Keeper {
  #tokens = BURST;
  #filledAt = Date.now();
  #queuedBytes = 0;
  #unreported = 0;
  #reporting: NodeJS.Timeout | undefined;
  readonly #batcher = new Batcher<Rejection>({
    maxSize: BATCH_BYTES,
    sizeOf: ({ body }) => body.length + REQUEST_BYTES,
    flush: (batch) => this.#write(batch).catch(() => batch.forEach((each) => each.decide('unavailable'))),
  });

  constructor(
    private readonly source: Source,
    private readonly quarantine: Quarantine,
    private readonly capBytes: number,
  ) {
    for (const outcome of FATES) fates.inc({ source: source.name, outcome }, 0);
  }

  /** Resolves once the request is kept or given up, or has waited long enough. Never rejects. */
  async keep(request: WebhookRequest): Promise<void> {
    if (this.#queuedBytes > QUEUE_BYTES || !this.#takeToken()) return this.#count('over_rate');
    const { body } = request;
    const headers = keptHeaders(providers[this.source.kind], request);
    this.#queuedBytes += body.length + REQUEST_BYTES;
    const decided = new Promise<Fate>((decide) =>
      this.#batcher.add({ headers, body, receivedAt: Date.now(), decide }),
    ).then((fate) => {
      this.#queuedBytes -= body.length + REQUEST_BYTES;
      return this.#count(fate);
    });
    await within(ANSWER_WITHIN_MS, decided).catch(() => undefined);
  }

  async stop(): Promise<void> {
    clearTimeout(this.#reporting);
    await within(ANSWER_WITHIN_MS, this.#reportDrops()).catch(() => undefined);
    clearTimeout(this.#reporting);
  }

  #takeToken(): boolean {
    const now = Date.now();
    this.#tokens = Math.min(BURST, this.#tokens + (Math.max(now - this.#filledAt, 0) * PER_SECOND) / 1000);
    this.#filledAt = now;
    if (this.#tokens < 1) return false;
    this.#tokens--;
    return true;
  }

  /** Reads the log before each batch, so the cap counts what earlier runs and other processes have kept. */
  async #write(batch: Rejection[]): Promise<void> {
    const { name: source, kind } = this.source;
    await this.quarantine.refresh();
    let room = this.capBytes - this.quarantine.ledgerOf(source).bytes;
    const fitting = new Map<Rejection, LogEntry>();
    for (const rejection of batch) {
      const { headers, body, receivedAt } = rejection;
      // AnyNote's first challenge always fails, being sent before anyone has seen the secret.
      if (
        body.length <= LONGEST_CHALLENGE_BYTES &&
        providers[kind].identify(rejection).challenge !== undefined
      ) {
        rejection.decide('challenge');
        continue;
      }
      // A body that nobody has vouched for is not parsed here, so the record names no id or type.
      const request = { source, kind, id: '', type: '', via: 'webhook', receivedAt, headers, body } as const;
      const entry = await this.quarantine.encode(request);
      if (chargeFor(entry.value) > room) rejection.decide('over_size');
      else {
        room -= chargeFor(entry.value);
        fitting.set(rejection, entry);
      }
    }
    const log = await this.quarantine.open();
    await Promise.all(
      [...fitting].map(async ([rejection, entry]) =>
        rejection.decide(
          await log.append(entry).then(
            (): Fate => 'kept',
            (): Fate => 'unavailable',
          ),
        ),
      ),
    );
  }

  #count(outcome: Fate): void {
    fates.inc({ source: this.source.name, outcome });
    if (outcome === 'kept' || outcome === 'challenge') return;
    this.#unreported++;
    if (!this.#reporting) void this.#reportDrops();
  }

  /** The first drop is written down at once, and those that follow together. */
  async #reportDrops(): Promise<void> {
    const dropped = this.#unreported;
    this.#reporting = undefined;
    if (dropped === 0) return;
    this.#unreported = 0;
    this.#reporting = setTimeout(() => void this.#reportDrops(), REPORT_DROPS_EVERY_MS).unref();
    await this.quarantine.remark(this.source.name, { dropped }).catch(() => (this.#unreported += dropped));
  }
}
