// The least that any ingest on Fastify does: read the body, check its signature, parse it for its key, answer.
// It stores nothing.
import { createHmac, createSecretKey } from 'node:crypto';
import Fastify from 'fastify';

const { SECRET, PORT } = process.env;
const key = createSecretKey(Buffer.from(SECRET.replace('whsec_', ''), 'base64'));

const app = Fastify().addHttpMethod('POST', { hasBody: false, overrideExisting: true });
app.get('/readyz', async () => 'ready');
app.post('/webhooks/notes', ({ raw, headers }, reply) => {
  const chunks = [];
  raw.on('data', (chunk) => chunks.push(chunk));
  raw.on('end', () => {
    const body = chunks.length === 1 ? chunks[0] : Buffer.concat(chunks);
    const hmac = createHmac('sha256', key).update(
      `${headers['webhook-id']}.${headers['webhook-timestamp']}.`,
    );
    const isSigned = headers['webhook-signature'] === `v1,${hmac.update(body).digest('base64')}`;
    reply.code(isSigned && JSON.parse(body.toString()).data.group_id ? 200 : 401).send();
  });
});
await app.listen({ host: '127.0.0.1', port: Number(PORT) });
