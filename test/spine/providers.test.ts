import { describe, expect, test } from 'vitest';
import { backends, sharedDeployment } from '../support/backends.js';
import {
  anynoteChallenge,
  anynoteEvent,
  anynoteId,
  bytesOf,
  created,
  deleted,
  failed,
  minute,
  newEventId,
  ping,
  ready,
  type Webhook,
} from '../support/events.js';
import { announcementsIn, readLog } from '../support/log.js';

const GROUP = '5d41c07be2a94c1d8f6a03b7e9c2d518';
const title = (part: number) => `Field manual (${part}/4, p.${part * 7 - 6}–${part * 7})`;
const items = (...parts: number[]) => parts.map((part) => ({ id: 700 + part, title: title(part) }));

describe.each(backends)('on $name', (backend) => {
  const deployment = sharedDeployment(backend, {
    sources: { notes: 'notes', anynote: 'anynote', billing: 'standard' },
  });
  const play = async (...events: Webhook[]) => {
    await deployment()
      .sender()
      .send(...events);
    await deployment().api().caughtUp();
  };

  describe('the notes provider, from a save to a deletion', () => {
    const api = () => deployment().api();
    const save = created({ id: 700, title: 'Où est le café?', content: 'Two lines,\nand a 🥐' });
    const parts = items(1, 2, 3, 4).map((item) => created({ ...item, group_id: GROUP }));

    test('a single save is ready at once, and in no group', async () => {
      await play(save);
      expect(await api().note(700)).toEqual(save.body.data);
      expect(await api().list('/groups')).toEqual([]);
    });

    test('the parts of an upload are readable while they are pending', async () => {
      await play(...parts);
      expect(await api().list(`/notes/group/${GROUP}`)).toEqual(parts.map(({ body }) => body.data));
      expect(await api().group(GROUP)).toMatchObject({
        state: 'pending',
        expected: 4,
        pending: 4,
        missing: 0,
      });
    });

    test('a verdict counts for its items, and its count is not the total', async () => {
      await play(ready(GROUP, items(1, 2)));
      expect(await api().list('/notes', { status: 'ready' })).toMatchObject([
        { id: 700 },
        { id: 701 },
        { id: 702 },
      ]);
      expect(await api().group(GROUP)).toMatchObject({ state: 'pending', expected: 4, ready: 2, pending: 2 });
    });

    test('failed parts stay readable, and make the file partial', async () => {
      await play(failed(GROUP, items(3, 4)));
      expect(await api().note(703)).toEqual({ ...parts[2]!.body.data, status: 'failed' });
      expect(await api().list('/groups', { state: 'partial' })).toMatchObject([
        { group_id: GROUP, failed: 2 },
      ]);
      expect(await api().list('/groups', { state: 'pending' })).toEqual([]);
    });

    test('a retry that succeeds makes the file ready, and each outcome was announced', async () => {
      await play(ready(GROUP, items(3, 4), { timestamp: minute(15) }));
      const log = await readLog(deployment(), 'notes');
      expect(announcementsIn(log)).toMatchObject([
        { type: 'group.partial', data: { group_id: GROUP, state: 'partial', ready: 2, failed: 2 } },
        { type: 'group.ready', data: { group_id: GROUP, state: 'ready', ready: 4, expected: 4 } },
      ]);
      expect(log.filter(({ via }) => via === 'derived').map(({ key }) => key)).toEqual([GROUP, GROUP]);
    });

    test('deleted parts are gone, and leave tombstones', async () => {
      await play(deleted([702, 701], { timestamp: '2026-03-14T11:00:05Z' }));
      expect((await api().call('GET', '/notes/701')).status).toBe(410);
      expect(await api().list('/deletions')).toEqual([
        { id: 701, deleted_at: '2026-03-14T11:00:05.000Z' },
        { id: 702, deleted_at: '2026-03-14T11:00:05.000Z' },
      ]);
      expect(await api().list(`/groups/${GROUP}/parts`)).toEqual([
        { id: 701, part: 1, status: 'deleted' },
        { id: 702, part: 2, status: 'deleted' },
        { id: 703, part: 3, status: 'ready' },
        { id: 704, part: 4, status: 'ready' },
      ]);
    });

    test('the connection test is stored and changes nothing', async () => {
      const [before, event] = [await api().readModels(), ping()];
      await play(event);
      expect(await api().readModels()).toEqual(before);
      expect(await readLog(deployment())).toContainEqual(
        expect.objectContaining({ id: event.id, type: 'webhook.ping', via: 'webhook' }),
      );
      expect(await api().deadLetters()).toEqual([]);
    });
  });

  describe('AnyNote', () => {
    test('its challenge is echoed as plain text, and is not an event', async () => {
      const challenge = 'q7Lm2Xc9Vb4Nz8Kd1Rf6Tg3Yh5Uj0Wps';
      const answer = await deployment().sender('anynote').post(anynoteChallenge(challenge));
      expect(answer).toMatchObject({ status: 200, text: challenge });
      expect(answer.headers['content-type']).toMatch(/^text\/plain/);
      expect(await readLog(deployment(), 'anynote')).toEqual([]);
    });

    test('a challenge under another secret is not echoed', async () => {
      const answer = await deployment()
        .sender('anynote')
        .post(anynoteChallenge('echo-me'), { secret: `whsec_${'a'.repeat(32)}` });
      expect(answer.status).toBe(401);
      expect(answer.text).not.toContain('echo-me');
    });

    test('every type is stored under its own id, keyed by its page', async () => {
      const [page, threadId] = [anynoteId(), anynoteId()];
      const form = { formId: anynoteId(), versionNumber: 2, rowId: anynoteId(), itemPageId: anynoteId() };
      const events = [
        anynoteEvent('page.created', { page }),
        anynoteEvent('page.created', { page, hints: { duplicatedFrom: null } }),
        anynoteEvent('page.content_updated', { page, actor: null }),
        anynoteEvent('page.properties_updated', { page, hints: { changed: ['icon', 'archivedAt'] } }),
        anynoteEvent('page.moved', { page, hints: { to: anynoteId() } }),
        anynoteEvent('page.moved', { page, hints: { scope: 'collection' } }),
        anynoteEvent('page.deleted', { page }),
        anynoteEvent('page.undeleted', { page }),
        anynoteEvent('comment.created', { page, hints: { threadId, commentId: anynoteId() } }),
        anynoteEvent('comment.resolved', { page, hints: { threadId, resolved: true } }),
        anynoteEvent('database.form.submitted', { page, hints: { ...form, submittedAt: minute(1) } }),
        anynoteEvent('page.invented_later', { page }),
      ];
      await deployment()
        .sender('anynote')
        .send(...events);
      await deployment().api().caughtUp();
      expect(await readLog(deployment(), 'anynote')).toMatchObject(
        events.map((event) => ({ id: event.id, type: event.body.event, key: page, body: bytesOf(event) })),
      );
      expect(await deployment().api().deadLetters()).toEqual([]);
    });

    test('the signed body decides what a request is, not the unsigned headers', async () => {
      const event = anynoteEvent('page.deleted');
      await deployment()
        .sender('anynote')
        .post(event, { headers: { 'x-anynote-event': 'verification' } });
      expect(await readLog(deployment(), 'anynote')).toContainEqual(
        expect.objectContaining({ id: event.id, type: 'page.deleted' }),
      );
    });
  });

  test('another Standard Webhooks sender is stored under either set of header names, and not folded', async () => {
    const sender = deployment().sender('billing');
    const [invoice, lookalike] = [{ id: newEventId(), body: { type: 'invoice.paid' } }, created({ id: 999 })];
    const svix = Object.entries(sender.headersFor(invoice)).flatMap(([name, value]) => [
      [name, undefined],
      [name.replace('webhook-', 'svix-'), value],
    ]);
    expect((await sender.post(invoice, { headers: Object.fromEntries(svix) })).status).toBe(200);
    await sender.send(lookalike);
    await deployment().api().caughtUp();
    const stored = await readLog(deployment(), 'billing');
    expect(stored.map(({ type }) => type).sort()).toEqual(['invoice.paid', 'note.created']);
    expect((await deployment().api().call('GET', '/notes/999')).status).toBe(404);
  });
});
