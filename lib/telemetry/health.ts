import type { FastifyInstance } from 'fastify';
import { within } from '../async/deadline.js';
import { describeError } from '../errors.js';

const CHECK_MS = 3000;

/** Why `check` fails or hangs; empty if it passes. */
export async function problemsOf(check: Promise<unknown>): Promise<string[]> {
  return within(CHECK_MS, check).then(
    () => [],
    (error: unknown) => [describeError(error)],
  );
}

/** `/healthz` says that the process lives; `/readyz` that it can do its work, and if not, why. */
export function addHealthRoutes(app: FastifyInstance, problems: () => Promise<string[]>): void {
  app.get('/healthz', () => ({ status: 'ok' }));
  app.get('/readyz', async (_request, reply) => {
    const found = await problems();
    return found.length === 0
      ? { status: 'ok' }
      : reply.code(503).send({ status: 'unready', problems: found });
  });
}
