// The baseline: ingest as one would first write it, with hooklog's libraries, record and guarantee.
// It is JavaScript so that no loader adds to its time or memory.
import { readFileSync } from 'node:fs';
import { AvroSerializer, SchemaRegistryClient, SerdeType } from '@confluentinc/schemaregistry';
import Fastify from 'fastify';
import kafkajs from 'kafkajs';
import { Webhook } from 'standardwebhooks';

const { BROKERS, REGISTRY_URL, TOPIC, SCHEMA_FILE, SECRET, PORT } = process.env;

const registry = new SchemaRegistryClient({ baseURLs: [REGISTRY_URL] });
await registry.register(`${TOPIC}-value`, { schema: readFileSync(SCHEMA_FILE, 'utf8') });
const serializer = new AvroSerializer(registry, SerdeType.VALUE, { useLatestVersion: true });

const producer = new kafkajs.Kafka({ brokers: BROKERS.split(',') }).producer({
  allowAutoTopicCreation: false,
  createPartitioner: kafkajs.Partitioners.DefaultPartitioner,
});
await producer.connect();

const webhook = new Webhook(SECRET);
const app = Fastify();
app.addContentTypeParser('application/json', { parseAs: 'buffer' }, (_, body, done) => done(null, body));
app.get('/readyz', async () => 'ready');
app.post('/webhooks/notes', async ({ body, headers }, reply) => {
  let event;
  try {
    event = webhook.verify(body, headers);
  } catch {
    return reply.code(401).send();
  }
  const value = await serializer.serialize(TOPIC, {
    source: 'notes',
    kind: 'notes',
    event_id: headers['webhook-id'],
    type: event.type,
    received_at: Date.now(),
    via: 'webhook',
    headers: {
      'content-type': headers['content-type'],
      'webhook-id': headers['webhook-id'],
      'webhook-timestamp': headers['webhook-timestamp'],
      'webhook-signature': headers['webhook-signature'],
    },
    body,
  });
  const key = event.data.group_id ?? `note:${event.data.id}`;
  await producer.send({ topic: TOPIC, acks: -1, messages: [{ key, value }] });
  return reply.send();
});
await app.listen({ host: '127.0.0.1', port: Number(PORT) });
