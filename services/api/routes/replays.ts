import { Type } from '@sinclair/typebox';
import { REPLAY_STATES, Replays, STOP_REASONS } from '../../fanout/index.js';
import { ownable } from '../auth.js';
import type { Api, ApiContext } from '../context.js';
import { listOf, nullable, oneOf, paging, Time } from '../shapes.js';
import { ofSubscription, onlyFieldsOf, Rules } from './subscription-shapes.js';

const Request = Type.Partial(
  Type.Object({
    since: Type.String({ description: 'Events received at this time or later' }),
    until: Type.String({ description: 'Events received before this time' }),
    events: Rules,
    only_failed: Type.Boolean({ description: 'Only the events that are undelivered' }),
    dry_run: Type.Boolean({ description: 'Count the events and send none' }),
  }),
);

const Count = Type.Object({
  count: Type.Integer(),
  exact: Type.Boolean({
    description: 'False for a long history, where `count` is the most that there can be',
  }),
});

const Replay = Type.Object({
  id: Type.String({ description: 'Its deliveries carry this in `hooklog-replay-id`' }),
  state: oneOf(REPLAY_STATES, '`completed` once every event has had an attempt'),
  since: nullable(Time),
  until: nullable(Time),
  events: nullable(Rules),
  only_failed: Type.Boolean(),
  event_id: nullable(Type.String({ description: 'Set if it is the retry of this one event' })),
  read: Type.Integer({ description: 'Records looked at so far' }),
  total: nullable(Type.Integer({ description: 'Records to look at; null until it has begun' })),
  queued: Type.Integer({ description: 'Deliveries made of them' }),
  waiting: Type.Integer({ description: 'Those of the deliveries that have had no attempt' }),
  retrying: Type.Integer({ description: 'Those that had an attempt and wait for another' }),
  delivered: Type.Integer(),
  failed: Type.Integer({ description: 'Those that failed for good' }),
  skipped: Type.Integer({
    description: 'Those that were withheld, because their subject was deleted at the provider',
  }),
  problem: nullable(Type.String({ description: 'The gap or the error that holds it up' })),
  hold: nullable(
    Type.Object(
      { reason: oneOf(STOP_REASONS), detail: Type.String() },
      { description: 'Why the subscription of a running replay sends nothing now' },
    ),
  ),
  created_at: Time,
  finished_at: nullable(Time),
});

export function replayRoutes(api: Api, { runtime }: ApiContext): void {
  const replays = new Replays(runtime);
  const tags = ['subscriptions'];
  const params = Type.Object({ ...ofSubscription.properties, replay_id: Type.String() });

  api.post(
    '/subscriptions/:id/replay',
    {
      ...ownable,
      ...onlyFieldsOf(Request),
      schema: {
        tags,
        summary: 'Send history again, or count what that would send',
        params: ofSubscription,
        body: Request,
        response: { 200: Count, 202: Replay },
      },
    },
    async ({ params, body, bySubscriber }, reply) => {
      if (body.dry_run) return replays.count(params.id, body, bySubscriber);
      const started = await replays.start(params.id, body, bySubscriber);
      return reply.code(202).send(started);
    },
  );

  api.get(
    '/subscriptions/:id/replays',
    {
      ...ownable,
      schema: {
        tags,
        summary: "List a subscription's replays, newest first",
        params: ofSubscription,
        querystring: Type.Object(paging),
        response: { 200: listOf(Replay) },
      },
    },
    ({ params, query }) => replays.list(params.id, query),
  );

  api.get(
    '/subscriptions/:id/replays/:replay_id',
    { ...ownable, schema: { tags, summary: "Show a replay's progress", params, response: { 200: Replay } } },
    ({ params }) => replays.get(params.id, params.replay_id),
  );

  api.post(
    '/subscriptions/:id/replays/:replay_id/cancel',
    { ...ownable, schema: { tags, summary: 'Cancel a replay', params, response: { 200: Replay } } },
    ({ params }) => replays.cancel(params.id, params.replay_id),
  );
}
