import { expect, test } from 'vitest';
import { inFormWords } from '../../services/console/app/views/subscriptions/form/refusal.js';
import { parseRules, ruleText, unseenTypes } from '../../services/console/app/views/subscriptions/rules.js';

const RULES = [
  'note.*',
  'Order Completed',
  'a,b',
  '[odd]',
  { type: '*', where: { 'data.status': ['ready', 'a, "b" }'], 'data.id': { gte: 5 } } },
  { type: 'push', headers: { 'x-github-event': { prefix: 'pu', exists: true } } },
];

test.each([
  ['the form', RULES.map(ruleText).join('\n')],
  ['the overview', RULES.map(ruleText).join(', ')],
  ['spaces', RULES.map(ruleText).join('  ')],
  ['an indented JSON list', JSON.stringify(RULES, null, 2)],
])('rules are read back from the text of %s', (_, text) => {
  expect(parseRules(text)).toEqual(RULES);
});

test.each(['{"type": "a"', 'a]', '"a', '[a, b]'])('%s is refused, not saved as a type', (text) => {
  expect(() => parseRules(text)).toThrow('not valid JSON');
});

test('the types that fit no event so far are named', () => {
  const text = '* note.* note.created note.craeted {"type": "page.*"}';
  expect(unseenTypes(text, ['note.created'])).toEqual(['note.craeted', 'page.*']);
  expect(unseenTypes('{"where": {}}', ['note.created'])).toEqual([]);
});

test.each([
  ['Body/batch/max_events must be <= 1000', 'Events in a batch must be at most 1000'],
  ['Body/retry_schedule_seconds/1 must be >= 0', 'Retry delays must be at least 0'],
  ['Events[1] must name a type', 'Events, rule 2: must name a type'],
  ['Events[0].where.a.gt must be a number', 'Events, rule 1: where.a.gt must be a number'],
  ['Name "a" is taken', 'Name "a" is taken'],
])('the refusal %s is worded as the form is', (refusal, worded) => {
  expect(inFormWords(refusal)).toBe(worded);
});
