import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Ajv } from 'ajv';
import fc from 'fast-check';
import { format } from 'prettier';
import { afterAll, describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { ConfigError, parseConfig } from '../../lib/config/config.js';
import { configFileSchema } from '../../lib/config/file.js';
import { seeded } from '../guards/arbitraries.js';

const SECRET = 'whsec_c2VjcmV0LXNlY3JldC1zZWNyZXQtc2VjcmV0';
const OTHER = 'whsec_b3RoZXItb3RoZXItb3RoZXItb3RoZXItb3Ro';
const SCHEMA_FILE = join(import.meta.dirname, '../../schemas/hooklog.schema.json');

const folder = mkdtempSync(join(tmpdir(), 'hooklog-'));
const path = join(folder, 'hooklog.yaml');
afterAll(() => rmSync(folder, { recursive: true }));
mkdirSync(join(folder, 'code'));
writeFileSync(join(folder, 'code/customers.js'), '');
writeFileSync(join(folder, 'secret.txt'), `\ufeff${OTHER}\r\n`);
writeFileSync(join(folder, 'empty.txt'), '\n');

function read(content: string | Buffer, env = {}) {
  writeFileSync(path, content);
  return parseConfig({ HOOKLOG_CONFIG: path, BILLING_SECRET: SECRET, ...env });
}

/** Each fault as `line: message`. */
function faults(content: string | Buffer, env = {}) {
  try {
    read(content, env);
    return [];
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    return error.faults.map(({ line, message }) => `${line}: ${message}`);
  }
}

const billing = (...lines: string[]) =>
  ['sources:', '  billing:', '    kind: standard', ...lines.map((line) => `    ${line}`), ''].join('\n');

const FULL = `${billing(
  'secret: [{ env: BILLING_SECRET }, { file: secret.txt }]',
  "auth_header: 'X-Key: a#b'",
  'api_url: https://api.example.com',
  'api_token: tok # ours',
  'max_subscriptions: 5',
)}projections:\n  - ./code/customers.js\n`;

describe('a valid file', () => {
  test.each([
    ['as written', FULL],
    ['with a byte-order mark and CRLF', `\ufeff${FULL.replaceAll('\n', '\r\n')}`],
    ['with CR alone', FULL.replaceAll('\n', '\r')],
    ['with a comment in Latin-1', Buffer.from(`${FULL}# caf\xe9\n`, 'latin1')],
  ])('gives what the variables give, %s', (_, content) => {
    const config = read(content);
    const { sources } = parseConfig({
      HOOKLOG_SOURCE_BILLING_KIND: 'standard',
      HOOKLOG_SOURCE_BILLING_SECRET: `${SECRET} ${OTHER}`,
      HOOKLOG_SOURCE_BILLING_AUTH_HEADER: 'X-Key: a#b',
      HOOKLOG_SOURCE_BILLING_API_URL: 'https://api.example.com',
      HOOKLOG_SOURCE_BILLING_API_TOKEN: 'tok',
      HOOKLOG_SOURCE_BILLING_MAX_SUBSCRIPTIONS: '5',
    });
    expect(config.sources).toEqual(sources);
    const projection = join(folder, 'code/customers.js');
    expect(config.projections).toEqual([projection]);
    expect(config.projectionOrigins).toEqual({ [projection]: `${path}:10` });
    expect(config.unknownSettings).toEqual([]);
  });

  test.each(['0123', '1e5', '0x1F', '12345678901234567890123', '1.10', 'true', 'no', '2026-01-01'])(
    'keeps the token %s as it was typed',
    (token) => {
      expect(read(billing(`secret: ${SECRET}`, `api_token: ${token}`)).sources[0]?.apiToken).toBe(token);
    },
  );

  test('may use anchors, and stands beside the sources of the environment', () => {
    const content = `x-common: &common { kind: standard, secret: &secret ${SECRET} }
sources:
  a: *common
  b: { <<: *common, kind: notes }
  anynote: { secret: *secret }`;
    const { sources } = read(content, { HOOKLOG_SOURCE_NOTES_SECRET: SECRET });
    expect(sources.map(({ name, kind, secrets }) => [name, kind, ...secrets])).toEqual([
      ['a', 'standard', SECRET],
      ['b', 'notes', SECRET],
      ['anynote', 'anynote', SECRET],
      ['notes', 'notes', SECRET],
    ]);
  });
});

describe('a faulty file', () => {
  test.each([
    ['', /^1: the file is empty/],
    ['# nothing yet\n', /the file is empty/],
    [Buffer.from(`\ufeff${FULL}`, 'utf16le'), /save it as UTF-8/],
    [`\`\`\`yaml\n${FULL}\`\`\`\n`, /^1: .*code fence.*remove it/],
    [FULL.replace('kind: ', 'kind:\u00a0'), /^3: .*no-break space/],
    [FULL.replace('    kind', '\u00a0\u00a0\u00a0\u00a0kind'), /^3: .*no-break space/],
    [FULL.replace('    kind', '\tkind'), /^3: .*tab.*use spaces/],
    [`${FULL}---\nsources:\n`, /^11: a second YAML document/],
    ['source: {}', /^1: .*"source": did you mean sources\?/],
    ['sources:\n  - billing', /^1: sources must be a mapping/],
    ['projections: ./code/customers.js', /^1: projections must be a list/],
    ['projections:\n  - customers.js', /^2: .*customers\.js, which is not a file/],
    ['projections:\n  - code/customers.js\n  - ./code/customers.js', /^3: .*already listed, at .*:2/],
    [billing(), /^2: sources\.billing has no secret/],
    [billing(`secrets: ${SECRET}`), /^4: .*did you mean secret\?/],
    [billing(`secret: ${SECRET}`, 'apiUrl: https://a.example'), /^5: .*did you mean api_url\?/],
    [billing(`secret: ${SECRET}`, `secret: ${OTHER}`), /^5: this key is given twice/],
    [billing(`secret: ${SECRET}`, 'max_subscriptions: 1.5'), /^5: .*a whole number from 0 to 10000/],
    [billing(`secret: ${SECRET}`, 'auth_header: x-key: abc'), /^5: .*single quotes/],
    [billing(`secret: ${SECRET}`, 'api_token: #abc'), /^5: .*is empty/],
    [billing(`secret: ${SECRET}`, 'api_token: !abc'), /^5: .*single quotes/],
    [billing(`secret: ${SECRET}`, 'api_token: *abc'), /^5: .*single quotes/],
    [billing(`secret: ${SECRET}`, 'api_token: ${TOKEN}'), /^5: .*\{ env: NAME \}/],
    [billing('secret:', `  - ${SECRET}`, '  - short'), /^6: sources\.billing\.secret\[1\] must be whsec_/],
    [billing('secret: []'), /^4: .*at least one/],
    [billing('secret: { env: UNSET }'), /^4: .*UNSET, which is not set/],
    [billing('secret: { env: BILLING_SECRET, file: secret.txt }'), /^4: .*exactly one key/],
    [billing('secret: { file: absent.txt }'), /^4: .*absent\.txt, which cannot be read \(ENOENT\)/],
    [billing('secret: { file: empty.txt }'), /^4: .*empty\.txt, which is empty/],
    [billing(`secret: ${SECRET}`).replace('standard', 'standrad'), /^3: .*did you mean standard\?/],
    [`sources:\n  billing: { secret: ${SECRET} }`, /^2: .*has no kind/],
    [billing(`secret: ${SECRET}`).replace('billing', '_alarms'), /^2: .*reserved/],
    [billing(`secret: ${SECRET}`).replace('billing', 'Billing'), /^2: .*lower-case/],
    [`x-a: &a\n  secret: short\nsources:\n  notes: { <<: *a }`, /^2: sources\.notes\.secret must be/],
    ['x-a: &a { <<: *a }', /aliases cannot be expanded/],
  ])('file %# is refused with its line and the fix', (content, fault) => {
    expect(faults(content)).toEqual([expect.stringMatching(fault)]);
  });

  test('lists every fault at once, with those of the environment', () => {
    const content = `${billing('secret: short', 'api_url: nowhere')}projektions: []\n`;
    expect(
      faults(content, { HOOKLOG_LOG_LEVEL: 'loud' }).map((fault) => fault.split(' ', 2).join(' ')),
    ).toEqual([
      '4: sources.billing.secret',
      '5: sources.billing.api_url',
      '6: the',
      'undefined: HOOKLOG_LOG_LEVEL',
    ]);
  });

  test('a source may not be declared in both places', () => {
    const env = { HOOKLOG_SOURCE_BILLING_SECRET: SECRET, HOOKLOG_SOURCE_BILLING_KIND: 'standard' };
    expect(faults(FULL, env)).toEqual([expect.stringMatching(/^2: .*also declared by .*BILLING_SECRET/)]);
  });

  test('one that HOOKLOG_CONFIG names must exist', () => {
    expect(() => parseConfig({ HOOKLOG_CONFIG: join(folder, 'absent.yaml') })).toThrow(
      /absent\.yaml: there is no such file/,
    );
  });

  test('whatever slip is made, the answer is a config or faults with lines, and shows no secret', () => {
    const token = 'Zq7-hunter2-Xw9';
    const valid = `sources:
  notes: { secret: ${SECRET}, api_token: ${token} }
  billing:
    kind: standard
    secret:
      - "${SECRET}"
    api_token: ${token}
`;
    const slip = fc.tuple(
      fc.nat(valid.length),
      fc.nat(12),
      fc.constantFrom('', ...'\n\t ,:-#&*!|>\'"{}[]%@\\?', ': ', '\n  '),
    );
    fc.assert(
      fc.property(fc.array(slip, { minLength: 1, maxLength: 2 }), (slips) => {
        const content = slips.reduce(
          (text, [at, cut, put]) => text.slice(0, at) + put + text.slice(at + cut),
          valid,
        );
        for (const fault of faults(content)) {
          expect(fault).toMatch(/^\d+: /);
          expect(fault).not.toMatch(/c2VjcmV0|hunter2/);
        }
      }),
      { seed: 13, numRuns: 400 },
    );
  });
});

describe('the JSON Schema', () => {
  test('is published as it is defined (vitest -u writes it again)', async () => {
    const text = await format(JSON.stringify(configFileSchema()), { parser: 'json', printWidth: 110 });
    await expect(text).toMatchFileSnapshot(SCHEMA_FILE);
  });

  test('accepts the shapes that hooklog accepts, and no others', () => {
    const isValid = new Ajv({ strictTypes: false }).compile(JSON.parse(readFileSync(SCHEMA_FILE, 'utf8')));
    const mostly = (good: unknown[], bad: unknown[]) =>
      fc.oneof({ arbitrary: fc.constantFrom(...good), weight: 8 }, fc.constantFrom(...bad));
    const source = fc.record(
      {
        kind: mostly(['notes', 'anynote', 'standard'], ['Other', null, ['notes']]),
        secret: mostly(
          [SECRET, { env: 'BILLING_SECRET' }, [OTHER, { file: 'secret.txt' }]],
          ['', [], {}, [[SECRET]], { name: 'A' }, { env: 'BILLING_SECRET', file: 'secret.txt' }],
        ),
        api_url: mostly(['https://a.example'], ['ftp://a.example', 5]),
        api_token: mostly(['tok', 123, true], [null, ['a', 'b']]),
        max_subscriptions: mostly([0, 10_000], [-1, 10_001, 1.5, 'many']),
        id: mostly(
          [undefined, 'body-hash', { body: 'a.0.b' }, [{ header: 'X-Id' }, { join: [{ query: 'a' }] }]],
          ['a.b', { body: 'a[0].b' }, { header: 'a b' }, { path: 'a' }],
        ),
        forward: mostly([undefined, ['x-a', 'x-b-*']], ['x-a', ['a: b']]),
        max_body_bytes: mostly([undefined, 1024], [1023]),
        other: mostly([undefined], [1]),
      },
      { requiredKeys: ['kind', 'secret'] },
    );
    const name = mostly(['a', '1-b_c'], ['_a', 'A', 'a.b']) as fc.Arbitrary<string>;
    const file = fc.record({
      sources: fc.dictionary(name, source, { maxKeys: 2 }),
      projections: mostly([undefined, null, [], ['code/customers.js']], ['code/customers.js', [{}]]),
      'x-anything': mostly([undefined], [{ a: 1 }]),
    });
    const verdicts = fc.sample(file, { seed: 13, numRuns: 250 }).map((sample) => {
      const content = JSON.parse(JSON.stringify(sample));
      expect(faults(stringify(content)).length === 0, JSON.stringify(content)).toBe(isValid(content));
      return isValid(content);
    });
    expect(new Set(verdicts).size).toBe(2);
  });
});

test("a subscription's filter means in YAML what it means in JSON", () => {
  const text = fc.oneof(
    fc.constantFrom('5', '-1.5', '1e3', 'true', 'null', '007', '', '~'),
    fc.stringMatching(/^[ -~]*$/),
  );
  const number = fc.oneof(
    fc.integer(),
    fc.integer().map((n) => n / 8),
  );
  const scalar = fc.oneof(text, number, fc.boolean(), fc.constant(null));
  const condition = fc.oneof(scalar, fc.array(scalar), fc.record({ gt: number, prefix: text }));
  const rule = fc.record({
    type: fc.constant('*'),
    where: fc.dictionary(fc.constantFrom('a', 'a.b', '0'), condition),
  });
  fc.assert(
    fc.property(fc.array(rule, { maxLength: 3 }), fc.boolean(), (events, isFlow) => {
      const file = stringify(
        { subscriptions: { s: { source: 'billing', events } } },
        { collectionStyle: isFlow ? 'flow' : 'block' },
      );
      expect(JSON.stringify(read(file).subscriptions[0]!.events)).toBe(JSON.stringify(events));
    }),
    seeded(300),
  );
});
