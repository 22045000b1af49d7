import { Webhook } from 'standardwebhooks';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import type { Subscription } from '../../services/fanout/index.js';
import { Gateway, githubHeaders, hmacOf } from '../sources/gateway.js';
import { backends, embedded } from '../support/backends.js';
import { newSecret } from '../support/signers.js';
import { Subscriber } from '../support/subscriber.js';
import { waitFor } from '../support/wait.js';
import { subscribe, subscriber } from './helpers.js';

const SECRET = 'the-secret-of-github-0123';
const sources = {
  github: { secret: SECRET },
  legacy: { kind: 'token', secret: SECRET, signature: { header: 'x-token' } },
  mailgun: { secret: SECRET },
};

// The tests follow one process through its changes, in order.
describe.each(backends)('subscriptions in hooklog.yaml, $name', (backend) => {
  let gateway: Gateway;
  let team: Subscriber;
  let search: object;
  let sent = 0;
  const push = (body = '{}') => gateway.post('github', body, githubHeaders(SECRET, body, `d${++sent}`));
  const declare = (subscriptions: object) => gateway.configure({ sources, subscriptions });
  const named = (name: string, holds: (each: Subscription) => unknown = () => true) =>
    waitFor(name, async () =>
      (await gateway.api().list<Subscription>('/subscriptions', { name })).find(holds),
    );
  const problem = (pattern: RegExp | null) =>
    expect
      .poll(async () => (await gateway.api().get<any>('/status')).config.problem, { timeout: 30_000 })
      .toEqual(pattern && expect.stringMatching(pattern));

  beforeAll(async () => {
    team = await Subscriber.start();
    search = { source: 'github', url: team.url, secret: { file: 'search.txt' } };
    gateway = new Gateway(
      backend,
      { sources, subscriptions: { search } },
      { 'search.txt': '\ufefffirst-secret\r\n' },
    );
    await gateway.start(['ingest', 'api', 'fanout']);
  });
  afterAll(() => Promise.all([gateway.close(), team.close()]));

  test('are there at the start, and the API cannot change them', async () => {
    await push();
    expect((await team.received(1))[0]!.headers['x-hub-signature-256']).toBe(
      `sha256=${hmacOf('first-secret', '{}')}`,
    );
    const { id, config_file } = await named('search');
    const statusOf = async (method: 'PATCH' | 'DELETE' | 'POST', action = '') =>
      (await gateway.api().call(method, `/subscriptions/${id}${action}`)).status;
    expect([
      config_file,
      await statusOf('PATCH'),
      await statusOf('DELETE'),
      await statusOf('POST', '/rotate-secret'),
    ]).toEqual(['declared', 409, 409, 409]);
  });

  test('follow the file and its secrets, and read a number as a number only without quotes', async () => {
    const secret = newSecret('standard');
    gateway.write({ 'search.txt': secret });
    const events = [
      {
        type: 'push',
        where: { size: { gte: 2 }, tag: '2', ok: [true, null] },
        headers: { 'X-GitHub-Event': 'push' },
      },
    ];
    declare({
      search: { ...search, signing: 'standard', events, transform: '$' },
      workers: { source: 'github', type: 'pull', paused: true },
    });
    expect(await named('workers')).toMatchObject({ type: 'pull', status: 'paused' });
    expect(await named('search')).toMatchObject({ signing: 'standard', events, transform: '$' });
    await push('{"size":2,"tag":2}');
    await push('{"size":2,"tag":"2"}');
    const { body, headers } = (await team.received(2))[1]!;
    expect([new Webhook(secret).verify(body, headers as any), headers['x-github-event']]).toEqual([
      { size: 2, tag: '2' },
      'push',
    ]);
  });

  test('take every setting', async () => {
    const shown = {
      ordered: true,
      batch: { max_events: 5, max_wait_seconds: 0.5 },
      retry_schedule_seconds: [0.5, 60],
      timeout_seconds: 3,
      max_in_flight: 2,
      rate_per_second: 0.5,
      signed_url: 'https://example.com/',
      from: 'beginning',
    };
    const elsewhere = await subscriber();
    const credentials = {
      headers: { 'X-Team': 'search', 'X-Api-Key': { file: 'search.txt' } },
      auth_header: 'Authorization: Bearer abc',
    };
    declare({ search, full: { ...search, url: elsewhere.url, paused: true, ...shown, ...credentials } });
    const full = await named('full');
    expect(full).toMatchObject({ ...shown, headers: { 'X-Team': 'search', 'X-Api-Key': null } });
    await gateway.api().post(`/subscriptions/${full.id}/test`);
    expect(elsewhere.receipts[0]!.headers).toMatchObject({
      'x-team': 'search',
      'x-api-key': expect.stringMatching(/^whsec_/),
      authorization: 'Bearer abc',
    });
  });

  test('one that is removed is switched off, opens nothing, and loses no event', async () => {
    const { id } = await named('search');
    const { token } = await gateway.api().post<any>(`/subscriptions/${id}/rotate-token`);
    gateway.configure({ sources });
    await named('search', ({ config_file, status }) => config_file === 'removed' && status === 'paused');
    await push('{"size":3,"tag":"2"}');
    await named('search', ({ backlog }) => backlog === 1);
    expect((await gateway.api().withToken(token).call('GET', `/subscriptions/${id}`)).status).toBe(401);
    for (const action of ['resume', 'retry'])
      expect((await gateway.api().call('POST', `/subscriptions/${id}/${action}`)).status).toBe(409);
    expect(team.receipts).toHaveLength(2);

    declare({ search });
    await team.received(3);
    expect(await named('search')).toMatchObject({
      id,
      status: 'active',
      transform: null,
      signing: 'provider',
    });
    expect((await gateway.api().withToken(token).call('GET', `/subscriptions/${id}`)).status).toBe(200);
  });

  test('a faulty change is refused whole, and the status says where', async () => {
    const fresh = { source: 'github', type: 'pull' };
    declare({ fresh, search: { ...search, transform: '{' } });
    await problem(/^hooklog.yaml:\d+: subscriptions.search: transform is not valid/);
    const manual = await subscribe(gateway, 'github', undefined, { name: 'manual', type: 'pull' });
    declare({ fresh, search, manual: fresh });
    await problem(/subscriptions.manual: name "manual" is taken/);
    expect(await gateway.api().list('/subscriptions', { name: 'fresh' })).toEqual([]);
    await manual.api.ok('DELETE', manual.path);
    await problem(null);
    await named('fresh');
  });

  test.runIf(backend === embedded)(
    'a token that is sent as it is, is replaced when its URL moves to a new origin',
    async () => {
      const [first, second] = [await subscriber(), await subscriber()];
      const subscription = await subscribe(gateway, 'legacy', first.url, { secret: 'our-own-token' });
      const { secret } = (await subscription.patch({ url: second.url })) as any;
      await subscription.post('test');
      expect([second.receipts[0]!.headers['x-token'], secret === 'our-own-token']).toEqual([secret, false]);
      await expect(subscribe(gateway, 'mailgun', first.url, { transform: '$' })).rejects.toThrow(
        /422 .*needs signing to be standard/,
      );
      await subscribe(gateway, 'mailgun', first.url, { transform: '$', signing: 'standard' });
    },
  );

  test.runIf(backend === embedded)(
    '`hooklog check` names every fault with its line, and no secret',
    async () => {
      declare({
        typo: { source: 'gitub', url: team.url },
        inside: { source: 'github', url: 'https://10.0.0.1/' },
        mixed: { source: 'github', type: 'pull', batch: { max_events: 2 } },
        secret: { source: 'github', url: team.url, signing: 'standard', secret: 'not base64 at all!' },
      });
      const { code, stdout } = await gateway.cli(['check', '--json']);
      const at = (pattern: RegExp) => ({
        file: 'hooklog.yaml',
        line: expect.any(Number),
        message: expect.stringMatching(pattern),
      });
      expect([code, JSON.parse(stdout).errors]).toEqual([
        1,
        [
          /typo: source must be one of/,
          /inside: url is refused/,
          /mixed: batch is only/,
          /secret: secret must be/,
        ].map(at),
      ]);
      expect(stdout).not.toContain('at all');
    },
  );
});
