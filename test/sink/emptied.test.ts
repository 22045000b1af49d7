import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { parseConfig } from '../../lib/config/config.js';
import { register } from '../../lib/consumer/generations.js';
import { startConsumer } from '../../lib/consumer/run.js';
import { ServiceContext } from '../../lib/service.js';
import { sinkConsumer } from '../../services/sink/consumer.js';
import { Flusher } from '../../services/sink/flusher.js';
import { Folder } from '../../services/sink/folder.js';
import { embedded, ownDeployment } from '../support/backends.js';
import { created } from '../support/events.js';
import { query, sunkEvents } from './parquet.js';

/** A real folder that is emptied just before the write that `emptiedAt` counts down to. */
class Doomed extends Folder {
  emptiedAt = Infinity;

  empty(): void {
    rmSync(this.name, { recursive: true });
  }

  override write(path: string, bytes: Uint8Array): Promise<void> {
    if (--this.emptiedAt === 0) this.empty();
    return super.write(path, bytes);
  }
}

test('a destination that is emptied at any step of a write, or at rest, is filled again with each event once', async () => {
  const hooklog = ownDeployment(embedded);
  await hooklog.start(['ingest', 'api']);
  const context = new ServiceContext(parseConfig(hooklog.env), pino({ level: 'silent' }));
  const runtime = await context.runtime();
  await register(runtime.store, sinkConsumer(false));
  const staging = await startConsumer(runtime, sinkConsumer(false));
  onTestFinished(() => staging.stop().then(() => context.close()));
  const lake = new Doomed(join(hooklog.dir, 'lake'));
  const flusher = new Flusher(runtime, lake, false);
  const sent: string[] = [];

  async function flush(): Promise<boolean> {
    await hooklog.api().drained(['sink']);
    return flusher.flush(Date.now());
  }
  async function send(): Promise<void> {
    const note = created({ id: sent.length });
    await hooklog.sender().send(note);
    sent.push(`notes ${note.id}`);
  }
  async function expectRefilled(): Promise<void> {
    await flush();
    while (await flush());
    expect(await sunkEvents(lake.name)).toEqual(sent.toSorted());
    expect(await query(lake.name, `from 'note_items/*/*/*.parquet'`)).toHaveLength(sent.length);
  }

  await send();
  await expectRefilled();
  // A file takes three writes: the count, and one for each dataset.
  for (const write of [1, 2, 3]) {
    await send();
    lake.emptiedAt = write;
    await expect(flush()).rejects.toThrow('was emptied');
    await expectRefilled();
  }
  lake.empty();
  await expectRefilled();
});
