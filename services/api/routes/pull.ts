import { Type } from '@sinclair/typebox';
import { Pulls, type TransformPool } from '../../fanout/index.js';
import { ownable } from '../auth.js';
import type { Api, ApiContext } from '../context.js';
import { ofSubscription, onlyFieldsOf } from './subscription-shapes.js';

const Request = Type.Object({
  max: Type.Integer({ minimum: 1, maximum: 1000, default: 100 }),
  wait_seconds: Type.Number({
    minimum: 0,
    maximum: 60,
    default: 0,
    description: 'How long to wait for a first event',
  }),
  lease_seconds: Type.Number({
    minimum: 0.1,
    maximum: 43_200,
    default: 60,
    description: 'How long the worker has to ack',
  }),
  signed: Type.Optional(
    Type.Boolean({ description: "Sign each item with the subscription's secret, as a request would be" }),
  ),
});

const Item = Type.Object({
  receipt: Type.String({ description: 'For ack or nack. It is good until the lease ends' }),
  event_id: Type.String(),
  type: Type.String(),
  key: Type.String(),
  headers: Type.Record(Type.String(), Type.String()),
  body: Type.Optional(Type.String()),
  body_base64: Type.Optional(Type.String({ description: 'In place of a body that is not UTF-8' })),
  query: Type.Optional(
    Type.String({ description: 'Of a signed item: what its URL must have after the `?`' }),
  ),
});

const Ack = Type.Object({ receipts: Type.Array(Type.String({ maxLength: 256 }), { maxItems: 10_000 }) });
const Nack = Type.Object({
  ...Ack.properties,
  reason: Type.Optional(Type.String({ minLength: 1, maxLength: 512, description: 'For the delivery log' })),
});

const Finished = Type.Object({
  count: Type.Integer(),
  expired: Type.Array(Type.String(), {
    description: 'The receipts that did nothing: used, unknown, or of a lease that has ended',
  }),
});

export function pullRoutes(api: Api, { runtime, service }: ApiContext, transforms: TransformPool): void {
  const pulls = new Pulls(runtime, service.config, transforms);
  const one = { tags: ['subscriptions'], params: ofSubscription };
  const waiting = new Set<AbortController>();
  api.addHook('preClose', async () => waiting.forEach((each) => each.abort()));

  api.post(
    '/subscriptions/:id/pull',
    {
      ...ownable,
      ...onlyFieldsOf(Request),
      schema: {
        ...one,
        summary: 'Lease the next events of a pull subscription',
        body: Request,
        response: { 200: Type.Object({ items: Type.Array(Item) }) },
      },
    },
    async ({ params, body }, reply) => {
      // A worker that has gone must not be given a lease.
      const ended = new AbortController();
      reply.raw.once('close', () => reply.raw.writableEnded || ended.abort());
      waiting.add(ended);
      const answer = await pulls.pull(params.id, body, ended.signal).finally(() => waiting.delete(ended));
      // It is JSON already, which the route's type does not know.
      return reply.type('application/json; charset=utf-8').send(answer as never);
    },
  );

  api.post(
    '/subscriptions/:id/ack',
    {
      ...ownable,
      ...onlyFieldsOf(Ack),
      schema: { ...one, summary: 'Finish pulled deliveries', body: Ack, response: { 200: Finished } },
    },
    ({ params, body }) => pulls.finish(params.id, body.receipts, null),
  );

  api.post(
    '/subscriptions/:id/nack',
    {
      ...ownable,
      ...onlyFieldsOf(Nack),
      schema: { ...one, summary: 'Give pulled deliveries back', body: Nack, response: { 200: Finished } },
    },
    ({ params, body }) => pulls.finish(params.id, body.receipts, body.reason ?? 'the worker gave it back'),
  );
}
