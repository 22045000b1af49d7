// What a filter can ask of one field: to equal a value, to equal one of a list, or to pass some tests.
import { isObject } from '../../lib/json.js';
import { refuse } from './refuse.js';

export const LONGEST_TEXT = 1024;
const MOST_VALUES = 1000;
const INTEGER = /^-?\d{1,40}$/;
const DECIMAL = /^-?\d{1,40}\.\d{1,40}$/;

type Scalar = string | number | boolean | null;
type Numeric = number | bigint;

const COMPARISONS = {
  gt: (found: Numeric, bound: Numeric): boolean => found > bound,
  gte: (found: Numeric, bound: Numeric): boolean => found >= bound,
  lt: (found: Numeric, bound: Numeric): boolean => found < bound,
  lte: (found: Numeric, bound: Numeric): boolean => found <= bound,
};
type Comparison = keyof typeof COMPARISONS;

/** All of them must hold. */
type Tests = { prefix?: string; exists?: boolean } & Partial<Record<Comparison, number | string>>;

export type Condition = Scalar | Scalar[] | Tests;

function isScalar(value: unknown): value is Scalar {
  return typeof value === 'string'
    ? value.length <= LONGEST_TEXT
    : value === null || typeof value !== 'object';
}

/** Text counts if it is a number, since forms, headers and 64-bit integers come as text. */
function numberIn(value: unknown): Numeric | undefined {
  if (typeof value !== 'string') return Number.isFinite(value) ? (value as number) : undefined;
  if (INTEGER.test(value)) return BigInt(value);
  return DECIMAL.test(value) ? Number(value) : undefined;
}

function checkTest(name: string, value: unknown, at: string): void {
  if (name === 'prefix') {
    if (typeof value !== 'string' || !isScalar(value))
      refuse(`${at}.prefix must be text of at most ${LONGEST_TEXT} characters`);
  } else if (name === 'exists') {
    if (typeof value !== 'boolean') refuse(`${at}.exists must be true or false`);
  } else if (Object.hasOwn(COMPARISONS, name)) {
    if (numberIn(value) === undefined) refuse(`${at}.${name} must be a number`);
  } else {
    refuse(
      `${at} may only have prefix, exists, gt, gte, lt and lte. For a field inside it, write a path with dots`,
    );
  }
}

/** Throws a refusal that names the fault. `at` is the condition's place in the request. */
export function checkCondition(condition: unknown, at: string): void {
  if (isObject(condition)) {
    if (Object.keys(condition).length === 0) refuse(`${at} must have a test, such as prefix or gt`);
    for (const [name, value] of Object.entries(condition)) checkTest(name, value, at);
    return;
  }
  const values: unknown[] = [condition].flat();
  if (values.length === 0 || values.length > MOST_VALUES)
    refuse(`${at} must list 1 to ${MOST_VALUES} values`);
  if (!values.every(isScalar)) {
    refuse(
      `${at} must be a number, true, false, null or text of at most ${LONGEST_TEXT} characters, or a list of those`,
    );
  }
}

/** Whether a rule holds an integer that was too large to be stored exactly. In a body, such an integer is a string. */
function isRounded(value: Scalar): boolean {
  return Number.isInteger(value) && !Number.isSafeInteger(value);
}

/** An absent field counts as null. */
function isEqual(found: unknown, wanted: Scalar): boolean {
  return isRounded(wanted) ? Number(found) === wanted : (found ?? null) === wanted;
}

function passes(found: unknown, { prefix, exists, ...bounds }: Tests): boolean {
  if (exists !== undefined && exists !== (found !== undefined)) return false;
  if (prefix !== undefined && !(typeof found === 'string' && found.startsWith(prefix))) return false;
  const number = numberIn(found);
  return Object.entries(bounds).every(
    ([name, bound]) =>
      number !== undefined && COMPARISONS[name as Comparison](number, numberIn(bound) ?? NaN),
  );
}

/** `found` is undefined if the field is absent. */
export function meets(found: unknown, condition: Condition): boolean {
  if (typeof condition !== 'object' || condition === null) return isEqual(found, condition);
  return Array.isArray(condition)
    ? condition.some((value) => isEqual(found, value))
    : passes(found, condition);
}

/** The values of which a field must be one, if an index can find it by them. Null also fits an absent field, so it cannot. */
export function equalValuesOf(condition: Condition): Scalar[] | undefined {
  if (isObject(condition)) return undefined;
  const values = [condition].flat();
  return values.some((value) => value === null || isRounded(value)) ? undefined : values;
}
