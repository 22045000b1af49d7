// The commands for an incident: find the deliveries that failed, and retry or skip them.
import { OperatorError } from '../../../lib/errors.js';
import type { BlockedKey, DeliveryView, Subscription } from '../../fanout/index.js';
import { timeOf } from '../ages.js';
import { connect, type ApiClient } from '../api-client.js';
import { counted, print, printJson, printTable, warn, type Printing } from '../output.js';
import { findSubscription, pathOf } from '../subscriptions/find.js';
import { RetryWatch } from '../subscriptions/retry-watch.js';

export interface DeliveryOptions extends Printing {
  event?: string;
  status?: string;
  undelivered?: boolean;
  since?: string;
  until?: string;
  limit: number;
}

export type RetryOptions = Printing & { wait?: boolean };
export type SkipOptions = Printing & { all?: boolean };
export type BlockedOptions = Printing & { limit: number };

function resultOf({ reason, attempts }: DeliveryView): string | null {
  const last = attempts.at(-1);
  if (reason !== null || !last) return reason;
  return last.error ?? (last.response_status === null ? 'ok' : `HTTP ${last.response_status}`);
}

function actionPath(id: string, eventId: string | undefined, action: string): string {
  return `${pathOf(id)}${eventId === undefined ? '' : `/deliveries/${encodeURIComponent(eventId)}`}/${action}`;
}

/** The first `limit` items of a list, with a remark if there are more. */
async function firstOf<Item>(read: (most: number) => Promise<Item[]>, limit: number): Promise<Item[]> {
  if (!Number.isInteger(limit) || limit < 1)
    throw new OperatorError('--limit must be a whole number above 0');
  const items = await read(limit + 1);
  if (items.length > limit) warn(`There are more than ${limit}: raise --limit to see them.`);
  return items.slice(0, limit);
}

export async function deliveries(idOrName: string, options: DeliveryOptions): Promise<void> {
  const { event, status, undelivered, limit, json } = options;
  const api = connect();
  const { id } = await findSubscription(api, idOrName);
  const times = { since: timeOf(options.since), until: timeOf(options.until) };
  const query = { event_id: event, status, undelivered, ...times, order: 'newest' };
  const items = await firstOf(
    (most) => api.list<DeliveryView>(`${pathOf(id)}/deliveries`, query, most),
    limit,
  );
  if (json) return printJson({ items });
  if (items.length === 0) return print('No deliveries match.');
  printTable(
    ['EVENT', 'TYPE', 'STATUS', 'ATTEMPTS', 'LAST ATTEMPT', 'RESULT', 'NEXT ATTEMPT'],
    items.map((each) => [
      each.event_id,
      each.type,
      each.undelivered ? 'failed, undelivered' : each.status,
      each.attempts.length,
      each.attempts.at(-1)?.at ?? null,
      resultOf(each),
      each.next_attempt_at ?? (each.status === 'pending' ? 'after the earlier events of its key' : null),
    ]),
  );
}

export async function blocked(idOrName: string, { limit, json }: BlockedOptions): Promise<void> {
  const api = connect();
  const { id } = await findSubscription(api, idOrName);
  const items = await firstOf((most) => api.list<BlockedKey>(`${pathOf(id)}/blocked-keys`, {}, most), limit);
  if (json) return printJson({ items });
  if (items.length === 0) return print('No key is blocked.');
  printTable(
    ['KEY', 'EVENT', 'TYPE', 'WAITING', 'ATTEMPTS', 'RESULT', 'NEXT ATTEMPT'],
    items.map((each) => [
      each.key,
      each.event_id,
      each.type,
      each.waiting,
      each.attempts.length,
      resultOf(each),
      each.next_attempt_at,
    ]),
  );
  print();
  print(`To free a key, run: hooklog subscriptions retry ${id} <event>`);
  print(`Or, to go on without that event: hooklog subscriptions skip ${id} <event>`);
}

/** What is still owed after a retry: of the one event, or else of the whole subscription. */
async function owedAfter(
  api: ApiClient,
  { id, undelivered, retrying, last_error }: Subscription,
  eventId: string | undefined,
): Promise<{ undelivered: number; retrying: number; cause: string | null }> {
  if (eventId === undefined) return { undelivered, retrying, cause: last_error };
  const found = await api.list<DeliveryView>(`${pathOf(id)}/deliveries`, { event_id: eventId });
  const owed = found.findLast(
    (each) => each.undelivered || (each.status === 'pending' && each.attempts.length > 0),
  );
  if (!owed) return { undelivered: 0, retrying: 0, cause: null };
  return {
    undelivered: Number(owed.undelivered),
    retrying: Number(!owed.undelivered),
    cause: resultOf(owed),
  };
}

export async function retry(
  idOrName: string,
  eventId: string | undefined,
  { wait, json }: RetryOptions,
): Promise<void> {
  const api = connect();
  const subscription = await findSubscription(api, idOrName);
  const { id, name, status } = subscription;
  const watch = wait ? new RetryWatch(api, subscription, eventId) : undefined;
  await watch?.begin();
  const { count } = await api.json<{ count: number }>('POST', actionPath(id, eventId, 'retry'));
  if (!json)
    print(
      count === 0 ? 'Nothing is undelivered or waits for a retry.' : `Retrying ${counted(count, 'event')}.`,
    );
  if (status === 'paused') warn(`${name} is paused. To send, run: hooklog subscriptions resume ${id}`);
  if (!watch) return json ? printJson({ count }) : undefined;

  const { undelivered, retrying, cause } = await owedAfter(api, await watch.untilAttempted(), eventId);
  if (json) printJson({ count, undelivered, retrying });
  if (undelivered + retrying > 0) {
    throw new OperatorError(
      `${counted(undelivered, 'event')} still undelivered and ${retrying} retrying${cause === null ? '' : ` (${cause})`}: ` +
        `see hooklog subscriptions deliveries ${id}`,
    );
  }
  if (!json && count > 0) print(eventId === undefined ? 'Nothing is undelivered or retrying now.' : 'Done.');
}

export async function skip(
  idOrName: string,
  eventId: string | undefined,
  { all = false, json }: SkipOptions,
): Promise<void> {
  if (all === (eventId !== undefined))
    throw new OperatorError("give either an event's id, or --all to write off every undelivered event");
  const api = connect();
  const { id } = await findSubscription(api, idOrName);
  const answer = await api.json<{ count: number }>(
    'POST',
    actionPath(id, eventId, eventId === undefined ? 'write-off' : 'skip'),
  );
  if (json) printJson(answer);
  else print(all ? `Wrote off ${counted(answer.count, 'undelivered event')}.` : `Skipped ${eventId}.`);
}
