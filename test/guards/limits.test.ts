import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { backends, sharedDeployment } from '../support/backends.js';
import { Deployment } from '../support/deployment.js';
import { anynoteEvent, created, deleted, minute, newEventId, ready } from '../support/events.js';
import { waitFor } from '../support/wait.js';
import { heapCap, Line, MIB, peakMib } from './capped.js';

// These take up to 30 s to run out, so they are begun first and looked at last.
const slow = new Deployment({ env: heapCap(96) });
let lines: Record<string, Line>;
let trickle: NodeJS.Timeout;

beforeAll(async () => {
  const { adminUrl } = await slow.start(['ingest', 'api']);
  const [ingest, admin] = [slow.sender().url, `${adminUrl}/api/v1/rejected/retry`];
  lines = {
    silent: new Line(ingest),
    slowHeaders: new Line(ingest),
    slowBody: new Line(ingest),
    silentAtTheApi: new Line(admin),
    slowHeadersAtTheApi: new Line(admin),
  };
  const { slowHeaders, slowHeadersAtTheApi, slowBody } = lines;
  for (const line of [slowHeaders, slowHeadersAtTheApi]) void line!.write('POST / HTTP/1.1\r\nx-slow: ');
  void slowBody!.post({ 'content-length': 1000 });
  trickle = setInterval(
    () => [slowHeaders, slowHeadersAtTheApi, slowBody].forEach((line) => line!.write('x')),
    500,
  );
});

afterAll(async () => {
  clearInterval(trickle);
  for (const line of Object.values(lines)) line.socket.destroy();
  await slow.close();
});

describe.each(backends)('with heaps of 256 MiB, on $name', (backend) => {
  const deployment = sharedDeployment(backend, { env: heapCap(256) });
  const api = () => deployment().api();
  const range = (first: number, length: number) => Array.from({ length }, (_, n) => first + n);

  /** Each must be stored. Gives the reason of each one's dead letter, if it became one. */
  async function play(events: { id: string; body: object | string }[], source = 'notes') {
    await deployment()
      .sender(source)
      .send(...events);
    await api().caughtUp();
    const letters = await api().deadLetters();
    return events.map(({ id }) => letters.find(({ event_id }) => event_id === id)?.reason);
  }
  const withExtra = (id: number, extra: string) => ({
    id: newEventId(),
    body: `{"type":"note.created","timestamp":"${minute(0)}","data":{"id":${id}},"extra":${extra}}`,
  });
  const nested = (depth: number) => '['.repeat(depth) + ']'.repeat(depth);

  it('folds JSON 1,000 levels deep, and makes a dead letter of any deeper', async () => {
    const tooDeep = expect.stringContaining('deeper than 1000');
    const events = [999, 1000, 2_500_000].map((depth, n) => withExtra(n, nested(depth)));
    expect(await play(events)).toEqual([undefined, tooDeep, tooDeep]);
    expect(await api().note(0)).toMatchObject({ id: 0 });
  });

  it('folds a body at the size limit that is nothing but empty objects', async () => {
    expect(await play([withExtra(3, `[${'{},'.repeat(1_740_000)}{}]`)])).toEqual([undefined]);
    expect(await api().note(3)).toMatchObject({ id: 3 });
  });

  it('folds an event of 100,000 items, and makes a dead letter of a longer one', async () => {
    const events = [ready('huge', range(1e6, 100_000)), deleted(range(2e6, 100_001))];
    expect(await play(events)).toEqual([undefined, expect.stringContaining('more than 100000')]);
    expect(await api().group('huge')).toMatchObject({ ready: 100_000 });
  });

  it('serves group and page ids of 8,192 characters, and makes a dead letter of a longer one', async () => {
    const [longest, longer] = ['語'.repeat(8192), '語'.repeat(8193)];
    const reasons = [undefined, expect.stringContaining('longer than 8192')];
    expect(await play([longest, longer].map((group_id, n) => created({ id: 10 + n, group_id })))).toEqual(
      reasons,
    );
    expect(
      await play(
        [longest, longer].map((page) => anynoteEvent('page.created', { page })),
        'anynote',
      ),
    ).toEqual(reasons);
    expect(await api().group(longest)).toMatchObject({ pending: 1 });
    expect(await api().get(`/pages/${encodeURIComponent(longest)}`)).toMatchObject({ id: longest });
  });

  it('stores an event whose id or type is too long, under a bounded one', async () => {
    const body = { type: `long.${'t'.repeat(300)}` };
    await play([
      { id: 'i'.repeat(8192), body },
      { id: 'i'.repeat(8193), body },
    ]);
    const found = await api().list<any>('/events', { type: body.type.slice(0, 256), order: 'oldest' });
    expect(found.map(({ id }) => id)).toEqual(['i'.repeat(8192), expect.stringMatching(/^sha256:\w{64}$/)]);
  });

  it('gives pages of at most 1,000 items, and ends a page of large notes early', async () => {
    expect((await api().get<any>('/groups/huge/parts', { limit: 1000 })).items).toHaveLength(1000);
    expect((await api().call('GET', '/notes', { query: { limit: 1001 } })).status).toBe(400);
    await play(range(20, 4).map((id) => created({ id, group_id: 'large', content: 'x'.repeat(4.5 * MIB) })));
    const first = await api().get<any>('/notes/group/large');
    expect([first.items.length, typeof first.next_cursor]).toEqual([2, 'string']);
    expect(await api().list('/notes/group/large')).toHaveLength(4);
  });

  it('refuses an API request with over 1 MiB of body or 96 KiB of URL', async () => {
    const line = await Line.open(`${deployment().instances[0]!.adminUrl}/api/v1/rejected/retry`);
    const authorization = `Bearer ${deployment().adminToken}`;
    await line.post({ authorization, 'content-type': 'application/json', 'content-length': MIB + 1 });
    expect(await waitFor('an answer', () => line.status)).toBe(413);
    expect((await api().call('GET', `/groups/${'g'.repeat(97 * 1024)}`)).status).toBe(431);
  });

  it('has lost no thread, and has stayed under 1 GiB', async () => {
    const [instance] = deployment().instances;
    expect(instance!.output).not.toContain('crashed');
    expect(await peakMib(instance!)).toBeLessThan(1024);
  });
});

it('closes a connection that stays silent, or trickles its headers or its body', async () => {
  await waitFor('each to be closed', () => Object.values(lines).every(({ closed }) => closed));
  expect(Object.values(lines).map(({ status }) => status)).toEqual([408, 408, 408, 408, 408]);
  await slow.sender().send(created({ id: 1 }));
});
