import { distance } from 'fastest-levenshtein';
import { describeError } from '../errors.js';
import { integer } from './parsers.js';
import type { Parser, Settings } from './settings.js';
import type { Path } from './yaml-file.js';

/** What the fields of one config file share while it is read. */
export interface Reading {
  /** Relative paths start from this folder. */
  folder: string;
  settings: Settings;
  /** The file and the line, as in `hooklog.yaml:7`. */
  origin: (path: Path) => string;
  locate: (path: Path) => { file: string; line: number };
  isQuoted: (path: Path) => boolean;
  report: (path: Path, message: string) => void;
}

/** A place in the config file. */
export class Place {
  constructor(
    readonly reading: Reading,
    readonly path: Path = [],
  ) {}

  /** Such as `sources.billing.secret[1]`. */
  get name(): string {
    const steps = this.path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${safe(step) ?? '…'}`));
    return steps.join('').slice(1) || 'the file';
  }

  at(step: string | number): Place {
    return new Place(this.reading, [...this.path, step]);
  }

  /** `problem` follows the place's name. */
  fault(problem: string): undefined {
    this.reading.report(this.path, `${this.name} ${problem}`);
    return undefined;
  }
}

/** One part of the config file: its JSON Schema and its reader, defined together so that they agree. */
export interface Field<Value> {
  schema: () => object;
  /** Reports every fault at its place. Undefined if no value could be made. */
  read: (value: unknown, place: Place) => Value | undefined;
}

type Values<Fields> = { [Key in keyof Fields]?: Fields[Key] extends Field<infer Value> ? Value : never };

/**
 * The text, if it is safe to show in a message. A typing mistake can put a secret anywhere in the file, so only
 * text that looks like a name or a path is shown.
 */
export function safe(text: unknown): string | undefined {
  if (typeof text !== 'string' || !/^[\p{L}\d_./@~\\-]{1,200}$/u.test(text)) return undefined;
  return /whsec_|[a-z\d]{16}/i.test(text) ? undefined : text;
}

function suggestion(text: unknown, known: readonly string[]): string | undefined {
  if (typeof text !== 'string' || text.length > 64) return undefined;
  const typed = text.trim().toLowerCase();
  const [nearest] = known.toSorted((a, b) => distance(typed, a) - distance(typed, b));
  return nearest && distance(typed, nearest) <= Math.max(2, nearest.length / 3) ? nearest : undefined;
}

export function isMapping(value: unknown): value is Map<unknown, unknown> {
  return value instanceof Map;
}

export function described<Value>(description: string, field: Field<Value>): Field<Value> {
  return { ...field, schema: () => ({ description, ...field.schema() }) };
}

/** Applies the parser of a `HOOKLOG_*` variable, so that both places allow the same. */
export function parsed<Value>(text: string, parse: Parser<Value>, place: Place): Value | undefined {
  try {
    return parse(text);
  } catch (error) {
    return place.fault(`must be ${describeError(error)}`);
  }
}

export function scalar<Value>(parse: Parser<Value>, schema: Field<Value>['schema']): Field<Value> {
  return {
    schema,
    read(value, place) {
      if (typeof value === 'object' && value !== null)
        return place.fault('must be a single value: remove the brackets, or put it in single quotes');
      if (typeof value !== 'string' || value.trim() === '')
        return place.fault('is empty: give it a value, in single quotes if it starts with # or &');
      if (value.includes('\ufffd')) return place.fault('has a damaged character: save the file as UTF-8');
      if (/^\$(\{.*\}|[A-Z_][A-Z\d_]*)$/.test(value))
        return place.fault(
          'is not filled in from the environment: write the value, or { env: NAME } for a secret',
        );
      return parsed(value.trim(), parse, place);
    },
  };
}

export const text: Field<string> = scalar(String, () => ({ type: 'string', pattern: '\\S' }));

export function wholeNumber(minimum: number, maximum: number): Field<number> {
  return scalar(integer(minimum, maximum), () => ({ type: 'integer', minimum, maximum }));
}

/** `choices` is asked at each use, since they may not be known yet when the field is defined. */
export function choice(choices: () => readonly string[]): Field<string> {
  function parse(typed: string): string {
    if (choices().includes(typed)) return typed;
    const nearest = suggestion(typed, choices());
    throw new Error(`one of ${choices().join(', ')}${nearest ? `: did you mean ${nearest}?` : ''}`);
  }
  return scalar(parse, () => ({ enum: choices() }));
}

/** A key with nothing after it is an empty list. */
export function list<Value>(item: Field<Value>): Field<Value[]> {
  return {
    schema: () => ({ type: ['array', 'null'], items: item.schema() }),
    read(value, place) {
      if (value === null) return [];
      if (!Array.isArray(value)) return place.fault('must be a list: write [a, b], or "- " before each item');
      return value
        .map((each, index) => item.read(each, place.at(index)))
        .filter((each) => each !== undefined);
    },
  };
}

/** A mapping whose keys are names that the user chooses. `nameFault` says what is wrong with one. */
export function named<Value>(
  names: { pattern: RegExp; fault: (name: string) => string },
  item: Field<Value>,
): Field<Value[]> {
  return {
    schema: () => ({
      type: ['object', 'null'],
      propertyNames: { pattern: names.pattern.source },
      additionalProperties: item.schema(),
    }),
    read(value, place) {
      if (value === null) return [];
      if (!isMapping(value))
        return place.fault('must be a mapping: write "name:" above each entry, with no dash');
      return [...value].flatMap(([key, each]) => {
        const name = typeof key === 'string' ? key : '';
        if (each === null) {
          const message = `${place.name} has a name with nothing under it: indent its settings below it`;
          place.reading.report([...place.path, name], message);
          return [];
        }
        if (!names.pattern.test(name)) place.at(name).fault(names.fault(name));
        return item.read(each, place.at(name)) ?? [];
      });
    },
  };
}

interface MappingOptions {
  required?: readonly string[];
  /** Keys that are allowed and not read. */
  ignored?: RegExp;
}

/** A mapping with known keys. */
export function mapping<Fields extends Record<string, Field<unknown>>>(
  fields: Fields,
  { required = [], ignored }: MappingOptions = {},
): Field<Values<Fields>> {
  const known = Object.keys(fields);

  function reportUnknown(key: unknown, value: unknown, place: Place): string | undefined {
    const nearest = suggestion(key, known);
    // A key with no value may be part of a secret: in { a: b,c } the comma makes c a key.
    const shown = nearest || value !== null ? safe(key) : undefined;
    const fix = nearest ? `did you mean ${nearest}?` : `use ${known.join(', ')}, each followed by ": "`;
    const message = `${place.name} has an unknown key${shown ? ` "${shown}"` : ''}: ${fix}`;
    place.reading.report([...place.path, String(key)], message);
    return nearest;
  }

  return {
    schema: () => ({
      type: 'object',
      properties: Object.fromEntries(Object.entries(fields).map(([key, { schema }]) => [key, schema()])),
      ...(required.length > 0 && { required }),
      ...(ignored && { patternProperties: { [ignored.source]: {} } }),
      additionalProperties: false,
    }),
    read(value, place) {
      if (!isMapping(value))
        return place.fault(`must be a mapping: write "key: value", with ${known.join(', ')}`);
      const values: Record<string, unknown> = {};
      const missing = new Set<unknown>(required);
      for (const [key, each] of value) {
        missing.delete(key);
        if (typeof key === 'string' && Object.hasOwn(fields, key)) {
          values[key] = fields[key]?.read(each, place.at(key));
        } else if (typeof key !== 'string' || !ignored?.test(key)) {
          missing.delete(reportUnknown(key, each, place));
        }
      }
      for (const key of missing) place.fault(`has no ${String(key)}: add one`);
      return values as Values<Fields>;
    },
  };
}

/** Builds on what `field` has read, for rules that involve several keys or the world outside the file. */
export function refined<From, Value>(
  field: Field<From>,
  refine: (read: From, place: Place, written: unknown) => Value | undefined,
): Field<Value> {
  return {
    schema: field.schema,
    read(value, place) {
      const read = field.read(value, place);
      return read === undefined ? undefined : refine(read, place, value);
    },
  };
}
