import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import sql from 'sql-template-tag';
import { describe, expect, onTestFinished, test } from 'vitest';
import { subscriptionLines } from '../../services/cli/subscriptions/status-lines.js';
import type { Subscription } from '../../services/fanout/index.js';
import { ROOT } from '../infra/build.js';
import { embedded } from '../support/backends.js';
import { Command } from '../support/command.js';
import { created } from '../support/events.js';
import { newSecret } from '../support/signers.js';
import { Handle, idsOf, notes, stages, storeOf, subscriber } from './helpers.js';

const linesOf = (text: string): any[] =>
  text
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

describe('the subscription commands', () => {
  const nextStage = stages(embedded);

  function stage() {
    const staged = nextStage();
    const { deployment, source } = staged;
    const run = (...args: string[]) => deployment.cli(['subscriptions', ...args]);
    async function ok(...args: string[]) {
      const { code, stdout, stderr } = await run(...args);
      expect(code, stderr).toBe(0);
      return stdout;
    }
    const json = async (...args: string[]) => JSON.parse(await ok(...args, '--json'));
    const file = (name: string, text: string) => (writeFileSync(join(deployment.dir, name), text), name);
    const pulled = async (fields = {}) =>
      new Handle(
        deployment.api(),
        await deployment.api().post('/subscriptions', { name: source, source, type: 'pull', ...fields }),
      );
    return { ...staged, run, ok, json, file, pulled };
  }

  test('an event with the id .. is skipped alone', async () => {
    const { sender, subscribe, ok } = stage();
    const subscription = await subscribe(await subscriber(() => 400));
    await sender.send({ ...notes(1)[0]!, id: '..' }, ...notes(1, 2));
    await subscription.settled();
    await ok('skip', subscription.made.id, '..');
    expect(await subscription.deliveries({ status: 'skipped' })).toMatchObject([{ event_id: '..' }]);
  });

  test('set, change and unset every setting, from files as Windows saves them', async () => {
    const { deployment, source, sender, run, ok, json, file } = stage();
    const [team, moved] = [await subscriber(), await subscriber()];
    const secret = newSecret('notes');
    const rule = { type: 'note.*', where: { 'data.id': { gte: 2 } } };
    const made = await json(
      ...['create', '--name', 'search', '--source', source, '--url', team.url, '--paused', '--ordered'],
      ...['--secret-file', file('secret.txt', `\ufeff${secret}\r\n`), '--events', JSON.stringify(rule)],
      ...[
        '--transform-file',
        file('id.jsonata', '\ufeff{\r\n"id": $event.id}\r\n'),
        '--batch',
        '5',
        '--batch-wait',
        '0',
      ],
      ...['--header', 'x-team: a:b', '--header', 'x-api-key: hidden', '--auth-header', 'x-auth: hidden'],
    );
    expect(made).toMatchObject({
      secret,
      status: 'paused',
      ordered: true,
      events: [rule],
      transform: '{\n"id": $event.id}',
    });
    expect(await json('update', 'search', '--batch', '9', '--header', 'X-Team: c')).toMatchObject({
      ordered: true,
      batch: { max_events: 9, max_wait_seconds: 0 },
      headers: { 'X-Team': 'c', 'x-api-key': null },
    });

    const move = await run('update', 'search', '--url', moved.url, '--signing', 'standard', '--no-ordered');
    expect(move.stdout).toMatch(/^secret +whsec_.*Keep the secret now/ms);
    expect(move.stdout).toMatch(/^ordered +false/m);
    expect(move.stderr).toMatch(/new origin.* --auth-header 'x-auth: ...' --header 'x-api-key: ...'\n$/);
    expect(await json('update', 'search', '--unset', 'header', 'batch', 'transform', 'events')).toEqual(
      expect.objectContaining({ headers: {}, batch: null, transform: null, events: ['*'] }),
    );

    const event = created({ id: 1 });
    await sender.send(event);
    await deployment.api().caughtUp();
    expect(await ok('preview', source, event.id, '--transform-file', 'id.jsonata')).toBe(
      `{"id":"${event.id}"}\n`,
    );
    expect(await run('preview', source, event.id, '--transform', '$error("no price")')).toMatchObject({
      code: 1,
      stdout: '',
      stderr: expect.stringContaining('no price'),
    });
  });

  test('say what is wrong with their arguments', async () => {
    const { source, run, file, pulled } = stage();
    await pulled();
    const cases: [string[], string][] = [
      [['create', '--name', 'x', '--source', source], '--url is required'],
      [['update', source, '--secret-file', file('empty.txt', '\r\n')], 'empty.txt is empty'],
      [['update', source, '--batch-wait', '1'], '--batch-wait needs --batch'],
      [['update', source, '--rate', '1', '--unset', 'rate'], 'both set and unset'],
      [['skip', source], 'or --all'],
      [['show', 'nobody'], 'no subscription has the id or name "nobody"'],
    ];
    for (const [args, message] of cases)
      expect(await run(...args)).toMatchObject({ code: 1, stderr: expect.stringContaining(message) });
  });

  test('need the id with its own token, and where two have one name', async () => {
    const { deployment, source, run, pulled } = stage();
    const [{ made }, { made: twin }] = [await pulled(), await pulled({ name: 'twin' })];
    const env = { HOOKLOG_ADMIN_TOKEN: made.token };
    expect(await deployment.cli(['subscriptions', 'retry', made.id, '--wait'], { env })).toMatchObject({
      code: 0,
    });
    expect((await deployment.cli(['subscriptions', 'show', source], { env })).stderr).toContain(
      'give its id',
    );
    const store = await storeOf(deployment);
    await store.transaction((tx) =>
      tx.run(sql`update subscriptions set name = ${source} where id = ${twin.id}`),
    );
    expect((await run('delete', source)).stderr).toContain(`one of their ids: ${made.id}, ${twin.id}`);
  });

  test('take an operator from a failed subscriber to a healthy one', async () => {
    const { deployment, source, sender, subscribe, run, ok, json } = stage();
    const team = await subscriber(() => 500);
    const subscription = await subscribe(team, { name: 'billing', retry_schedule_seconds: [] });
    const events = notes(3);
    await sender.send(...events);
    await subscription.settled();

    const { stdout } = await deployment.cli(['status']);
    expect(stdout).toMatch(
      /^subscription billing: 3 events undelivered: HTTP 500\n.*hooklog subscriptions retry billing$/m,
    );
    expect(stdout).not.toContain('Caught up.');
    expect(await ok('list', '--source', source)).toMatch(/billing +\w+ +http +active +no +0 +3 +http:/);
    expect((await run('export', 'all.json')).stderr).toContain('billing has 3 undelivered events');
    expect(await run('retry', 'billing', '--wait')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('3 events still undelivered and 0 retrying (HTTP 500)'),
    });
    expect((await json('deliveries', 'billing', '--undelivered', '--since', '2h')).items).toHaveLength(3);
    expect(await ok('deliveries', 'billing', '--until', '2h')).toBe('No deliveries match.\n');

    team.behaviour = () => 200;
    team.receipts.length = 0;
    await ok('skip', 'billing', events[0]!.id);
    await ok('retry', 'billing', events[1]!.id, '--wait');
    expect(team.ids).toEqual([events[1]!.id]);
    await subscription.post('pause');
    expect(await run('retry', 'billing', '--wait')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('stopped waiting for billing: paused'),
    });
    await subscription.post('resume');
    await subscription.until('health', ({ healthy }) => healthy);
    expect(team.ids).toEqual(idsOf(events.slice(1)));
    expect((await deployment.cli(['replay', 'billing', '--since', '2h', '--dry-run'])).stdout).toContain(
      '3 events',
    );
  });

  test('wait for the attempt of an event that blocks its key', async () => {
    const { sender, subscribe, run, ok, json } = stage();
    const team = await subscriber(() => 500);
    const subscription = await subscribe(team, {
      name: 'ledger',
      ordered: true,
      retry_schedule_seconds: [3600, 3600, 3600],
    });
    const event = created({ id: 1 });
    await sender.send(event);
    await subscription.until('a blocked key', ({ blocked_keys }) => blocked_keys === 1);
    expect(await ok('blocked', 'ledger')).toMatch(new RegExp(`${event.id} +note.created +0 +1 +HTTP 500`));
    expect(await run('retry', 'ledger', '--wait')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('1 retrying'),
    });
    expect(team.receipts).toHaveLength(2);
    team.behaviour = () => 200;
    expect(await json('retry', 'ledger', '--wait')).toEqual({ count: 1, undelivered: 0, retrying: 0 });
  });

  test('do not wait for ever for a subscriber that is held', async () => {
    const { sender, subscribe, run } = stage();
    const subscription = await subscribe(await subscriber(() => 401));
    await sender.send(...notes(1));
    await subscription.until('a hold', ({ hold }) => hold);
    expect(await run('retry', subscription.made.id, '--wait')).toMatchObject({ code: 1 });
  });

  test('pull, ack, nack and write off', async () => {
    const { deployment, source, sender, run, ok, json, pulled } = stage();
    const subscription = await pulled({ retry_schedule_seconds: [] });
    const events = notes(3);
    await sender.send(...events);
    await deployment.api().drained(['fanout']);
    const [first, second] = linesOf(await ok('pull', source, '--max', '2', '--wait', '5', '--lease', '90'));
    expect(await ok('ack', source, first.receipt)).toBe('Acked 1 event.\n');
    const unknown = `${'a'.repeat(24)}.1`;
    expect(await run('nack', source, unknown, second.receipt, '--reason', 'no disk')).toMatchObject({
      code: 1,
      stdout: 'Gave back 1 event.\n',
      stderr: expect.stringContaining(`lease that has ended: ${unknown}`),
    });
    const [third] = linesOf(await ok('pull', source, '--ack'));
    expect([first, second, third].map(({ event_id }) => event_id).sort()).toEqual(idsOf(events));
    expect(await ok('deliveries', source, '--event', second.event_id)).toMatch(
      /failed, undelivered .* no disk/,
    );
    expect(await json('skip', source, '--all')).toEqual({ count: 1 });
    expect(await subscription.show()).toMatchObject({ healthy: true, backlog: 0 });
  });

  test('pull --ack acks nothing that it could not print', async () => {
    const { deployment, source, sender, pulled } = stage();
    const subscription = await pulled();
    const command = await deployment.spawn(['subscriptions', 'pull', source, '--wait', '30', '--ack']);
    command.child.stdout!.destroy();
    await sender.send(...notes(1));
    await command.finish();
    expect(await subscription.show()).toMatchObject({ backlog: 1, last_pull_at: expect.any(String) });
  });

  test('the example worker handles each event, and ends at a wrong token', async () => {
    const { deployment, sender, pulled } = stage();
    const subscription = await pulled();
    const { id, token } = subscription.made;
    const start = (SUBSCRIPTION_TOKEN: string) => {
      const env = { HOOKLOG_URL: deployment.instances[0]!.adminUrl, SUBSCRIPTION_ID: id, SUBSCRIPTION_TOKEN };
      const worker = new Command([], { bin: join(ROOT, 'examples/pull-worker.mjs'), cwd: ROOT, env });
      onTestFinished(() => void worker.child.kill());
      return worker;
    };
    const worker = start(token);
    const events = notes(12);
    await sender.send(...events);
    await subscription.settled();
    worker.child.kill();
    expect(
      linesOf((await worker.finish()).stdout)
        .map((line) => line.id)
        .sort(),
    ).toEqual(idsOf(events));
    expect(await start('wrong').finish()).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('HTTP 401'),
    });
  });
});

test.each<[Partial<Subscription>, RegExp]>([
  [{ healthy: true }, /^$/],
  [{ status: 'paused', backlog: 5 }, /^$/],
  [{ status: 'paused', config_file: 'removed' }, /^$/],
  [{ status: 'paused', undelivered: 2 }, /paused, 2 events undelivered\n.* resume a && .* retry a$/],
  [
    { status: 'paused', config_file: 'removed', backlog: 1 },
    /config file, with 1 event waiting\n.* delete a$/,
  ],
  [{ status: 'pending' }, /challenge\n.* verify a$/],
  [{ retrying: 1, blocked_keys: 1 }, /1 event retrying, 1 key blocked\n.* retry a$/],
  [{ hold: { reason: 'down', until: null, detail: '' } }, /held as down\n.* retry a$/],
  [{ type: 'pull', backlog: 2 }, /never pulled, with 2 events waiting\n.*Start its worker/],
  [{ name: 'a; b', undelivered: 1 }, /retry its-id$/],
])('what status says of a subscription with %j', (fields, expected) => {
  const counts = { backlog: 0, retrying: 0, undelivered: 0, blocked_keys: 0 };
  const usual = { id: 'its-id', name: 'a', status: 'active', healthy: false, last_error: null, ...counts };
  expect(subscriptionLines([{ ...usual, ...fields } as Subscription]).join('\n')).toMatch(expected);
});
