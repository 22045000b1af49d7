// Turns a command's options into the fields of an API request.
import { quoteBigIntegers } from '../../../lib/big-integers.js';
import { OperatorError } from '../../../lib/errors.js';
import type { Subscription } from '../../fanout/index.js';
import { timeOf } from '../ages.js';
import { readInput } from '../input.js';
import type { Printing } from '../output.js';
import { RESETS, type Unsettable } from './options.js';

export interface SecretOptions {
  secret?: string;
  secretFile?: string;
}

export interface TransformOptions {
  transform?: string;
  transformFile?: string;
}

export interface SettingOptions extends Printing, SecretOptions, TransformOptions {
  name?: string;
  source?: string;
  type?: string;
  url?: string;
  topic?: string;
  signedUrl?: string;
  signing?: string;
  from?: string;
  paused?: boolean;
  events?: string;
  authHeader?: string;
  header?: string[];
  ordered?: boolean;
  batch?: number;
  batchWait?: number;
  expiresAfter?: number;
  retrySchedule?: number[];
  timeout?: number;
  maxInFlight?: number;
  rate?: number;
  unset?: Unsettable[];
}

export function rulesIn(text: string | undefined): unknown {
  if (text === undefined || !/^\s*[[{]/.test(text)) return text?.split(',').map((type) => type.trim());
  try {
    return [JSON.parse(quoteBigIntegers(text))].flat();
  } catch {
    throw new OperatorError('--events starts like JSON, but is not valid JSON');
  }
}

/** The text is the same whichever line endings the file has, and whatever space is around it. */
async function textIn(file: string): Promise<{ name: string; text: string }> {
  const { name, text } = await readInput(file);
  if (text.trim() === '') throw new OperatorError(`${name} is empty`);
  return { name, text: text.replace(/\r\n?/g, '\n').trim() };
}

async function secretOf({ secret, secretFile }: SecretOptions): Promise<string | undefined> {
  if (secretFile === undefined) return secret;
  const { name, text } = await textIn(secretFile);
  if (text.includes('\n')) throw new OperatorError(`${name} must hold only the secret, on one line`);
  return text;
}

export async function transformOf({
  transform,
  transformFile,
}: TransformOptions): Promise<string | undefined> {
  return transformFile === undefined ? transform : (await textIn(transformFile)).text;
}

function headerIn(option: string, text: string): { name: string; value: string } {
  const [, name, value] = /^([^:]+):\s*(.+)$/.exec(text.trim()) ?? [];
  if (name === undefined || value === undefined) throw new OperatorError(`${option} must be "name: value"`);
  return { name, value };
}

/** The API replaces all headers at once, so those that are not named are sent again. */
function headersOf(lines: string[], kept: Subscription['headers']): Subscription['headers'] {
  const given = lines.map((line) => headerIn('--header', line));
  const names = new Set(given.map(({ name }) => name.toLowerCase()));
  if (names.size < given.length) throw new OperatorError('--header has the same name twice');
  return Object.fromEntries([
    ...Object.entries(kept).filter(([name]) => !names.has(name.toLowerCase())),
    ...given.map(({ name, value }) => [name, value] as const),
  ]);
}

function batchOf({ batch, batchWait }: SettingOptions, old: Subscription['batch']): object | undefined {
  if (batch === undefined && batchWait === undefined) return undefined;
  const max_events = batch ?? old?.max_events;
  if (max_events === undefined) throw new OperatorError('--batch-wait needs --batch');
  return { max_events, max_wait_seconds: batchWait ?? old?.max_wait_seconds };
}

/** `old` is the subscription that is being changed. A field that no option sets is undefined. */
export async function settingsOf(
  options: SettingOptions,
  old?: Subscription,
): Promise<Record<string, unknown>> {
  const {
    name,
    source,
    type,
    url,
    topic,
    signing,
    paused,
    ordered,
    authHeader,
    header,
    unset = [],
  } = options;
  const settings: Record<string, unknown> = {
    ...{ name, source, type, url, topic, signing, paused, ordered },
    from: timeOf(options.from),
    secret: await secretOf(options),
    signed_url: options.signedUrl,
    events: rulesIn(options.events),
    auth_header: authHeader === undefined ? undefined : headerIn('--auth-header', authHeader),
    headers: header && headersOf(header, old && !unset.includes('header') ? old.headers : {}),
    transform: await transformOf(options),
    batch: batchOf(options, old?.batch ?? null),
    expires_after_seconds: options.expiresAfter,
    retry_schedule_seconds: options.retrySchedule,
    timeout_seconds: options.timeout,
    max_in_flight: options.maxInFlight,
    rate_per_second: options.rate,
  };
  for (const option of new Set(unset)) {
    const [field, value] = RESETS[option];
    if (settings[field] === undefined) settings[field] = value;
    else if (option !== 'header') throw new OperatorError(`${option} cannot be both set and unset`);
  }
  return settings;
}
