import { once } from 'node:events';
import { readdirSync, statSync } from 'node:fs';
import { request as httpRequest, type IncomingMessage } from 'node:http';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { describe, expect, onTestFinished, test } from 'vitest';
import { ROOT } from '../infra/build.js';
import { NOTE_PROJECTIONS } from '../support/api.js';
import { backends, embedded, ownDeployment } from '../support/backends.js';
import { bytesOf, created, newEventId, ready, upload } from '../support/events.js';
import { underLoad } from '../support/load.js';
import { announcementsIn, readLog } from '../support/log.js';
import { referenceModel } from '../support/model.js';
import { waitFor } from '../support/wait.js';

describe.each(backends)('on $name', (backend) => {
  test('a process a service, all started at once on an empty store, migrate it and do the job', async () => {
    const deployment = ownDeployment(backend);
    await Promise.all(['ingest', 'api', ...NOTE_PROJECTIONS].map((service) => deployment.start([service])));
    const events = [...upload('file', 1, 2), ready('file', [1, 2])];
    await deployment.sender().send(...events);
    await deployment.api().drained(NOTE_PROJECTIONS);
    expect(await deployment.api().readModels()).toEqual(referenceModel(events));
  });

  test('nothing acknowledged is lost to SIGTERM or SIGKILL under load, and SIGTERM exits 0', async () => {
    const deployment = ownDeployment(backend, { env: { HOOKLOG_KAFKA_SESSION_TIMEOUT_MS: '6000' } });
    const instance = await deployment.start();
    const events = await underLoad(deployment.sender(), async (acknowledged) => {
      const someTraffic = (from = acknowledged.length) =>
        waitFor('traffic', () => acknowledged.length > from + 80);
      await someTraffic();
      expect(await instance.stop()).toMatchObject({ code: 0 });
      await instance.launch();
      await someTraffic();
      await instance.kill();
      await instance.launch();
    });

    await deployment.api().caughtUp();
    const [model, log] = [referenceModel(events), await readLog(deployment)];
    expect(await deployment.api().readModels()).toEqual(model);
    for (const { group_id, state } of Object.values(model.groups)) {
      if (state === 'pending' || state === 'deleted') continue;
      expect(announcementsIn(log, group_id).at(-1)?.type, group_id).toBe(`group.${state}`);
    }
  });
});

test('the data folder and every file in it are closed to other users', async () => {
  const deployment = ownDeployment(embedded);
  await deployment.start();
  await deployment.sender().send(created({ id: 1 }));
  const names = ['.', ...readdirSync(deployment.dataDir)];
  expect(names).toEqual(expect.arrayContaining(['events.db', 'events.db-wal', 'store.db']));
  expect(names.filter((name) => statSync(join(deployment.dataDir, name)).mode & 0o077)).toEqual([]);
});

test('a request that is half received at SIGTERM is stored, or told to come again', async () => {
  const deployment = ownDeployment(embedded);
  const instance = await deployment.start();
  const [sender, event] = [deployment.sender(), created({ id: 1 })];
  const headers = { ...sender.headersFor(event), expect: '100-continue' };
  const request = httpRequest(sender.url, { method: 'POST', headers, agent: false });
  await once(request, 'continue');

  const stopping = instance.stop();
  const accepting = () =>
    fetch(`${instance.ingestUrl}/readyz`).then(
      ({ ok }) => ok,
      () => false,
    );
  await waitFor('the drain to begin', async () => !(await accepting()));
  const [response] = (await once(request.end(bytesOf(event)), 'response')) as [IncomingMessage];
  response.resume();

  expect(await stopping).toMatchObject({ code: 0 });
  const stored = (await readLog(deployment)).map(({ id }) => id);
  expect([
    [200, undefined, [event.id]],
    [503, expect.any(String), []],
  ]).toContainEqual([response.statusCode, response.headers['retry-after'], stored]);
});

test('an event refused with 503 while the embedded log is locked counts once when it comes again', async () => {
  const deployment = ownDeployment(embedded);
  await deployment.start();
  const [sender, event] = [deployment.sender(), { id: newEventId(), body: 'counted as a dead letter' }];
  const holder = new Database(join(deployment.dataDir, 'events.db'));
  onTestFinished(() => void holder.close());

  holder.exec('BEGIN IMMEDIATE');
  expect(await sender.post(event)).toMatchObject({
    status: 503,
    headers: { 'retry-after': expect.any(String) },
  });
  holder.exec('ROLLBACK');
  await sender.send(event, event);

  await deployment.api().caughtUp();
  expect(await deployment.api().consumer('notes')).toMatchObject({ dead_letters: 1 });
});

test("the sample upload leaves a real provider's notes alone", async () => {
  const deployment = ownDeployment(embedded);
  await deployment.start();
  const { stdout } = await deployment.cli(['send', 'notes', join(ROOT, 'examples/upload.jsonl')]);
  expect(stdout).toContain('4 events');
  await deployment.api().caughtUp();
  const ids = (await deployment.api().list<{ id: number }>('/notes')).map(({ id }) => id);
  expect(ids.filter((id) => id > 2e9)).toHaveLength(3);
  expect(await deployment.api().list('/groups')).toMatchObject([{ state: 'ready', ready: 3 }]);
});
