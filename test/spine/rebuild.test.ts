import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { NOTE_PROJECTIONS, type Changes } from '../support/api.js';
import { backends } from '../support/backends.js';
import { consumerGroup } from '../support/consumer-group.js';
import { Deployment, notesSources } from '../support/deployment.js';
import { created, minute, newEventId, ready, upload, type Note } from '../support/events.js';
import type { Instance } from '../support/instance.js';
import { underLoad } from '../support/load.js';
import { announcementsIn, readLog } from '../support/log.js';
import { referenceModel } from '../support/model.js';
import { repeatDuring, waitFor } from '../support/wait.js';
import { seededWorkload } from '../support/workload.js';

describe.each(backends)('a rebuild on $name', (backend) => {
  let deployment: Deployment;
  let consumers: Instance;
  const generations = async () =>
    (await deployment.api().status()).consumers
      .filter(({ name }) => NOTE_PROJECTIONS.includes(name))
      .map(({ generation }) => generation);

  beforeAll(async () => {
    const env = { HOOKLOG_KAFKA_SESSION_TIMEOUT_MS: '6000' };
    deployment = new Deployment({ servers: backend.servers, sources: notesSources(6), env });
    [consumers] = await Promise.all([
      deployment.start(NOTE_PROJECTIONS),
      deployment.start(['ingest', 'api']),
    ]);
  });
  afterAll(() => deployment.close());

  test('ends on an empty log, with empty partitions, and twice in a row, with the same state', async () => {
    const api = deployment.api('run0');
    await api.rebuild(NOTE_PROJECTIONS);
    const events = [...upload('file', 1, 2), ready('file', [1, 2])];
    await deployment.sender('run0').send(...events, { id: newEventId(), body: 'a dead letter' });
    await api.caughtUp();
    for (const generation of [3, 4]) {
      expect((await api.call('POST', '/projections/notes/rebuild')).status).toBe(202);
      await api.rebuild(['readiness', 'deletions']);
      await api.rebuilt(['notes']);
      expect(await generations()).toEqual([generation, generation, generation]);
      expect(await api.readModels()).toEqual(referenceModel(events));
      expect(await api.consumer('notes')).toMatchObject({ dead_letters: 1 });
    }
    await api.caughtUp();
    expect(announcementsIn(await readLog(deployment, 'run0'))).toHaveLength(1);
  });

  describe('of a log that takes many batches', () => {
    const history = [...seededWorkload({ seed: 2, count: 600, paddingBytes: 50_000 })];

    beforeAll(async () => {
      await deployment.sender('run1').deliver(history);
      await deployment.api().caughtUp();
    });

    test('never shows a polling reader an error, an empty result or an older state', async () => {
      const [api, sender] = [deployment.api('run2'), deployment.sender('run2')];
      let edition = 0;
      const publish = async () => {
        edition++;
        const note = created(
          { id: 1, title: String(edition), group_id: 'file' },
          { timestamp: minute(edition) },
        );
        await sender.send(note, ready('file', [edition]));
      };
      await publish();
      await api.caughtUp();
      let seen = [1, 1, 1];
      const read = async () => {
        const [listed] = await api.list<Note>('/notes');
        const now = [
          Number(listed!.title),
          Number((await api.note(1)).title),
          (await api.group('file')).ready,
        ];
        expect(
          now.filter((value, index) => !(value >= seen[index]!)),
          `after ${seen}`,
        ).toEqual([]);
        expect((await deployment.api('run1').get<Changes>('/deletions', { limit: 1 })).items).toHaveLength(1);
        seen = now;
      };
      const before = await generations();

      const rebuildTwice = async () => {
        await api.rebuild(NOTE_PROJECTIONS);
        await api.rebuild(NOTE_PROJECTIONS);
      };
      const writing = () => repeatDuring(rebuildTwice, () => publish().then(() => api.caughtUp()));
      await repeatDuring(writing, read);
      expect(seen).toEqual([edition, edition, edition]);
      expect(await generations()).toEqual(before.map((generation) => generation + 2));
    });

    test('goes on after a kill midway, and announces once a file whose last verdict came meanwhile', async () => {
      const [api, sender] = [deployment.api('run1'), deployment.sender('run3')];
      await sender.send(...upload('file', 1, 2), ready('file', [1]));
      await api.caughtUp();

      const progress = async () => (await api.consumer('readiness'))!.rebuild;
      const caught = await waitFor('a rebuild to be caught midway', async () => {
        for (const name of NOTE_PROJECTIONS) await api.post(`/projections/${name}/rebuild`);
        await waitFor('its first batch', async () => (await progress())?.done !== 0, { intervalMs: 1 });
        consumers.freeze();
        return (await progress()) ?? consumers.thaw();
      });
      await consumers.kill();
      expect(caught!.done).toBeLessThan(caught!.total);
      await sender.send(ready('file', [2]));
      await consumers.launch();
      await api.rebuilt(NOTE_PROJECTIONS);
      await api.caughtUp();

      expect(await api.consumer('readiness')).toMatchObject({ generation: caught!.generation });
      expect(await api.readModels()).toEqual(referenceModel(history));
      expect(announcementsIn(await readLog(deployment, 'run3'))).toMatchObject([{ type: 'group.ready' }]);
    });

    test("leaves a client of the changes feed with the true state, through two consumers' writes", async () => {
      await deployment.start(['notes']);
      if (backend.servers) await consumerGroup(deployment, 'notes').settledWith(2);
      const api = deployment.api('run4');
      const copy = new Map<number, Note | null>();
      let cursor: string | undefined;
      const follow = async () => {
        for (let more = true; more;) {
          const page = await api.get<Changes>('/notes/changes', { cursor, limit: 20 });
          for (const { id, note } of page.items) copy.set(id, note);
          [cursor, more] = [page.next_cursor, page.has_more];
        }
      };

      const write = async () => {
        const events = await underLoad(deployment.sender('run4'), async (acknowledged) => {
          await waitFor('traffic', () => acknowledged.length > 100);
          await api.rebuild(['notes']);
          // A rebuild starts the feed again, which would hide a skipped change if nothing came after it.
          const afterSwap = acknowledged.length;
          await waitFor('more traffic', () => acknowledged.length > afterSwap + 300);
        });
        await api.caughtUp();
        return referenceModel(events);
      };
      const { notes, deletions } = await repeatDuring(write, follow);
      const truth = [
        ...notes.map((note) => [note.id, note] as const),
        ...deletions.map(({ id }) => [id, null] as const),
      ];
      expect(copy).toEqual(new Map<number, Note | null>(truth));
    });
  });
});
