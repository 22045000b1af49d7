import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { describe, expect, it } from 'vitest';
import { embedded, ownDeployment } from '../support/backends.js';
import type { Deployment } from '../support/deployment.js';
import { referenceModel } from '../support/model.js';
import { waitFor } from '../support/wait.js';
import { seededWorkload } from '../support/workload.js';

const events = [...seededWorkload({ seed: 5, count: 120 })];

/** Copies the files of a running hooklog as docs/operations.md says to, with more events before each. */
async function restoredFrom(files: string[]): Promise<Deployment> {
  const [live, restored] = [ownDeployment(embedded), ownDeployment(embedded)];
  await live.start();
  mkdirSync(restored.dataDir);
  for (const [index, file] of files.entries()) {
    await live.sender().deliver(events.slice(60 * index, 60 * (index + 1)));
    await live.api().caughtUp();
    const source = new Database(join(live.dataDir, file), { readonly: true });
    source.prepare('vacuum into ?').run(join(restored.dataDir, file));
    source.close();
  }
  await restored.start([], { until: '/healthz' });
  return restored;
}

describe('a backup of a running embedded hooklog', () => {
  it('catches up with its log when the store was copied first', async () => {
    const api = (await restoredFrom(['store.db', 'events.db'])).api('notes');
    await api.caughtUp();
    expect(await api.readModels()).toEqual(referenceModel(events));
  });

  it('stops at a gap when the log was copied first', async () => {
    const api = (await restoredFrom(['events.db', 'store.db'])).api();
    await waitFor('the gap', async () => (await api.consumer('notes'))?.state === 'gap');
    expect((await api.consumer('notes'))?.problem).toContain('recreated or restored');
  });
});
