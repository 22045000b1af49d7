import { createHmac, randomBytes, timingSafeEqual } from 'node:crypto';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Webhook as Svix } from 'svix';
import { describe, expect, onTestFinished, test } from 'vitest';
import { ROOT } from '../infra/build.js';
import { freePort } from '../infra/child.js';
import { backends, embedded, ownDeployment } from '../support/backends.js';
import { Command } from '../support/command.js';
import { anynoteEvent, created } from '../support/events.js';
import { withDatabase } from '../support/servers.js';
import { ALLOW_LOOPBACK, type Receipt } from '../support/subscriber.js';
import { waitFor } from '../support/wait.js';
import { Handle, idsOf, notes, stages, subscribe, subscriber } from './helpers.js';

/** The checks that AnyNote asks of a receiver. */
function isFromAnyNote(secret: string, { headers, body }: Receipt): boolean {
  const sentAt = `${headers['x-anynote-timestamp']}`;
  const given = Buffer.from(`${headers['x-anynote-signature']}`);
  const own = Buffer.from(`sha256=${createHmac('sha256', secret).update(`${sentAt}.${body}`).digest('hex')}`);
  return (
    Math.abs(Date.now() / 1000 - Number(sentAt)) <= 300 &&
    given.length === own.length &&
    timingSafeEqual(given, own)
  );
}

function svixAccepts(secret: string, { body, headers }: Receipt): boolean {
  try {
    return Boolean(new Svix(secret).verify(body, headers as any));
  } catch {
    return false;
  }
}

describe.each(backends)('subscriptions, $name', (backend) => {
  const stage = stages(backend, { HOOKLOG_SOURCE_PAGES2_MAX_SUBSCRIPTIONS: '21' });

  test('an AnyNote receiver gets nothing until it has the secret and passes the challenge', async () => {
    const { sender, subscribe } = stage('anynote');
    let secret = 'not known yet';
    const accepted: string[] = [];
    const team = await subscriber((receipt, response) => {
      if (!isFromAnyNote(secret, receipt)) return 401;
      const envelope = JSON.parse(receipt.body.toString());
      if (receipt.headers['x-anynote-event'] === 'verification') return void response.end(envelope.challenge);
      accepted.push(envelope.id);
      return 200;
    });
    team.echoesChallenge = false;
    const subscription = await subscribe(team);
    const { id } = subscription.made;
    expect(subscription.made).toMatchObject({
      status: 'pending',
      last_error: 'the challenge failed: HTTP 401',
    });
    expect(subscription.made.secret).toMatch(/^whsec_[0-9A-Za-z]{32}$/);
    expect(team.receipts[0]!.headers['x-anynote-delivery']).toBe(id);
    expect(JSON.parse(`${team.receipts[0]!.body}`)).toEqual({
      type: 'verification',
      challenge: expect.stringMatching(/^[0-9A-Za-z]{32}$/),
      subscriptionId: id,
    });
    const events = [anynoteEvent('page.created'), anynoteEvent('page.deleted')];
    await sender.send(events[0]!);
    expect((await subscription.post('resume')).status).toBe('pending');

    secret = subscription.made.secret;
    expect(await subscription.post('verify')).toMatchObject({ ok: true, status: 'active', last_error: null });
    await subscription.settled();
    secret = (await subscription.post('rotate-secret')).secret;
    await sender.send(events[1]!);
    await subscription.settled();
    expect(accepted.sort()).toEqual(idsOf(events));

    const mute = await subscriber();
    mute.echoesChallenge = false;
    expect(await subscription.patch({ url: mute.url })).toMatchObject({
      status: 'pending',
      last_error: expect.stringContaining('do not contain'),
    });
  });

  test('a source takes 20 AnyNote subscriptions, or as many as its setting says, even all at once', async () => {
    const team = await subscriber();
    for (const most of [20, 21]) {
      const { subscribe } = stage('anynote');
      const results = await Promise.allSettled(Array.from({ length: 23 }, () => subscribe(team)));
      const refusals = results.flatMap((each) => (each.status === 'rejected' ? [`${each.reason}`] : []));
      expect(refusals).toEqual(Array(23 - most).fill(expect.stringMatching(`422.*limit of ${most}`)));
    }
  });

  test('after a rotation both secrets sign, unless the old one is to stop at once', async () => {
    const { sender, subscribe } = stage();
    const team = await subscriber();
    const subscription = await subscribe(team);
    expect(await subscription.post('test')).toMatchObject({ ok: true, attempt: { response_status: 200 } });
    expect(JSON.parse(`${team.receipts[0]!.body}`)).toMatchObject({ type: 'webhook.ping', data: {} });
    const secrets = [subscription.made.secret];
    for (const at_once of [false, true]) {
      secrets.push((await subscription.post('rotate-secret', { at_once })).secret);
      await sender.send(created({ id: 1 }));
      await subscription.settled();
    }
    expect(team.receipts.map((receipt) => secrets.map((secret) => svixAccepts(secret, receipt)))).toEqual([
      [true, false, false],
      [true, true, false],
      [false, false, true],
    ]);
  });

  test('secrets are shown once, and are not in the store or the logs in clear', async () => {
    const { subscribe, deployment } = stage();
    const value = randomBytes(12).toString('hex');
    const { made, show } = await subscribe(await subscriber(), {
      auth_header: { name: 'authorization', value },
    });
    const { servers, dataDir, namespace, instances } = deployment;
    const stored = servers
      ? JSON.stringify(
          (await withDatabase(servers, (db) => db.query(`select * from ${namespace}.subscriptions`))).rows,
        )
      : readdirSync(dataDir)
          .filter((name) => name.startsWith('store'))
          .map((name) => readFileSync(join(dataDir, name), 'latin1'))
          .join();
    expect(stored.includes(made.id)).toBe(true);
    const everything = stored + JSON.stringify(await show()) + instances[0]!.output;
    expect([made.secret.slice(6), made.token, value].filter((secret) => everything.includes(secret))).toEqual(
      [],
    );
  });

  test("a team's token looks after its own subscription, and nothing else", async () => {
    const { subscribe, source, deployment } = stage();
    const team = await subscriber();
    const [own, other] = [await subscribe(team), await subscribe(team)];
    const api = own.api.withToken(own.made.token);
    const status = async (method: any, path: string, json?: object) =>
      (await api.call(method, path, { json })).status;
    for (const action of ['pause', 'resume', 'test', 'verify', 'rotate-secret', 'replay']) {
      expect(await status('POST', `${own.path}/${action}`)).toBeLessThan(300);
      expect(await status('POST', `${other.path}/${action}`)).toBe(403);
    }
    for (const path of ['', '/deliveries', '/replays']) {
      expect([await status('GET', own.path + path), await status('GET', other.path + path)]).toEqual([
        200, 403,
      ]);
    }
    expect([
      await status('PATCH', own.path, { url: team.url }),
      await status('DELETE', own.path),
      await status('POST', `${own.path}/rotate-token`),
      await status('POST', `${own.path}/replay`, { since: '2020-01-01' }),
      await status('GET', '/subscriptions'),
      await status('GET', '/subscriptions/export'),
      await status('GET', '/status'),
      await status('GET', `/events/${source}/${own.made.id}/deliveries`),
      (await api.withToken(deployment.readToken).call('GET', own.path)).status,
    ]).toEqual(Array(9).fill(403));

    const { token } = await own.post('rotate-token');
    expect(await status('GET', own.path)).toBe(401);
    await own.api.ok('DELETE', own.path);
    expect((await api.withToken(token).call('GET', own.path)).status).toBe(401);
    expect((await own.api.call('GET', own.path)).status).toBe(404);
  });

  test('a refused setting is a 422 that names the cause', async () => {
    const { deployment, source } = stage();
    const { url } = await subscriber();
    const cases: [object, RegExp][] = [
      [{ url: url.replace('//', '//user:password@') }, /credentials/],
      [{ url: url.replace('http', 'ftp') }, /https is required/],
      [{ url: 'hook' }, /whole URL/],
      [{ source: 'nowhere' }, /no source is called "nowhere"/],
      [{ event: ['note.*'] }, /"event" cannot be given/],
      [{ events: [] }, /events must be a list/],
      [{ events: ['*.created'] }, /events\[0\]/],
      [{ events: [{ type: '*', where: { a: {} } }] }, /where\.a/],
      [{ from: '2026-02-30' }, /from/],
      [{ from: '2999-01-01' }, /future/],
      [{ max_in_flight: 0 }, /max_in_flight/],
      [{ rate_per_second: true }, /rate_per_second/],
      [{ retry_schedule_seconds: [-1] }, /retry_schedule_seconds/],
      [{ auth_header: { name: 'Webhook-Id', value: 'x' } }, /auth_header/],
      [{ auth_header: { name: 'x', value: 'a\r\nb: c' } }, /auth_header/],
    ];
    for (const [fields, cause] of cases) {
      const json = { name: 'team', source, url, ...fields };
      const { status, body } = await deployment.api().call<any>('POST', '/subscriptions', { json });
      expect([status, body.detail]).toEqual([422, expect.stringMatching(cause)]);
    }
    expect(await deployment.api().list('/subscriptions', { source })).toEqual([]);
  });

  if (backend !== embedded) return;

  test("the guide's receiver is set up, tested and replayed to with the command line", async () => {
    const { deployment, source, sender } = stage();
    const cli = async (...args: string[]) => {
      const { code, stdout, stderr } = await deployment.cli(args);
      expect(code, stderr).toBe(0);
      return stdout;
    };
    const port = await freePort();
    const where = ['--name', 'search', '--source', source, '--url', `http://127.0.0.1:${port}/`];
    const made = JSON.parse(
      await cli('subscriptions', 'create', ...where, '--events', 'note.*', '--rate', '50', '--json'),
    );
    const env = { WEBHOOK_SECRET: made.secret, PORT: String(port) };
    const receiver = new Command([], { bin: join(ROOT, 'examples/receiver.mjs'), cwd: ROOT, env });
    onTestFinished(() => void receiver.child.kill());
    await waitFor('the receiver', () => receiver.stderr.includes('Listening'));

    expect(await cli('subscriptions', 'test', made.id)).toMatch(/^Passed: HTTP 204/);
    const event = created({ id: 1 });
    await sender.send(event);
    await new Handle(deployment.api(), made).settled();
    const replay = JSON.parse(await cli('replay', made.id, '--wait', '--json'));
    await waitFor('its output', () => receiver.stdout.includes(replay.id));
    expect(
      receiver.stdout
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line)),
    ).toMatchObject([
      { type: 'webhook.ping' },
      { id: event.id, replay: 'live' },
      { id: event.id, replay: replay.id },
    ]);
    expect(await cli('subscriptions', 'deliveries', made.id)).toMatch(
      /note\.created +delivered +1 .* HTTP 204/,
    );
    expect(await cli('subscriptions', 'update', made.id, '--unset', 'rate')).toMatch(/rate_per_second +-/);
    await cli('subscriptions', 'rotate-secret', made.id, '--at-once');
    expect(await deployment.cli(['subscriptions', 'test', made.id])).toMatchObject({
      code: 1,
      stderr: 'hooklog: search did not pass: HTTP 401\n',
    });
  });
});

test('subscriptions move to another installation with their secrets, tokens and backlog', async () => {
  const HOOKLOG_ENCRYPTION_KEY = randomBytes(32).toString('base64');
  const env = { ...ALLOW_LOOPBACK, HOOKLOG_ENCRYPTION_KEY };
  const [old, moved] = [ownDeployment(embedded, { env }), ownDeployment(backends.at(-1)!, { env })];
  const [, stranger] = await Promise.all([
    old.start(),
    moved.start(['api'], { env: { HOOKLOG_ENCRYPTION_KEY: randomBytes(32).toString('base64') } }),
  ]);
  const team = await subscriber();
  const before = await subscribe(old, 'notes', team.url, { auth_header: { name: 'x-key', value: 'k' } });
  const [done, owed, later] = notes(3);
  await old.sender().send(done!);
  await before.settled();
  await before.post('pause');
  await old.sender().send(owed!);
  const file = join(old.dir, 'subscriptions.json');
  expect((await old.cli(['subscriptions', 'export', file])).code).toBe(0);
  const text = readFileSync(file, 'utf8');
  expect(text).not.toContain(before.made.secret.slice(6));
  writeFileSync(file, `\ufeff${text.replaceAll('\n', '\r\n')}`);

  expect((await moved.cli(['subscriptions', 'import', file])).stderr).toMatch(
    /HOOKLOG_ENCRYPTION_KEY is not the key/,
  );
  await stranger.stop();
  await moved.start(['api', 'ingest', 'fanout']);
  await moved.sender().send(owed!);
  expect((await moved.cli(['subscriptions', 'import', file])).stdout).toBe(
    'Imported 1 subscription; 0 already here.\n',
  );
  expect(await moved.api().post('/subscriptions/import', JSON.parse(text))).toEqual({
    imported: 0,
    skipped: 1,
  });
  await moved.api().withToken(before.made.token).post(`${before.path}/resume`);
  await moved.sender().send(later!);
  await new Handle(moved.api(), before.made).settled();
  expect(team.ids).toEqual(idsOf([done!, owed!, later!]));
  expect(
    team.receipts.every((each) => svixAccepts(before.made.secret, each) && each.headers['x-key'] === 'k'),
  ).toBe(true);
});
