import { OperatorError } from '../../../lib/errors.js';
import type { Probed, Subscription } from '../../fanout/index.js';
import { connect } from '../api-client.js';
import { print, printJson, printTable, warn, type Printing } from '../output.js';
import { findSubscription, pathOf } from '../subscriptions/find.js';
import { settingsOf, type SettingOptions } from '../subscriptions/settings.js';
import { healthOf } from '../subscriptions/status-lines.js';

export type ListOptions = Printing & { source?: string; status?: string };

type Answer = Subscription & Partial<Probed> & { secret?: string | null; token?: string };

function printAnswer(answer: Answer, { json }: Printing): void {
  if (json) return printJson(answer);
  const { ok, attempt, ...fields } = answer;
  if (attempt) {
    const response = attempt.response_status === null ? '' : `: HTTP ${attempt.response_status}`;
    if (ok) print(`Passed${response} in ${attempt.latency_ms} ms. It is ${answer.status}.`);
    return;
  }
  const { hold } = answer;
  const healthy = answer.healthy ? 'yes' : `no: ${healthOf(answer)}`;
  const rows = Object.entries({ ...fields, healthy, hold: hold?.reason ?? null }).flatMap(
    ([field, value]) => {
      if (field === 'transform' && typeof value === 'string')
        return value
          .split('\n')
          .map((line, index) => [index === 0 ? field : '', line.replaceAll('\t', '  ')]);
      return [[field, value === null || typeof value === 'string' ? value : JSON.stringify(value)]];
    },
  );
  printTable(['FIELD', 'VALUE'], rows);
  if (hold) print(`\n${hold.detail}${hold.until ? ` The next request is due at ${hold.until}.` : ''}`);
  const once = (['secret', 'token'] as const).filter((field) => answer[field]);
  if (once.length > 0) print();
  if (once.length > 0)
    print(
      `Keep the ${once.join(' and the ')} now: hooklog does not show ${once.length > 1 ? 'them' : 'it'} again.`,
    );
  if (answer.status === 'pending') {
    print(`Once the receiver has the secret, run: hooklog subscriptions verify ${answer.id}`);
  }
}

/** The options that would bring back the credentials that an update has dropped without being asked to. */
function droppedCredentials(old: Subscription, now: Subscription, { unset = [] }: SettingOptions): string[] {
  const names = Object.keys(now.headers).map((name) => name.toLowerCase());
  const headers = unset.includes('header') ? [] : Object.keys(old.headers);
  const dropped = headers
    .filter((name) => !names.includes(name.toLowerCase()))
    .map((name) => `--header '${name}: ...'`);
  if (old.auth_header && !now.auth_header && !unset.includes('auth-header'))
    dropped.unshift(`--auth-header '${old.auth_header.name}: ...'`);
  return dropped;
}

export async function create(options: SettingOptions): Promise<void> {
  if ((options.type ?? 'http') === 'http' && options.url === undefined)
    throw new OperatorError('--url is required, unless --type is pull or kafka');
  printAnswer(await connect().json('POST', '/subscriptions', { body: await settingsOf(options) }), options);
}

export async function update(idOrName: string, options: SettingOptions): Promise<void> {
  const api = connect();
  const old = await findSubscription(api, idOrName);
  const answer = await api.json<Answer>('PATCH', pathOf(old.id), { body: await settingsOf(options, old) });
  printAnswer(answer, options);
  const dropped = droppedCredentials(old, answer, options);
  if (dropped.length === 0) return;
  warn(
    'The URL has a new origin, so the stored credentials were dropped. ' +
      `To send them there, run: hooklog subscriptions update ${old.id} ${dropped.join(' ')}`,
  );
}

export async function show(idOrName: string, options: Printing): Promise<void> {
  printAnswer(await findSubscription(connect(), idOrName), options);
}

/** A test or a challenge that does not pass is an error. */
export async function act(idOrName: string, action: string, options: Printing, body?: object): Promise<void> {
  const api = connect();
  const { id } = await findSubscription(api, idOrName);
  const answer = await api.json<Answer>('POST', `${pathOf(id)}/${action}`, { body });
  printAnswer(answer, options);
  if (answer.ok === false) throw new OperatorError(`${answer.name} did not pass: ${answer.attempt?.error}`);
}

export async function remove(idOrName: string, { json }: Printing): Promise<void> {
  const api = connect();
  const { id } = await findSubscription(api, idOrName);
  await api.json('DELETE', pathOf(id));
  if (json) printJson({ deleted: id });
  else print(`Deleted ${idOrName}.`);
}

export async function list({ source, status, json }: ListOptions): Promise<void> {
  const items = await connect().list<Subscription>('/subscriptions', { source, status });
  if (json) return printJson({ items });
  printTable(
    ['ID', 'NAME', 'SOURCE', 'TYPE', 'STATUS', 'HEALTHY', 'BACKLOG', 'UNDELIVERED', 'DESTINATION'],
    items.map((each) => [
      each.id,
      each.name,
      each.source,
      each.type,
      each.hold ? `${each.status}, held: ${each.hold.reason}` : each.status,
      each.healthy ? 'yes' : 'no',
      each.backlog,
      each.undelivered,
      each.url ?? each.topic,
    ]),
  );
}
