import { once } from 'node:events';
import { connect } from 'node:net';
import { clock } from '../../../lib/clock.js';
import { describeError, OperatorError } from '../../../lib/errors.js';
import { version } from '../../../lib/version.js';
import type { PulledItem } from '../../fanout/index.js';
import { httpRequest } from '../http-request.js';
import { withDeadline } from './deadline.js';

/** Longer than providers wait, since the handler may stand at a breakpoint. */
export const ANSWER_SECONDS = 60;
const CONNECT_MS = 2000;

export interface Forwarded {
  /** Null if no answer came. */
  status: number | null;
  /** Null after a 2xx. */
  error: string | null;
  latencyMs: number;
}

function errorOf(status: number): string | null {
  if (status >= 200 && status < 300) return null;
  return status >= 300 && status < 400 ? `HTTP ${status}: redirects are not followed` : `HTTP ${status}`;
}

/** The developer's own server, at the URL of `--forward`. */
export class LocalServer {
  readonly #url: URL;

  constructor(
    readonly address: string,
    private readonly stop: AbortSignal,
  ) {
    if (!/^https?:\/\/\S+$/.test(address) || !URL.canParse(address))
      throw new OperatorError('--forward must be a whole URL, such as http://localhost:3000/webhooks');
    this.#url = new URL(address);
  }

  /** Whether it accepts a connection. No request is sent. */
  async isListening(): Promise<boolean> {
    const { hostname, port, protocol } = this.#url;
    const socket = connect(
      Number(port || (protocol === 'https:' ? 443 : 80)),
      hostname.replace(/^\[|\]$/g, ''),
    );
    try {
      await withDeadline(CONNECT_MS, this.stop, (signal) => once(socket, 'connect', { signal }));
      return true;
    } catch {
      this.stop.throwIfAborted();
      return false;
    } finally {
      socket.destroy();
    }
  }

  async post(item: PulledItem): Promise<Forwarded> {
    const url = new URL(this.#url);
    if (item.query) url.search += `${url.search === '' ? '' : '&'}${item.query}`;
    const body =
      item.body === undefined ? Buffer.from(item.body_base64 ?? '', 'base64') : Buffer.from(item.body);
    // A connection that is kept open may belong to a server that has restarted since.
    const headers = { 'user-agent': `hooklog/${version}`, ...item.headers, connection: 'close' };
    const startedAt = clock.monotonic();
    const latency = (): number => Math.round(clock.monotonic() - startedAt);
    try {
      const answer = await withDeadline(ANSWER_SECONDS * 1000, this.stop, (signal) =>
        httpRequest(url, { method: 'POST', headers, body, signal }),
      );
      answer.body.on('error', () => undefined).resume();
      return { status: answer.statusCode, error: errorOf(answer.statusCode), latencyMs: latency() };
    } catch (error) {
      this.stop.throwIfAborted();
      const isLate = (error as Error).name === 'AbortError';
      return {
        status: null,
        error: isLate ? `no answer in ${ANSWER_SECONDS} s` : describeError(error),
        latencyMs: latency(),
      };
    }
  }
}
