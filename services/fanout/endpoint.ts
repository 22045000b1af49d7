import type { LookupAddress } from 'node:dns';
import type { LookupFunction } from 'node:net';
import { buildConnector, Pool, type Dispatcher } from 'undici';
import { describeError } from '../../lib/errors.js';
import { providers } from '../../lib/providers/kinds.js';
import type { Message, Sign } from '../../lib/providers/provider.js';
import { version } from '../../lib/version.js';
import { Blocked, type Guard } from './guard.js';
import { timeoutSecondsOf, type Attempt } from './policy.js';
import type { SubscriptionRow } from './tables.js';
import { withoutSecrets, type Secrets } from './vault.js';

/** More than a challenge may be hidden in. An answer that goes on past this costs its connection. */
const MOST_ANSWER_BYTES = 32 * 1024;
const USER_AGENT = `hooklog/${version}`;
const ENOUGH = new Error('the rest of the answer is not needed');

export type Target = Pick<
  SubscriptionRow,
  'url' | 'kind' | 'timeout_seconds' | 'max_in_flight' | 'auth_header_name'
>;

/** One request. It reports exactly once, within the timeout, whatever the other side does. */
class Exchange implements Dispatcher.DispatchHandler {
  readonly #timer: NodeJS.Timeout;
  readonly #chunks: Buffer[] = [];
  #bytes = 0;
  #status: number | null = null;
  #retryAfter: string | undefined;
  #controller: Dispatcher.DispatchController | undefined;
  #over = false;

  constructor(
    private readonly at: number,
    timeoutMs: number,
    private readonly report: (attempt: Attempt) => void,
  ) {
    this.#timer = setTimeout(
      () => this.#cut(new Error(`timeout: no answer within ${timeoutMs / 1000} s`)),
      timeoutMs,
    );
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.#controller = controller;
    if (this.#over) controller.abort(ENOUGH);
  }

  onResponseStart(_: unknown, status: number, headers: Record<string, string | string[] | undefined>): void {
    if (status < 200) return;
    this.#status = status;
    this.#retryAfter = headers['retry-after']?.toString();
  }

  onResponseData(_: unknown, chunk: Buffer): void {
    this.#chunks.push(chunk);
    if ((this.#bytes += chunk.length) > MOST_ANSWER_BYTES) this.#cut(ENOUGH);
  }

  onResponseEnd(): void {
    this.#finish(undefined);
  }

  onResponseError(_: unknown, error: Error): void {
    this.#finish(error);
  }

  #cut(reason: Error): void {
    this.#finish(reason);
    this.#controller?.abort(reason);
  }

  /** Once a status has come it is the answer, however the body ends. */
  #finish(error: Error | undefined): void {
    if (this.#over) return;
    this.#over = true;
    clearTimeout(this.#timer);
    const answered = this.#status !== null;
    const blocked = error instanceof Blocked;
    this.report({
      at: this.at,
      latencyMs: Math.max(Date.now() - this.at, 0),
      status: this.#status,
      text: answered ? (this.#bytes === 0 ? '' : Buffer.concat(this.#chunks).toString()) : null,
      error: answered ? null : `${blocked ? 'blocked: ' : ''}${describeError(error)}`,
      blocked,
      retryAfter: this.#retryAfter,
    });
  }
}

/** Each connection asks the guard, and is made to the addresses that it has checked. */
function guardedConnector(url: URL, guard: Guard, timeout: number): buildConnector.connector {
  let checked: LookupAddress[] = [];
  const lookup: LookupFunction = (_host, _options, found) => process.nextTick(found, null, checked);
  const connect = buildConnector({ timeout, lookup, autoSelectFamily: true });
  return (options, connected) => {
    guard
      .addressesOf(url)
      .then((addresses) => {
        checked = addresses;
        connect(options, connected);
      })
      .catch((error: Error) => connected(error, null));
  };
}

/** A subscriber's URL, with its pool of connections. Every request is signed afresh; no redirect is followed. */
export class Endpoint {
  readonly #pool: Pool;
  readonly #path: string;
  readonly #timeoutMs: number;
  readonly #sign: Sign;
  readonly #signWithBoth: Sign;

  constructor(
    private readonly target: Target,
    private readonly secrets: Secrets,
    guard: Guard,
  ) {
    const url = new URL(target.url);
    const provider = providers[target.kind];
    const { secret, previous } = secrets;
    this.#path = url.pathname + url.search;
    this.#timeoutMs = Math.round(timeoutSecondsOf(target) * 1000);
    this.#sign = provider.signer([secret]);
    this.#signWithBoth = previous ? provider.signer([secret, previous.secret]) : this.#sign;
    this.#pool = new Pool(url.origin, {
      connections: target.max_in_flight,
      connect: guardedConnector(url, guard, this.#timeoutMs),
      headersTimeout: 0,
      bodyTimeout: 0,
    });
  }

  /** Takes a callback, not a promise: this is the hottest path of fan-out. */
  send(message: Message, replay: string | null, report: (attempt: Attempt) => void): void {
    const now = Date.now();
    const { previous, authHeaderValue } = this.secrets;
    const { auth_header_name } = this.target;
    const headers = (previous && now < previous.until ? this.#signWithBoth : this.#sign)(message, now);
    headers['user-agent'] = USER_AGENT;
    if (replay !== null) headers['hooklog-replay-id'] = replay;
    if (auth_header_name !== null && authHeaderValue !== undefined)
      headers[auth_header_name] = authHeaderValue;
    this.#pool.dispatch(
      { method: 'POST', path: this.#path, headers, body: message.body },
      new Exchange(now, this.#timeoutMs, (attempt) => {
        attempt.text &&= withoutSecrets(attempt.text, this.secrets);
        report(attempt);
      }),
    );
  }

  /** Lets the requests under way finish. */
  async close(): Promise<void> {
    if (!this.#pool.destroyed) await this.#pool.close();
  }

  destroy(): Promise<void> {
    return this.#pool.destroy();
  }
}
