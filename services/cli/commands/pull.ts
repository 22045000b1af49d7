import { OperatorError } from '../../../lib/errors.js';
import type { PulledItem } from '../../fanout/index.js';
import { connect } from '../api-client.js';
import { counted, flushed, print, printJson, type Printing } from '../output.js';
import { findSubscription, pathOf } from '../subscriptions/find.js';

export interface PullOptions {
  max?: number;
  wait?: number;
  lease?: number;
  ack?: boolean;
}

export type FinishOptions = Printing & { reason?: string };

interface Finished {
  count: number;
  expired: string[];
}

function checkNoneExpired({ expired }: Finished): void {
  if (expired.length === 0) return;
  throw new OperatorError(
    `${counted(expired.length, 'receipt')} did nothing, being used, unknown, or of a lease that has ended: ${expired.join(' ')}`,
  );
}

export async function pull(idOrName: string, { max, wait, lease, ack }: PullOptions): Promise<void> {
  const api = connect();
  const path = pathOf((await findSubscription(api, idOrName)).id);
  const { items } = await api.json<{ items: PulledItem[] }>('POST', `${path}/pull`, {
    body: { max, wait_seconds: wait, lease_seconds: lease },
  });
  for (const item of items) print(JSON.stringify(item));
  // Events that could not be written are not acked, so they come again when the lease ends.
  if (!ack || items.length === 0 || !(await flushed())) return;
  const receipts = items.map(({ receipt }) => receipt);
  checkNoneExpired(await api.json('POST', `${path}/ack`, { body: { receipts } }));
}

export async function finish(
  action: 'ack' | 'nack',
  idOrName: string,
  receipts: string[],
  { reason, json }: FinishOptions,
): Promise<void> {
  const api = connect();
  const { id } = await findSubscription(api, idOrName);
  const answer = await api.json<Finished>('POST', `${pathOf(id)}/${action}`, { body: { receipts, reason } });
  if (json) printJson(answer);
  else print(`${action === 'ack' ? 'Acked' : 'Gave back'} ${counted(answer.count, 'event')}.`);
  checkNoneExpired(answer);
}
