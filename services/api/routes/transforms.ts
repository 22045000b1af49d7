import { Type } from '@sinclair/typebox';
import { previewTransform, type TransformPool } from '../../fanout/index.js';
import type { Api, ApiContext } from '../context.js';
import { nullable } from '../shapes.js';
import { kindOfSource } from './subscribable-sources.js';
import { onlyFieldsOf } from './subscription-shapes.js';

const Request = Type.Object({
  source: Type.String(),
  event_id: Type.String(),
  transform: Type.String({ description: 'A JSONata expression' }),
});

const Preview = Type.Object({
  body: nullable(Type.String({ description: 'What would be sent' })),
  error: nullable(Type.String({ description: 'Why its delivery would fail' })),
});

export function transformRoutes(api: Api, context: ApiContext, transforms: TransformPool): void {
  api.post(
    '/transforms/preview',
    {
      ...onlyFieldsOf(Request),
      schema: {
        tags: ['subscriptions'],
        summary: 'Try a transform on a stored event. Nothing is sent',
        body: Request,
        response: { 200: Preview },
      },
    },
    async ({ body }) =>
      previewTransform(context.runtime, transforms, {
        ...body,
        kind: await kindOfSource(context, body.source),
      }),
  );
}
