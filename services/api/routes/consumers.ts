import { Type, type Static } from '@sinclair/typebox';
import { acceptGaps } from '../../../lib/consumer/accept-gaps.js';
import { consumerStatus, listDeadLetters } from '../../../lib/consumer/status.js';
import { RequestError } from '../../../lib/errors.js';
import { isoTime } from '../../../lib/time.js';
import { declaredProblem } from '../../fanout/index.js';
import { readable } from '../auth.js';
import type { Api, ApiContext } from '../context.js';
import { Rejections, rejectionStatus } from '../rejections.js';
import { listOf, nullable, oneOf, paging, Time } from '../shapes.js';
import { Consumer } from './consumer-shapes.js';
import { projectionRoutes } from './projections.js';

const Status = Type.Object({
  caught_up: Type.Boolean({
    description: 'Every enabled consumer has handled the log, and what was derived from it',
  }),
  consumers: Type.Array(Consumer),
  sources: Type.Array(
    Type.Object({ name: Type.String(), kind: Type.String(), last_event_at: nullable(Time) }),
  ),
  rejected: Rejections,
  config: Type.Object(
    {
      loaded_at: Time,
      problem: nullable(
        Type.String({ description: 'Why the latest change is refused. The one before it serves' }),
      ),
      needs_restart: Type.Boolean({ description: 'A setting has changed that only a start reads' }),
    },
    { description: "The configuration of the API's process" },
  ),
});
export type Status = Static<typeof Status>;

const Gap = Type.Object({
  kind: oneOf(['deleted', 'replaced', 'unreadable']),
  partition: Type.Integer(),
  from: Type.Optional(Type.Integer({ description: 'The first deleted or unreadable offset' })),
  to: Type.Optional(Type.Integer({ description: 'The offset after the last such one' })),
  reason: Type.Optional(Type.String({ description: 'Why the records cannot be read' })),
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

export function consumerRoutes(api: Api, context: ApiContext): void {
  const { runtime, sources } = context;
  const tags = ['consumers'];
  const params = Type.Object({ name: Type.String() });

  api.get(
    '/status',
    { ...readable, schema: { tags, summary: 'Lag, dead letters and rebuilds', response: { 200: Status } } },
    async () => {
      const [consumers, rejected] = await Promise.all([consumerStatus(runtime), rejectionStatus(context)]);
      const { loadedAt, problem, needsRestart } = context.service.config.reload;
      const config = {
        loaded_at: isoTime(loadedAt),
        problem: problem ?? (await declaredProblem(runtime.store)),
        needs_restart: needsRestart,
      };
      return { ...consumers, sources: await sources.list(), rejected, config };
    },
  );

  projectionRoutes(api, context);

  api.post(
    '/consumers/:name/accept-gaps',
    {
      schema: {
        tags,
        summary: 'Let a consumer and its rebuilds go on past records that the log has lost or cannot read',
        params,
        response: { 200: Type.Object({ accepted: Type.Array(Gap) }) },
      },
    },
    async (request) => {
      const { name } = request.params;
      const names = (await consumerStatus(runtime)).consumers.map((consumer) => consumer.name);
      if (!names.includes(name)) {
        throw new RequestError(
          'not_found',
          `no consumer is called ${JSON.stringify(name)}; there are: ${names.join(', ')}`,
        );
      }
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
          generation: Type.Optional(
            oneOf(['live', 'building'], '`building` includes a held one. Default: `live`'),
          ),
          ...paging,
        }),
        response: { 200: listOf(DeadLetter) },
      },
    },
    ({ query }) => listDeadLetters(runtime.store, query),
  );
}
