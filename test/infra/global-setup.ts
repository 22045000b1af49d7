import { build } from './build.js';
import { embeddedOnly, servers, testEnvironment } from './servers.js';
import { type Stack, startStack, WHAT_TO_INSTALL } from './stack.js';
import { reportSkip } from './tools.js';

const SKIPPED = 'The Kafka and PostgreSQL suites are skipped.';

/** Builds the command that the suites drive, and starts the servers that they share. */
export default async function setup(): Promise<() => Promise<void>> {
  const starting = provideServers();
  const teardown = async () => (await starting)?.close();
  try {
    await Promise.all([starting, build()]);
    return teardown;
  } catch (error) {
    await teardown();
    throw error;
  }
}

async function provideServers(): Promise<Stack | undefined> {
  if (embeddedOnly) return void reportSkip(`${SKIPPED} Unset TEST_EMBEDDED_ONLY to run them.`);
  if (servers) {
    if (!servers.registryUrl)
      reportSkip('The registry tests are skipped. Set TEST_REGISTRY_URL to run them.');
    return undefined;
  }
  // No test stops the shared PostgreSQL, and its data is deleted afterwards, so it need not wait for the disk.
  const stack = await startStack({ settings: { fsync: 'off' } });
  if (stack) Object.assign(process.env, testEnvironment(stack.servers));
  else reportSkip(`${SKIPPED} ${WHAT_TO_INSTALL}`);
  return stack;
}
