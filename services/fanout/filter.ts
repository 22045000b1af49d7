import { Refusal } from '../../lib/errors.js';
import { fieldsOf, isObject, type JsonObject } from '../../lib/providers/json.js';
import { senderRules } from '../../lib/providers/outbound.js';
import type { ProviderKind } from '../../lib/providers/provider.js';

const MOST_RULES = 100;
const MOST_CONDITIONS = 20;
const LONGEST_TEXT = 1024;
const PATTERN = /^(\*|[^*\s]{1,254}\.\*|[^*\s]([^*]{0,254}[^*\s])?)$/;

type Scalar = string | number | boolean | null;
export type Rule = string | { type: string; where?: Record<string, Scalar> };

export interface Filterable {
  type: string;
  body: Buffer;
}

function refuse(problem: string): never {
  throw new Refusal('unprocessable', problem);
}

function isScalar(value: unknown): value is Scalar {
  return typeof value === 'string'
    ? value.length <= LONGEST_TEXT
    : value === null || typeof value !== 'object';
}

function checkRule(rule: unknown, index: number): Rule {
  const at = `events[${index}]`;
  const { type, where = {}, ...rest } = isObject(rule) ? rule : { type: rule };
  if (typeof type !== 'string' || !PATTERN.test(type)) {
    refuse(`${at} must name a type, a prefix such as note.*, or *`);
  }
  if (Object.keys(rest).length > 0) refuse(`${at} may only have type and where`);
  if (!isObject(where) || Object.keys(where).length > MOST_CONDITIONS) {
    refuse(`${at}.where must be an object of at most ${MOST_CONDITIONS} conditions`);
  }
  for (const [path, value] of Object.entries(where)) {
    if (path.length > LONGEST_TEXT || path.split('.').includes('')) {
      refuse(`${at}.where must have paths such as data.status`);
    }
    if (!isScalar(value)) {
      refuse(
        `${at}.where.${path} must be a number, true, false, null or text of at most ${LONGEST_TEXT} characters`,
      );
    }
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

const parsed = new WeakMap<Filterable, JsonObject>();

/** An absent field counts as null. A body is parsed once, however many filters look into it. */
function valueAt(event: Filterable, path: string[]): unknown {
  if (!parsed.has(event)) parsed.set(event, fieldsOf(event.body));
  let value: unknown = parsed.get(event);
  for (const step of path) {
    if (typeof value !== 'object' || value === null || !Object.hasOwn(value, step)) return null;
    value = (value as JsonObject)[step];
  }
  return value;
}

function typeMatcher(pattern: string, kind: ProviderKind): (type: string) => boolean {
  if (pattern === '*') return (type) => senderRules[kind].isOrdinary(type);
  const prefix = pattern.slice(0, -1);
  return pattern.endsWith('*') ? (type) => type.startsWith(prefix) : (type) => type === pattern;
}

/** An event passes if any rule fits it. */
export class Filter {
  readonly #rules: { fits: (type: string) => boolean; conditions: { path: string[]; value: Scalar }[] }[];

  /** `json` holds rules that have been checked. */
  constructor(json: string, kind: ProviderKind) {
    this.#rules = (JSON.parse(json) as Rule[]).map((rule) => {
      const { type, where = {} } = typeof rule === 'string' ? { type: rule } : rule;
      const conditions = Object.entries(where).map(([path, value]) => ({ path: path.split('.'), value }));
      return { fits: typeMatcher(type, kind), conditions };
    });
  }

  /** Whether some event of this type could pass. */
  mayPass(type: string): boolean {
    return this.#rules.some(({ fits }) => fits(type));
  }

  passes(event: Filterable): boolean {
    return this.#rules.some(
      ({ fits, conditions }) =>
        fits(event.type) && conditions.every(({ path, value }) => valueAt(event, path) === value),
    );
  }
}
