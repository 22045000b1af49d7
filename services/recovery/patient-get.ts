import { setTimeout } from 'node:timers/promises';
import { Agent, request } from 'undici';
import { describeError, OperatorError } from '../../lib/errors.js';
import type { Get, Reply } from '../../lib/providers/notes-api.js';

const LARGEST_ANSWER_BYTES = 128 * 1024 * 1024;
const LONGEST_WAIT_MS = 5 * 60_000;

export interface Patience {
  timeoutMs: number;
  /** The pause before each further attempt. */
  delaysMs: readonly number[];
}

const USUAL: Patience = { timeoutMs: 30_000, delaysMs: [250, 500, 1000, 2000, 4000, 8000, 16_000] };

function retryAfterMs(header: unknown): number {
  if (typeof header !== 'string') return 0;
  return /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now() || 0;
}

/** Tries again after 408, 429, 5xx and no answer, and heeds `Retry-After`. Follows no redirect: it carries a token. */
export function patientGet(onWait: (notice: string) => void, { timeoutMs, delaysMs }: Patience = USUAL): Get {
  const dispatcher = new Agent({ maxResponseSize: LARGEST_ANSWER_BYTES });

  async function attempt(
    ...[url, headers]: Parameters<Get>
  ): Promise<Reply | { fault: string; waitMs: number }> {
    try {
      const answer = await request(url, { dispatcher, headers, signal: AbortSignal.timeout(timeoutMs) });
      const { statusCode: status } = answer;
      const body = Buffer.from(await answer.body.arrayBuffer());
      if (status !== 408 && status !== 429 && status < 500) return { status, body };
      return { fault: `it answered ${status}`, waitMs: retryAfterMs(answer.headers['retry-after']) };
    } catch (error) {
      const late = (error as Error).name === 'TimeoutError';
      return { fault: late ? `no answer within ${timeoutMs / 1000} s` : describeError(error), waitMs: 0 };
    }
  }

  return async (url, headers) => {
    for (let attempts = 1; ; attempts++) {
      const result = await attempt(url, headers);
      if ('status' in result) return result;
      const failure = `GET ${url.origin}${url.pathname}: ${result.fault}`;
      const delayMs = delaysMs[attempts - 1];
      if (delayMs === undefined)
        throw new OperatorError(`${failure}, ${attempts} attempts in a row having failed`);
      const waitMs = Math.max(delayMs, result.waitMs);
      const seconds = Math.ceil(waitMs / 1000);
      if (waitMs > LONGEST_WAIT_MS)
        throw new OperatorError(`${failure}, and asks to be left for ${seconds} s`);
      onWait(`${failure}; trying again in ${seconds} s`);
      await setTimeout(waitMs);
    }
  };
}
