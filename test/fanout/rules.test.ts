import { Webhook } from 'svix';
import { describe, expect, test, vi } from 'vitest';
import { parseConfig } from '../../lib/config/config.js';
import { Filter } from '../../services/fanout/filter.js';
import { addressFault, Guard } from '../../services/fanout/guard.js';
import { fateOf, timeoutSecondsOf, type Attempt } from '../../services/fanout/policy.js';
import { checkUrl } from '../../services/fanout/subscriptions/destination-check.js';
import { Vault } from '../../services/fanout/vault.js';
import { newSecret } from '../support/signers.js';
import { endpointAt, resolvingTo, send } from './endpoints.js';
import { subscriber } from './helpers.js';

describe('the address guard', () => {
  test('lets through public unicast addresses only, in any notation', () => {
    const closed =
      `0.0.0.0 127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.0.1 100.64.0.1 198.18.0.1 192.0.2.1
      224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 fe80::1 fd00::1 fec0::1 ff02::1 2001:db8::1 ::ffff:10.0.0.1 ::7f00:1
      ::ffff:0:a00:1 64:ff9b::a00:1 64:ff9b:1::a00:1 2002:a00:1:: 2001::1`.split(/\s+/);
    expect(closed.filter((address) => addressFault(address, true, []) === undefined)).toEqual([]);
    expect(['93.184.216.34', '2606:2800:220:1::1'].map((address) => addressFault(address, true, []))).toEqual(
      [undefined, undefined],
    );
  });

  test('opens the named ranges, plain http included, and nothing beside them', () => {
    const allowed = ['10.1.0.0/16', 'fd00::/8'];
    for (const address of ['10.1.2.3', '::ffff:10.1.2.3', 'fd12::1'])
      expect(addressFault(address, false, allowed)).toBeUndefined();
    expect(addressFault('10.2.0.1', true, allowed)).toMatch(/not a public address \(private\)/);
    expect(addressFault('93.184.216.34', false, allowed)).toMatch(/https is required/);
    expect(() => parseConfig({ HOOKLOG_EGRESS_ALLOW: '10.0.0.0/33' })).toThrow(
      /HOOKLOG_EGRESS_ALLOW must be CIDR/,
    );
    expect(parseConfig({}).fanout.egressAllow).toEqual([]);
  });

  test('refuses a URL by any one of its addresses, however the host is written', async () => {
    const guard = new Guard([], resolvingTo('93.184.216.34', '10.0.0.1'));
    for (const host of ['mixed.test', '2130706433', '0x7f.1', '[::ffff:127.0.0.1]']) {
      await expect(checkUrl(`https://${host}/`, guard)).rejects.toThrow(/not a public address/);
    }
    await expect(checkUrl('http://mixed.test/', guard)).rejects.toThrow(/https is required/);
    const unknown = new Guard([], () => Promise.reject(new Error('ENOTFOUND')));
    await expect(checkUrl('https://gone.test/', unknown)).rejects.toThrow(/cannot be resolved/);
  });

  test('checks each connection anew, and makes it to the address that it checked', async () => {
    const team = await subscriber(
      (_, response) => void response.writeHead(200, { connection: 'close' }).end(),
    );
    const allowed = ['127.0.0.1/32'];
    const resolver = vi.fn(resolvingTo('127.0.0.1'));
    const endpoint = endpointAt(`http://team.test:${team.port}/`, new Guard(allowed, resolver));
    expect(await send(endpoint)).toMatchObject({ status: 200 });
    expect([resolver.mock.calls.length, team.receipts[0]!.headers.host]).toEqual([
      1,
      `team.test:${team.port}`,
    ]);

    allowed[0] = '10.0.0.0/8';
    const blocked = { status: null, blocked: true, error: expect.stringMatching(/^blocked: 127.0.0.1/) };
    expect(await send(endpoint)).toMatchObject(blocked);
    expect(await send(endpointAt(team.url, new Guard(allowed)))).toMatchObject(blocked);
    expect(team.receipts).toHaveLength(1);
  });
});

describe('retries', () => {
  const attempt = (fields: Partial<Attempt>): Attempt => ({
    at: 0,
    latencyMs: 0,
    status: 500,
    text: '',
    error: null,
    blocked: false,
    retryAfter: undefined,
    ...fields,
  });
  const fate = (kind: any, fields: Partial<Attempt>, earlier = 0, random = 0) =>
    fateOf({ kind, type: 'http', retry_schedule: null }, attempt(fields), earlier, random);

  test.each([
    ['notes', 25, [900, 3600, 10_800]],
    ['standard', 25, [5, 300, 1800, 7200, 18_000, 36_000, 50_400, 72_000, 86_400]],
    ['anynote', 10, [60, 120, 240, 480, 960, 1800, 1800]],
  ] as const)('follow the schedule of %s, with up to a tenth more', (kind, timeout, schedule) => {
    expect(timeoutSecondsOf({ kind, timeout_seconds: null })).toBe(timeout);
    for (const [random, msASecond] of [
      [0, 1000],
      [1, 1100],
    ] as const) {
      const delays = [];
      for (let at = 1e12, next; (next = fate(kind, { at }, delays.length, random).nextAttemptAt); at = next)
        delays.push(next - at);
      expect(delays).toEqual(schedule.map((seconds) => seconds * msASecond));
    }
    expect(fate(kind, {}, schedule.length).status).toBe('failed');
  });

  test("depend on the answer as each provider's do", () => {
    const none = { status: null, error: 'reset' };
    const answers = [
      ...[204, 301, 400, 404, 408, 410, 429, 503].map((status) => ({ status })),
      none,
      { ...none, blocked: true },
    ];
    const fates = (kind: string) => answers.map((fields) => fate(kind, fields).status[0]).join('');
    expect([fates('notes'), fates('anynote')]).toEqual(['dfffpfpppp', 'dppppppppf']);
    expect([fates('standard'), fates('of a later release')]).toEqual(['dppppppppp', 'dppppppppp']);
  });

  test('wait longer where Retry-After asks for it, up to three hours', () => {
    const asked = ['5', '600', '99999999999', new Date(1_200_000).toUTCString(), 'soon'];
    expect(asked.map((retryAfter) => fate('anynote', { retryAfter }).nextAttemptAt)).toEqual([
      60_000, 600_000, 10_800_000, 1_200_000, 60_000,
    ]);
  });
});

test('an id that a header cannot carry is sent percent-encoded, and holds up no other', async () => {
  const [team, secret] = [await subscriber(), newSecret('notes')];
  const endpoint = endpointAt(team.url, new Guard(['127.0.0.1/32']), { secret });
  for (const id of ['a\r\nb\0', ' padded ', 'as it%20is']) {
    expect(await send(endpoint, id)).toMatchObject({ status: 200 });
  }
  expect(team.receipts.map(({ id }) => id)).toEqual(['a%0D%0Ab%00', '%20padded%20', 'as it%20is']);
  for (const { body, headers } of team.receipts) new Webhook(secret).verify(body, headers as any);
});

test('encrypted secrets open for their own subscription only', () => {
  const vault = new Vault(Buffer.alloc(32, 1).toString('base64'));
  const sealed = vault.seal('a', { secret: 's' });
  expect(vault.open({ id: 'a', sealed })).toEqual({ secret: 's' });
  expect(() => vault.open({ id: 'b', sealed })).toThrow(/damaged/);
});

test('a filter compares exactly, and takes an absent field for null', () => {
  const passes = (
    rule: unknown,
    type: string,
    body = '{"data":{"id":1,"items":[{"id":7}]}}',
    kind: any = 'notes',
  ) => new Filter(JSON.stringify([rule]), kind).passes({ type, headers: {}, body: Buffer.from(body) });
  const where = (conditions: object, body?: string) =>
    passes({ type: '*', where: conditions }, 'note.x', body);
  expect([
    where({ 'data.id': 1 }),
    where({ 'data.items.0.id': 7 }),
    where({ 'data.group_id': null }),
  ]).toEqual([true, true, true]);
  expect([where({ 'data.id': '1' }), where({ 'data.id': 1 }, 'broken'), passes('note.*', 'notes.x')]).toEqual(
    [false, false, false],
  );
  expect([passes('*', 'group.x', '', 'standard'), passes('webhook.ping', 'webhook.ping')]).toEqual([
    true,
    true,
  ]);
});
