import { beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { clock } from '../../lib/clock.js';
import { withAttempt } from '../../services/fanout/attempts.js';
import { FlowControl } from '../../services/fanout/delivery/flow-control.js';
import { holdOf, NO_HOLD } from '../../services/fanout/hold.js';
import { deferralOf, requestedWaitMs, type Attempt } from '../../services/fanout/policy.js';
import type { StoredAttempt } from '../../services/fanout/tables.js';

const START = Date.UTC(2026, 5);
let [now, wallOffset] = [0, START];

beforeEach(() => {
  [now, wallOffset] = [0, START];
  vi.spyOn(clock, 'monotonic').mockImplementation(() => now);
  vi.spyOn(clock, 'wall').mockImplementation(() => now + wallOffset);
  return () => void vi.restoreAllMocks();
});

const attempt = (status: number | null, retryAfter?: string): Attempt => ({
  at: clock.wall(),
  latencyMs: 0,
  status,
  text: '',
  error: status === null ? 'connection refused' : null,
  blocked: false,
  retryAfter,
});
const flowOf = (stored = {}) =>
  new FlowControl({ kind: 'notes', confirmed: 1, last_success_at: null, ...NO_HOLD, ...stored });
const answer = (flow: FlowControl, status: number | null, retryAfter?: string) =>
  flow.observe(attempt(status, retryAfter), flow.phase, []);

test('which failures are deferred', () => {
  const answers = [[null], [401], [403], [404], [410], [429], [429, '1'], [503, '1'], [500, '1'], [429, 'x']];
  const deferrals = (kind: string, confirmed: boolean) =>
    answers
      .map(([status, retryAfter]: any) => attempt(status, retryAfter))
      .map((each) => deferralOf({ kind, confirmed, lastSuccessAt: 0 }, each, [])?.[0] ?? '-')
      .join('');
  expect([deferrals('notes', false), deferrals('notes', true)]).toEqual(['uuu---tt--', '------tt--']);
  expect([deferrals('standard', true), deferrals('unknown', true)]).toEqual(['----g-tt--', '----g-tt--']);
});

test('Retry-After is seconds or a date, and asks for a second at least and three hours at most', () => {
  const dates = [START + 5000, START - 5000].map((at) => new Date(at).toUTCString());
  expect(
    ['7', '2.5', '0', '9'.repeat(400), ...dates, '-1', ''].map((text) => requestedWaitMs(attempt(429, text))),
  ).toEqual([7000, 2500, 1000, 10_800_000, 5000, 1000, 0, 0]);
});

test("each of HTTP's three date formats is read as GMT", () => {
  vi.stubEnv('TZ', 'Asia/Tokyo');
  onTestFinished(() => void vi.unstubAllEnvs());
  const dates = [
    'Tue, 05 Jan 2027 08:00:07 GMT',
    'Tuesday, 05-Jan-27 08:00:07 GMT',
    'Tue Jan  5 08:00:07 2027',
  ];
  const at = Date.UTC(2027, 0, 5, 8);
  expect(dates.map((date) => requestedWaitMs({ ...attempt(429, date), at, latencyMs: 0 }))).toEqual([
    7000, 7000, 7000,
  ]);
});

test('an event that alone is refused again and again goes back to its own schedule', () => {
  let earlier: StoredAttempt[] = [[1, 500, 0, '', 'HTTP 500']];
  for (let at = 2; at <= 20; at++) earlier = withAttempt(earlier, [at, 503, 0, '', 'HTTP 503', true]);
  expect(earlier.map(([at]) => at)).toEqual([1, 16, 17, 18, 19, 20]);
  const after = (lastSuccessAt: number) =>
    deferralOf({ kind: 'notes', confirmed: true, lastSuccessAt }, attempt(503, '1'), earlier);
  expect([after(10), after(19)]).toEqual(['throttled', undefined]);
});

describe('a URL that has never answered 2xx', () => {
  test('is probed every two seconds at first and once a minute in the end, until a 2xx', () => {
    const flow = flowOf({ confirmed: 0 });
    const waits = [];
    for (; now < 2 * 3_600_000; now += flow.waitMs(now)) {
      expect(answer(flow, 401)).toBe('unconfirmed');
      waits.push(Math.round(flow.waitMs(now) / 1000));
    }
    expect([waits.slice(0, 5), waits.at(-1)]).toEqual([[2, 2, 2, 2, 2], 60]);
    expect([answer(flow, 502), flow.phase.probing]).toEqual([undefined, true]);
    answer(flow, 200);
    expect([flow.phase, flow.waitMs(now), flow.state]).toEqual([
      { confirmed: true, probing: false },
      0,
      NO_HOLD,
    ]);
    expect(answer(flow, 401)).toBeUndefined();
  });

  test('costs no attempt for a request that was under way at the first 2xx', () => {
    const flow = flowOf({ confirmed: 0 });
    answer(flow, 200);
    expect([flow.observe(attempt(401), 'unconfirmed', []), flow.waitMs(now)]).toEqual(['unconfirmed', 0]);
  });
});

describe('a subscriber that sends Retry-After', () => {
  test('gets nothing for that long, then less than it took, then all there is, from any worker', () => {
    const first = flowOf();
    answer(first, 429, '2');
    for (let count = 0; count < 20; count++) answer(first, 200);
    now += 500;
    const { state } = first;
    expect(holdOf(state, clock.wall())).toMatchObject({ until: new Date(START + 2000).toISOString() });
    const second = flowOf(state);
    // Neither depends on the wall clock from here on.
    wallOffset -= 40_000;
    for (const flow of [first, second]) {
      expect(flow.waitMs(now)).toBe(1500);
      expect([2000, 6000, 18_000].map((at) => flow.rateLimit(at))).toEqual([8, 16, Infinity]);
    }
    expect(holdOf(state, START + 18_000)).toBeNull();
  });

  test.each([1, 10, 200])('and takes %i a second gets over half of that, with few refusals', (limit) => {
    const flow = flowOf();
    let [accepted, refused, windowStart, used] = [0, 0, 0, 0];
    while (now < 300_000) {
      if (now - windowStart >= 1000) [windowStart, used] = [now, 0];
      if (used++ < limit) accepted += Number(answer(flow, 200) === undefined);
      else refused += Number(answer(flow, 429, '1') === 'throttled');
      now += Math.max(flow.waitMs(now), 1000 / flow.rateLimit(now), 1);
    }
    expect(accepted).toBeGreaterThan((300 * limit) / 2);
    expect(refused).toBeLessThan(150);
  });
});

describe('a subscriber that is down', () => {
  const fail = (flow: FlowControl, times: number, earlier: StoredAttempt[] = []) =>
    Array.from({ length: times }, (_, n) => flow.observe(attempt(n % 2 ? 502 : null), flow.phase, earlier));

  test('is held after 50 requests in a row with no answer or a 5xx, also across a change of worker', () => {
    const first = flowOf();
    fail(first, 49);
    answer(first, 404);
    expect([fail(first, 49).filter(Boolean), first.waitMs(now)]).toEqual([[], 0]);
    const next = flowOf(first.state);
    fail(next, 1);
    expect([next.state.hold_reason, next.phase.probing]).toEqual(['down', true]);
  });

  test.each([200, 404])(
    'is probed ever less often but three times a minute, until it answers %i',
    (status) => {
      const flow = flowOf();
      fail(flow, 50);
      const waits = Array.from({ length: 7 }, () => {
        const waitMs = flow.waitMs(now);
        now += waitMs;
        expect(fail(flow, 1)).toEqual(['down']);
        return waitMs / 1000;
      });
      expect(waits).toEqual([2, 4, 8, 16, 20, 20, 20]);
      expect([answer(flow, status), flow.state]).toEqual([undefined, NO_HOLD]);
    },
  );

  test('is not taken for down again by events that failed in the outage and still fail beside successes', () => {
    const flow = flowOf({ last_success_at: START });
    fail(flow, 200, [
      [START - 1, 502, 0, '', 'HTTP 502', true],
      [START - 1, null, 0, null, 'timeout', true],
    ]);
    expect(flow.state).toEqual(NO_HOLD);
  });
});
