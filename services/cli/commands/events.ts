import { pipeline } from 'node:stream/promises';
import { setTimeout } from 'node:timers/promises';
import { OperatorError } from '../../../lib/errors.js';
import type { EventDelivery } from '../../fanout/index.js';
import type { EventDetail, EventSummary, Filter, Tail } from '../../history/index.js';
import { timeOf } from '../ages.js';
import { ApiUnavailable, connect, type ApiClient } from '../api-client.js';
import { stopRequested } from '../host/signals.js';
import { counted, flushed, print, printJson, printTable, warn, type Printing } from '../output.js';

const POLL_MS = 500;

export interface EventsOptions extends Omit<Filter, 'id'>, Printing {
  since?: string;
  until?: string;
  limit: string;
  oldest?: boolean;
  body?: boolean;
  copy?: string;
}

export interface TailOptions extends Omit<Filter, 'id'>, Printing {
  fromBeginning?: boolean;
}

async function search(api: ApiClient, options: EventsOptions): Promise<void> {
  const { source, type, key, oldest, json } = options;
  if (!/^[1-9]\d*$/.test(options.limit)) throw new OperatorError('--limit must be a whole number above 0');
  const limit = Number(options.limit);
  const times = { since: timeOf(options.since), until: timeOf(options.until) };
  const query = { source, type, key, ...times, order: oldest ? 'oldest' : 'newest' };
  const found = await api.list<EventSummary>('/events', query, limit + 1);
  const shown = found.slice(0, limit);
  if (json) printJson({ items: shown });
  else if (shown.length === 0) print('No events match.');
  else {
    printTable(
      ['RECEIVED', 'SOURCE', 'TYPE', 'ID', 'KEY', 'BYTES', 'DUPLICATES'],
      shown.map((each) => [
        each.received_at,
        each.source,
        each.type,
        each.id,
        each.key,
        each.size,
        each.duplicates,
      ]),
    );
  }
  if (found.length > limit) warn(`More than ${counted(limit, 'event')} match: raise --limit to see them.`);
}

async function pathOf(api: ApiClient, id: string, source: string | undefined): Promise<string> {
  const [event, ...others] = await api.list<EventSummary>('/events', { id, source });
  if (!event) throw new OperatorError(`no event has the id ${JSON.stringify(id)}`);
  if (others.length > 0) {
    const sources = [event, ...others].map((each) => each.source).join(', ');
    throw new OperatorError(`several sources have that id, so add --source with one of: ${sources}`);
  }
  return `/events/${encodeURIComponent(event.source)}/${encodeURIComponent(id)}`;
}

/** Writes the exact bytes to a pipe or a file. A terminal gets the inflated text, with control characters escaped. */
async function printBody(api: ApiClient, path: string, copy: string | undefined): Promise<void> {
  const { body } = await api.send('GET', `${path}/body`, {
    query: { copy, inflated: process.stdout.isTTY ? 'true' : undefined },
  });
  if (!process.stdout.isTTY) return pipeline(body, process.stdout, { end: false });
  for (const line of (await body.text()).split('\n')) print(line);
}

/** Prints one row for each attempt, and one for each delivery that has had no attempt yet. */
function printDeliveries(deliveries: EventDelivery[]): void {
  if (deliveries.length === 0) return print('No deliveries.');
  printTable(
    ['SUBSCRIPTION', 'STATUS', 'ATTEMPT', 'ANSWER', 'NEXT ATTEMPT'],
    deliveries.flatMap(({ subscription_name, replay_id, status, attempts, next_attempt_at }) =>
      (attempts.length > 0 ? attempts : [undefined]).map((attempt) => [
        replay_id === null ? subscription_name : `${subscription_name} (replay)`,
        status,
        attempt?.at ?? null,
        attempt?.response_status?.toString() ?? attempt?.error ?? null,
        attempt === attempts.at(-1) ? next_attempt_at : null,
      ]),
    ),
  );
}

async function show(api: ApiClient, path: string, { json }: Printing): Promise<void> {
  const event = await api.json<EventDetail>('GET', path);
  const deliveries = await api.list<EventDelivery>(`${path}/deliveries`);
  if (json) return printJson({ ...event, deliveries });
  printTable(
    ['Event', event.id],
    [
      ['Source', event.source],
      ['Type', event.type],
      ['Key', event.key],
      ['Received', `${event.received_at}, via ${event.via}`],
      ['Position', `partition ${event.partition}, offset ${event.offset}`],
      ['Body', `${counted(event.size, 'byte')}, ${event.headers ? 'shown by --body' : 'lost from the log'}`],
      ...Object.entries(event.headers ?? {}).map(([name, value]) => ['Header', `${name}: ${value}`]),
      ['Duplicates', String(event.duplicates)],
    ],
  );
  if (event.copies.length > 0) {
    print();
    printTable(
      ['COPY', 'RECEIVED', 'VIA', 'BODY'],
      event.copies.map((each) => [
        each.copy,
        each.received_at,
        each.via,
        each.body_differs ? 'differs' : 'same',
      ]),
    );
  }
  print();
  printDeliveries(deliveries);
}

export async function events(id: string | undefined, options: EventsOptions): Promise<void> {
  const api = connect();
  const wantsBody = options.body || options.copy !== undefined;
  if (id === undefined) {
    if (wantsBody) throw new OperatorError("--body and --copy need an event's id");
    return search(api, options);
  }
  const path = await pathOf(api, id, options.source);
  return wantsBody ? printBody(api, path, options.copy) : show(api, path, options);
}

/** Prints new events until a signal comes. If the API restarts, it waits, and then goes on without missing any. */
export async function tail({ source, type, key, fromBeginning, json }: TailOptions): Promise<void> {
  const api = connect();
  const query = { source, type, key, from: fromBeginning ? 'beginning' : 'now', limit: 1000 };
  const next = (cursor?: string): Promise<Tail> =>
    api.json('GET', '/events/tail', { query: { ...query, cursor } });

  async function after({ next_cursor, has_more }: Tail): Promise<Tail> {
    for (let failures = 0; ; failures++) {
      if (failures > 0 || !has_more) await setTimeout(POLL_MS);
      try {
        return await next(next_cursor);
      } catch (error) {
        if (!(error instanceof ApiUnavailable)) throw error;
        if (failures === 0) warn(`Waiting: ${error.message}`);
      }
    }
  }

  async function follow(): Promise<never> {
    let news = await next();
    warn('Following events. Ctrl-C stops.');
    for (; ; news = await after(news)) {
      if (news.lost > 0) warn(`The log has lost ${counted(news.lost, 'record')} here.`);
      for (const event of news.items) {
        const columns = [event.received_at, event.source, event.type, event.id, event.key];
        print(json ? JSON.stringify(event) : columns.join('  '));
      }
      await flushed();
    }
  }

  await Promise.race([stopRequested(), follow()]);
}
