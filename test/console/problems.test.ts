import { expect, test } from 'vitest';
import { problemsIn } from '../../services/console/app/views/health/problems.js';

const NOW = '2026-03-14T10:00:00.000Z';
const consumer = (fields = {}) => ({
  name: 'fanout',
  state: 'running',
  problem: null,
  lag: 0,
  dead_letters: 0,
  rebuild: null,
  warnings: [],
  ...fields,
});
const subscriptions = (count: number, fields = {}) =>
  Array(count).fill({
    id: 's',
    name: 'search',
    status: 'active',
    type: 'http',
    healthy: false,
    hold: null,
    retrying: 0,
    undelivered: 0,
    blocked_keys: 0,
    failing_since: null,
    last_error: null,
    backlog: 2,
    ...fields,
  });
const causes = (recent_causes: object) => ({ until: NOW, sources: [{ name: 'notes', recent_causes }] });

const healthy = {
  consumers: [consumer({ lag: 10_000 })],
  subscriptions: subscriptions(1, { healthy: true }),
  sources: [
    { name: 'notes', last_event_at: NOW },
    { name: 'anynote', last_event_at: null },
  ],
  uploads: [{ source: 'notes', stuck: 0 }],
  rejected: { problem: null, sources: [] },
  config: { problem: null, needs_restart: false },
  lastHour: causes({}),
};

test.each([
  [[], {}],
  [
    ['bad: A change to the configuration is refused', 'warn: A changed setting waits for a restart'],
    { config: { problem: 'hooklog.yaml:3: no', needs_restart: true } },
  ],
  [['bad: Consumer fanout is not running'], { consumers: [consumer({ state: 'stopped' })] }],
  [['bad: Consumer fanout is waiting'], { consumers: [consumer({ state: 'waiting' })] }],
  [['warn: Consumer fanout is 10,001 records behind'], { consumers: [consumer({ lag: 10_001 })] }],
  [
    ['warn: The rebuild of fanout is not moving'],
    { consumers: [consumer({ rebuild: { problem: 'a gap' } })] },
  ],
  [['bad: Consumer fanout has failed'], { consumers: [consumer({ state: 'failed' })] }],
  [
    ['warn: Generation 2 of fanout is held'],
    { consumers: [consumer({ rebuild: { generation: 2, held: 'asked' } })] },
  ],
  [['warn: Check the version of fanout'], { consumers: [consumer({ warnings: ['its code has changed'] })] }],
  [['bad: The fanout service has never run'], { consumers: [] }],
  [['warn: Subscription search is unverified'], { subscriptions: subscriptions(1, { status: 'pending' }) }],
  [['warn: 6 subscriptions are unverified'], { subscriptions: subscriptions(6, { status: 'pending' }) }],
  [['bad: 6 subscriptions are failing'], { subscriptions: subscriptions(6, { failing_since: NOW }) }],
  ...(
    [
      ['warn', 'paused', { status: 'paused' }],
      ['bad', 'paused', { status: 'paused', undelivered: 1 }],
      ['warn', 'removed', { status: 'paused', config_file: 'removed' }],
      ['bad', 'incomplete', { undelivered: 1 }],
      ['bad', 'incomplete', { retrying: 1 }],
      ['bad', 'blocked', { retrying: 1, blocked_keys: 1 }],
      ['bad', 'down', { hold: { reason: 'down' } }],
      ['bad', 'failing', { hold: { reason: 'unconfirmed' } }],
      ['warn', 'throttled', { hold: { reason: 'throttled' } }],
      ['warn', 'stalled', { type: 'pull' }],
    ] as const
  ).map(([tone, state, fields]): [string[], object] => [
    [`${tone}: Subscription search is ${state}`],
    { subscriptions: subscriptions(1, fields) },
  ]),
  [['warn: Rejections cannot be read'], { rejected: { problem: 'no topic', sources: [] } }],
  [
    ['warn: Source notes had 3 requests with a wrong signature'],
    { rejected: { problem: null, sources: [{ source: 'notes', waiting: 3, stale: 0, dropped: 0 }] } },
  ],
  [
    [
      'bad: Source notes had 3 requests with a stale timestamp',
      'bad: Source notes had 2 requests that the quarantine could not keep',
      'bad: Source notes had 1 request over the body limit',
    ],
    {
      rejected: {
        problem: null,
        sources: [{ source: 'notes', waiting: 3, stale: 3, dropped: 2, too_large: 1 }],
      },
      lastHour: causes({ stale: 5, too_large: 1 }),
    },
  ],
  [
    [
      'bad: Source notes rejected 2 requests in the last 15 minutes',
      'warn: Source notes rejected 1 request in the last 15 minutes',
    ],
    { lastHour: causes({ malformed: 1, unauthorized: 2 }) },
  ],
  [
    ['warn: Source notes has sent nothing for 2 d'],
    { sources: [{ name: 'notes', last_event_at: '2026-03-12T09:00:00Z' }] },
  ],
])('Health lists %j', (expected, changes) => {
  const problems = problemsIn({ ...healthy, ...changes } as any);
  expect(problems.map(({ tone, title }) => `${tone}: ${title}`)).toEqual(expected);
});
