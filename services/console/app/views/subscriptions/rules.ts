import { quoteBigIntegers } from '../../../../../lib/big-integers.js';
import type { Rule } from '../../api/types.js';

const BARE_TYPE = /^[^\s,"{}[\]]+$/;
/** A string in JSON, a run of ordinary characters, or any one other character. */
const TOKEN = /"(?:[^"\\]|\\.)*"|[^\s,"{}[\]]+|[^]/g;

/** `parseRules` reads it back as the same rule. */
export function ruleText(rule: Rule): string {
  return typeof rule === 'string' && BARE_TYPE.test(rule) ? rule : JSON.stringify(rule);
}

/** Splits at the commas and the white space that are outside quotes and brackets. */
function entriesOf(text: string): string[] {
  const entries: string[] = [];
  let entry = '';
  let depth = 0;
  for (const [token] of text.matchAll(TOKEN)) {
    if (token === '{' || token === '[') depth += 1;
    if (token === '}' || token === ']') depth -= 1;
    if (depth === 0 && /^[\s,]$/.test(token)) {
      entries.push(entry);
      entry = '';
    } else entry += token;
  }
  return [...entries, entry].filter(Boolean);
}

/** Takes types, rules in JSON and JSON lists of both, with commas, spaces or lines between them. */
export function parseRules(text: string): Rule[] {
  return entriesOf(text).flatMap((entry): Rule[] => {
    if (BARE_TYPE.test(entry)) return [entry];
    try {
      return [JSON.parse(quoteBigIntegers(entry)) as Rule].flat();
    } catch {
      throw new Error(`This part of the events is not valid JSON: ${entry}`);
    }
  });
}

/** The types and prefixes in `text` that fit none of the types `seen`. None while the text cannot be read. */
export function unseenTypes(text: string, seen: string[]): string[] {
  const isSeen = (pattern: string): boolean =>
    pattern === '*' ||
    seen.some((type) => (pattern.endsWith('*') ? type.startsWith(pattern.slice(0, -1)) : type === pattern));
  try {
    const patterns = parseRules(text).map((rule) =>
      typeof rule === 'string' ? rule : (rule as { type: string }).type,
    );
    return [...new Set(patterns)].filter((pattern) => !isSeen(pattern));
  } catch {
    return [];
  }
}
