import { join } from 'node:path';
import { expect, test } from 'vitest';
import { embedded, ownDeployment } from '../support/backends.js';
import { created, ready } from '../support/events.js';
import { filesWritten, query } from './parquet.js';

test('a verdict on very many notes of a group with a very long id holds up no other event', async () => {
  const hooklog = ownDeployment(embedded, {
    env: { HOOKLOG_SINK_URL: 'lake', HOOKLOG_SINK_FLUSH_SECONDS: '1' },
  });
  const { adminUrl } = await hooklog.start(['ingest', 'api', 'sink']);
  const group = 'g'.repeat(8192);
  const items = Array.from({ length: 70_000 }, (_, id) => ({ id, title: '' }));
  await hooklog.sender().send(ready(group, items), created({ id: -1 }));
  await hooklog.api().drained(['sink']);
  await filesWritten(adminUrl);

  const rows = await query(
    join(hooklog.dir, 'lake'),
    `select type, strlen(group_id) as length, count(*), count(distinct note_id), count(distinct event_id)
     from 'note_items/*/*/*.parquet' group by all order by type`,
  );
  expect(rows.map(Object.values)).toEqual([
    ['note.created', null, '1', '1', '1'],
    ['note.ready', '8192', '70000', '70000', '1'],
  ]);
});
