import type { Subscription } from '../../../api/types.js';
import { textOf } from '../../../ui/form.js';
import { parseRules, ruleText } from '../rules.js';

/** Stands for a credential's value, which the API never gives back. No header can have it as a value. */
export const HIDDEN_VALUE = '••••••••';

export function eventsText(current: Subscription | undefined): string {
  return current?.events.map(ruleText).join('\n') ?? '*';
}

export function headersText(headers: Subscription['headers']): string {
  return Object.entries(headers)
    .map(([name, value]) => `${name}: ${value ?? HIDDEN_VALUE}`)
    .join('\n');
}

function headersOf(text: string): Subscription['headers'] {
  const lines = text.split('\n').filter((line) => line.trim() !== '');
  const entries = lines.map((line, index): [string, string | null] => {
    const [, name, value] = /^\s*([^:\s]+)\s*:\s*(\S.*?)\s*$/.exec(line) ?? [];
    if (!name || !value)
      throw new Error(`Line ${index + 1} of the extra headers must be a name, a colon and a value`);
    return [name, value === HIDDEN_VALUE ? null : value];
  });
  const headers = Object.fromEntries(entries);
  if (Object.keys(headers).length < entries.length) throw new Error('Extra headers has a name twice');
  return headers;
}

function delaysOf(text: string): number[] | null {
  if (text === '') return null;
  if (text.toLowerCase() === 'none') return [];
  const delays = text
    .split(/[\s,]+/)
    .filter(Boolean)
    .map(Number);
  if (!delays.every(Number.isFinite))
    throw new Error('Retry delays must be seconds with commas between them, or none');
  return delays;
}

/** Undefined leaves the header as it is, whose value the API never gives back. */
function authHeaderOf(form: FormData, current: Subscription | undefined): object | null | undefined {
  const [name, value] = [textOf(form, 'header_name'), textOf(form, 'header_value')];
  if (name !== '' && value !== '') return { name, value };
  if (name === '' && value === '') return current?.auth_header ? null : undefined;
  if (name === current?.auth_header?.name) return undefined;
  throw new Error('An auth header needs both its name and its value');
}

function batchOf(events: number | null, waitSeconds: number | null): object | null {
  return events === null ? null : { max_events: events, max_wait_seconds: waitSeconds ?? undefined };
}

/**
 * The settings in the form, which holds only the fields that fit the type. For an existing subscription, only those
 * that changed, so that its defaults stay defaults.
 */
export function termsOf(form: FormData, current: Subscription | undefined): object {
  const text = (name: string): string => textOf(form, name).replaceAll('\r\n', '\n');
  /** Null for an empty field, and undefined for one that the form does not have. */
  const given = (name: string): string | null | undefined =>
    form.has(name) ? text(name) || null : undefined;
  const numberOf = (name: string): number | null => (text(name) === '' ? null : Number(text(name)));
  const terms: Partial<Record<keyof Subscription | 'secret', unknown>> = {
    name: text('name'),
    url: given('url'),
    topic: given('topic'),
    signed_url: given('signed_url'),
    signing: given('signing'),
    secret: given('secret'),
    // Text that was not touched is not read again, which could turn a stored large number into a string.
    events: current && text('events') === eventsText(current) ? undefined : parseRules(text('events')),
    ordered: form.has('ordered'),
    transform: given('transform'),
    batch: batchOf(numberOf('batch_events'), numberOf('batch_wait')),
    headers: headersOf(text('headers')),
    auth_header: authHeaderOf(form, current),
    retry_schedule_seconds: delaysOf(text('delays')),
    timeout_seconds: form.has('timeout') ? numberOf('timeout') : undefined,
    max_in_flight: numberOf('in_flight'),
    rate_per_second: numberOf('rate'),
    expires_after_seconds: numberOf('expiry'),
  };
  const differs = ([field, value]: [string, unknown]): boolean =>
    JSON.stringify(value) !== JSON.stringify(current?.[field as keyof Subscription] ?? null);
  return Object.fromEntries(Object.entries(terms).filter(differs));
}
