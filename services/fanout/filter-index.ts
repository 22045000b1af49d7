import { fieldOf } from '../../lib/body-fields.js';
import { getOrAdd } from '../../lib/collections.js';
import { equalValuesOf } from './conditions.js';
import { CompiledRule, fieldsOfEvent, headersOfEvent } from './filter.js';
import type { FieldCondition, Filterable, Rule } from './filter.js';
import type { SubscriptionRow } from './tables.js';

/** Where rules name more fields of one object than this, the body's own fields are looked up instead. */
const FEW_FIELDS = 16;
/** No rule has a longer prefix. */
const LONGEST_PREFIX = 256;

export type Filtering = Pick<SubscriptionRow, 'num' | 'kind' | 'events'>;

/** A rule, with every subscription that has it. */
interface Entry {
  rule: CompiledRule;
  subscriptions: number[];
}

/** One place in a body or in the headers: the rules that want a certain value there, and the places below it. */
class FieldNode {
  readonly byValue = new Map<unknown, Entry[]>();
  readonly fields = new Map<string, FieldNode>();

  add({ path, condition }: FieldCondition, entry: Entry): void {
    const node = path.reduce<FieldNode>(
      (parent, name) => getOrAdd(parent.fields, name, () => new FieldNode()),
      this,
    );
    for (const value of equalValuesOf(condition) ?? []) getOrAdd(node.byValue, value, () => []).push(entry);
  }

  collect(value: unknown, found: Entry[][]): void {
    if (typeof value !== 'object') {
      found.push(this.byValue.get(value) ?? []);
    } else if (value !== null) {
      const names = this.fields.size > FEW_FIELDS ? Object.getOwnPropertyNames(value) : this.fields.keys();
      for (const name of names) this.fields.get(name)?.collect(fieldOf(value, name), found);
    }
  }
}

/** The patterns that can fit a type. For `a.b.c` they are `a.b.c`, `*`, `a.*` and `a.b.*`. */
function patternsOf(type: string): string[] {
  const patterns = [type, '*'];
  for (let dot = type.indexOf('.'); dot >= 0 && dot < LONGEST_PREFIX; dot = type.indexOf('.', dot + 1)) {
    patterns.push(`${type.slice(0, dot)}.*`);
  }
  return patterns;
}

/**
 * Finds the subscriptions that want an event, without trying the rules that cannot fit it. A rule is filed under
 * its type pattern and under one of its conditions: the one that the fewest other rules share. Only a condition
 * that lists its values is of use for that.
 */
export class FilterIndex {
  readonly #byPattern = new Map<
    string,
    { always: Entry[]; body: FieldNode; headers: Map<string, FieldNode> }
  >();

  constructor(private readonly subscriptions: Filtering[]) {
    const entries = new Map<string, Entry>();
    for (const { num, kind, events } of subscriptions) {
      for (const rule of JSON.parse(events) as Rule[]) {
        const create = (): Entry => ({ rule: new CompiledRule(rule, kind), subscriptions: [] });
        getOrAdd(entries, kind + JSON.stringify(rule), create).subscriptions.push(num);
      }
    }

    const uses = new Map<string, { count: number }>();
    const usesOf = (condition: FieldCondition): { count: number } =>
      getOrAdd(uses, JSON.stringify(condition), () => ({ count: 0 }));
    for (const { rule } of entries.values())
      for (const condition of rule.conditions) usesOf(condition).count++;

    for (const entry of entries.values()) {
      const { pattern, conditions, kind } = entry.rule;
      const [rarest] = conditions
        .filter(({ condition }) => equalValuesOf(condition))
        .sort((a, b) => usesOf(a).count - usesOf(b).count);
      const filed = getOrAdd(this.#byPattern, pattern, () => ({
        always: [],
        body: new FieldNode(),
        headers: new Map(),
      }));
      if (!rarest) filed.always.push(entry);
      else if (rarest.in === 'body') filed.body.add(rarest, entry);
      else getOrAdd(filed.headers, kind, () => new FieldNode()).add(rarest, entry);
    }
  }

  /** Whether it was made from exactly these subscriptions and filters. */
  isFor(subscriptions: Filtering[]): boolean {
    return (
      subscriptions.length === this.subscriptions.length &&
      subscriptions.every(({ num, kind, events }, index) => {
        const own = this.subscriptions[index];
        return own?.num === num && own.kind === kind && own.events === events;
      })
    );
  }

  /** The numbers of the subscriptions whose filter the event passes, each once. */
  match(event: Filterable): number[] {
    const candidates: Entry[][] = [];
    for (const pattern of patternsOf(event.type)) {
      const filed = this.#byPattern.get(pattern);
      if (!filed) continue;
      candidates.push(filed.always);
      if (filed.body.fields.size > 0) filed.body.collect(fieldsOfEvent(event), candidates);
      for (const [kind, node] of filed.headers) node.collect(headersOfEvent(event, kind), candidates);
    }
    const matched = new Set<number>();
    for (const entries of candidates) {
      for (const { rule, subscriptions } of entries) {
        if (rule.fits(event)) for (const num of subscriptions) matched.add(num);
      }
    }
    return [...matched];
  }
}
