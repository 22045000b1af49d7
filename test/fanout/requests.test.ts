// What a subscription can change in its requests: transforms, batches, headers and signing.
import { Webhook } from 'standardwebhooks';
import { describe, expect, test } from 'vitest';
import { backends, embedded } from '../support/backends.js';
import { anynoteEvent, created, deleted, ready } from '../support/events.js';
import { newSecret } from '../support/signers.js';
import type { Receipt } from '../support/subscriber.js';
import { idsOf, notes, stages, subscriber } from './helpers.js';

const verified = (secret: string, { body, headers }: Receipt): any =>
  new Webhook(secret).verify(body, headers as Record<string, string>);

describe.each(backends)('requests, $name', (backend) => {
  const stage = stages(backend);

  test("a transform's result is what is signed and sent, and its preview is the same", async () => {
    const { sender, subscribe, source } = stage();
    const team = await subscriber();
    const transform = '{"title": $uppercase(data.title), "event": $event}';
    const subscription = await subscribe(team, { transform });
    const [event] = notes(1);
    await sender.send(event!);
    const [receipt] = await team.received(1);
    const headers = { 'content-type': 'application/json' };
    expect(verified(subscription.made.secret, receipt!)).toEqual({
      title: 'NOTE 1',
      event: {
        source,
        id: event!.id,
        type: 'note.created',
        key: 'note:1',
        receivedAt: expect.any(Number),
        headers,
      },
    });
    const preview = (json: object) =>
      subscription.api.call<any>('POST', '/transforms/preview', {
        json: { source, event_id: event!.id, transform, ...json },
      });
    expect((await preview({})).body).toEqual({ body: receipt!.body.toString(), error: null });
    expect((await preview({ transform: 'nothing' })).body).toEqual({
      body: null,
      error: expect.stringContaining('no result'),
    });
    expect([(await preview({ transform: '{' })).status, (await preview({ event_id: 'x' })).status]).toEqual([
      422, 404,
    ]);
    await sender.send(deleted([1]));
    expect((await preview({})).status).toBe(410);
  });

  test('a transform that fails makes a failed delivery that says why, which a retry sends once it is fixed', async () => {
    const { sender, subscribe } = stage();
    const team = await subscriber();
    const subscription = await subscribe(team, { transform: '$number(data.title)' });
    await sender.send(created({ id: 1, title: 'Private words' }), created({ id: 2, title: '7' }));
    const [failed] = await subscription.settled().then(() => subscription.deliveries({ status: 'failed' }));
    expect(failed!.reason).toMatch(/^the transform failed: Unable to cast value to a number: … \(D3030/);
    expect(await subscription.show()).toMatchObject({
      undelivered: 1,
      hold: null,
      last_error: failed!.reason,
    });
    await subscription.patch({ transform: 'data.title' });
    await subscription.post('retry');
    await subscription.settled();
    expect(team.receipts.map(({ body }) => body.toString())).toEqual(['7', '"Private words"']);
  });

  test('a batch is one signed list, which fills up in a backlog, waits for more when it is short, and is retried whole', async () => {
    const { sender, subscribe } = stage();
    const team = await subscriber(() => (team.receipts.length === 1 ? 500 : 200));
    const batch = { max_events: 100, max_wait_seconds: 1 };
    const subscription = await subscribe(team, { batch, paused: true, retry_schedule_seconds: [0.1] });
    const events = notes(600);
    await sender.deliver(events);
    await subscription.until('the backlog', ({ backlog }) => backlog === 600);
    await subscription.post('resume');
    const deliveries = await subscription.settled();
    const lists = team.receipts.splice(0).map((receipt) => verified(subscription.made.secret, receipt));
    expect(lists.map(({ length }) => length)).toEqual(Array(7).fill(100));
    expect(idsOf(lists.slice(1).flat())).toEqual(idsOf(events));
    expect(lists.flat()).toContainEqual({ id: events[0]!.id, type: 'note.created', body: events[0]!.body });
    expect(deliveries.filter(({ attempts }) => attempts.length === 2)).toHaveLength(100);

    team.behaviour = () => 200;
    await subscription.patch({ batch: { max_events: 4, max_wait_seconds: 300 } });
    const exact = '{"type":"x","id":12345678901234567890}';
    await sender.send(
      { id: 'exact', body: exact },
      { id: 'text', body: 'a=b' },
      { id: 'bytes', body: Buffer.of(0xff) },
    );
    await subscription.until('the three', ({ backlog }) => backlog === 3);
    await sender.send(...notes(1, 1000));
    const [{ body }] = (await team.received(1)) as [Receipt];
    expect(body.toString()).toContain(`{"id":"exact","type":"x","body":${exact}}`);
    expect(JSON.parse(body.toString())).toEqual(
      expect.arrayContaining([
        expect.objectContaining({ id: 'text', body: 'a=b' }),
        expect.objectContaining({ id: 'bytes', body_base64: '/w==' }),
      ]),
    );
  });

  test('text that is deleted while its transformed event waits in a batch does not leave', async () => {
    const { sender, subscribe } = stage();
    const team = await subscriber();
    const batch = { max_events: 3, max_wait_seconds: 300 };
    const subscription = await subscribe(team, {
      batch,
      transform: '$',
      events: ['note.created', 'note.ready'],
    });
    // Once this batch has gone, the transform's process is running, so the next two are transformed at once.
    await sender.send(...notes(3, 100));
    await subscription.settled();
    await sender.send(created({ id: 1, title: 'Private' }), ready('g', [{ id: 1, title: 'Private (1/1)' }]));
    await subscription.until('the two', ({ backlog }) => backlog === 2);
    await sender.send(deleted([1]));
    await subscription.api.drained(['fanout']);
    await sender.send(...notes(2, 10));
    const statuses = (await subscription.settled()).map(({ status }) => status);
    expect(statuses.filter((status) => status === 'skipped')).toHaveLength(1);
    expect(team.receipts.map(({ body }) => body.toString()).join()).not.toContain('Private');
  });
});

describe('settings', () => {
  const stage = stages(embedded);
  const refusalOf = (creating: Promise<unknown>) =>
    creating.then(
      () => 'accepted',
      (error: Error) => error.message,
    );

  test.each([
    ['loops for ever', '($f := function() { $f() }; $f())', /ran for more than 1 s/],
    ['recurses too deep', '($f := function($n) { 1 + $f($n) }; $f(1))', /nested more than/],
    ['gives too much', '$pad("", 2000000, "x")', /more than 1 MiB larger/],
    ['gives a function', '{"a": $sum}', /has a function/],
    ['divides by zero', '1 / 0', /not finite/],
  ])('a transform that %s fails with that reason', async (_, transform, reason) => {
    const { sender, subscribe } = stage();
    const subscription = await subscribe(await subscriber(), { transform });
    await sender.send(...notes(1));
    expect(await subscription.settled()).toMatchObject([
      { status: 'failed', reason: expect.stringMatching(reason) },
    ]);
  });

  test('the limit on depth does not catch a transform that is only wide', async () => {
    const { sender, subscribe } = stage();
    const team = await subscriber();
    const wide = Array.from({ length: 400 }, (_, n) => `"f${n}": $string(data.id + ${n})`).join();
    const transform = `{"wide": {${wide}}, "list": [1..2000].{"n": $ * 2}, "groups": [1..2000]{$string($): $count($)}}`;
    const subscription = await subscribe(team, { transform });
    await sender.send(...notes(1));
    expect(await subscription.settled()).toMatchObject([{ status: 'delivered', reason: null }]);
  });

  test('a regular expression that never ends is killed, and holds up no other subscription', async () => {
    const { sender, subscribe } = stage();
    const team = await subscriber();
    const transform = '$contains(data.title, /^(a+)+$/)';
    const stuck = [await subscribe(team, { transform }), await subscribe(team, { transform })];
    const quick = await subscribe(await subscriber(), { transform: 'data.id' });
    await sender.send(...[1, 2, 3].map((id) => created({ id, title: `${'a'.repeat(60)}!` })));
    await stuck[0]!.until('its first failure', ({ undelivered }) => undelivered > 0);
    await sender.deliver(notes(200, 10));
    await quick.settled();
    expect((await stuck[0]!.show()).backlog + (await stuck[1]!.show()).backlog).toBeGreaterThan(0);
    const [failed] = await stuck[0]!.deliveries({ status: 'failed' });
    expect(failed!.reason).toBe('the transform failed: its code ran for more than 2 s without returning');
    for (const each of stuck) await each.api.ok('DELETE', each.path);
  });

  test.each([
    [{ transform: '{"a": ' }, /transform is not valid JSONata/],
    [{ transform: '$uppercse(data.title)' }, /transform calls \$uppercse/],
    [{ transform: ' ' }, /transform must be/],
    [{ type: 'pull' }, /url is only for the type http/],
    [{ url: undefined }, /url is required/],
    [{ url: undefined, type: 'pull', batch: { max_events: 2 } }, /batch is only for the type http/],
    [{ url: undefined, type: 'kafka' }, /topic is required/],
    [{ url: undefined, type: 'kafka', topic: 'orders' }, /topic needs Kafka/],
    [{ expires_after_seconds: 5 }, /expires_after_seconds is only for the type pull/],
    [{ batch: { max_events: 2, max_wait: 1 } }, /batch/],
    [{ max_in_flight: 2000 }, /max_in_flight must be at most 1024/],
    [{ headers: { 'Webhook-Signature': 'x' } }, /headers cannot have Webhook-Signature/],
    [{ headers: { Host: 'x' } }, /headers cannot have Host/],
    [{ headers: { 'x-a': 'one\r\ntwo: 2' } }, /headers.x-a must be/],
    [{ headers: { 'x a': 'x' } }, /no header can have/],
    [{ secret: 'not base64!' }, /secret must be/],
    [{ events: [{ type: '*', headers: { 'x-unknown': 'a' } }] }, /does not keep/],
  ])('%j is refused by name', async (fields, message) => {
    const { subscribe } = shared();
    expect(await refusalOf(subscribe({ url: 'http://127.0.0.1:9/' }, fields))).toMatch(
      new RegExp(`422 .*${message.source}`),
    );
  });
  let refusing: ReturnType<typeof stage>;
  const shared = () => (refusing ??= stage());

  test('a transform may define functions, and a name is used once', async () => {
    const { subscribe } = shared();
    const fields = {
      type: 'pull',
      name: 'once',
      transform: '($twice := function($f, $x) { $f($f($x)) }; $twice($abs, 1) ~> $string())',
    };
    const [first, second] = [await subscribe({}, fields), await subscribe({}, { type: 'pull' })];
    expect(await refusalOf(subscribe({}, fields))).toMatch(/409 .*is taken/);
    expect(await refusalOf(second.patch({ name: 'once' }))).toMatch(/409 .*is taken/);
    expect(await first.api.list('/subscriptions', { name: 'once' })).toMatchObject([{ id: first.made.id }]);
  });

  test('headers are sent, credentials among them are never shown, and a new origin drops those', async () => {
    const { sender, subscribe } = stage();
    const [team, elsewhere] = [await subscriber(), await subscriber()];
    const secret = newSecret('notes');
    const credentials = {
      auth_header: { name: 'Authorization', value: 'Bearer 1234567890' },
      headers: { 'X-Team': 'search', 'X-Api-Key': 'key-1234567890' },
    };
    const subscription = await subscribe(team, { secret, ...credentials });
    const shown = { 'X-Team': 'search', 'X-Api-Key': null };
    expect(subscription.made).toMatchObject({ secret, headers: shown });
    await subscription.patch({ url: `${team.url}/moved`, headers: shown });
    await sender.send(...notes(1));
    const [receipt] = await team.received(1);
    const sent = { authorization: 'Bearer 1234567890', 'x-team': 'search', 'x-api-key': 'key-1234567890' };
    expect([receipt!.headers, verified(secret, receipt!).type]).toMatchObject([sent, 'note.created']);
    expect(JSON.stringify(await subscription.api.get('/subscriptions/export'))).not.toContain(
      'key-1234567890',
    );

    const moved = await subscription.patch({ url: elsewhere.url, headers: shown });
    expect([moved.auth_header, moved.headers]).toEqual([null, { 'X-Team': 'search' }]);
    await subscription.post('test');
    expect(JSON.stringify(elsewhere.receipts[0]!.headers)).not.toContain('1234567890');
    await subscription.patch({ url: team.url, ...credentials });
    await subscription.post('test');
    expect(team.receipts.at(-1)!.headers).toMatchObject(sent);
  });

  test('with standard signing, an id that is not ASCII is one that every library reads alike', async () => {
    const { sender, subscribe } = stage('anynote');
    const team = await subscriber(({ body }, response) => void response.end(body));
    const subscription = await subscribe(team, { signing: 'standard' });
    team.receipts.length = 0;
    await sender.send(anynoteEvent('page.created', { eventId: 'commande-é1' }));
    const [receipt] = await team.received(1);
    expect([receipt!.headers['webhook-id'], verified(subscription.made.secret, receipt!).id]).toEqual([
      'commande-%C3%A91',
      'commande-é1',
    ]);
  });

  test('a retry does not wait for its batch to fill', async () => {
    const { sender, subscribe } = stage();
    const team = await subscriber();
    const subscription = await subscribe(team, { batch: { max_events: 100, max_wait_seconds: 300 } });
    const events = notes(2);
    await sender.send(...events);
    await subscription.post(`deliveries/${events[1]!.id}/retry`);
    expect((await team.received(1))[0]!.body.toString()).toContain(events[1]!.id);
  });

  test('an export keeps the new settings, under a version that release 0.1.0 refuses', async () => {
    const { subscribe } = stage();
    const team = await subscriber();
    const fields = {
      ordered: true,
      transform: 'data',
      batch: { max_events: 5, max_wait_seconds: 2 },
      headers: { 'x-token': 'secret-1234567890' },
      signing: 'standard',
    };
    const [http, pulled] = [await subscribe(team, fields), await subscribe({}, { type: 'pull' })];
    const exported = await http.api.get<any>('/subscriptions/export');
    expect(exported.hooklog_subscriptions).toBe(2);
    const before = [await http.show(), await pulled.show()];
    for (const each of [http, pulled]) await each.api.ok('DELETE', each.path);
    expect(await http.api.post('/subscriptions/import', exported)).toMatchObject({ imported: 2 });
    expect([await http.show(), await pulled.show()]).toEqual(before);
    await http.post('test');
    expect([
      team.receipts[0]!.headers['x-token'],
      verified(http.made.secret, team.receipts[0]!),
    ]).toMatchObject(['secret-1234567890', [{ type: 'webhook.ping' }]]);
  });
});
