import { fileURLToPath } from 'node:url';
import files from '@fastify/static';
import type { FastifyInstance } from 'fastify';

/** Where the build puts the browser application. */
const BUILT = fileURLToPath(new URL('public', import.meta.url));

const POLICY = [
  "default-src 'none'",
  ...['script', 'style', 'img', 'font', 'connect'].map((kind) => `${kind}-src 'self'`),
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  // With no policy allowed, the browser refuses to turn any string into markup.
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
];

const HEADERS = {
  'content-security-policy': POLICY.join('; '),
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'no-referrer',
};

/** Serves the console's files, which hold no data and so need no token. Each of its views has a path. */
export async function serveConsole(admin: FastifyInstance): Promise<void> {
  await admin.register(async (scope) => {
    scope.addHook('onRequest', async (_request, reply) => void reply.headers(HEADERS));
    // Their names hold a hash of their content.
    await scope.register(files, {
      root: `${BUILT}/assets`,
      prefix: '/assets',
      immutable: true,
      maxAge: '1y',
    });

    scope.get<{ Params: { '*'?: string } }>('/*', (request, reply) => {
      const [section = ''] = (request.params['*'] ?? '').split('/');
      const isView = section === '' || (section !== 'api' && request.headers.accept?.includes('text/html'));
      if (!isView) return reply.callNotFound();
      // npm gives every packed file the same date, so a validator would keep the page of an earlier release.
      const uncached = { cacheControl: false, etag: false, lastModified: false };
      return reply.header('cache-control', 'no-store').sendFile('index.html', BUILT, uncached);
    });
  });
}
