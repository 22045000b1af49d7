import { Type } from '@sinclair/typebox';
import { PageQueries } from '../../projections/index.js';
import { readable } from '../auth.js';
import type { Api, ApiContext } from '../context.js';
import { listOf, nullable, ofSource, paging, Time } from '../shapes.js';

const Page = Type.Object({
  id: Type.String(),
  workspace_id: nullable(Type.String()),
  trashed: Type.Boolean({ description: 'Whether the page itself was trashed; a parent may have been' }),
  first_activity_at: nullable(Time),
  last_activity_at: nullable(Time),
  comments: Type.Integer({ description: 'Comments that events have announced' }),
});

export function pageRoutes(api: Api, { runtime, sources }: ApiContext): void {
  const pages = new PageQueries(runtime.store);
  const tags = ['pages'];

  api.get(
    '/pages',
    {
      ...readable,
      schema: {
        tags,
        summary: 'List AnyNote pages, by id',
        querystring: Type.Object({ ...ofSource, ...paging }),
        response: { 200: listOf(Page) },
      },
    },
    async ({ query }) => pages.list(await sources.resolve('anynote', query.source), query),
  );

  api.get(
    '/pages/:id',
    {
      ...readable,
      schema: {
        tags,
        summary: 'Show what events have said of an AnyNote page',
        params: Type.Object({ id: Type.String() }),
        querystring: Type.Object(ofSource),
        response: { 200: Page },
      },
    },
    async ({ params, query }) => pages.get(await sources.resolve('anynote', query.source), params.id),
  );
}
