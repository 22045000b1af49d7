import { Type } from '@sinclair/typebox';
import { listBlockedKeys, retryAll, retryEvent, skipEvent, writeOffAll } from '../../fanout/index.js';
import { ownable } from '../auth.js';
import type { Api, ApiContext } from '../context.js';
import { listOf, paging } from '../shapes.js';
import { delivery } from './deliveries.js';
import { ofSubscription, onlyFieldsOf } from './subscription-shapes.js';

const ofDelivery = Type.Object({ ...ofSubscription.properties, event_id: Type.String() });
const response = { 200: Type.Object({ count: Type.Integer({ description: 'How many events' }) }) };

/** What an operator does after a subscriber has failed. */
export function incidentRoutes(api: Api, { runtime }: ApiContext): void {
  const { store } = runtime;
  const tags = ['subscriptions'];
  // A field that was meant to narrow one of these must not be ignored.
  const options = { ...ownable, ...onlyFieldsOf(Type.Object({})) };

  api.post(
    '/subscriptions/:id/retry',
    {
      ...options,
      schema: {
        tags,
        summary: 'Attempt now all that waits for a retry or is undelivered',
        params: ofSubscription,
        response,
      },
    },
    ({ params, bySubscriber }) => retryAll(runtime, params.id, bySubscriber),
  );

  api.post(
    '/subscriptions/:id/deliveries/:event_id/retry',
    {
      ...options,
      schema: { tags, summary: 'Send one event now, whatever became of it', params: ofDelivery, response },
    },
    ({ params, bySubscriber }) => retryEvent(runtime, params.id, params.event_id, bySubscriber),
  );

  // It is not `/skip`, which is what a client makes of the path that skips an event with the id `..`.
  api.post(
    '/subscriptions/:id/write-off',
    {
      ...options,
      schema: { tags, summary: 'Write off every undelivered event', params: ofSubscription, response },
    },
    ({ params }) => writeOffAll(store, params.id),
  );

  api.post(
    '/subscriptions/:id/deliveries/:event_id/skip',
    {
      ...options,
      schema: {
        tags,
        summary: 'Give up on one event that is pending or undelivered, and free its key',
        params: ofDelivery,
        response,
      },
    },
    ({ params }) => skipEvent(store, params.id, params.event_id),
  );

  api.get(
    '/subscriptions/:id/blocked-keys',
    {
      ...ownable,
      schema: {
        tags,
        summary: 'List the deliveries that hold up the keys of an ordered subscription',
        params: ofSubscription,
        querystring: Type.Object(paging),
        response: {
          200: listOf(
            Type.Object({ ...delivery, waiting: Type.Integer({ description: 'Deliveries behind it' }) }),
          ),
        },
      },
    },
    ({ params, query }) => listBlockedKeys(store, params.id, query),
  );
}
