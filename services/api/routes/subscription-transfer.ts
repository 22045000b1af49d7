import { Type } from '@sinclair/typebox';
import { RequestError } from '../../../lib/errors.js';
import { exportSubscriptions, importSubscriptions } from '../../fanout/index.js';
import type { Api, ApiContext } from '../context.js';
import { nullable, Time } from '../shapes.js';
import { subscribableSources } from './subscribable-sources.js';
import { ConfigFile, extras, HeaderName, SignedUrl, SubscriptionType, terms } from './subscription-shapes.js';

const MOST_BYTES = 32 * 1024 * 1024;

const Bundle = Type.Object({
  hooklog_subscriptions: Type.Unsafe<1 | 2>({
    type: 'integer',
    enum: [1, 2],
    description: 'The version of this format',
  }),
  subscriptions: Type.Array(
    Type.Object({
      id: Type.String({ pattern: '^[0-9a-f-]{36}$' }),
      source: Type.String(),
      kind: Type.String(),
      ...terms,
      ...Type.Partial(Type.Object({ ...extras, type: SubscriptionType, config_file: ConfigFile })).properties,
      signed_url: Type.Optional(SignedUrl),
      from: Time,
      created_at: Time,
      auth_header_name: nullable(HeaderName),
      encrypted_secrets: Type.String({ description: 'Only HOOKLOG_ENCRYPTION_KEY opens them' }),
      token_hash: Type.String({ pattern: '^[0-9a-f]{64}$' }),
      verified: Type.Boolean(),
      confirmed: Type.Optional(Type.Boolean({ description: 'Whether its URL has answered 2xx' })),
      paused: Type.Boolean(),
      disabled: Type.Boolean(),
      owed_since: nullable(Type.String({ description: 'An import replays history from this time' })),
    }),
  ),
});

export function subscriptionTransferRoutes(api: Api, context: ApiContext): void {
  const { service, runtime } = context;
  const tags = ['subscriptions'];

  api.get(
    '/subscriptions/export',
    {
      schema: {
        tags,
        summary: 'All subscriptions, with their secrets still encrypted',
        response: { 200: Bundle },
      },
    },
    () => exportSubscriptions(runtime),
  );

  api.post(
    '/subscriptions/import',
    {
      bodyLimit: MOST_BYTES,
      schema: {
        tags,
        summary: 'Add the subscriptions of an export, under the same ids, secrets and tokens',
        body: Bundle,
        response: { 200: Type.Object({ imported: Type.Integer(), skipped: Type.Integer() }) },
      },
    },
    async ({ body: { subscriptions } }) => {
      const known = await subscribableSources(context);
      for (const { id, source, kind } of subscriptions) {
        if (known.get(source) === kind) continue;
        throw new RequestError(
          'unprocessable',
          `subscription ${id}: declare source ${source}, of kind ${kind}, first`,
        );
      }
      return importSubscriptions(runtime, service.config, subscriptions);
    },
  );
}
