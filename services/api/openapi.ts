import swagger from '@fastify/swagger';
import type { FastifyInstance } from 'fastify';
import { version } from '../../lib/version.js';
import { Problem } from './shapes.js';

const PREFIX = '/api/v1';
const anyError = { description: 'An error', content: { 'application/problem+json': { schema: Problem } } };

/** Describes the routes added after it. The document holds nothing secret, so it needs no token. */
export async function serveOpenApi(app: FastifyInstance): Promise<void> {
  await app.register(swagger, {
    hideUntagged: true,
    openapi: {
      openapi: '3.1.0',
      info: { title: 'hooklog', version },
      servers: [{ url: PREFIX }],
      components: { securitySchemes: { bearer: { type: 'http', scheme: 'bearer' } } },
      security: [{ bearer: [] }],
    },
    transform: ({ schema, url }) => ({
      url,
      schema: { ...schema, response: { ...(schema?.response as object), default: anyError } },
    }),
  });
  app.get(`${PREFIX}/openapi.json`, () => app.swagger());
}
