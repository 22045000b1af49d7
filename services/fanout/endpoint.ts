import { clock } from '../../lib/clock.js';
import { describeError } from '../../lib/errors.js';
import type { Message } from '../../lib/providers/message.js';
import type { Draft } from '../../lib/providers/proof.js';
import { withQuery } from '../../lib/providers/request.js';
import { version } from '../../lib/version.js';
import { batchMessage } from './batch.js';
import { fixedHeaders, REPLAY_HEADER, type Destination, type Parcel } from './destination.js';
import type { Guard } from './guard.js';
import { ConnectionPool } from './http/connection.js';
import { Dialer } from './http/dialer.js';
import { Exchange } from './http/exchange.js';
import { attemptWithoutAnswer, timeoutSecondsOf, type Attempt } from './policy.js';
import { Signer, type Signed } from './signer.js';
import type { SubscriptionRow } from './tables.js';
import { withoutSecrets, type Secrets } from './vault.js';

const USER_AGENT = `hooklog/${version}`;

export type Target = Signed &
  Pick<SubscriptionRow, 'timeout_seconds' | 'auth_header_name' | 'headers' | 'batch_events'>;

/**
 * A subscriber's URL, with its connections. Every request is signed afresh; no redirect is followed. Each request
 * under way has a connection of its own, so the caller limits how many there are.
 */
export class Endpoint implements Destination {
  readonly #pool: ConnectionPool;
  readonly #path: string;
  readonly #timeoutMs: number;
  readonly #signer: Signer;
  readonly #fixedHeaders: [string, string][];

  constructor(
    private readonly target: Target,
    private readonly secrets: Secrets,
    guard: Guard,
  ) {
    this.#signer = new Signer(target, secrets);
    const url = new URL(target.url);
    this.#path = url.pathname + url.search;
    this.#timeoutMs = Math.round(timeoutSecondsOf(target) * 1000);
    this.#fixedHeaders = Object.entries({ 'user-agent': USER_AGENT, ...fixedHeaders(target, secrets) });
    this.#pool = new ConnectionPool(url.origin, new Dialer(url, guard));
  }

  get isIdle(): boolean {
    return this.#pool.isEmpty;
  }

  send(parcels: Parcel[], report: (attempt: Attempt) => void): void {
    const [first] = parcels;
    if (first && this.target.batch_events === null)
      this.post(this.#signer.messageOf(first), first.payload.replay, report);
    else this.post(batchMessage(this.target.id, parcels), null, report);
  }

  post(message: Message, replay: string | null, report: (attempt: Attempt) => void): void {
    const now = clock.wall();
    let signed: Draft;
    try {
      signed = this.#signer.sign(message, now);
    } catch (error) {
      return report(attemptWithoutAnswer(now, 0, `the provider could not sign it: ${describeError(error)}`));
    }
    const { headers, body, query } = signed;
    if (replay !== null) headers[REPLAY_HEADER] = replay;
    for (const [name, value] of this.#fixedHeaders) headers[name] = value;

    const request = { method: 'POST', path: withQuery(this.#path, query), headers, body };
    new Exchange(this.#pool, request, this.#timeoutMs, (attempt) => {
      attempt.text &&= withoutSecrets(attempt.text, this.secrets);
      report(attempt);
    }).start();
  }

  close(): void {
    this.#pool.close();
  }

  destroy(): Promise<void> {
    return this.#pool.destroy();
  }
}
