import { onTestFinished } from 'vitest';
import { Endpoint } from '../../services/fanout/endpoint.js';
import { Guard } from '../../services/fanout/guard.js';
import type { Attempt } from '../../services/fanout/policy.js';
import { newTerms } from '../../services/fanout/subscriptions/settings.js';
import { newSecret } from '../support/signers.js';

/** A double of DNS, which gives these addresses for any name. */
export const resolvingTo =
  (...addresses: string[]) =>
  async () =>
    addresses.map((address) => ({ address, family: address.includes(':') ? 6 : 4 }));

export function send(endpoint: Endpoint, id = 'msg_1', body = Buffer.from('{}')): Promise<Attempt> {
  const message = { id, type: 'note.created', body, deliveryId: () => '1' };
  return new Promise((resolve) => endpoint.post(message, null, resolve));
}

/** An endpoint that is destroyed when the current test ends. */
export function endpointAt(
  url: string,
  guard = new Guard(['127.0.0.1/32']),
  secrets = {},
  terms = {},
): Endpoint {
  const target = { ...newTerms({ source: 'notes', kind: 'notes', type: 'http' }).row, url, ...terms };
  const endpoint = new Endpoint(target, { secret: newSecret('notes'), ...secrets }, guard);
  onTestFinished(() => endpoint.destroy());
  return endpoint;
}
