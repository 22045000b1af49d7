import { createHash, randomBytes } from 'node:crypto';
import { Readable } from 'node:stream';
import { setTimeout as delay } from 'node:timers/promises';
import { request } from 'undici';
import { describe, expect, test } from 'vitest';
import { backends, sharedDeployment } from '../support/backends.js';
import { notesSources } from '../support/deployment.js';
import { bytesOf, created, deleted, newEventId, ping, ready, type Webhook } from '../support/events.js';
import { readLog } from '../support/log.js';

const BODY_LIMIT = 5 * 1024 * 1024;

function noteOfSize(id: number, bytes: number): Webhook {
  const overhead = bytesOf(created({ id, content: '' })).length;
  return created({
    id,
    content: randomBytes(bytes)
      .toString('base64')
      .slice(0, bytes - overhead),
  });
}

describe.each(backends)('ingest on $name', (backend) => {
  const deployment = sharedDeployment(backend, { sources: { ...notesSources(6), anynote: 'anynote' } });

  /** The first record of each event, in the order of the events. */
  async function recordsOf(source: string, events: Webhook[]) {
    const log = await readLog(deployment(), source);
    return events.map(({ id }) => log.find((record) => record.id === id));
  }

  test('keeps a four-byte character that is split across two writes, chunked or not', async () => {
    const sender = deployment().sender('run0');
    const events = [1, 2].map((id) => created({ id, content: 'a 𝄞 clef' }));
    for (const [index, event] of events.entries()) {
      const bytes = bytesOf(event);
      const middle = bytes.indexOf('𝄞') + 2;
      const halves = async function* () {
        yield bytes.subarray(0, middle);
        // Only so that the halves leave in separate packets: nothing is waited for.
        await delay(20);
        yield bytes.subarray(middle);
      };
      const length = index === 0 ? { 'content-length': String(bytes.length) } : {};
      const headers = { ...sender.headersFor(event), ...length };
      const answer = await request(sender.url, { method: 'POST', headers, body: Readable.from(halves()) });
      await answer.body.dump();
      expect(answer.statusCode).toBe(200);
    }
    expect(await recordsOf('run0', events)).toMatchObject(events.map((event) => ({ body: bytesOf(event) })));
  });

  test('stores odd JSON and invalid UTF-8 byte for byte', async () => {
    const events = [
      '{ "type" :\t"note.renamed",   "data":{"size":1.0,"escape":"\\u001B"} }\r\n',
      Buffer.concat([
        Buffer.from('{"type":"note.renamed","data":"'),
        Buffer.from([0xff, 0xc3, 0x28, 0x22, 0x7d]),
      ]),
    ].map((body) => ({ id: newEventId(), body }));
    await deployment()
      .sender('run0')
      .send(...events);
    expect(await recordsOf('run0', events)).toMatchObject(events.map((event) => ({ body: bytesOf(event) })));
  });

  test('stores a signed body under any content type or none, and folds it', async () => {
    const types = [
      undefined,
      'text/plain',
      'application/x-www-form-urlencoded',
      'multipart/form-data',
      'nonsense',
      '',
    ];
    for (const [index, type] of types.entries()) {
      const answer = await deployment()
        .sender('run1')
        .post(created({ id: index + 1 }), { headers: { 'content-type': type } });
      expect(answer.status, `content type ${type}`).toBe(200);
    }
    await deployment().api().caughtUp();
    expect(await deployment().api('run1').list('/notes')).toHaveLength(types.length);
  });

  test('stores a signed body that is empty or not JSON, as a dead letter that holds up nothing', async () => {
    const bodies = ['', 'hello', '{"type":"note.created","data":{"id":', '{"type":"note.created","data":[]}'];
    const events = bodies.map((body) => ({ id: newEventId(), body }));
    await deployment()
      .sender('run2')
      .send(...events, created({ id: 1 }));
    const api = deployment().api('run2');
    await api.caughtUp();
    expect(await recordsOf('run2', events)).toMatchObject(events.map((event) => ({ body: bytesOf(event) })));
    const letters = (await api.deadLetters()).filter(({ consumer }) => consumer === 'notes');
    expect(letters.map(({ event_id }) => event_id).sort()).toEqual(events.map(({ id }) => id).sort());
    for (const { reason } of letters) expect(reason).toMatch(/\w+ \w+/);
    expect(await api.list('/notes')).toMatchObject([{ id: 1 }]);
  });

  test('names a body with no usable id by its SHA-256', async () => {
    const event = { id: '', body: '{"event":"page.created"}' };
    await deployment().sender('anynote').send(event);
    const [record] = await readLog(deployment(), 'anynote');
    expect(record?.id).toContain(createHash('sha256').update(event.body).digest('hex'));
  });

  test('takes one event id from two sources as two events, and again from one source as the same', async () => {
    const eventId = newEventId();
    await deployment()
      .sender('run3')
      .send(created({ id: 1, title: 'first' }, { eventId }));
    await deployment()
      .sender('run4')
      .send(created({ id: 1, title: 'other source' }, { eventId }));
    await deployment().api().caughtUp();
    await deployment()
      .sender('run3')
      .send(created({ id: 2, title: 'same id, new body' }, { eventId }));
    await deployment().api().caughtUp();
    expect(await deployment().api('run3').list('/notes')).toMatchObject([{ title: 'first' }]);
    expect(await deployment().api('run4').list('/notes')).toMatchObject([{ title: 'other source' }]);
  });

  test('keys a record by its group, else by its first note, and never by more than 256 bytes', async () => {
    const keyed = [created({ id: 5, group_id: 'grüße' }), ready('grüße', [5]), created({ id: 6 })];
    keyed.push(ready(undefined, [8, 7]), deleted([10, 9]));
    const others = [created({ id: 11, group_id: 'é'.repeat(129) }), ping({ eventId: 'x'.repeat(1000) })];
    await deployment()
      .sender('run0')
      .send(...keyed, ...others);
    const keys = (await recordsOf('run0', [...keyed, ...others])).map((record) => record!.key);
    expect(keys.slice(0, keyed.length)).toEqual(['grüße', 'grüße', 'note:6', 'note:8', 'note:10']);
    for (const key of keys) expect(Buffer.byteLength(key)).toBeLessThanOrEqual(256);
  });

  test('takes a trailing slash without a redirect, and answers 404 for an unknown source', async () => {
    const sender = deployment().sender('run0');
    expect((await sender.post(ping(), { path: '/webhooks/run0/' })).status).toBe(200);
    expect((await sender.post(ping(), { path: '/webhooks/elsewhere' })).status).toBe(404);
    expect((await sender.post(ping(), { path: '/webhooks/constructor' })).status).toBe(404);
  });

  test('stores one body at the limit among 50 small ones, and refuses a byte more', async () => {
    const sender = deployment().sender('run5');
    const events: Webhook[] = Array.from({ length: 50 }, (_, index) => created({ id: index + 1 }));
    events.splice(25, 0, noteOfSize(51, BODY_LIMIT));
    const answers = await Promise.all(events.map((event) => sender.post(event)));
    expect(answers.map(({ status }) => status)).toEqual(events.map(() => 200));
    expect((await sender.post(noteOfSize(52, BODY_LIMIT + 1))).status).toBe(413);
    await deployment().api().caughtUp();
    const notes = await deployment().api('run5').list<{ content: string }>('/notes');
    expect(notes).toHaveLength(51);
    expect(notes[50]!.content.length).toBeGreaterThan(BODY_LIMIT - 300);
  });
});
