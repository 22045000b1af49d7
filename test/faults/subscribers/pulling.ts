import { setTimeout as delay } from 'node:timers/promises';
import type { Api } from '../../support/api.js';
import { Subscriber } from './subscriber.js';

const PULL = { max: 200, wait_seconds: 2, lease_seconds: 3, signed: true };
/** Between two pulls of a worker. Events gather meanwhile, which keeps the number of transactions small. */
const REST_MS = 400;
/** A worker with a flaw shows it at its first pull, and then once in so many. */
const FLAWED_ONE_IN = 5;

type Flaw = 'drops leases' | 'nacks' | 'none';
const WORKERS: Flaw[] = ['drops leases', 'nacks', 'none'];

interface Item {
  receipt: string;
  event_id: string;
  headers: Record<string, string>;
  body: string;
}

/**
 * Three workers that pull from one subscription. An event that one drops or nacks is not noted as received, so it
 * must come again. While the subscriber is failing, all of them nack.
 */
export class PullingSubscriber extends Subscriber {
  override readonly output = 'pulls';
  private closed = false;

  async subscribe(api: Api): Promise<void> {
    await this.create(api, { type: 'pull' });
    for (const flaw of WORKERS) void this.work(api, flaw);
  }

  close(): void {
    this.closed = true;
  }

  private async work(api: Api, flaw: Flaw): Promise<void> {
    for (let leases = 0; !this.closed; await delay(REST_MS)) {
      const { items = [] } = (await this.post<{ items: Item[] }>(api, 'pull', PULL)) ?? {};
      if (items.length > 0) await this.handle(api, items, leases++ % FLAWED_ONE_IN === 0 ? flaw : 'none');
    }
  }

  private async handle(api: Api, items: Item[], flaw: Flaw): Promise<void> {
    for (const { event_id, headers, body } of items)
      this.checkSignature(event_id, headers, Buffer.from(body));
    const receipts = items.map(({ receipt }) => receipt);
    if (this.failing) {
      await this.post(api, 'nack', { receipts });
    } else if (flaw === 'none' || !items.every(({ event_id }) => this.mayFailOnPurpose(event_id))) {
      for (const { event_id, body } of items) this.accept(event_id, Buffer.from(body));
      await this.post(api, 'ack', { receipts });
    } else if (flaw === 'nacks') {
      this.countMishap('leases nacked by a pulling worker');
      await this.post(api, 'nack', { receipts });
    } else {
      this.countMishap('leases dropped by a pulling worker');
    }
  }

  /** Undefined if the request has met a fault. It is not tried again: the lease ends, and its events come back. */
  private async post<Answer>(api: Api, action: string, json: object): Promise<Answer | undefined> {
    const path = `/subscriptions/${this.id}/${action}`;
    const answer = await api.call<Answer>('POST', path, { json }).catch(() => undefined);
    if (answer?.status === 200) return answer.body;
    if (answer && answer.status < 500)
      this.findings.add(`a worker's ${action} was refused`, `${answer.status} ${answer.text}`);
    return undefined;
  }
}
