import { readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { ROOT } from '../infra/build.js';
import { startChild } from '../infra/child.js';
import { ownDeployment, scaledOut } from '../support/backends.js';
import { bytesOf, created } from '../support/events.js';
import { withDatabase } from '../support/servers.js';

test.skipIf(scaledOut.skip)("the docs' Kafka client keeps each event once", async () => {
  const hooklog = ownDeployment(scaledOut);
  const { servers, namespace, topic } = hooklog;
  await hooklog.start(['ingest']);
  await withDatabase(servers!, (db) => db.query(`create schema ${namespace}`));
  // One key, so that the last event is read last.
  const events = [1, 2, 3].map((id) => created({ id, group_id: 'g' }));
  await hooklog.sender().send(events[0]!, events[1]!, ...events);

  const [, code] = /```js\n([^]*?)```/.exec(readFileSync(`${ROOT}/docs/reading-the-topic.md`, 'utf8'))!;
  const env = {
    BROKERS: servers!.kafkaBrokers,
    TOPIC: topic,
    GROUP: `${namespace}.team`,
    DATABASE_URL: servers!.databaseUrl,
  };
  const reader = startChild(process.execPath, ['--input-type=module', '--eval', code!], {
    cwd: ROOT,
    env: { ...env, PGOPTIONS: `-c search_path=${namespace}` },
  });
  onTestFinished(async () => void (await reader.end('SIGKILL')));

  const bodies = async (): Promise<string[]> => {
    const { rows } = await withDatabase(servers!, (db) => db.query(`select body from ${namespace}.webhooks`));
    return rows.map(({ body }) => String(body)).sort();
  };
  await reader.until('the last event', async () => (await bodies()).includes(String(bytesOf(events[2]!))));
  expect(await bodies()).toEqual(events.map((event) => String(bytesOf(event))).sort());
});
