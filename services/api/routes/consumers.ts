import { Type, type Static } from '@sinclair/typebox';
import { acceptGaps } from '../../../lib/consumer/accept-gaps.js';
import { consumerStatus, listDeadLetters, requestRebuild } from '../../../lib/consumer/status.js';
import { Refusal } from '../../../lib/errors.js';
import { projections } from '../../projections/index.js';
import { readable } from '../auth.js';
import type { Api, ApiContext } from '../context.js';
import { Rejections, rejectionStatus } from '../rejections.js';
import { listOf, nullable, oneOf, paging, Time } from '../shapes.js';

const Rebuild = Type.Object({
  generation: Type.Integer(),
  version: Type.Integer(),
  started_at: Time,
  done: Type.Integer({ description: 'Records read so far' }),
  total: Type.Integer({ description: 'Records that the live generation has read' }),
  problem: nullable(Type.String({ description: 'The gap that holds it up' })),
});

const Consumer = Type.Object({
  name: Type.String(),
  state: Type.String({ enum: ['running', 'waiting', 'gap', 'stopped'] }),
  problem: nullable(Type.String()),
  lag: Type.Integer({ description: 'Records in the log that it has not handled' }),
  dead_letters: Type.Integer(),
  generation: Type.Integer(),
  version: Type.Integer(),
  rebuild: nullable(Rebuild),
});

const Status = Type.Object({
  caught_up: Type.Boolean({
    description: 'Every enabled consumer has handled the log, and what was derived from it',
  }),
  consumers: Type.Array(Consumer),
  sources: Type.Array(
    Type.Object({ name: Type.String(), kind: Type.String(), last_event_at: nullable(Time) }),
  ),
  rejected: Rejections,
});
export type Status = Static<typeof Status>;

const Gap = Type.Object({
  kind: oneOf(['deleted', 'replaced']),
  partition: Type.Integer(),
  from: Type.Optional(Type.Integer({ description: 'The first deleted offset' })),
  to: Type.Optional(Type.Integer({ description: 'The offset after the last deleted one' })),
  before: Type.Optional(Type.Integer({ description: 'How far the replaced log had been read' })),
});

const DeadLetter = Type.Object({
  consumer: Type.String(),
  source: nullable(Type.String()),
  event_id: nullable(Type.String()),
  type: nullable(Type.String()),
  reason: Type.String(),
  partition: Type.Integer(),
  offset: Type.Integer(),
  failed_at: Time,
});

function named<Item extends { name: string }>(items: readonly Item[], name: string, noun: string): Item {
  const found = items.find((item) => item.name === name);
  if (found) return found;
  const names = items.map((item) => item.name).join(', ');
  throw new Refusal('not_found', `no ${noun} is called ${JSON.stringify(name)}; there are: ${names}`);
}

export function consumerRoutes(api: Api, context: ApiContext): void {
  const { runtime, sources } = context;
  const tags = ['consumers'];
  const params = Type.Object({ name: Type.String() });

  api.get(
    '/status',
    { ...readable, schema: { tags, summary: 'Lag, dead letters and rebuilds', response: { 200: Status } } },
    async () => {
      const [consumers, rejected] = await Promise.all([consumerStatus(runtime), rejectionStatus(context)]);
      return { ...consumers, sources: await sources.list(), rejected };
    },
  );

  api.get(
    '/projections',
    {
      schema: {
        tags,
        summary: 'List projections with their generations',
        response: { 200: listOf(Consumer) },
      },
    },
    async () => {
      const { consumers } = await consumerStatus(runtime);
      const items = consumers.filter((consumer) => projections.some(({ name }) => name === consumer.name));
      return { items, next_cursor: null };
    },
  );

  api.post(
    '/projections/:name/rebuild',
    {
      schema: {
        tags,
        summary: 'Rebuild a projection beside the live one',
        description:
          'If one is under way, answers with that. 409 if the log has lost records that it needs, or while processes of two releases run.',
        params,
        response: { 202: Rebuild },
      },
    },
    async (request, reply) => {
      const projection = named(projections, request.params.name, 'projection');
      return reply.code(202).send(await requestRebuild(runtime, projection));
    },
  );

  api.post(
    '/consumers/:name/accept-gaps',
    {
      schema: {
        tags,
        summary: 'Let a consumer and its rebuilds go on past records that the log has lost',
        params,
        response: { 200: Type.Object({ accepted: Type.Array(Gap) }) },
      },
    },
    async (request) => {
      const { name } = named((await consumerStatus(runtime)).consumers, request.params.name, 'consumer');
      const accepted = await acceptGaps(runtime, name);
      if (accepted.length > 0)
        runtime.logger.warn({ consumer: name, gaps: accepted }, 'an operator accepted gaps');
      return { accepted };
    },
  );

  api.get(
    '/dead-letters',
    {
      schema: {
        tags,
        summary: 'List the events that a consumer could not understand',
        querystring: Type.Object({
          consumer: Type.Optional(Type.String()),
          source: Type.Optional(Type.String()),
          ...paging,
        }),
        response: { 200: listOf(DeadLetter) },
      },
    },
    ({ query }) => listDeadLetters(runtime.store, query),
  );
}
