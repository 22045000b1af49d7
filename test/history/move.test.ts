import { join } from 'node:path';
import { expect, test } from 'vitest';
import { subscribe, subscriber } from '../fanout/helpers.js';
import { embedded, ownDeployment, scaledOut } from '../support/backends.js';
import { created, ready, upload } from '../support/events.js';
import { readLog } from '../support/log.js';
import { signedHeaders } from '../support/signers.js';
import { ALLOW_LOOPBACK } from '../support/subscriber.js';

test.skipIf(scaledOut.skip)(
  'after a move to Kafka and PostgreSQL a subscriber keeps its secret, and gets history only by a replay',
  async () => {
    const team = await subscriber();
    const old = ownDeployment(embedded, { env: ALLOW_LOOPBACK });
    const running = await old.start();
    const subscription = await subscribe(old, 'notes', team.url, { name: 'team', events: ['*', 'group.*'] });
    const { id, secret } = subscription.made;
    const history = [...upload('handbook', 1, 2), ready('handbook', [1, 2])];
    await old.sender().send(...history);
    await old.api().caughtUp();
    expect(await subscription.settled()).toHaveLength(4);
    const shown = await old.cli(['events', history[0]!.id]);
    expect(shown.stdout).toMatch(/team +delivered +\S+ +200/);

    const [log, subscriptions] = [join(old.dir, 'log.jsonl'), join(old.dir, 'subscriptions.json')];
    const models = await old.api('notes').readModels();
    expect(await old.cli(['subscriptions', 'export', subscriptions])).toMatchObject({ code: 0 });
    await running.stop();
    expect(await old.cli(['export', log])).toMatchObject({ code: 0 });

    const { HOOKLOG_ENCRYPTION_KEY } = old.env;
    const moved = ownDeployment(scaledOut, { env: { ...ALLOW_LOOPBACK, HOOKLOG_ENCRYPTION_KEY } });
    await moved.start();
    const early = await subscribe(moved, 'notes', (await subscriber()).url, { events: ['*', 'group.*'] });
    expect(await moved.cli(['import', log])).toMatchObject({ code: 0 });
    expect(await moved.cli(['subscriptions', 'import', subscriptions])).toMatchObject({ code: 0 });
    expect(await early.settled()).toEqual([]);
    await moved.api().caughtUp();
    expect(await moved.api('notes').readModels()).toEqual(models);
    expect((await readLog(moved)).map(({ via }) => via)).toEqual(Array(4).fill('import'));

    const news = created({ id: 3 });
    await moved.sender().send(news);
    await moved.api().caughtUp();
    expect(await moved.api().list(`/subscriptions/${id}/deliveries`)).toMatchObject([{ event_id: news.id }]);
    const { headers, body } = (await team.received(5))[4]!;
    const timestamp = String(headers['webhook-timestamp']);
    expect(headers).toMatchObject(signedHeaders({ kind: 'notes', secret }, { id: news.id, body, timestamp }));

    await moved.api().post(`/subscriptions/${id}/replay`, { events: ['note.ready'] });
    expect((await team.received(6))[5]!.id).toBe(history[2]!.id);
  },
);
