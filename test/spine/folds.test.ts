import { randomBytes } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { backends, sharedDeployment } from '../support/backends.js';
import { notesSources } from '../support/deployment.js';
import {
  created,
  deleted,
  failed,
  minute,
  newEventId,
  ready,
  upload,
  type Webhook,
} from '../support/events.js';
import { announcementsIn, readLog } from '../support/log.js';
import type { Group } from '../support/model.js';

describe.each(backends)('the folds on $name', (backend) => {
  const deployment = sharedDeployment(backend, { sources: notesSources(24) });
  let used = 0;

  /** A source of its own. `play` has each of its steps folded before it sends the next. */
  function fresh() {
    const source = `run${used++}`;
    const api = deployment().api(source);
    const play = async (...steps: (Webhook | Webhook[])[]) => {
      for (const step of steps) {
        await deployment()
          .sender(source)
          .send(...[step].flat());
        await api.caughtUp();
      }
    };
    return { api, play, announced: async () => announcementsIn(await readLog(deployment(), source)) };
  }

  test.each([
    ['NUL', '\u0000'],
    ['a lone surrogate', '\ud83d'],
    ['backslashes and look-alikes of escapes', '\\u0000\\\u0001\ufffd\uffff"\'%'],
  ])('give back text with %s as it was sent, and fold its neighbours', async (_, odd) => {
    const { api, play, announced } = fresh();
    const text = `a${odd}z`;
    const note = created({
      id: 2,
      title: `${text} (1/1)`,
      summary: odd,
      content: text,
      origin: text,
      group_id: text,
    });
    const oddType = { id: newEventId(), body: { type: `note.${text}`, timestamp: minute(0), data: {} } };
    const twin = created({ id: 3, group_id: 'a\ufffdz' });
    await play([created({ id: 1 }), note, oddType, twin, ready(text, [2])]);
    expect(await api.list('/notes')).toEqual([
      expect.objectContaining({ id: 1 }),
      { ...note.body.data, status: 'ready' },
      twin.body.data,
    ]);
    expect(await api.list('/groups', { state: 'ready' })).toMatchObject([
      { group_id: text, ready: 1, expected: 1 },
    ]);
    expect(await announced()).toMatchObject([{ type: 'group.ready', data: { group_id: text } }]);
    expect(await api.deadLetters()).toEqual([]);
  });

  test('never bring back a note that was deleted before it was created', async () => {
    const { api, play } = fresh();
    await play(deleted([1]), upload('g', 1, 2));
    expect((await api.call('GET', '/notes/1')).status).toBe(410);
    expect(await api.list('/notes/group/g')).toMatchObject([{ id: 2 }]);
    expect(await api.group('g')).toMatchObject({ deleted: 1, pending: 1, expected: 2, missing: 0 });
  });

  test('let a verdict beat a later creation as pending, and show no note until it is created', async () => {
    const { api, play } = fresh();
    await play(ready('g', [1], { timestamp: minute(0) }));
    expect((await api.call('GET', '/notes/1')).status).toBe(404);
    await play(created({ id: 1, group_id: 'g' }, { timestamp: minute(5) }));
    expect(await api.note(1)).toMatchObject({ status: 'ready' });
    expect(await api.group('g')).toMatchObject({ state: 'ready' });
  });

  test.each([
    ['an hour later', '2026-03-14T11:00:00Z', 'ready'],
    ['at the same instant', '2026-03-14T05:00:00.000-05:00', 'ready'],
    ['earlier, though it sorts later as text', '2026-03-14T12:59:00+03:00', 'failed'],
  ])('weigh a failure that arrives last against a success stamped %s', async (_, timestamp, status) => {
    const { api, play } = fresh();
    await play(
      [...upload('g', 1, 1), ready('g', [1], { timestamp })],
      failed('g', [1], { timestamp: minute(60) }),
    );
    expect(await api.note(1)).toMatchObject({ status });
    expect(await api.group('g')).toMatchObject({ state: status });
  });

  test('keep the later of two creations, and on a tie the one with the larger event id', async () => {
    const { api, play } = fresh();
    await play(
      created({ id: 1, title: 'winner' }, { eventId: 'msg_b', timestamp: minute(1) }),
      created({ id: 1, title: 'older' }, { eventId: 'msg_c', timestamp: minute(0) }),
      created({ id: 1, title: 'smaller id' }, { eventId: 'msg_a', timestamp: minute(1) }),
    );
    expect(await api.note(1)).toMatchObject({ title: 'winner' });
  });

  test('hold a file of 77 parts pending while only two are seen, both ready', async () => {
    const { api, play, announced } = fresh();
    await play([...upload('g', 1, 77).slice(2, 4), ready('g', [3, 4])]);
    expect(await api.group('g')).toMatchObject({ state: 'pending', expected: 77, ready: 2, missing: 75 });
    expect(await announced()).toEqual([]);
  });

  test('read only a valid marker that ends the title', async () => {
    const { api, play } = fresh();
    const cases: [string, number | null, number | null][] = [
      ['Minutes (1/2) (3/77, p.47–53)', 3, 77],
      ['x (1/999999999)', 1, 999_999_999],
      ['One page (2/9, p.4)', 2, 9],
      ['Draft (1/2) final', null, null],
      ['Score (5/3)', null, null],
      ['Score (0/3)', null, null],
    ];
    await play(cases.map(([title], index) => created({ id: index + 1, title, group_id: `g${index}` })));
    for (const [index, [title, part, expected]] of cases.entries()) {
      expect(await api.list(`/groups/g${index}/parts`), title).toMatchObject([{ part }]);
      expect(await api.group(`g${index}`), title).toMatchObject({ expected, missing: (expected ?? 1) - 1 });
    }
  });

  test('take the total from a title in a verdict, with or without a group', async () => {
    const { api, play } = fresh();
    await play(
      [ready('a', [{ id: 1, title: 'A (1/3)' }]), ready(undefined, [{ id: 2, title: 'B (2/4)' }])],
      created({ id: 2, title: 'B', group_id: 'b' }),
    );
    expect(await api.group('a')).toMatchObject({ expected: 3, ready: 1, missing: 2 });
    expect(await api.group('b')).toMatchObject({ expected: 4, ready: 1, missing: 3 });
  });

  test('announce a file as failed again once its only ready part is deleted', async () => {
    const { play, announced } = fresh();
    await play(
      upload('g', 1, 2),
      failed('g', [1, 2]),
      ready('g', [1], { timestamp: minute(15) }),
      deleted([1]),
    );
    const announcements = await announced();
    expect(announcements.map(({ type }) => type)).toEqual(['group.failed', 'group.partial', 'group.failed']);
    expect(new Set(announcements.map(({ data }) => data.revision)).size).toBe(3);
  });

  test('announce a ready file again when more parts are ready, and for nothing else', async () => {
    const { play, announced } = fresh();
    await play(ready('g', [1]), ready('g', [2]), ready('g', [2]), deleted([1]));
    expect(await announced()).toMatchObject([{ data: { ready: 1 } }, { data: { ready: 2 } }]);
  });

  test('take a random group id and event id of 4 KB', async () => {
    const { api, play, announced } = fresh();
    const long = () => randomBytes(3072).toString('base64url');
    const group = long();
    const events = [
      created({ id: 1, group_id: group }, { eventId: long() }),
      ready(group, [1], { eventId: long() }),
    ];
    await play([...events, ...events, created({ id: 2 })]);
    expect(await api.list(`/notes/group/${group}`)).toMatchObject([
      { id: 1, status: 'ready', group_id: group },
    ]);
    expect(await api.group(group)).toMatchObject({ group_id: group, state: 'ready' });
    expect(await api.list('/notes')).toHaveLength(2);
    expect(await announced()).toMatchObject([{ data: { group_id: group } }]);
    expect(await api.deadLetters()).toEqual([]);
  });

  test('page through groups whose ids are long or need escaping in a URL', async () => {
    const { api, play } = fresh();
    const groups = ['a/b?c#d', '100% é', 'x'.repeat(8000), `${'x'.repeat(8000)}y`, '\u0000'];
    await play(groups.map((group_id, index) => created({ id: index + 1, group_id })));
    const listed = await api.list<Group>('/groups', { limit: 1 });
    expect(listed.map(({ group_id }) => group_id).sort()).toEqual(groups.toSorted());
    for (const group_id of groups.filter(({ length }) => length < 100)) {
      expect(await api.group(group_id)).toMatchObject({ group_id });
    }
  });

  test('apply one deletion to two groups and a single save, and keep its earliest time', async () => {
    const { api, play } = fresh();
    await play(
      [...upload('a', 1, 1), ...upload('b', 2, 2), created({ id: 4 }), ready('b', [3])],
      deleted([1, 2, 4], { timestamp: minute(30) }),
      deleted([4, 5], { timestamp: minute(20) }),
    );
    expect(await api.group('a')).toMatchObject({ state: 'deleted', deleted: 1 });
    expect(await api.group('b')).toMatchObject({ state: 'ready', deleted: 1, ready: 1 });
    expect(await api.list('/notes')).toMatchObject([{ id: 3 }]);
    expect(await api.list('/deletions')).toEqual([
      ...[1, 2].map((id) => ({ id, deleted_at: '2026-03-14T09:30:00.000Z' })),
      ...[4, 5].map((id) => ({ id, deleted_at: '2026-03-14T09:20:00.000Z' })),
    ]);
  });

  test('keep a note whose summary is null or missing', async () => {
    const { api, play } = fresh();
    await play([created({ id: 1, summary: null }), created({ id: 2, summary: undefined })]);
    expect(await api.list('/notes')).toMatchObject([{ summary: null }, { summary: null }]);
  });

  test('keep the largest safe id exact, and make a dead letter of a larger one', async () => {
    const { api, play } = fresh();
    const safe = created({ id: Number.MAX_SAFE_INTEGER });
    const unsafe = { id: newEventId(), body: JSON.stringify(safe.body).replaceAll('740991', '740993') };
    await play([safe, unsafe]);
    expect(await api.list('/notes')).toEqual([safe.body.data]);
    expect(await api.deadLetters()).toContainEqual(
      expect.objectContaining({ consumer: 'notes', event_id: unsafe.id }),
    );
  });
});
