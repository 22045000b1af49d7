import { expect, it } from 'vitest';
import { embedded, ownDeployment } from '../support/backends.js';
import { seededWorkload } from '../support/workload.js';

it('starts every service of a thread before any consumer takes on its backlog', async () => {
  // The sink starts last, and cannot, since it has no destination.
  const deployment = ownDeployment(embedded);
  await deployment.start(['ingest', 'api']);
  await deployment.sender().deliver(seededWorkload({ seed: 1, count: 50 }));
  expect(await deployment.cli(['start', 'notes', 'fanout', 'sink'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('needs HOOKLOG_SINK_URL'),
  });
  expect(await deployment.api().consumer('notes')).toMatchObject({ lag: 50 });
});
