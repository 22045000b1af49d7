import { randomBytes } from 'node:crypto';
import { testEnvironment } from './servers.js';
import { startStack, WHAT_TO_INSTALL } from './stack.js';

const interrupted = new Promise((resolve) => {
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, resolve);
});

console.error('Starting Kafka, PostgreSQL and a schema registry. The first time, they are downloaded.');
const stack = await startStack();
if (!stack) {
  console.error(WHAT_TO_INSTALL);
  process.exit(1);
}

const settings = {
  HOOKLOG_KAFKA_BROKERS: stack.servers.kafkaBrokers,
  HOOKLOG_DATABASE_URL: stack.servers.databaseUrl,
  HOOKLOG_SCHEMA_REGISTRY_URL: stack.servers.registryUrl,
  HOOKLOG_ADMIN_TOKEN: randomBytes(24).toString('base64url'),
  HOOKLOG_ENCRYPTION_KEY: randomBytes(32).toString('base64'),
  HOOKLOG_SOURCE_NOTES_SECRET: `whsec_${randomBytes(24).toString('base64')}`,
  ...testEnvironment(stack.servers),
};
for (const [name, value] of Object.entries(settings)) console.log(`${name}=${value}`);
console.error('Ready. Ctrl-C stops the servers and deletes their data.');

await interrupted;
await stack.close();
