import { Type } from '@sinclair/typebox';
import {
  listSubscriptions,
  showSubscription,
  SUBSCRIPTION_STATUSES,
  Subscriptions,
} from '../../fanout/index.js';
import { ownable } from '../auth.js';
import type { Api, ApiContext } from '../context.js';
import { listOf, nullable, oneOf, paging } from '../shapes.js';
import { kindOfSource } from './subscribable-sources.js';
import {
  Attempt,
  AuthHeader,
  Batch,
  extras,
  ofSubscription,
  onlyFieldsOf,
  SignedUrl,
  Subscription,
  SubscriptionType,
  terms,
} from './subscription-shapes.js';

const Changes = Type.Partial(
  Type.Object({
    ...terms,
    ...extras,
    url: nullable(terms.url),
    max_in_flight: nullable(terms.max_in_flight),
    headers: nullable(extras.headers),
    batch: Batch,
    auth_header: AuthHeader,
    signed_url: SignedUrl,
    secret: Type.String({
      minLength: 1,
      maxLength: 4096,
      description: 'A secret of your own, in place of one that hooklog makes',
    }),
  }),
);
const Creation = Type.Object({
  ...Changes.properties,
  name: terms.name,
  type: Type.Optional(SubscriptionType),
  paused: Type.Optional(Type.Boolean({ description: 'Start paused' })),
  source: Type.String({ description: 'A source, or `_` and the name of a projection for what that emits' }),
  from: Type.Optional(Type.String({ description: '`now` (the default), `beginning`, or a time' })),
});
const Rotation = Type.Object({
  at_once: Type.Optional(
    Type.Boolean({
      description: 'Stop signing with the old secret now. Where a delivery has one signature, it always does',
    }),
  ),
});

const secret = Type.String({ description: 'Verifies its deliveries. It is not shown again' });
const token = Type.String({ description: 'Opens this subscription and no other. It is not shown again' });
const Probed = Type.Object({ ...Subscription.properties, ok: Type.Boolean(), attempt: Attempt });

export function subscriptionRoutes(api: Api, context: ApiContext): void {
  const { service, runtime } = context;
  const subscriptions = new Subscriptions(runtime, service.config);
  const tags = ['subscriptions'];
  const one = { tags, params: ofSubscription, response: { 200: Subscription } };

  api.post(
    '/subscriptions',
    {
      ...onlyFieldsOf(Creation),
      schema: {
        tags,
        summary: "Subscribe a URL, pulling workers or a topic to a source's events",
        body: Creation,
        response: { 201: Type.Object({ ...Subscription.properties, secret: nullable(secret), token }) },
      },
    },
    async ({ body }, reply) => {
      const created = await subscriptions.create(body, await kindOfSource(context, body.source));
      return reply.code(201).send(created);
    },
  );

  api.get(
    '/subscriptions',
    {
      schema: {
        tags,
        summary: 'List subscriptions, oldest first',
        querystring: Type.Object({
          source: Type.Optional(Type.String()),
          name: Type.Optional(Type.String()),
          status: Type.Optional(oneOf(SUBSCRIPTION_STATUSES)),
          ...paging,
        }),
        response: { 200: listOf(Subscription) },
      },
    },
    ({ query }) => listSubscriptions(runtime.store, query),
  );

  api.get(
    '/subscriptions/:id',
    { ...ownable, schema: { ...one, summary: 'Show a subscription' } },
    ({ params }) => showSubscription(runtime.store, params.id),
  );

  api.patch(
    '/subscriptions/:id',
    {
      ...onlyFieldsOf(Changes),
      schema: {
        ...one,
        summary: 'Change a subscription. The answer has a secret if the change needed a new one',
        body: Changes,
        response: { 200: Type.Object({ ...Subscription.properties, secret: Type.Optional(secret) }) },
      },
    },
    ({ params, body }) => subscriptions.update(params.id, body),
  );

  api.delete(
    '/subscriptions/:id',
    {
      schema: {
        tags,
        params: ofSubscription,
        summary: 'Delete a subscription, its backlog and its log',
        response: { 204: Type.Null() },
      },
    },
    async ({ params }, reply) => {
      await subscriptions.remove(params.id);
      return reply.code(204).send(null);
    },
  );

  api.post(
    '/subscriptions/:id/pause',
    { ...ownable, schema: { ...one, summary: 'Stop sending, and keep the backlog' } },
    ({ params }) => subscriptions.pause(params.id),
  );

  api.post(
    '/subscriptions/:id/resume',
    { ...ownable, schema: { ...one, summary: 'Send again after a pause, or after being disabled' } },
    ({ params }) => subscriptions.resume(params.id),
  );

  for (const [action, summary] of [
    ['verify', 'Send the challenge again; for a provider that has none, the ping'],
    ['test', "Send the provider's ping or challenge, and show the answer"],
  ]) {
    api.post(
      `/subscriptions/:id/${action}`,
      { ...ownable, schema: { ...one, summary, response: { 200: Probed } } },
      ({ params }) => subscriptions.probe(params.id),
    );
  }

  api.post(
    '/subscriptions/:id/rotate-secret',
    {
      ...ownable,
      ...onlyFieldsOf(Rotation),
      schema: {
        ...one,
        summary: 'Replace the signing secret',
        body: Rotation,
        response: { 200: Type.Object({ ...Subscription.properties, secret }) },
      },
    },
    ({ params, body }) => subscriptions.rotateSecret(params.id, body.at_once ?? false),
  );

  api.post(
    '/subscriptions/:id/rotate-token',
    {
      schema: {
        ...one,
        summary: "Replace the subscribing team's token",
        response: { 200: Type.Object({ ...Subscription.properties, token }) },
      },
    },
    ({ params }) => subscriptions.rotateToken(params.id),
  );
}
