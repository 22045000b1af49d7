import { bodyFields, fieldOf } from '../../lib/body-fields.js';
import { isObject } from '../../lib/json.js';
import { HEADER_NAME, isCredential } from '../../lib/providers/headers.js';
import { providerOf } from '../../lib/providers/registry.js';
import { checkCondition, LONGEST_TEXT, meets, type Condition } from './conditions.js';
import { refuse } from './refuse.js';

const MOST_RULES = 100;
const MOST_CONDITIONS = 20;
const PATTERN = /^(\*|[^*\s]{1,254}\.\*|[^*\s]([^*]{0,254}[^*\s])?)$/;

type Conditions = Record<string, Condition>;
export type Rule = string | { type: string; where?: Conditions; headers?: Conditions };

export interface Filterable {
  type: string;
  headers: Readonly<Record<string, string>>;
  body: Buffer;
}

function entriesOf(conditions: unknown, at: string): [string, unknown][] {
  if (isObject(conditions) && Object.keys(conditions).length <= MOST_CONDITIONS)
    return Object.entries(conditions);
  refuse(`${at} must be an object of at most ${MOST_CONDITIONS} conditions`);
}

function checkRule(rule: unknown, index: number): Rule {
  const at = `events[${index}]`;
  const { type, where = {}, headers = {}, ...rest } = isObject(rule) ? rule : { type: rule };
  if (typeof type !== 'string' || !PATTERN.test(type)) {
    refuse(`${at} must name a type, a prefix such as invoice.*, or *`);
  }
  if (Object.keys(rest).length > 0) refuse(`${at} may only have type, where and headers`);
  for (const [path, condition] of entriesOf(where, `${at}.where`)) {
    if (path.length > LONGEST_TEXT || path.split('.').includes('')) {
      refuse(`${at}.where must have paths such as data.status`);
    }
    checkCondition(condition, `${at}.where.${path}`);
  }
  for (const [name, condition] of entriesOf(headers, `${at}.headers`)) {
    if (name.length > LONGEST_TEXT || !HEADER_NAME.test(name))
      refuse(`${at}.headers must have names of headers`);
    if (isCredential(name.toLowerCase()))
      refuse(`${at}.headers cannot name ${name}: no filter sees a credential`);
    checkCondition(condition, `${at}.headers.${name}`);
  }
  return rule as Rule;
}

/** Throws a refusal that names the first fault. */
export function checkRules(rules: unknown): Rule[] {
  if (!Array.isArray(rules) || rules.length === 0 || rules.length > MOST_RULES) {
    refuse(`events must be a list of 1 to ${MOST_RULES} types`);
  }
  return rules.map(checkRule);
}

/** In lower case. */
export function headersNamedIn(rules: Rule[]): string[] {
  return rules
    .flatMap((rule) => Object.keys((typeof rule === 'string' ? {} : rule.headers) ?? {}))
    .map((name) => name.toLowerCase());
}

const parsed = new WeakMap<Filterable, unknown>();

/** A body is parsed once, however many rules look into it. */
export function fieldsOfEvent(event: Filterable): unknown {
  if (!parsed.has(event)) parsed.set(event, bodyFields(event));
  return parsed.get(event);
}

const visible = new WeakMap<Filterable, Record<string, string | undefined>>();

/** A filter sees the headers that the subscriber would be sent, and so no signature. */
export function headersOfEvent(event: Filterable, kind: string): unknown {
  if (!visible.has(event)) {
    const forwarded = providerOf(kind).headers.forwarded(event.headers);
    visible.set(event, { ...forwarded, 'content-type': event.headers['content-type'] });
  }
  return visible.get(event);
}

/** A condition, and the field that it is about. */
export interface FieldCondition {
  in: 'body' | 'headers';
  path: string[];
  condition: Condition;
}

/** A header's value is always text, so `5` in a rule stands for `"5"`. */
function onText(condition: Condition): Condition {
  if (Array.isArray(condition)) return condition.map((value) => (value === null ? null : String(value)));
  return typeof condition === 'object' ? condition : String(condition);
}

/** One entry of a filter, ready to be tried on events. */
export class CompiledRule {
  /** A type, a prefix followed by `*`, or `*` alone. */
  readonly pattern: string;
  readonly conditions: FieldCondition[];
  readonly #prefix: string | undefined;

  /** `rule` has been checked. */
  constructor(
    rule: Rule,
    readonly kind: string,
  ) {
    const { type, where = {}, headers = {} } = typeof rule === 'string' ? { type: rule } : rule;
    this.pattern = type;
    this.#prefix = type.endsWith('*') ? type.slice(0, -1) : undefined;
    // Headers come first, since trying them needs no parsing.
    this.conditions = [
      ...Object.entries(headers).map(([name, condition]): FieldCondition => ({
        in: 'headers',
        path: [name.toLowerCase()],
        condition: onText(condition),
      })),
      ...Object.entries(where).map(([path, condition]): FieldCondition => ({
        in: 'body',
        path: path.split('.'),
        condition,
      })),
    ];
  }

  fitsType(type: string): boolean {
    if (this.#prefix === undefined) return type === this.pattern;
    return this.#prefix === ''
      ? providerOf(this.kind).sender.isOrdinary(type)
      : type.startsWith(this.#prefix);
  }

  fits(event: Filterable): boolean {
    return (
      this.fitsType(event.type) &&
      this.conditions.every((each) => {
        const fields = each.in === 'body' ? fieldsOfEvent(event) : headersOfEvent(event, this.kind);
        return meets(each.path.reduce(fieldOf, fields), each.condition);
      })
    );
  }
}

/** An event passes if any rule fits it. */
export class Filter {
  readonly #rules: CompiledRule[];

  /** `json` holds rules that have been checked. */
  constructor(json: string, kind: string) {
    this.#rules = (JSON.parse(json) as Rule[]).map((rule) => new CompiledRule(rule, kind));
  }

  /** Whether some event of this type could pass. */
  mayPass(type: string): boolean {
    return this.#rules.some((rule) => rule.fitsType(type));
  }

  passes(event: Filterable): boolean {
    return this.#rules.some((rule) => rule.fits(event));
  }
}
