import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import Database from 'better-sqlite3';
import sql from 'sql-template-tag';
import { describe, expect, test } from 'vitest';
import { backends, embedded, ownDeployment } from '../support/backends.js';
import type { Deployment } from '../support/deployment.js';
import { withDatabase } from '../support/servers.js';
import { ALLOW_LOOPBACK } from '../support/subscriber.js';
import { waitFor } from '../support/wait.js';
import { idsOf, mailServer, notes, storeOf, subscribe, subscriber } from './helpers.js';

async function execute({ servers, namespace, dataDir }: Deployment, statement: string): Promise<void> {
  if (servers)
    return void (await withDatabase(servers, (db) =>
      db.query(`set search_path = ${namespace}; ${statement}`),
    ));
  new Database(join(dataDir, 'store.db')).exec(statement).close();
}

describe.each(backends)('fan-out under faults, $name', (backend) => {
  test('retries and a replay outlast restarts, a failing store, and a wrong encryption key', async () => {
    const deployment = ownDeployment(backend, { env: ALLOW_LOOPBACK });
    const [, worker] = await Promise.all([deployment.start(['ingest', 'api']), deployment.start(['fanout'])]);
    const sender = deployment.sender();
    const [history, events] = [notes(60), notes(5, 100)];
    await sender.deliver(history);
    const [broken, slow] = [await subscriber(() => 500), await subscriber()];
    const failing = await subscribe(deployment, 'notes', broken.url, { retry_schedule_seconds: [1, 1] });
    const replaying = await subscribe(deployment, 'notes', slow.url, {
      from: 'beginning',
      rate_per_second: 2,
    });
    await sender.deliver(events);
    await Promise.all([broken.received(5), slow.received(1)]);
    await worker.stop();

    const HOOKLOG_ENCRYPTION_KEY = deployment.env.HOOKLOG_ENCRYPTION_KEY;
    const sent = slow.receipts.length;
    await worker.launch({
      until: '/healthz',
      env: { HOOKLOG_ENCRYPTION_KEY: randomBytes(32).toString('base64') },
    });
    await waitFor('the error', async () =>
      /ENCRYPTION_KEY is not the key/.test(await (await fetch(`${worker.adminUrl}/readyz`)).text()),
    );
    expect(slow.receipts).toHaveLength(sent);
    await worker.restart({ HOOKLOG_ENCRYPTION_KEY });
    await replaying.patch({ rate_per_second: null });
    const attempts = Array(3).fill({ response_status: 500 });
    expect(await failing.settled()).toMatchObject(Array(5).fill({ status: 'failed', attempts }));
    expect(broken.receipts).toHaveLength(15);
    await replaying.settled();
    expect(slow.ids).toEqual(idsOf([...history, ...events]));

    // The table goes between the request and its answer, so the result cannot be written.
    await failing.post('pause');
    slow.behaviour = () => execute(deployment, 'alter table deliveries rename to away').then(() => 200);
    await sender.send(...notes(1, 200));
    await waitFor('the write to fail', () => worker.logs().some(({ task }) => task === 'results'));
    await execute(deployment, 'alter table away rename to deliveries');
    expect((await replaying.settled()).at(-1)).toMatchObject({
      status: 'delivered',
      attempts: [{ response_status: 200 }],
    });
    expect(slow.receipts).toHaveLength(66);
  });

  test('a worker that joins takes half of the backlogged subscriptions, within their limits', async () => {
    const deployment = ownDeployment(backend, { env: ALLOW_LOOPBACK });
    await deployment.start(['ingest', 'api', 'fanout']);
    const store = await storeOf(deployment);
    const shares = async () => {
      const rows = await store.all<{ held: number }>(
        sql`select count(*) as held from subscriptions where owner is not null group by owner`,
      );
      return rows.map(({ held }) => held).join(' and ');
    };
    let answerMs = 500;
    const teams = await Promise.all([1, 2, 3, 4].map(() => subscriber(() => delay(answerMs, 200))));
    const subscriptions = await Promise.all(
      teams.map(({ url }) => subscribe(deployment, 'notes', url, { max_in_flight: 2 })),
    );
    const events = notes(300);
    await deployment.sender().deliver(events);
    await waitFor('one worker to hold all', async () => (await shares()) === '4');

    const second = await deployment.start(['fanout']);
    await waitFor('even shares', async () => (await shares()) === '2 and 2');
    answerMs = 0;
    await Promise.all(subscriptions.map((each) => each.settled()));
    for (const team of teams) expect([team.mostOpen, team.ids]).toEqual([2, idsOf(events)]);
    const metrics = await second.metrics();
    expect(metrics).toMatch(/^hooklog_delivery_attempts_total\{.*result="delivered".*\} [1-9]/m);
  });

  test('two workers keep the limits, send one notice, and take over from one that is frozen', async () => {
    const { url, mails } = await mailServer();
    const env = { ...ALLOW_LOOPBACK, HOOKLOG_SMTP_URL: url, HOOKLOG_ALERT_EMAIL: 'ops@example.com' };
    const deployment = ownDeployment(backend, { env });
    const [, first] = await Promise.all([deployment.start(['ingest', 'api']), deployment.start(['fanout'])]);
    const sender = deployment.sender();
    let wake = () => {};
    const woken = new Promise<number>((resolve) => (wake = () => resolve(400)));
    const held = await subscriber(() => woken);
    const contested = await subscribe(deployment, 'notes', held.url, {
      events: ['note.created'],
      timeout_seconds: 300,
      max_in_flight: 3,
    });
    const events = notes(10);
    await sender.deliver(events);
    await held.received(3);
    await deployment.api().drained(['fanout']);
    await deployment.start(['fanout']);
    expect(held.receipts).toHaveLength(3);

    // SQLite cannot evict a writer, so a frozen process that held the file would stop the other too.
    if (backend === embedded) await first.kill();
    else first.freeze();
    held.behaviour = () => 200;
    await waitFor('the takeover', () => held.receipts.length >= 13, { timeoutMs: 30_000 });
    await contested.until('no backlog', ({ backlog }) => backlog === 0);
    wake();
    if (backend === embedded) await first.launch();
    else first.thaw();
    await contested.post('pause');

    const [narrow, paced, refusing] = [
      await subscriber(() => delay(10, 200)),
      await subscriber(),
      await subscriber(() => 410),
    ];
    const subscriptions = [
      await subscribe(deployment, 'notes', narrow.url, { max_in_flight: 2 }),
      await subscribe(deployment, 'notes', paced.url, { rate_per_second: 40 }),
      await subscribe(deployment, 'notes', refusing.url, { name: 'billing\r\nBcc: x@example.com' }),
    ];
    await sender.deliver(notes(60, 100));
    const logs = await Promise.all(subscriptions.map((each) => each.settled()));
    expect([narrow.receipts.length, paced.receipts.length]).toEqual([60, 60]);
    expect(narrow.mostOpen).toBeLessThanOrEqual(2);
    const starts = logs[1]!.map(({ attempts }) => Date.parse(attempts[0]!.at));
    expect(Math.max(...starts) - Math.min(...starts)).toBeGreaterThanOrEqual(58 * 25);

    // The stale owner's three refusals were never recorded, and it sent nothing more.
    const once = { status: 'delivered', attempts: [{ response_status: 200 }] };
    expect((await contested.deliveries()).slice(0, 10)).toMatchObject(Array(10).fill(once));
    expect(held.receipts).toHaveLength(13);
    await waitFor('the notice', () => mails.length > 0);
    await Promise.all(deployment.instances.map((instance) => instance.stop()));
    expect(mails).toEqual([expect.stringContaining('Last error: HTTP 410')]);
    expect(mails[0]).not.toMatch(/^Bcc:/m);
  });
});
