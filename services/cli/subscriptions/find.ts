// How commands refer to a subscription: by its id or by its name.
import { OperatorError } from '../../../lib/errors.js';
import type { Subscription } from '../../fanout/index.js';
import { hasStatus, type ApiClient } from '../api-client.js';

const ID = /^[0-9a-f-]{36}$/;
/** A name that a shell passes on as it is, and that does not look like an option. */
const PLAIN_NAME = /^\w[\w.-]*$/;

export function pathOf(id: string): string {
  return `/subscriptions/${encodeURIComponent(id)}`;
}

async function findByName(api: ApiClient, name: string): Promise<Subscription> {
  const quoted = JSON.stringify(name);
  const found = await api.list<Subscription>('/subscriptions', { name }).catch((error: unknown) => {
    if (!hasStatus(error, 403)) throw error;
    throw new OperatorError(
      `finding ${quoted} by name needs the admin token: with a subscription's own token, give its id`,
    );
  });
  const [only, ...others] = found;
  if (!only)
    throw new OperatorError(`no subscription has the id or name ${quoted}: see hooklog subscriptions list`);
  if (others.length === 0) return only;
  const ids = found.map(({ id }) => id).join(', ');
  throw new OperatorError(`several subscriptions are called ${quoted}, so give one of their ids: ${ids}`);
}

/** An id is tried first, since a subscription's own token cannot list. */
export async function findSubscription(api: ApiClient, idOrName: string): Promise<Subscription> {
  if (!ID.test(idOrName)) return findByName(api, idOrName);
  return api.json<Subscription>('GET', pathOf(idOrName)).catch((error: unknown) => {
    if (!hasStatus(error, 404)) throw error;
    return findByName(api, idOrName);
  });
}

/** A command that can be pasted into a shell. It has the name if that is plain and unique among `all`, or else the id. */
export function commandFor(action: string, { id, name }: Subscription, all: Subscription[]): string {
  const isUsable = PLAIN_NAME.test(name) && all.filter((each) => each.name === name).length === 1;
  return `hooklog subscriptions ${action} ${isUsable ? name : id}`;
}
