import { join } from 'node:path';
import Database from 'better-sqlite3';
import { pino } from 'pino';
import { expect, onTestFinished, test, vi } from 'vitest';
import { parseConfig } from '../../lib/config/config.js';
import { ServiceContext } from '../../lib/service.js';
import * as fanout from '../../services/fanout/index.js';
import { embedded, ownDeployment } from '../support/backends.js';
import { waitFor } from '../support/wait.js';
import { ofKey, subscribe } from './helpers.js';

// A subscription's log has millions of rows, nearly all delivered. This runs the real queries, and explains them.
test("no query of an incident or a pull reads a subscription's whole delivery log", async () => {
  const deployment = ownDeployment(embedded);
  await deployment.start(['ingest', 'api', 'fanout']);
  await deployment.sender().send(...ofKey('a', 3));
  const terms = { type: 'pull', from: 'beginning', retry_schedule_seconds: [] };
  const subscription = await subscribe(deployment, 'notes', undefined, terms);
  const { id } = subscription.made;
  await subscription.until('the backfill', ({ backlog }) => backlog === 3);

  const context = new ServiceContext(parseConfig(deployment.env), pino({ level: 'silent' }));
  onTestFinished(() => context.close());
  const runtime = await context.runtime();
  const { store } = runtime;
  const prepare = vi.spyOn(Database.prototype, 'prepare');
  onTestFinished(() => prepare.mockRestore());
  await new fanout.Subscriptions(runtime, context.config).update(id, { ordered: true });
  const pulls = new fanout.Pulls(runtime, context.config, new fanout.TransformPool(0));
  const request = { max: 10, wait_seconds: 0.2, lease_seconds: 60 };
  const pullAndFinish = (error: string | null) =>
    waitFor('a pull', async () => {
      const { items } = JSON.parse(String(await pulls.pull(id, request, new AbortController().signal)));
      return (
        await pulls.finish(
          id,
          items.map(({ receipt }: any) => receipt),
          error,
        )
      ).count;
    });
  await pullAndFinish('no');
  await fanout.showSubscription(store, id);
  await fanout.listBlockedKeys(store, id, { limit: 10 });
  await fanout.listDeliveries(store, id, { limit: 10, undelivered: true, since: '2026-01-01' });
  await fanout.listDeliveries(store, id, { limit: 10, event_id: 'a-1' });
  await fanout.retryAll(runtime, id, false);
  await pullAndFinish(null);
  await pullAndFinish('no');
  await fanout.retryEvent(runtime, id, 'a-0', false);
  await fanout.writeOffAll(store, id);
  await fanout.skipEvent(store, id, 'a-2');
  const replays = new fanout.Replays(runtime);
  await replays.cancel(id, (await replays.list(id, { limit: 10 })).items[0]!.id);

  const queries = [...new Set(prepare.mock.calls.map(([text]) => text))].filter((text) =>
    /\bdeliveries\b/.test(text),
  );
  const db = new Database(join(deployment.dataDir, 'store.db'), { readonly: true });
  onTestFinished(() => void db.close());
  const isWhole = ({ detail }: any) =>
    /^SCAN (deliveries|messages)|PRIMARY KEY \(subscription=\?\)$/.test(detail) &&
    !/delivery_queue|starts/.test(detail);
  const planOf = (text: string) =>
    db.prepare(`explain query plan ${text}`).all((text.match(/\?/g) ?? []).map(() => 1));
  expect(queries.length).toBeGreaterThan(20);
  expect(queries.filter((text) => planOf(text).some(isWhole))).toEqual([]);
});
