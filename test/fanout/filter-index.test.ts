import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { FilterIndex } from '../../services/fanout/filter-index.js';
import { CompiledRule, Filter } from '../../services/fanout/filter.js';
import { seeded } from '../guards/arbitraries.js';

const subscriptionsWith = (filters: unknown[][]) =>
  filters.map((rules, num) => ({ num, kind: 'notes' as const, events: JSON.stringify(rules) }));
const eventOf = (type: string, data: unknown) => ({
  type,
  headers: { 'x-a': '1' },
  body: Buffer.from(JSON.stringify({ data })),
});

test('the index finds exactly the subscriptions whose filter an event passes', () => {
  const scalar = fc.constantFrom(0, 1, '1', '', true, false, null);
  const name = fc.constantFrom('a', 'b', '0', 'length', '__proto__');
  const path = fc.array(name, { maxLength: 2 }).map((names) => ['data', ...names].join('.'));
  const pattern = fc.constantFrom('*', 'a.*', 'a.b.*', 'a.b', 'a', 'group.*');
  const tests = fc.constantFrom({ exists: true }, { exists: false }, { gt: 0 }, { prefix: '' });
  const condition = fc.oneof(scalar, fc.array(scalar, { minLength: 1, maxLength: 3 }), tests);
  const rule = fc.oneof(
    pattern,
    fc.record({
      type: pattern,
      where: fc.dictionary(path, condition, { maxKeys: 2 }),
      headers: fc.dictionary(fc.constantFrom('x-a', 'X-B'), condition, { maxKeys: 1 }),
    }),
  );
  const nested = (inner: fc.Arbitrary<unknown>) =>
    fc.oneof(inner, fc.dictionary(name, inner), fc.array(inner, { maxLength: 1 }));
  // With these, the index walks the body's fields instead of its own.
  const manyFields = Array.from({ length: 40 }, (_, n) => ({ type: 'a.*', where: { [`data.f${n}`]: 1 } }));
  let matches = 0;
  const property = fc.property(
    fc.array(fc.array(rule, { minLength: 1, maxLength: 3 })),
    fc.boolean(),
    fc.constantFrom('a', 'a.', 'a.b', 'a.b.c', 'a.*', '*', '', 'group.ready', 'webhook.ping'),
    nested(nested(scalar)),
    (filters, wide, type, data) => {
      const subscriptions = subscriptionsWith(wide ? [...filters, manyFields] : filters);
      const event = eventOf(type, data);
      const expected = subscriptions.filter(({ events, kind }) => new Filter(events, kind).passes(event));
      const matched = new FilterIndex(subscriptions).match(event);
      expect(matched.sort((a, b) => a - b)).toEqual(expected.map(({ num }) => num));
      matches += matched.length;
    },
  );
  fc.assert(property, seeded(1500));
  expect(matches).toBeGreaterThan(1000);
});

test.each([
  ['type', (n: number) => `type.${n}`],
  ['prefix', (n: number) => `prefix${n}.*`],
  ['value', (n: number) => ({ type: '*', where: { 'data.shared': true, 'data.id': n } })],
  ['field', (n: number) => ({ type: 'note.*', where: { [`data.field${n}`]: true } })],
])('of 6,000 rules that differ by %s, only the one that fits is tried', (_, ruleOf) => {
  const filters = Array.from({ length: 100 }, (_, num) =>
    Array.from({ length: 60 }, (_, n) => ruleOf(num * 60 + n)),
  );
  const index = new FilterIndex(subscriptionsWith(filters));
  const tried = vi.spyOn(CompiledRule.prototype, 'fits');
  onTestFinished(() => tried.mockRestore());
  const events = [
    eventOf('type.130', {}),
    eventOf('prefix130.x', {}),
    eventOf('note.created', { shared: true, id: 130, field130: true }),
  ];
  expect(events.flatMap((event) => index.match(event))).toEqual([2]);
  expect(tried).toHaveBeenCalledTimes(1);
});

test('an index knows when a filter or the subscriptions have changed', () => {
  const index = new FilterIndex(subscriptionsWith([['a'], ['b']]));
  const others = [[['a'], ['b']], [['a'], ['c']], [['a']]];
  expect(others.map((filters) => index.isFor(subscriptionsWith(filters)))).toEqual([true, false, false]);
});
