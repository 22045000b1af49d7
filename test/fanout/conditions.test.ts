import fc from 'fast-check';
import { expect, test } from 'vitest';
import { RequestError } from '../../lib/errors.js';
import { checkRules, Filter } from '../../services/fanout/filter.js';
import { seeded } from '../guards/arbitraries.js';

function fits(rule: object, body: string, headers = {}, kind = 'github') {
  const rules = checkRules([{ type: '*', ...rule }]);
  return new Filter(JSON.stringify(rules), kind).passes({ type: 'push', headers, body: Buffer.from(body) });
}

test.each<[unknown, string[], string[]]>([
  [
    ['a', 1, null],
    ['"a"', '1', 'null', ''],
    ['"b"', '"1"', '["a"]'],
  ],
  [{ prefix: 'refs/' }, ['"refs/"', '"refs/heads"'], ['"ref"', '["refs/"]', '']],
  [{ gt: 1, lte: 10 }, ['1.5', '10', '"7"', '"2.50"'], ['1', '11', '"7 "', '""', 'true', 'null', '[5]', '']],
  [{ gte: 0, lt: 1 }, ['0', '0.5'], ['1', '-1', 'false', 'null', '""']],
  [{ gt: '9007199254740992' }, ['9007199254740993', '1e16'], ['9007199254740992', '5']],
  [{ exists: true }, ['null', '0', '{}', '""'], ['']],
  [{ exists: false }, [''], ['null', '0']],
])('the condition %j', (condition, fitting, others) => {
  const test = (value: string) => fits({ where: { a: condition } }, value === '' ? '{}' : `{"a":${value}}`);
  expect([...fitting, ...others].filter(test)).toEqual(fitting);
});

test('a header is named in any letter case, is text, and is never a signature', () => {
  const headers = { 'x-github-event': 'push', 'x-github-hook-id': '42', 'content-type': 'text/plain' };
  const rules = [
    { 'X-GitHub-Event': ['push'] },
    { 'x-github-hook-id': 42 },
    { 'x-github-hook-id': { lt: 50 } },
    { 'content-type': { prefix: 'text/' } },
  ];
  expect(rules.map((each) => fits({ headers: each }, 'no JSON', headers))).toEqual([true, true, true, true]);
  expect(fits({ headers: { 'x-github-event': 'issues' } }, '{}', headers)).toBe(false);
  expect(fits({ headers: { 'webhook-id': { exists: true } } }, '{}', { 'webhook-id': 'a' }, 'standard')).toBe(
    false,
  );
  for (const name of ['Webhook-Signature', 'authorization', 'cookie', 'x-api-key'])
    expect(() => fits({ headers: { [name]: { exists: true } } }, '{}')).toThrow(
      /no filter sees a credential/,
    );
});

test.each([
  [[]],
  [{}],
  [{ gt: 'many' }],
  [{ prefix: 1 }],
  [{ exists: 1 }],
  [{ status: 'ready' }],
  [[[1]]],
  [[{}]],
])('the condition %j is refused, with its place', (condition) =>
  expect(() => fits({ where: { 'data.a': condition } }, '{}')).toThrow(/^events\[0\]\.where\.data\.a/),
);

test('any condition is either refused or can be tried on any body', () => {
  const tests = fc.dictionary(
    fc.constantFrom('prefix', 'exists', 'gt', 'lte', '__proto__'),
    fc.jsonValue({ maxDepth: 1 }),
  );
  let accepted = 0;
  fc.assert(
    fc.property(
      fc.oneof(fc.jsonValue(), tests),
      fc.jsonValue(),
      fc.constantFrom('where', 'headers'),
      (condition, value, part) => {
        try {
          fits({ [part]: { a: condition } }, JSON.stringify({ a: value }));
          accepted++;
        } catch (error) {
          expect(error).toBeInstanceOf(RequestError);
        }
      },
    ),
    seeded(2000),
  );
  expect(accepted).toBeGreaterThan(200);
});
