import { crc32 } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { anynoteEvent, bytesOf, created, deleted, ready, type Webhook } from '../support/events.js';
import type { Group } from '../support/model.js';
import { compareCounts, type CountRow } from './check/counts.js';
import { Recovery } from './check/evidence.js';
import type { Logged } from './check/log.js';
import { checkAnnouncements } from './check/models.js';
import { checkOrder, type Arrival, type OrderFaults } from './check/order.js';
import { checkReceipts } from './check/receipts.js';
import { CaughtUpCheck, StallCheck } from './check/status.js';
import { WallClock } from './clock.js';
import type { Fault } from './fault.js';
import { Findings } from './findings.js';
import { Random } from './random.js';
import { plan } from './schedule.js';
import { Timeline } from './timeline.js';

const kindsIn = ({ byKind }: Findings) => Object.keys(byKind);

describe('the check of deliveries', () => {
  const verdict = (first: string, second: string) =>
    ready(
      'file',
      [
        { id: 1, title: first },
        { id: 2, title: second },
      ],
      { eventId: 'verdict' },
    );
  const kept = created({ id: 1 }, { eventId: 'kept' });
  const gone = created({ id: 2 }, { eventId: 'gone' });
  const judged = verdict('Report (1/2)', 'Report (2/2)');
  const deletion = deleted([2], { eventId: 'deletion' });
  const comment = anynoteEvent('comment.created', { eventId: 'comment' });
  const notes = [kept, gone, judged, deletion];

  function logged(event: Webhook, source: string, type: string, creates?: number): [string, Logged] {
    const body = bytesOf(event);
    return [event.id, { source, type, creates, body, crc: crc32(body), key: event.id, dueAt: 0 }];
  }
  const log = {
    deletedNotes: new Set([2]),
    events: new Map([
      logged(kept, 'notes', 'note.created', 1),
      logged(gone, 'notes', 'note.created', 2),
      logged(judged, 'notes', 'note.ready'),
      logged(deletion, 'notes', 'note.deleted'),
      logged(comment, 'anynote', 'comment.created'),
    ]),
  };

  async function found(
    got: Webhook[],
    shown: Record<string, string> = {},
    source: 'notes' | 'anynote' = 'notes',
  ) {
    const findings = new Findings();
    const receipts = new Map(
      got.map((event) => [event.id, { at: 0, crc: crc32(bytesOf(event)), otherBody: bytesOf(event) }]),
    );
    await checkReceipts(
      { findings, recovery: new Recovery(new Timeline(), findings) },
      log,
      { name: 'a subscriber', output: 'deliveries', source, wants: () => true, receipts },
      {
        skipped: new Set(Object.keys(shown).filter((id) => shown[id] === 'skipped')),
        statusesOf: async (id) => [shown[id] ?? 'pending'],
      },
    );
    return kindsIn(findings);
  }
  const without = (event: Webhook) => notes.filter((each) => each !== event);
  const LACKS = 'a subscriber lacks an event';

  it("passes a subscriber that has its source's events", async () => {
    expect(await found(notes)).toEqual([]);
    expect(await found([comment], {}, 'anynote')).toEqual([]);
  });

  it("finds an event at another source's subscriber, also when it comes with no id", async () => {
    const misrouted = ["an event went to another source's subscriber"];
    expect(await found([...notes, comment])).toEqual(misrouted);
    expect(await found([comment, { ...kept, id: 'no id' }], {}, 'anynote')).toEqual(misrouted);
  });

  it('finds a delivery that is shown as delivered and never arrived', async () => {
    expect(await found(without(gone), { gone: 'delivered' })).toEqual([
      LACKS,
      'a delivery is shown as delivered, and never arrived',
    ]);
  });

  it("lets a deleted note's creation be absent only if it is shown as skipped", async () => {
    expect(await found(without(gone), { gone: 'skipped' })).toEqual([]);
    expect(await found(without(gone))).toEqual([LACKS]);
  });

  it.each([kept, judged, deletion])('does not let the event $id be skipped', async (event) => {
    expect(await found(without(event), { [event.id]: 'skipped' })).toEqual([
      'a delivery with no deleted text was skipped',
    ]);
  });

  it("lets a verdict lack a deleted note's title, and nothing else", async () => {
    const withTitles = (first: string, second: string) => found([...without(judged), verdict(first, second)]);
    expect(await withTitles('Report (1/2)', '(2/2)')).toEqual([]);
    expect(await withTitles('(1/2)', '(2/2)')).toEqual(['a subscriber got other bytes']);
    expect(await withTitles('Report (1/2)', '')).toEqual(['a subscriber got other bytes']);
  });
});

describe('the check of order', () => {
  const EARLY = 'an event arrived before an earlier one of its key was accepted';
  const OPEN = 'two events of a key were open at once';
  const AGAIN = 'an event arrived again after a later one of its key';

  const event = (key: string, partition: number | undefined, type = 'wanted') => ({
    source: 'notes',
    type,
    key,
    partition,
  });
  const events = new Map([
    ['a1', event('a', 0)],
    ['b1', event('b', 0)],
    ['unwanted', event('a', 0, 'other')],
    ['a2', event('a', 0)],
    ['a3', event('a', 0)],
    ['moved', event('a', 1)],
    ['in both', event('a', undefined)],
  ]);

  /** A request that is open for a tenth of a second. */
  function request(id: string, second: number, outcome: Arrival['outcome'] = 'accepted'): Arrival {
    return { id, at: 1000 * second, endedAt: 1000 * second + 100, outcome };
  }

  function found(arrivals: Arrival[], faults: Partial<OrderFaults> = {}): string[] {
    const findings = new Findings();
    const subscriber = {
      name: 'ordered',
      source: 'notes',
      wants: (type: string) => type === 'wanted',
      arrivals,
    };
    checkOrder({ findings, lostWrites: [], thaws: [], ...faults }, events, subscriber);
    return kindsIn(findings);
  }
  const inOrder = [request('a1', 1), request('a2', 2), request('a3', 3)];

  it('passes retries, a repeat of the latest event, and other keys in between', () => {
    const retried = [request('a1', 1, 'refused'), request('b1', 1), request('a1', 2), request('a1', 3)];
    expect(found([...retried, request('a2', 4)])).toEqual([]);
  });

  it('finds an event that passes one which has not come, was not accepted, or is still open', () => {
    expect(found([request('a2', 1), request('a1', 2)])).toEqual([EARLY]);
    expect(found([request('a1', 1, 'refused'), request('a2', 2)])).toEqual([EARLY]);
    expect(found([request('a1', 1, 'abandoned'), request('a2', 2)])).toEqual([EARLY]);
    expect(found([request('a1', 1), request('a2', 1.05)])).toEqual([EARLY, OPEN]);
  });

  it('lets no fault excuse that', () => {
    const faults = { thaws: [2000], lostWrites: [{ from: 0, to: 1500 }] };
    expect(found([request('a1', 1), request('a3', 2, 'abandoned'), request('a3', 3)], faults)).toEqual([
      EARLY,
    ]);
  });

  it('finds a duplicate beside an open request, and one after a later event', () => {
    expect(found([request('a1', 1), request('a1', 1.05)])).toEqual([OPEN]);
    expect(found([request('a1', 1), request('a1', 2), request('a2', 2.05)])).toEqual([OPEN]);
    expect(found([request('a1', 1), request('a2', 2, 'refused'), request('a1', 3)])).toEqual([AGAIN]);
  });

  it('knows no order across partitions, but still wants one request at a time', () => {
    expect(found([request('in both', 0), request('moved', 0.5), ...inOrder])).toEqual([]);
    expect(found([request('moved', 0.95), ...inOrder])).toEqual([OPEN]);
  });

  it('excuses a duplicate that its sender has given up on', () => {
    expect(found([...inOrder, request('a1', 3.05, 'abandoned')])).toEqual([]);
  });

  it('excuses one duplicate of a key, just after a worker has woken', () => {
    const faults = { thaws: [20_000] };
    expect(found([...inOrder, request('a1', 21)], faults)).toEqual([]);
    expect(found([request('a1', 1), request('a1', 21), request('a2', 21.05)], faults)).toEqual([]);
    expect(found([...inOrder, request('a1', 21), request('a2', 22)], faults)).toEqual([AGAIN]);
    expect(found([...inOrder, request('a1', 19)], faults)).toEqual([AGAIN]);
    expect(found([...inOrder, request('a1', 24)], faults)).toEqual([AGAIN]);
  });

  it('lets a store that has gone back repeat what it has lost, once and in order', () => {
    const after = (...more: Arrival[]) =>
      found([...inOrder, ...more], { lostWrites: [{ from: 2500, to: 5000 }] });
    expect(after(request('a2', 6), request('a3', 7))).toEqual([]);
    expect(after(request('a1', 6))).toEqual([AGAIN]);
    expect(after(request('a2', 4))).toEqual([AGAIN]);
    expect(after(request('a2', 6, 'refused'), request('a3', 7))).toEqual([EARLY]);
    expect(after(request('a2', 6), request('a3', 7), request('a2', 8))).toEqual([AGAIN]);
  });
});

describe('the check of `running`', () => {
  function found(at: (second: number) => { state?: 'waiting'; lag?: number; position?: number } | undefined) {
    const findings = new Findings();
    const check = new StallCheck(findings);
    for (let second = 0; second < 40; second++) {
      const seen = at(second);
      if (seen)
        check.see({ name: 'notes', state: 'running', lag: 5, ...seen }, String(seen.position), 1000 * second);
    }
    return kindsIn(findings);
  }

  it('finds a consumer with lag that stands still', () => {
    expect(found(() => ({}))).toEqual(['a stalled consumer was shown as running']);
  });

  it('passes one that is slow, idle, shown as waiting, or was not seen for a while', () => {
    expect(found((second) => ({ position: Math.floor(second / 25) }))).toEqual([]);
    expect(found(() => ({ lag: 0 }))).toEqual([]);
    expect(found((second) => (second > 15 ? { state: 'waiting' } : {}))).toEqual([]);
    expect(found((second) => (second > 10 && second < 20 ? undefined : {}))).toEqual([]);
  });
});

describe('the check of `caught_up`', () => {
  function found(acknowledgedAt: number, ...copies: [partition: number, offset: number][]) {
    const findings = new Findings();
    const check = new CaughtUpCheck([{ askedAt: 100, positions: { notes: { 0: 9, 1: 9 }, sink: { 0: 5 } } }]);
    copies.forEach(([partition, offset], n) =>
      check.see({ id: 'event', partition, offset, isFirstCopy: n === 0 }, acknowledgedAt),
    );
    check.report(findings);
    return kindsIn(findings);
  }

  it('finds an earlier event that one consumer had not handled', () => {
    expect(found(99, [0, 5])).toEqual(['caught_up was shown too soon']);
    expect(found(99, [1, 0])).toEqual(['caught_up was shown too soon']);
  });

  it('passes an event that came later, or of which one copy was handled', () => {
    expect(found(101, [0, 5])).toEqual([]);
    expect(found(99, [0, 4], [0, 7])).toEqual([]);
    expect(found(99, [1, 0], [0, 4])).toEqual([]);
  });
});

describe("the check of a user's totals", () => {
  const events = new Map([
    ['first-001', { type: 'paid', bytes: 10 }],
    ['second-001', { type: 'paid', bytes: 30 }],
  ]);
  const exact = { key: 'paid 001', events: 2, bytes: 40 };
  function found(version: number, ...rows: CountRow[]) {
    const findings = new Findings();
    compareCounts(findings, events, { rows, version });
    return kindsIn(findings);
  }

  it('passes exact totals', () => {
    expect(found(1, exact)).toEqual([]);
    expect(found(2, { ...exact, largest: 30 })).toEqual([]);
  });

  it.each([
    ['an event that was lost', [{ ...exact, events: 1, bytes: 30 }]],
    ['an event that was counted twice', [{ ...exact, events: 3, bytes: 50 }]],
    ['one event counted in the place of another', [{ ...exact, bytes: 20 }]],
    ['a missing row', []],
    ['a row too many', [exact, { ...exact, key: 'paid 002' }]],
    ['the rows of another version', [{ ...exact, largest: 30 }]],
  ])('finds %s', (_what, rows) => {
    expect(found(1, ...rows)).toEqual(['version 1 of counts differs from the reference']);
  });
});

it('lets an announcement repeat only across writes that the store has lost', () => {
  function found(...seconds: number[]) {
    const [findings, timeline] = [new Findings(), new Timeline()];
    timeline.lostWrites.push({ from: 100_000, to: 105_000 });
    const told = seconds.map((at) => ({ state: 'ready' as const, ready: 1, revision: at, at: 1000 * at }));
    const group = { group_id: 'file', state: 'ready', ready: 1 } as Group;
    checkAnnouncements({ findings, timeline }, { announcements: new Map([['file', told]]) }, group);
    return kindsIn(findings);
  }
  expect(found(102, 107)).toEqual([]);
  for (const seconds of [
    [50, 107],
    [102, 104],
    [102, 107, 108],
  ]) {
    expect(found(...seconds)).toEqual(['a group was announced twice']);
  }
});

it('reads a time that a stepped clock showed twice by when its event was handled', () => {
  const clock = new WallClock(
    () => false,
    () => undefined,
  );
  clock.step(-60_000);
  const now = Date.now();
  expect(clock.trueTime(now - 50_000, now - 49_000)).toBe(now - 50_000);
  expect(clock.trueTime(now - 50_000, now + 11_000)).toBe(now + 10_000);
});

it('plans every kind of fault, and those that come alone once and first', () => {
  const kind = (name: string, weight: number, alone = false): Fault => ({
    name,
    weight,
    alone,
    inject: async () => {},
  });
  const names = plan(
    [kind('a', 1, true), kind('b', 2), kind('c', 1, true), kind('d', 1)],
    11,
    new Random(1),
  ).map(({ fault }) => fault.name);
  expect(names.slice(0, 2)).toEqual(['a', 'c']);
  expect(names.slice(2).sort().join('')).toBe('bbbbbbddd');
});
