import type { FastifyInstance } from 'fastify';
import type { Config } from '../../lib/config/config.js';
import { secretMatcher } from '../../lib/secret-matcher.js';
import { sendProblem } from '../../lib/problem.js';

declare module 'fastify' {
  interface FastifyContextConfig {
    /** The token that opens this route besides the admin token. A route that does not say is the admin's alone. */
    access?: 'read';
  }
}

/** The route options that let the read token in. */
export const readable = { config: { access: 'read' } } as const;

/** Guards every route of `api`, before anything of a request is parsed. */
export function requireTokens(api: FastifyInstance, { adminToken, readToken }: Config): void {
  const isAdmin = secretMatcher(adminToken);
  const isReader = secretMatcher(readToken);
  api.addHook('onRequest', async (request, reply) => {
    void reply.header('cache-control', 'no-store');
    const token = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? '')?.[1] ?? '';
    if (isAdmin(token)) return;
    if (!isReader(token)) {
      return sendProblem(
        reply.header('www-authenticate', 'Bearer'),
        401,
        'the bearer token is missing or wrong',
      );
    }
    if (request.routeOptions.config.access !== 'read')
      return sendProblem(reply, 403, 'this needs the admin token');
  });
}
