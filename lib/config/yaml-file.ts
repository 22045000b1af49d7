import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import type * as Yaml from 'yaml';

/** Something wrong in the configuration. `file` and `line` are absent for a variable of the environment. */
export interface Fault {
  file?: string;
  line?: number;
  message: string;
}

/** The keys and list positions that lead from the top of the file to a value. */
export type Path = readonly (string | number)[];

export interface YamlFile {
  /** Made of `Map`s, lists, strings and nulls. Undefined if the file could not be parsed. */
  content: unknown;
  faults: Fault[];
  lineOf: (path: Path) => number;
  isQuoted: (path: Path) => boolean;
}

const LARGEST_BYTES = 1024 * 1024;
const MOST_ERRORS = 50;
const MOST_ALIASES = 10_000;

const QUOTE_IT = 'put the value in single quotes';
const INDENT_IT = 'indent the keys of one level equally';

/** The parser's own messages quote the file, and so may hold a secret. Only their codes are used. */
const ADVICE: Partial<Record<Yaml.ErrorCode, string>> = {
  TAB_AS_INDENT: 'YAML allows no tab in indentation: use spaces',
  DUPLICATE_KEY: 'this key is given twice: remove or rename one',
  MULTIPLE_DOCS: 'a second YAML document starts here: remove the line with ---',
  BAD_INDENT: `the indentation is wrong, or a bracket is not closed: ${INDENT_IT}, and close every { and [`,
  MISSING_CHAR: 'something is missing here or just above: add the closing quote, comma, colon or space',
  BAD_DQ_ESCAPE: `a backslash starts an escape inside double quotes: ${QUOTE_IT}`,
  BAD_SCALAR_START: `a value starts with a character that YAML reserves: ${QUOTE_IT}`,
  TAG_RESOLVE_FAILED: `YAML reads a value that starts with ! as a tag: ${QUOTE_IT}`,
  BLOCK_AS_IMPLICIT_KEY: `a value holds a colon, or the next line is indented too far: ${QUOTE_IT}, or ${INDENT_IT}`,
  MULTILINE_IMPLICIT_KEY: 'a key has no colon and space after it: write "key: value"',
};
const GENERAL_ADVICE = `this is not valid YAML: check the indentation and the brackets, or ${QUOTE_IT}`;

/** Text that is pasted from a web page or a chat brings these along. The parser's errors would not explain them. */
const PASTED: [pattern: RegExp, advice: string][] = [
  [/^```/m, "this line is Markdown's code fence, and not YAML: remove it, and the one that closes it"],
  [
    /^[ \t]*(?:-|[\w-]+:)?\u00a0/m,
    'this line has a no-break space, which YAML does not take for a space: type a space',
  ],
];

function readText(file: string): string {
  let bytes: Buffer;
  try {
    bytes = readFileSync(file);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT') throw new Error('there is no such file: create it, or correct HOOKLOG_CONFIG');
    throw new Error(`it cannot be read (${code}): make it a file that this user may read`);
  }
  if (bytes.length > LARGEST_BYTES) throw new Error('it is larger than 1 MiB: make it smaller');
  if (bytes.includes(0)) throw new Error('save it as UTF-8, not UTF-16');
  return new TextDecoder().decode(bytes).replace(/\r\n?/g, '\n');
}

/** The value at `path`, and where it is written: at its key, if it has one. Follows aliases and `<<`. */
function locate(yaml: typeof Yaml, document: Yaml.Document, path: Path): { node: unknown; offset: number } {
  const resolved = (node: unknown): unknown => (yaml.isAlias(node) ? node.resolve(document) : node);

  function pairIn(node: unknown, name: string | number): Yaml.Pair | undefined {
    const from = resolved(node);
    if (yaml.isSeq(from)) return from.items.map((item) => pairIn(item, name)).find(Boolean);
    if (!yaml.isMap(from)) return undefined;
    const named = (wanted: unknown): Yaml.Pair | undefined =>
      from.items.find(({ key }) => yaml.isScalar(key) && key.source === wanted);
    return named(name) ?? pairIn(named('<<')?.value, name);
  }

  let node: unknown = document.contents;
  let offset = document.contents?.range?.[0] ?? 0;
  for (const step of path) {
    const from = resolved(node);
    const pair = yaml.isMap(from) ? pairIn(from, step) : undefined;
    node = yaml.isSeq(from) ? from.get(step, true) : pair?.value;
    const start = pair?.key ?? node;
    if (yaml.isNode(start)) offset = start.range?.[0] ?? offset;
  }
  return { node: resolved(node), offset };
}

function parse(file: string, text: string): YamlFile {
  // Loaded here, so that a process with no config file does not pay for it.
  const yaml = createRequire(import.meta.url)('yaml') as typeof Yaml;
  const lineCounter = new yaml.LineCounter();
  // With the failsafe schema every value stays the text that was typed: the token 0123 does not become 123.
  const document = yaml.parseDocument(text, {
    schema: 'failsafe',
    customTags: ['null'],
    merge: true,
    prettyErrors: false,
    lineCounter,
  });
  const lineAt = (offset: number): number =>
    lineCounter.linePos(Math.min(offset, text.trimEnd().length)).line;
  const lineOf = (path: Path): number => lineAt(locate(yaml, document, path).offset);
  function isQuoted(path: Path): boolean {
    const { node } = locate(yaml, document, path);
    return yaml.isScalar(node) && node.type !== 'PLAIN';
  }

  // One mistake often causes several errors on its line. The first is the cause.
  const faults = new Map<number, Fault>();
  function report(offset: number, message: string): void {
    const line = lineAt(offset);
    if (!faults.has(line)) faults.set(line, { file, line, message });
  }

  /** A quote that is never closed is noticed only where its text ends, often at the end of the file. */
  function causeOf({ code, pos: [offset] }: Yaml.YAMLError): number {
    let start = offset;
    yaml.visit(document, {
      Scalar(_key, { type, range }) {
        if (code === 'MISSING_CHAR' && type?.startsWith('QUOTE') && range?.[1] === offset) start = range[0];
      },
    });
    return start;
  }

  const errors = [...document.errors, ...document.warnings];
  const tabs = errors.filter(({ code }) => code === 'TAB_AS_INDENT');
  for (const error of (tabs.length > 0 ? tabs : errors).slice(0, MOST_ERRORS))
    report(causeOf(error), ADVICE[error.code] ?? GENERAL_ADVICE);
  let isParsed = errors.every(({ code }) => code === 'DUPLICATE_KEY');

  const anchors = new Set<string | undefined>();
  yaml.visit(document, {
    Node(_key, node) {
      if (!yaml.isAlias(node)) anchors.add(node.anchor);
      else if (!anchors.has(node.source)) {
        report(
          node.range?.[0] ?? 0,
          `* refers to an anchor that is not set above: set it with &, or ${QUOTE_IT}`,
        );
        isParsed = false;
      }
    },
  });

  let content: unknown;
  try {
    if (isParsed) content = document.toJS({ mapAsMap: true, maxAliasCount: MOST_ALIASES });
  } catch {
    report(0, 'its aliases cannot be expanded: let << refer only to another mapping, and use fewer aliases');
  }
  return { content, faults: [...faults.values()], lineOf, isQuoted };
}

/** Never throws. No fault quotes the file. */
export function readYamlFile(file: string): YamlFile {
  const refused = (message: string, line?: number): YamlFile => ({
    content: undefined,
    faults: [{ file, ...(line !== undefined && { line }), message }],
    lineOf: () => 1,
    isQuoted: () => false,
  });
  let text: string;
  try {
    text = readText(file);
  } catch (error) {
    return refused((error as Error).message);
  }
  for (const [pattern, message] of PASTED) {
    const at = text.search(pattern);
    if (at >= 0) return refused(message, text.slice(0, at).split('\n').length);
  }
  try {
    return parse(file, text);
  } catch {
    return refused(GENERAL_ADVICE);
  }
}
