import { beforeAll, describe, expect, test } from 'vitest';
import type { Page } from '../support/api.js';
import { backends, sharedDeployment } from '../support/backends.js';
import { anynoteEvent, bytesOf, created, deleted, ready, upload } from '../support/events.js';
import { readLog, trimLog } from '../support/log.js';
import { waitFor } from '../support/wait.js';

interface Listed {
  source: string;
  id: string;
  type: string;
  key: string;
  received_at: string;
  partition: number;
  offset: number;
  duplicates: number;
}

interface Tail extends Page<Listed> {
  next_cursor: string;
  has_more: boolean;
  lost: number;
}

const idsOf = (events: { id: string }[]) => events.map(({ id }) => id);

describe.each(backends)('history, $name', (backend) => {
  const hooklog = sharedDeployment(backend, {
    sources: { notes: 'notes', other: 'standard', anynote: 'anynote' },
  });
  const parts = upload('handbook', 1, 25);
  const twice = created({ id: 100 }, { eventId: 'msg/with space' });
  const rival = created({ id: 101 }, { eventId: twice.id });
  const odd = { id: 'odd', body: Buffer.from('<script>\xff\0</script>\r\n', 'latin1') };
  const escapes = { id: 'escapes', body: { type: '\x1b[2J\0' } };
  /** The first copies, newest first, worked out from the log itself. */
  let expected: Omit<Listed, 'duplicates'>[];

  beforeAll(async () => {
    const api = hooklog().api();
    await hooklog().sender().deliver(parts);
    await hooklog()
      .sender()
      .send(ready('handbook', [1, 2]), deleted([2]), twice);
    await hooklog().sender('anynote').send(anynoteEvent('page.created'));
    await hooklog().sender('other').send(parts[0]!, odd, escapes);
    await api.caughtUp();
    await hooklog().sender().send(twice, rival);
    await api.caughtUp();
    const records = (await readLog(hooklog())).sort(
      (a, b) => b.received_at - a.received_at || b.partition - a.partition || b.offset - a.offset,
    );
    expected = records
      .filter(
        (record) => records.findLast((r) => r.source === record.source && r.id === record.id) === record,
      )
      .map(({ source, id, type, key, received_at, partition, offset }) => {
        return { source, id, type, key, received_at: new Date(received_at).toISOString(), partition, offset };
      });
  });

  test.each<Record<string, string>>([
    {},
    { source: 'notes' },
    { type: 'note.created' },
    { type: '' },
    { source: 'other', type: 'note.created' },
    { key: 'handbook' },
    { key: 'handbook', source: 'notes', type: 'note.ready' },
    { id: parts[0]!.id },
  ])('pages through the events that match, in either order (%#)', async (filter) => {
    const wanted = expected.filter((event) =>
      Object.entries(filter).every(([name, value]) => event[name as 'id'] === value),
    );
    expect(wanted).not.toHaveLength(0);
    const api = hooklog().api();
    expect(await api.list('/events', { ...filter, limit: 4 })).toMatchObject(wanted);
    expect(await api.list('/events', { ...filter, limit: 1, order: 'oldest' })).toMatchObject(
      wanted.toReversed(),
    );
  });

  test('since is inclusive and until is exclusive', async () => {
    const [since, until] = [expected[20]!.received_at, expected[2]!.received_at];
    const within = expected.filter(({ received_at }) => received_at >= since && received_at < until);
    const api = hooklog().api();
    expect(await api.list('/events', { since, until, limit: 5 })).toMatchObject(within);
    expect(await api.list('/events', { since, until, source: 'notes', order: 'oldest' })).toMatchObject(
      within.filter(({ source }) => source === 'notes').reverse(),
    );
    expect(await api.list('/events', { until: '2020-01-01' })).toEqual([]);
  });

  test('bad times and cursors are refused, and so is the read token', async () => {
    const api = hooklog().api();
    for (const time of ['yesterday', '2026-02-31', '2026-02-29T10:00:00+02:00', '2026-04-31 00:00']) {
      for (const name of ['since', 'until']) {
        const { status, body } = await api.call<any>('GET', '/events', { query: { [name]: time } });
        expect([status, body.detail]).toEqual([
          400,
          expect.stringMatching(`^${name} must be a date that exists`),
        ]);
      }
    }
    expect(await api.list('/events', { until: '2024-02-29T23:59-05:00' })).toEqual([]);
    for (const path of ['/events', '/events/tail']) {
      expect((await api.call('GET', path, { query: { cursor: 'WyJ4Il0' } })).status).toBe(400);
    }
    for (const path of ['/events', '/events/tail', '/events/other/odd', '/events/other/odd/body']) {
      expect((await api.withToken(hooklog().readToken).call('GET', path)).status).toBe(403);
    }
  });

  test('an event shows its duplicates, and the bytes of one that differs', async () => {
    const api = hooklog().api();
    const path = `/events/notes/${encodeURIComponent(twice.id)}`;
    expect(await api.get(path)).toMatchObject({
      key: 'note:100',
      duplicates: 2,
      conflicts: 1,
      headers: { 'webhook-id': twice.id },
      copies: [
        { copy: 1, body_differs: false },
        { copy: 2, body_differs: true },
      ],
    });
    expect((await api.call('GET', `${path}/body`)).bytes).toEqual(bytesOf(twice));
    expect((await api.call('GET', `${path}/body`, { query: { copy: 2 } })).bytes).toEqual(bytesOf(rival));
    expect((await api.call('GET', `${path}/body`, { query: { copy: 3 } })).status).toBe(404);
    expect((await api.call('GET', '/events/notes/odd')).status).toBe(404);
  });

  test('a body comes back byte for byte, as a download that no browser runs', async () => {
    const { bytes, headers } = await hooklog().api().call('GET', '/events/other/odd/body');
    expect(bytes).toEqual(odd.body);
    expect(headers).toMatchObject({
      'content-type': 'application/octet-stream',
      'content-disposition': 'attachment',
      'x-content-type-options': 'nosniff',
      'content-security-policy': expect.stringContaining('sandbox'),
    });
  });

  test('`events` searches, shows one event and prints its body, and passes on no terminal escape', async () => {
    const run = (...args: string[]) => hooklog().cli(['events', ...args]);
    const [table, json, one, body, ambiguous] = await Promise.all([
      run('--source', 'other'),
      run('--key', 'handbook', '--since', '1h', '--limit', '3', '--json'),
      run(twice.id),
      run(twice.id, '--body'),
      run(parts[0]!.id),
    ]);
    expect(table.stdout).toContain('\\u001b[2J\\u0000');
    expect(JSON.parse(json.stdout).items).toMatchObject(
      expected.filter(({ key }) => key === 'handbook').slice(0, 3),
    );
    expect(one.stdout).toMatch(/Duplicates +2\n[^]*differs/);
    expect(body.stdout).toBe(bytesOf(twice).toString());
    expect(ambiguous).toMatchObject({ code: 1, stderr: expect.stringContaining('add --source') });
  });

  test('the tail gives every event once, within its limit', async () => {
    const seen: Listed[] = [];
    for (let cursor: string | undefined, more = true; more;) {
      const tail: Tail = await hooklog().api().get('/events/tail', { from: 'beginning', limit: 5, cursor });
      expect(tail.items.length).toBeLessThanOrEqual(5);
      seen.push(...tail.items);
      [cursor, more] = [tail.next_cursor, tail.has_more];
    }
    expect(idsOf(seen).sort()).toEqual(idsOf(expected).sort());
  });

  test('`tail` prints what comes after it began, without duplicates or other sources', async () => {
    const tail = await hooklog().spawn(['tail', '--source', 'notes', '--json']);
    await waitFor('the tail to begin', () => tail.stderr.includes('Following'));
    const news = Array.from({ length: 200 }, (_, n) => created({ id: 1000 + n }));
    await hooklog().sender('anynote').send(anynoteEvent('page.moved'));
    await hooklog()
      .sender()
      .deliver([twice, news[0]!, ...news]);
    const lines = () => tail.stdout.split('\n').slice(0, -1);
    await waitFor('every event to be printed', () => lines().length >= news.length);
    tail.child.kill('SIGINT');
    expect((await tail.finish()).code).toBe(0);
    expect(idsOf(lines().map((line) => JSON.parse(line))).sort()).toEqual(idsOf(news).sort());
  });

  test('a record that the log has lost is gone, and the tail says how many were', async () => {
    const api = hooklog().api();
    await api.caughtUp();
    const { partition, offset } = expected.find(({ id }) => id === 'odd')!;
    await trimLog(hooklog(), { partition, offset: offset + 1 });
    expect((await api.call('GET', '/events/other/odd/body')).status).toBe(410);
    expect(await api.get('/events/other/odd')).toMatchObject({ id: 'odd', headers: null });
    expect(await api.get('/events/tail', { from: 'beginning' })).toMatchObject({ lost: offset + 1 });
  });
});
