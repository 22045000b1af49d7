import { randomBytes } from 'node:crypto';
import { sleep } from '../../../lib/async/sleep.js';
import { describeError } from '../../../lib/errors.js';
import type { Status } from '../../api/index.js';
import type { PulledItem, Replay, Subscription } from '../../fanout/index.js';
import { ApiError, ApiUnavailable, hasStatus, type ApiClient } from '../api-client.js';
import { warn } from '../output.js';
import { pathOf } from '../subscriptions/find.js';
import { withDeadline } from './deadline.js';
import { ANSWER_SECONDS } from './local-server.js';

const EXPIRY_SECONDS = 120;
const LEASE_SECONDS = ANSWER_SECONDS + 15;
/** Quick at first, for a handler that is being edited. Together they span three hours. */
const RETRY_SECONDS = [1, 2, 5, 10, 30, ...Array<number>(10).fill(60), ...Array<number>(35).fill(300)];
export const POLL_SECONDS = 20;
/** After a laptop has slept, a connection can be dead without a sign. */
const CALL_MS = (POLL_SECONDS + 20) * 1000;
const RECONNECT_MS = 500;
const DELETE_MS = 5000;
const REASON_LENGTH = 512;

type Created = Subscription & { secret: string };

/** The pull subscription of one `hooklog listen`. Once it exists, its calls wait through a restart of hooklog. */
export class TemporarySubscription {
  #current: Created | undefined;

  constructor(
    private readonly api: ApiClient,
    private readonly settings: Record<string, unknown>,
    private readonly stop: AbortSignal,
  ) {}

  async create(changes: object = {}): Promise<Created> {
    const body = {
      ...this.settings,
      name: `listen-${randomBytes(6).toString('hex')}`,
      type: 'pull',
      expires_after_seconds: EXPIRY_SECONDS,
      retry_schedule_seconds: RETRY_SECONDS,
      ...changes,
    };
    // A stop does not end this request at once: its answer says what there is to delete.
    const giveUp = new AbortController();
    const giveUpSoon = (): void => void setTimeout(() => giveUp.abort(), DELETE_MS);
    this.stop.addEventListener('abort', giveUpSoon);
    try {
      this.#current = await this.api.json<Created>('POST', '/subscriptions', { body, signal: giveUp.signal });
      return this.#current;
    } finally {
      this.stop.removeEventListener('abort', giveUpSoon);
    }
  }

  /** Takes the place of one that has expired. A kind that signs with a key pair cannot keep its secret. */
  async renew(from: string): Promise<{ created: Created; hasNewSecret: boolean }> {
    const secret = this.#current?.secret;
    const created = await this.#patiently(() =>
      this.create({ from, secret }).catch((error: unknown) => {
        if (!hasStatus(error, 422)) throw error;
        return this.create({ from });
      }),
    );
    return { created, hasNewSecret: created.secret !== secret };
  }

  async pull(max: number, waitSeconds: number): Promise<PulledItem[]> {
    const body = { max, wait_seconds: waitSeconds, lease_seconds: LEASE_SECONDS, signed: true };
    return (await this.#call<{ items: PulledItem[] }>('POST', `${this.#path}/pull`, body)).items;
  }

  async ack({ receipt }: PulledItem): Promise<void> {
    await this.#call('POST', `${this.#path}/ack`, { receipts: [receipt] });
  }

  async nack({ receipt }: PulledItem, reason: string): Promise<void> {
    await this.#call('POST', `${this.#path}/nack`, {
      receipts: [receipt],
      reason: reason.slice(0, REASON_LENGTH),
    });
  }

  /** Gives back an event that the handler has not seen. It is due again at once, even if that was its last attempt. */
  async putBack(item: PulledItem, reason: string): Promise<void> {
    await this.nack(item, reason);
    await this.#call('POST', `${this.#path}/deliveries/${encodeURIComponent(item.event_id)}/retry`).catch(
      (error: unknown) => {
        // The event may have been deleted meanwhile. If it has not, it still has its retry schedule.
        if (!(error instanceof ApiError)) throw error;
      },
    );
  }

  async setPaused(isPaused: boolean): Promise<void> {
    await this.#call('POST', `${this.#path}/${isPaused ? 'pause' : 'resume'}`);
  }

  /** The time of the last pull, by hooklog's clock, if no event is waiting or on its way to this subscription. */
  async caughtUpAt(): Promise<string | null> {
    // In the order in which an event passes them, so that none slips between two looks.
    const { consumers } = await this.#call<Status>('GET', '/status');
    const replays = await this.#call<{ items: Replay[] }>('GET', `${this.#path}/replays`);
    const { backlog, last_pull_at } = await this.#call<Subscription>('GET', this.#path);
    const isDispatched = consumers.some(({ name, lag }) => name === 'fanout' && lag === 0);
    const isReplaying = replays.items.some(({ state }) => state === 'running');
    return isDispatched && !isReplaying && backlog === 0 ? last_pull_at : null;
  }

  /** It never throws, and does not wait for a hooklog that is down. */
  async delete(): Promise<void> {
    if (!this.#current) return;
    try {
      await this.api.json('DELETE', this.#path, { signal: AbortSignal.timeout(DELETE_MS) });
    } catch (error) {
      if (hasStatus(error, 404)) return;
      warn(
        `Could not delete ${this.#current.name}, which expires within ${EXPIRY_SECONDS} s: ${describeError(error)}`,
      );
    }
  }

  get #path(): string {
    return pathOf(this.#current?.id ?? '');
  }

  #call<Answer>(method: string, path: string, body?: object): Promise<Answer> {
    return this.#patiently(() =>
      withDeadline(CALL_MS, this.stop, (signal) => this.api.json<Answer>(method, path, { body, signal })),
    );
  }

  async #patiently<Answer>(call: () => Promise<Answer>): Promise<Answer> {
    for (let failures = 0; ; failures++) {
      this.stop.throwIfAborted();
      try {
        const answer = await call();
        if (failures > 0) warn('hooklog answers again.');
        return answer;
      } catch (error) {
        if (!(error instanceof ApiUnavailable) || this.stop.aborted) throw error;
        if (failures === 0) warn(`Waiting: ${error.message}`);
        await sleep(RECONNECT_MS, this.stop);
      }
    }
  }
}
