import { describe, expect, test } from 'vitest';
import { backends, embedded, ownDeployment, sharedDeployment } from '../support/backends.js';
import { created, deleted, ready } from '../support/events.js';
import { newSecret } from '../support/signers.js';
import { waitFor } from '../support/wait.js';
import { backdate } from './backdate.js';

const HOUR_MS = 3_600_000;
const sum = (counts: number[]) => counts.reduce((a, b) => a + b, 0);

describe('the admin port', () => {
  const deployment = sharedDeployment(embedded);
  const get = (path: string, accept = 'text/html') =>
    fetch(deployment().instances[0]!.adminUrl + path, { headers: { accept } });

  test.each(['/', '/uploads/notes/a.pdf', '/events/notes/a%2Fb'])(
    'serves the console at %s, under a strict policy',
    async (path) => {
      const answer = await get(path);
      expect(await answer.text()).toContain('<title>hooklog</title>');
      expect(answer.headers.get('cache-control')).toBe('no-store');
      const policy = answer.headers.get('content-security-policy');
      expect(policy).toMatch(/default-src 'none'.*script-src 'self';.*frame-ancestors 'none'/);
      expect(policy).not.toMatch(/unsafe|\*|data:/);
    },
  );

  test.each([
    ['/api/v1/nothing', 'text/html'],
    ['/api', 'text/html'],
    ['/assets/nothing.js', 'text/html'],
    ['/notes/1', 'application/json'],
  ])('answers %s, asked for as %s, with problem details', async (path, accept) => {
    const answer = await get(path, accept);
    expect([answer.status, answer.headers.get('content-type')]).toEqual([
      404,
      'application/problem+json; charset=utf-8',
    ]);
  });

  test('is named in the welcome', () => {
    const { output, adminUrl } = deployment().instances[0]!;
    expect(output).toMatch(new RegExp(`Console +${adminUrl} `));
  });
});

describe.each(backends)("the console's routes, with ingest in its own process: $name", (backend) => {
  test('count events once and rejections of every kind, and list uploads by title', async () => {
    const deployment = ownDeployment(backend, { env: { HOOKLOG_PUBLIC_URL: 'https://hooks.example.com/' } });
    const earlier = (hours: number) => Date.now() - hours * HOUR_MS;
    const part = (id: number, group_id: string, title: string, hours: number) =>
      created({ id, group_id, title }, { timestamp: new Date(earlier(hours)).toISOString() });
    await backdate(deployment, [
      { ...part(1, 'old', 'Old.pdf (1/3)', 3), source: 'notes', receivedAt: earlier(3) },
    ]);
    const [ingest] = await Promise.all([
      deployment.start(['ingest']),
      deployment.start(['api', 'notes', 'readiness', 'deletions']),
    ]);
    const [api, sender] = [deployment.api(), deployment.sender()];
    const twice = part(2, 'new', 'Secret (1/2)', 0.1);
    await sender.send(twice, twice, part(3, 'new', 'Minutes (1/2) (2/2, p.4–9)', 0.1), deleted([2]));
    await sender.send(part(4, 'middle', 'Scan (1/2)', 0.5), ready('middle', [4]));
    await sender.post(created({ id: 5 }), { secret: newSecret('notes') });
    for (const id of [6, 7]) await sender.post(created({ id }), { timestamp: 1 });
    await ingest.stop();
    await api.caughtUp();

    const activity = async (range: string) => (await api.get<any>('/activity', { range })).sources;
    const [anynote, notes] = await activity('1h');
    expect([sum(anynote.events), sum(notes.events), sum(notes.rejections)]).toEqual([0, 5, 3]);
    expect(notes.recent_causes).toEqual({ mismatch: 1, stale: 2 });
    expect(sum((await activity('6h'))[1].events)).toBe(6);

    // Discarding trims the quarantine's log, and a restart reads what is left of it.
    await api.ok('DELETE', '/rejected', { query: { source: 'notes' } });
    await deployment.instances.find((each) => each.runsService('api'))!.restart();
    await waitFor('the rejections', async () => sum((await activity('1h'))[1].rejections) === 3);

    expect((await api.list<any>('/uploads', { limit: 1 })).map(({ title, stuck }) => [title, stuck])).toEqual(
      [
        ['Minutes (1/2)', false],
        ['Scan', false],
        ['Old.pdf', true],
      ],
    );
    expect(await api.list('/uploads', { state: 'stuck' })).toMatchObject([{ group_id: 'old', missing: 2 }]);
    expect(await api.list('/uploads', { state: 'ready' })).toEqual([]);
    expect(await api.get('/upload-counts')).toEqual({
      pending: 3,
      stuck: 1,
      ready: 0,
      partial: 0,
      failed: 0,
      deleted: 0,
    });
    expect((await api.list<any>('/sources'))[1].url).toBe('https://hooks.example.com/webhooks/notes');
  });
});
