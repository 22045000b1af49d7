import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { NOTE_PROJECTIONS } from '../support/api.js';
import { backends, ownDeployment } from '../support/backends.js';
import { consumerGroup } from '../support/consumer-group.js';
import { notesSources } from '../support/deployment.js';
import { announcementsIn, readLog, type StoredEvent } from '../support/log.js';
import { referenceCounts, referenceModel, type ReadModels } from '../support/model.js';
import { workloads } from '../support/workload.js';

const SEED = Number(process.env.SEED ?? 20260314);
const RUNS = Number(process.env.RUNS ?? 40);

function expectLastWordsToBeTrue(log: StoredEvent[], model: ReadModels) {
  for (const { group_id, state, ready } of Object.values(model.groups)) {
    if (state === 'pending' || state === 'deleted') continue;
    const last = announcementsIn(log, group_id).at(-1);
    expect(last?.type, `the last announcement of ${group_id}`).toBe(`group.${state}`);
    expect(last?.data.ready).toBeGreaterThanOrEqual(ready);
  }
}

describe.each(backends)('on $name', (backend) => {
  test(`shuffled and duplicated workloads fold to the reference model, live and rebuilt (seed ${SEED})`, async () => {
    const deployment = ownDeployment(backend, { sources: notesSources(RUNS) });
    await deployment.start();
    if (backend.servers) {
      await deployment.start(NOTE_PROJECTIONS);
      for (const name of NOTE_PROJECTIONS) await consumerGroup(deployment, name).settledWith(2);
    }

    const models = new Map<string, ReadModels>();
    async function expectCounts(source: string): Promise<void> {
      const states = Object.values(models.get(source)!.groups).map(({ state }) => state);
      expect(await deployment.api(source).get('/upload-counts')).toMatchObject(referenceCounts(states));
    }
    const foldsToTheModel = fc.asyncProperty(
      workloads,
      fc.constantFrom(1, 4, 32),
      async (events, concurrency) => {
        const source = `run${models.size}`;
        models.set(source, referenceModel(events));
        await deployment.sender(source).deliver(events, { concurrency });
        await deployment.api().caughtUp();
        expect(await deployment.api(source).readModels()).toEqual(models.get(source));
        await expectCounts(source);
      },
    );
    // A run uses up a source, so there are none to spare for shrinking.
    await fc.assert(foldsToTheModel, { seed: SEED, numRuns: RUNS, endOnFailure: true });
    const log = await readLog(deployment);

    expect(await deployment.cli(['rebuild', '--all'])).toMatchObject({ code: 0 });
    await deployment.api().caughtUp();
    for (const [source, model] of models) {
      expect(await deployment.api(source).readModels(), `${source} after the rebuild`).toEqual(model);
      await expectCounts(source);
      expectLastWordsToBeTrue(
        log.filter((record) => record.source === source),
        model,
      );
    }
    expect(await readLog(deployment), 'a rebuild appends nothing').toHaveLength(log.length);
    expect(await deployment.api().deadLetters()).toEqual([]);
  });
});
