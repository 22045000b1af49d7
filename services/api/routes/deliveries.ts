import { Type } from '@sinclair/typebox';
import { deliveriesOfEvent, DELIVERY_STATUSES, listDeliveries } from '../../fanout/index.js';
import { ownable } from '../auth.js';
import type { Api, ApiContext } from '../context.js';
import { listOf, nullable, oneOf, paging, Time } from '../shapes.js';
import { Attempt, ofSubscription } from './subscription-shapes.js';

export const delivery = {
  event_id: Type.String(),
  type: Type.String(),
  key: nullable(Type.String()),
  status: oneOf(DELIVERY_STATUSES),
  undelivered: Type.Boolean({ description: 'It failed, and no later delivery of its event has ended' }),
  reason: nullable(Type.String({ description: 'Why hooklog ended it without a further attempt' })),
  attempts: Type.Array(Attempt),
  next_attempt_at: nullable(
    Type.String({ description: 'Null once it has ended, and while it waits behind a blocked key' }),
  ),
  queued_at: Time,
  replay_id: nullable(Type.String()),
};

export function deliveryRoutes(api: Api, { runtime: { store } }: ApiContext): void {
  const tags = ['subscriptions'];

  api.get(
    '/subscriptions/:id/deliveries',
    {
      ...ownable,
      schema: {
        tags,
        summary: "Search a subscription's deliveries, with every attempt",
        params: ofSubscription,
        querystring: Type.Object({
          status: Type.Optional(oneOf(DELIVERY_STATUSES)),
          undelivered: Type.Optional(
            Type.Boolean({ description: 'Only those that leave their event undelivered' }),
          ),
          event_id: Type.Optional(Type.String()),
          since: Type.Optional(Type.String({ description: 'Queued at this time or later' })),
          until: Type.Optional(Type.String({ description: 'Queued before this time' })),
          order: Type.Optional(oneOf(['oldest', 'newest'], 'Which come first; the oldest by default')),
          ...paging,
        }),
        response: { 200: listOf(Type.Object(delivery)) },
      },
    },
    ({ params, query }) => listDeliveries(store, params.id, query),
  );

  api.get(
    '/events/:source/:id/deliveries',
    {
      schema: {
        tags,
        summary: "List one event's deliveries to every subscription",
        params: Type.Object({ source: Type.String(), id: Type.String() }),
        querystring: Type.Object(paging),
        response: {
          200: listOf(
            Type.Object({ subscription_id: Type.String(), subscription_name: Type.String(), ...delivery }),
          ),
        },
      },
    },
    ({ params, query }) => deliveriesOfEvent(store, params, query),
  );
}
