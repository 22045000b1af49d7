export interface Servers {
  kafkaBrokers: string;
  databaseUrl: string;
  registryUrl?: string;
}

export const embeddedOnly = process.env.TEST_EMBEDDED_ONLY === '1';

/**
 * The servers that all test files share; undefined when their suites are skipped. A test keeps to itself
 * with its own `HOOKLOG_NAMESPACE`, and starts a server of its own when it means to stop one.
 */
export const servers: Servers | undefined = embeddedOnly ? undefined : fromEnvironment();

function fromEnvironment(): Servers | undefined {
  const { TEST_KAFKA_BROKERS: kafkaBrokers, TEST_DATABASE_URL: databaseUrl } = process.env;
  const registryUrl = process.env.TEST_REGISTRY_URL || undefined;
  if (kafkaBrokers && databaseUrl) return { kafkaBrokers, databaseUrl, registryUrl };
  if (kafkaBrokers || databaseUrl || registryUrl) {
    throw new Error('To test on servers of your own, set both TEST_KAFKA_BROKERS and TEST_DATABASE_URL');
  }
  return undefined;
}

/** The variables that hand these servers to a test run. */
export function testEnvironment({ kafkaBrokers, databaseUrl, registryUrl }: Required<Servers>) {
  return { TEST_KAFKA_BROKERS: kafkaBrokers, TEST_DATABASE_URL: databaseUrl, TEST_REGISTRY_URL: registryUrl };
}
