import type { Logger } from 'pino';
import { Counter } from 'prom-client';

/** Never 429 and never a redirect, and no 4xx for a signed request: the notes provider would not try again. */
export const OUTCOMES = {
  stored: { status: 200, detail: '' },
  challenge: { status: 200, detail: '' },
  unauthorized: { status: 401, detail: 'the auth header is missing or wrong' },
  malformed: { status: 401, detail: 'the signature headers are missing or malformed' },
  stale: { status: 401, detail: 'the timestamp is more than 300 seconds off' },
  mismatch: { status: 401, detail: 'the signature matches no secret of this source' },
  unknown_source: { status: 404, detail: 'no source has this name' },
  aborted: { status: 408, detail: 'the body did not arrive whole' },
  too_large: { status: 413, detail: 'the body is larger than HOOKLOG_MAX_BODY_BYTES' },
  overloaded: { status: 503, detail: 'too many requests are waiting for the log' },
  unavailable: { status: 503, detail: 'the log did not confirm the event' },
  stopping: { status: 503, detail: 'hooklog is shutting down' },
} as const;

export type Outcome = keyof typeof OUTCOMES;

const LOG_EVERY_MS = 10_000;

const requests = new Counter({
  name: 'hooklog_ingest_requests_total',
  help: 'Webhook requests, by source and by how they ended',
  labelNames: ['source', 'outcome'],
});

/** Counts how one source's requests end. Anyone can cause a refusal, so each kind is logged only now and then. */
export class Tally {
  readonly #loggedAt = new Map<Outcome, number>();

  constructor(
    private readonly source: string,
    private readonly logger: Logger,
  ) {
    // A series that starts at zero lets a rate show the first failure.
    for (const outcome of Object.keys(OUTCOMES)) {
      if ((source === '') === (outcome === 'unknown_source')) requests.inc({ source, outcome }, 0);
    }
  }

  count(outcome: Outcome, cause?: string): void {
    const { source } = this;
    requests.inc({ source, outcome });
    const { status, detail } = OUTCOMES[outcome];
    if (status === 200 || Date.now() < (this.#loggedAt.get(outcome) ?? 0) + LOG_EVERY_MS) return;
    this.#loggedAt.set(outcome, Date.now());
    this.logger.warn({ source, outcome, status, cause }, `refused a webhook: ${detail}`);
  }
}
