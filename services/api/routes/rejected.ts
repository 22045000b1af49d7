import { Type } from '@sinclair/typebox';
import type { Config } from '../../../lib/config/config.js';
import { loadConfig } from '../../../lib/config/load.js';
import type { Source } from '../../../lib/config/sources.js';
import { describeError, Refusal } from '../../../lib/errors.js';
import type { Api, ApiContext } from '../context.js';
import { addRejectionGauges } from '../rejections.js';
import { listOf, paging, Time } from '../shapes.js';

const RejectedRequest = Type.Object({
  source: Type.String(),
  event_id: Type.String({ description: 'As the request claims; unverified' }),
  type: Type.String({ description: 'As the request claims; unverified' }),
  received_at: Time,
  size: Type.Integer({ description: 'Of the body, in bytes' }),
});

/** `.env` and secret files may have changed since the start. Those of another installation do not count. */
function sourcesToday(started: Config): Source[] {
  try {
    const today = loadConfig();
    return (today.dataDir === started.dataDir && today.namespace === started.namespace ? today : started)
      .sources;
  } catch (error) {
    throw new Refusal('conflict', `cannot read today's secrets: ${describeError(error)}`);
  }
}

export function rejectedRoutes(api: Api, context: ApiContext): void {
  const { rejected, service } = context;
  const tags = ['recovery'];
  const source = Type.Optional(Type.String({ description: 'Without it, every source' }));
  addRejectionGauges(context);

  api.get(
    '/rejected',
    {
      schema: {
        tags,
        summary: 'List the requests that are kept because their signature failed, oldest first',
        querystring: Type.Object({ source, ...paging }),
        response: { 200: listOf(RejectedRequest) },
      },
    },
    ({ query }) => rejected.list(query.source, query),
  );

  api.post(
    '/rejected/retry',
    {
      schema: {
        tags,
        summary: "Admit the kept requests that today's secrets verify",
        description: 'Reads `.env` and the secret files again first.',
        querystring: Type.Object({ source }),
        response: { 200: Type.Object({ admitted: Type.Integer(), remaining: Type.Integer() }) },
      },
    },
    async ({ query }) => {
      const result = await rejected.retry(sourcesToday(service.config), query.source);
      service.logger.info(result, 'an operator retried the rejected requests');
      return result;
    },
  );

  api.delete(
    '/rejected',
    {
      schema: {
        tags,
        summary: "Discard a source's kept requests, and forget its dropped ones",
        querystring: Type.Object({ source: Type.String() }),
        response: { 200: Type.Object({ discarded: Type.Integer() }) },
      },
    },
    async ({ query }) => {
      const result = await rejected.clear(query.source);
      service.logger.warn(result, 'an operator discarded rejected requests');
      return result;
    },
  );
}
