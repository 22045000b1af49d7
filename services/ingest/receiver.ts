import type { IncomingMessage } from 'node:http';
import type { Source } from '../../lib/config/sources.js';
import { describeError } from '../../lib/errors.js';
import type { Encode } from '../../lib/log/codec.js';
import type { EventLog } from '../../lib/log/event-log.js';
import { providers } from '../../lib/providers/kinds.js';
import { header, keptHeaders, type Verify, type WebhookRequest } from '../../lib/providers/provider.js';
import { secretMatcher } from '../../lib/secret-matcher.js';
import { readBody, type Budget } from './body.js';
import type { Keeper } from './keeper.js';
import type { Outcome } from './outcomes.js';
import type { Turns } from './turns.js';

/** What a waiting request costs beyond its body, so that the budget also bounds a flood of tiny ones. */
const REQUEST_BYTES = 8192;

export interface Intake {
  log: EventLog;
  encode: Encode;
  budget: Budget;
  turns: Turns;
  maxBodyBytes: number;
}

export interface Receipt {
  outcome: Outcome;
  /** The text to answer a challenge with. */
  challenge?: string;
  /** For the log only. */
  cause?: string;
}

/** Takes one source's webhooks: verify the raw bytes, take id, type and key, append. */
export class Receiver {
  readonly #verify: Verify;
  readonly #isAuthorized: (request: IncomingMessage) => boolean;

  constructor(
    private readonly source: Source,
    private readonly intake: Intake,
    private readonly keeper: Keeper | undefined,
  ) {
    const { kind, secrets, authHeader } = source;
    this.#verify = providers[kind].verifier(secrets);
    const matches = secretMatcher(authHeader?.value);
    this.#isAuthorized = (request): boolean => !authHeader || matches(header(request, authHeader.name) ?? '');
  }

  async receive(request: IncomingMessage): Promise<Receipt> {
    const { budget, turns, maxBodyBytes } = this.intake;
    if (!this.#isAuthorized(request)) return { outcome: 'unauthorized' };
    if (budget.isSpent()) return { outcome: 'overloaded' };
    const body = await readBody(request, maxBodyBytes, budget);
    if (typeof body === 'string') return { outcome: body };
    budget.used += REQUEST_BYTES;
    await turns.wait(REQUEST_BYTES + body.length);
    const webhook = { headers: request.headers, body };
    try {
      const receipt = await this.#store(webhook);
      if (receipt.outcome !== 'mismatch') return receipt;
    } catch (error) {
      return { outcome: 'unavailable', cause: describeError(error) };
    } finally {
      budget.used -= REQUEST_BYTES + body.length;
    }
    // Outside the budget, so that a slow quarantine cannot crowd out good traffic.
    await this.keeper?.keep(webhook);
    return { outcome: 'mismatch' };
  }

  async #store(request: WebhookRequest): Promise<Receipt> {
    const verdict = this.#verify(request);
    if (verdict !== 'valid') return { outcome: verdict };
    const { name: source, kind } = this.source;
    const provider = providers[kind];
    const { id, type, key, challenge } = provider.identify(request);
    if (challenge !== undefined) return { outcome: 'challenge', challenge };

    const { log, encode } = this.intake;
    const headers = keptHeaders(provider, request);
    const { body } = request;
    await log.append(
      encode({ source, kind, id, type, key, receivedAt: Date.now(), via: 'webhook', headers, body }),
    );
    return { outcome: 'stored' };
  }
}
