// What a transform is given and may give back. Parsing an expression runs none of it, so any process may do that.
import { createRequire } from 'node:module';
import type Jsonata from 'jsonata';
import { describeError } from '../../../lib/errors.js';
import { isCredential, QUERY_ENTRY } from '../../../lib/providers/headers.js';
import type { Payload } from '../delivery/payloads.js';
import { refuse } from '../refuse.js';

export const LONGEST_EXPRESSION = 16_384;
/** For one event. JSONata checks this between its steps, and the watchdog ends a step that takes twice as long. */
export const TIME_LIMIT_SECONDS = 1;
/** JSONata's depth counts every step that is under way, also the fields of an object that are made side by side. */
const DEEPEST_STEP = 20_000;
const LONGEST_ERROR = 300;

export interface Input {
  /** Bound as `$event`. */
  event: {
    source: string;
    id: string;
    type: string;
    key: string;
    receivedAt: number;
    headers: Record<string, string>;
  };
  body: Buffer;
}

/** The result as JSON text, or why there is none. */
export type Output = string | { error: string };

export function inputOf(
  payload: Pick<
    Payload,
    'source' | 'event_id' | 'type' | 'key' | 'received_at' | 'content_type' | 'headers' | 'body'
  >,
): Input {
  const { source, event_id: id, type, key, received_at: receivedAt, body } = payload;
  const headers: Record<string, string> = { 'content-type': payload.content_type ?? 'application/json' };
  for (const [name, value] of Object.entries(payload.headers ?? {})) {
    if (name !== QUERY_ENTRY && !isCredential(name)) headers[name] = value;
  }
  return { event: { source, id, type, key, receivedAt, headers }, body };
}

export function compile(expression: string): Jsonata.Expression {
  // Loaded here, so that a process with no transform does not pay for it.
  const jsonata = createRequire(import.meta.url)('jsonata') as typeof Jsonata;
  return jsonata(expression, { timeout: TIME_LIMIT_SECONDS * 1000, stack: DEEPEST_STEP });
}

export function isTimeout(thrown: unknown): boolean {
  return (thrown as Partial<Jsonata.JsonataError>).code === 'D1012';
}

/** JSONata throws plain objects. Its messages quote values of the body, which are left out, since reasons are logged. */
export function describeFault(thrown: unknown, quotesBody = false): string {
  const { message, code, position, value, value2 } = thrown as Partial<Jsonata.JsonataError> &
    Record<string, unknown>;
  if (code === 'D1011') return `its steps are nested more than ${DEEPEST_STEP} deep`;
  if (isTimeout(thrown)) return `it ran for more than ${TIME_LIMIT_SECONDS} s`;
  let text = message ?? describeError(thrown);
  for (const quoted of quotesBody ? [value, value2] : []) {
    const isSimple = typeof quoted === 'string' || typeof quoted === 'number';
    if (isSimple) text = text.replace(JSON.stringify(quoted), '…');
    else if (typeof quoted === 'object') text = text.replace(/[[{].*[\]}]/s, '…');
  }
  const where = [code, position === undefined ? undefined : `at character ${position}`]
    .filter(Boolean)
    .join(' ');
  return text.slice(0, LONGEST_ERROR).toWellFormed() + (where && ` (${where})`);
}

/** The names of the functions that an expression calls, and all other names of variables in it. */
function variablesIn(tree: object): { called: Set<string>; others: Set<string> } {
  const [called, others] = [new Set<string>(), new Set<string>()];
  const [seen, open] = [new Set<unknown>(), [{ node: tree as unknown, role: '' }]];
  for (let next = open.pop(); next; next = open.pop()) {
    const { node, role } = next;
    if (typeof node !== 'object' || node === null || seen.has(node)) continue;
    seen.add(node);
    const { type, value, focus, index } = node as Record<string, unknown>;
    if (type === 'variable') (role === 'procedure' ? called : others).add(String(value));
    for (const bound of [focus, index]) if (typeof bound === 'string') others.add(bound);
    for (const [role, child] of Object.entries(node)) open.push({ node: child, role });
  }
  return { called, others };
}

/** Refuses an expression that cannot be parsed, or that calls a function which neither JSONata nor it defines. */
export async function checkExpression(expression: string): Promise<void> {
  if (expression.trim() === '' || expression.length > LONGEST_EXPRESSION)
    refuse(`transform must be a JSONata expression of 1 to ${LONGEST_EXPRESSION} characters`);
  let tree: object;
  try {
    tree = compile(expression).ast();
  } catch (error) {
    refuse(`transform is not valid JSONata: ${describeFault(error)}`);
  }
  const { called, others } = variablesIn(tree);
  for (const name of called) {
    if (others.has(name) || !/^\w+$/.test(name)) continue;
    // This only looks the name up.
    const isKnown: unknown = await compile(`$exists($${name})`).evaluate({});
    if (!isKnown) refuse(`transform calls $${name.slice(0, 64)}, which is not a function of JSONata`);
  }
}
