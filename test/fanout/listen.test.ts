import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import { parse } from 'node:querystring';
import { buffer } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import { Webhook } from 'standardwebhooks';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Bookmark } from '../../services/cli/listen/bookmark.js';
import type { Subscription } from '../../services/fanout/index.js';
import { freePort } from '../infra/child.js';
import { Gateway } from '../providers/gateway.js';
import { rowOf } from '../providers/rows/index.js';
import { randomHex, signed } from '../providers/rows/row.js';
import { lacksSdks, sdk } from '../providers/sdk.js';
import { embedded } from '../support/backends.js';
import type { Deployment } from '../support/deployment.js';
import { waitFor } from '../support/wait.js';
import { Handle, notes, stages, subscriber } from './helpers.js';

async function listen(deployment: Deployment, source: string, url: string, ...options: string[]) {
  const command = await deployment.spawn(['listen', source, '--forward', url, ...options]);
  onTestFinished(async () => void (command.child.kill('SIGKILL'), await command.ended));
  const says = (text: string) => waitFor(text, () => command.stderr.includes(text), { timeoutMs: 30_000 });
  await says('Forwarding');
  const secret = await waitFor('the secret', () => /^Signing secret: (.+)$/m.exec(command.stdout)?.[1]);
  const subscriptions = () => deployment.api().list<Subscription>('/subscriptions', { source });
  const subscription = new Handle(deployment.api(), (await subscriptions())[0] as Handle['made']);
  return { command, secret, says, subscriptions, subscription };
}

/** A developer's server on a port that is known before it starts. */
async function serve(port: number, handle: (request: IncomingMessage, body: Buffer) => void) {
  const server = createServer(async (request, response) => {
    try {
      handle(request, await buffer(request));
    } catch {
      response.statusCode = 400;
    }
    response.end();
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  const close = () => void server.close().closeAllConnections();
  onTestFinished(close);
  return close;
}

describe('hooklog listen', () => {
  const stage = stages(embedded);

  test('forwards history, retries what is not accepted, and follows no redirect', async () => {
    const { deployment, source, sender } = stage();
    const elsewhere = await subscriber();
    const team = await subscriber((_, response) =>
      team.receipts.length > 1 ? 204 : void response.writeHead(307, { location: elsewhere.url }).end(),
    );
    const event = notes(1)[0]!;
    await sender.send(event);
    const options = ['--from', '1h', '--transform', '{"id": $event.id}'];
    const { command, secret, subscription } = await listen(deployment, source, team.url, ...options);
    expect(subscription.made).toMatchObject({
      type: 'pull',
      expires_after_seconds: 120,
      signed_url: team.url,
    });
    const { body, headers } = (await team.received(2))[1]!;
    expect(new Webhook(secret).verify(body, headers as Record<string, string>)).toEqual({ id: event.id });
    const [delivery] = await subscription.settled();
    expect(delivery!.attempts.map(({ error }) => error)).toEqual([
      'HTTP 307: redirects are not followed',
      null,
    ]);
    expect(command.stdout).toMatch(new RegExp(`Z  note.created  ${event.id}  HTTP 204  \\d+ ms\n$`));
    expect(elsewhere.receipts).toEqual([]);
  });

  test('keeps events in order while the server is down, and signs them when it is back', async () => {
    const { deployment, source, sender } = stage();
    const port = await freePort();
    const { command, says, subscription } = await listen(deployment, source, `http://127.0.0.1:${port}/`);
    const got: { id: unknown; signedAt: number }[] = [];
    const record = ({ headers }: IncomingMessage) =>
      got.push({ id: headers['webhook-id'], signedAt: Number(headers['webhook-timestamp']) });
    const events = notes(6);
    await says('Nothing listens');
    await sender.send(events[0]!);
    const close = await serve(port, record);
    await subscription.settled();

    close();
    await sender.send(...events.slice(1));
    await subscription.until('the pause', ({ status }) => status === 'paused');
    await setTimeout(2000);
    const backAt = Math.floor(Date.now() / 1000);
    await serve(port, record);
    const deliveries = await subscription.settled();
    expect(got.map(({ id }) => id)).toEqual(events.map(({ id }) => id));
    expect(Math.min(...got.slice(1).map(({ signedAt }) => signedAt))).toBeGreaterThanOrEqual(backAt);
    expect(deliveries.map(({ attempts }) => attempts.length)).toEqual([1, 2, 1, 1, 1, 1]);
    expect(command.stdout).toContain('ECONNREFUSED');
  });

  test('goes on after a restart of hooklog, and after its subscription has expired', async () => {
    const { deployment, source, sender } = stage();
    const team = await subscriber();
    const { command, secret, says, subscription, subscriptions } = await listen(deployment, source, team.url);
    const events = notes(3);
    await deployment.instances[0]!.restart();
    await sender.send(events[0]!);
    await subscription.settled();

    command.child.kill('SIGSTOP');
    await subscription.patch({ expires_after_seconds: 1 });
    await subscription.post('pause');
    await sender.send(events[1]!);
    await deployment.instances[0]!.restart();
    await waitFor('the expiry', async () => (await subscriptions()).length === 0);
    await sender.send(events[2]!);
    command.child.kill('SIGCONT');
    await says('goes on where it left off, with the same secret');
    await new Handle(deployment.api(), (await subscriptions())[0] as Handle['made']).settled();
    expect(team.ids).toEqual(events.map(({ id }) => id).sort());
    for (const { body, headers } of team.receipts)
      new Webhook(secret).verify(body, headers as Record<string, string>);
    expect(command.stdout.match(/Signing secret/g)).toHaveLength(1);
  });

  test.each(['SIGINT', 'SIGTERM', 'SIGHUP', 'a closed output'] as const)(
    'deletes its subscription at %s',
    async (end) => {
      const { deployment, source, sender } = stage();
      // The signals come while a request has no answer yet.
      const team = await subscriber(() => (end === 'a closed output' ? 200 : undefined));
      const { command, subscriptions } = await listen(deployment, source, team.url);
      if (end === 'a closed output') command.child.stdout!.destroy();
      await sender.send(...notes(1));
      await team.received(1);
      if (end !== 'a closed output') command.child.kill(end);
      expect(await command.finish(10_000)).toMatchObject({ code: 0 });
      expect(await subscriptions()).toEqual([]);
    },
  );

  test('leaves its subscription to expire after SIGKILL', async () => {
    const { deployment, source } = stage();
    const { command, subscription, subscriptions } = await listen(
      deployment,
      source,
      (await subscriber()).url,
    );
    command.child.kill('SIGKILL');
    await subscription.patch({ expires_after_seconds: 1 });
    await expect.poll(subscriptions, { timeout: 20_000 }).toEqual([]);
  });
});

describe.skipIf(lacksSdks)("hooklog listen, with a provider's own rules", () => {
  const secret = randomHex();
  const gateway = new Gateway(embedded, {
    stripe: { secret },
    twilio: { secret },
    mailgun: { secret },
    discord: { secret: '11'.repeat(32) },
  });

  /** The SDK's verdict on a forwarded request. */
  const verifiers: Record<
    string,
    (key: string, url: string, request: IncomingMessage, body: Buffer) => unknown
  > = {
    stripe: (key, _url, { headers }, body) =>
      sdk('stripe').webhooks.constructEvent(body, headers['stripe-signature'], key),
    twilio: (key, url, { headers }, body) =>
      body.toString().startsWith('{')
        ? sdk('twilio').validateRequestWithBody(key, headers['x-twilio-signature'], url, body.toString())
        : sdk('twilio').validateRequest(key, headers['x-twilio-signature'], url, parse(body.toString())),
  };

  test.each([
    ['stripe', 'JSON'],
    ['twilio', 'a form'],
    ['twilio', 'JSON with its digest in the query'],
  ])('the SDK of %s accepts %s, byte for byte', async (kind, form) => {
    const port = await freePort();
    const origin = `http://127.0.0.1:${port}`;
    const got: { body: string; isValid: boolean }[] = [];
    await serve(port, (request, body) => {
      const isValid = Boolean(verifiers[kind]!(listening.secret, origin + request.url, request, body));
      got.push({ body: body.toString(), isValid });
    });
    const listening = await listen(gateway.deployment, kind, `${origin}/hook?team=a`);
    const row = rowOf(kind);
    const url = gateway.urlOf(kind);
    let { body, headers = {} } = row.event(1, Date.now());
    if (form.endsWith('query')) {
      body = '{"MessageSid": "SM2"}';
      const search = `?bodySHA256=${sdk('twilio').getExpectedBodyHash(body)}`;
      headers = { 'x-twilio-signature': sdk('twilio').getExpectedTwilioSignature(secret, url + search, {}) };
      await gateway.send(kind, { search, headers, body });
    } else await gateway.send(kind, await signed(row, { url, headers, body }, secret, Date.now()));
    await expect.poll(() => got, { timeout: 20_000 }).toEqual([{ body, isValid: true }]);
  });

  test('shows the new public key when a subscription with a key pair is replaced', async () => {
    const { deployment } = gateway;
    const { command, says, subscription } = await listen(deployment, 'discord', (await subscriber()).url);
    await deployment.api().ok('DELETE', subscription.path);
    await says('with a new secret');
    await expect.poll(() => new Set(command.stdout.match(/^Signing secret: .+$/gm)).size).toBe(2);
  });

  test('deletes its subscription after an error', async () => {
    const { deployment } = gateway;
    const { url } = await subscriber();
    expect(await deployment.cli(['listen', 'mailgun', '--forward', url, '--transform', '$'])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('needs signing to be standard'),
    });
    expect(await deployment.api().list('/subscriptions', { source: 'mailgun' })).toEqual([]);
  });
});

test('a bookmark overlaps by a minute, never goes back, and passes over an accepted event once', () => {
  const bookmark = new Bookmark('2025-01-01T10:00:00.000Z');
  bookmark.accept('a');
  bookmark.advance('2025-01-01T10:00:30.000Z');
  expect(bookmark.from).toBe('2025-01-01T10:00:00.000Z');
  bookmark.advance('2025-01-01T11:00:00.000Z');
  expect(bookmark.from).toBe('2025-01-01T10:59:00.000Z');
  expect(bookmark.takeRepeat('a')).toBe(false);
  bookmark.rewind();
  expect(['a', 'a', 'b'].map((id) => bookmark.takeRepeat(id))).toEqual([true, false, false]);
});
