import { describe, expect, test } from 'vitest';
import { embedded, sharedDeployment } from '../support/backends.js';
import { anynoteEvent, bytesOf, created, ping } from '../support/events.js';
import { readLog } from '../support/log.js';
import type { PostOptions } from '../support/sender.js';
import { newSecret, nowSeconds, standardSignature } from '../support/signers.js';

const [OLD_SECRET, NEW_SECRET] = [newSecret('notes'), newSecret('notes')];
const GATE_VALUE = 'open: sesame 8841';

const deployment = sharedDeployment(embedded, {
  sources: { notes: 'notes', anynote: 'anynote', rotating: 'notes', gated: 'notes' },
  env: {
    HOOKLOG_SOURCE_ROTATING_SECRET: `${OLD_SECRET} ${NEW_SECRET}`,
    HOOKLOG_SOURCE_GATED_AUTH_HEADER: `X-Gate: ${GATE_VALUE}`,
  },
});

describe.each([
  {
    source: 'notes',
    header: 'webhook-signature',
    clock: 'webhook-timestamp',
    event: () => created({ id: 1 }),
  },
  {
    source: 'anynote',
    header: 'x-anynote-signature',
    clock: 'x-anynote-timestamp',
    event: () => anynoteEvent('page.created'),
  },
] as const)('a request for $source', ({ source, header, clock, event: newEvent }) => {
  const signature = (value: string | undefined): PostOptions => ({ headers: { [header]: value } });

  test.each<[string, (valid: string) => PostOptions]>([
    ['no signature', () => signature(undefined)],
    ['an empty signature', () => signature('')],
    ['a signature cut short', (valid) => signature(valid.slice(0, -6))],
    ['a signature of another version', (valid) => signature(valid.replace(/^v1|^sha256/, 'v2'))],
    ['a signature without its separator', (valid) => signature(valid.replace(/[,=]/, ''))],
    ['a signature under another secret', () => ({ secret: newSecret(source) })],
    ['no timestamp', () => ({ headers: { [clock]: undefined } })],
    ['the timestamp "hello"', () => ({ timestamp: 'hello' })],
    ['letters after the timestamp', () => ({ headers: { [clock]: `${nowSeconds()}abc` } })],
    ['a timestamp 301 s old', () => ({ timestamp: nowSeconds() - 301 })],
  ])('with %s is answered 401 and not stored', async (_, spoil) => {
    const [sender, event, timestamp] = [deployment().sender(source), newEvent(), nowSeconds()];
    const valid = sender.headersFor(event, { timestamp })[header]!;
    expect((await sender.post(event, { timestamp, ...spoil(valid) })).status).toBe(401);
    expect((await readLog(deployment())).map(({ id }) => id)).not.toContain(event.id);
  });

  test('with a timestamp 301 s ahead is answered 401', async () => {
    // Such a timestamp is only 300 s ahead a moment later, so an attempt counts if the second did not change.
    for (;;) {
      const now = nowSeconds();
      const { status } = await deployment()
        .sender(source)
        .post(newEvent(), { timestamp: now + 301 });
      if (nowSeconds() === now) return expect(status).toBe(401);
    }
  });

  test('whose body was changed after signing is answered 401', async () => {
    const [sender, event] = [deployment().sender(source), newEvent()];
    const changed = { id: event.id, body: `${JSON.stringify(event.body)} ` };
    expect((await sender.post(changed, { headers: sender.headersFor(event) })).status).toBe(401);
  });

  test.each([-270, 300])('with a clock %i s off is accepted', async (skew) => {
    const answer = await deployment()
      .sender(source)
      .post(newEvent(), { timestamp: nowSeconds() + skew });
    expect(answer.status).toBe(200);
  });
});

test('four signatures, of which the third is valid, are accepted', async () => {
  const [sender, event, timestamp] = [deployment().sender(), ping(), nowSeconds()];
  const signatures = [OLD_SECRET, NEW_SECRET, sender.source.secret, newSecret('notes')].map((secret) =>
    standardSignature(secret, { id: event.id, timestamp, body: bytesOf(event) }),
  );
  const answer = await sender.post(event, {
    timestamp,
    headers: { 'webhook-signature': signatures.join(' ') },
  });
  expect(answer.status).toBe(200);
});

test("each of a source's secrets is accepted during a rotation, and another source's is not", async () => {
  const secrets = [OLD_SECRET, NEW_SECRET, deployment().sender().source.secret];
  const answers = await Promise.all(
    secrets.map((secret) => deployment().sender('rotating').post(ping(), { secret })),
  );
  expect(answers.map(({ status }) => status)).toEqual([200, 200, 401]);
});

test('an auth header is required beside the signature, and is neither stored nor logged', async () => {
  const post = async (value: string | undefined, secret?: string) =>
    (
      await deployment()
        .sender('gated')
        .post(ping(), { secret, headers: { 'x-gate': value } })
    ).status;
  expect(await post(undefined)).toBe(401);
  expect(await post(`${GATE_VALUE}1`)).toBe(401);
  expect(await post(GATE_VALUE, OLD_SECRET)).toBe(401);
  expect(await post(GATE_VALUE)).toBe(200);
  const records = await readLog(deployment(), 'gated');
  expect(records).toHaveLength(1);
  expect(records[0]!.headers).toHaveProperty('webhook-signature');
  expect(records[0]!.value.includes(GATE_VALUE)).toBe(false);
  expect(deployment().instances[0]!.output).not.toContain(GATE_VALUE);
});
