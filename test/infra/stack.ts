import { startKafkaCluster } from './kafka.js';
import { startPostgres, type PostgresOptions } from './postgres.js';
import { startRegistry } from './registry.js';
import type { Servers } from './servers.js';
import { findProgram } from './tools.js';

interface Running {
  address: string;
  close(): Promise<void>;
}

export type Starters = Record<'kafka' | 'postgres' | 'registry', () => Promise<Running>>;

export interface Stack {
  servers: Required<Servers>;
  close(): Promise<void>;
}

export const WHAT_TO_INSTALL =
  'Start Docker, or install Java 17, Maven and PostgreSQL ' +
  '(on Debian: apt-get install default-jre-headless maven postgresql).';

const asProcesses = (options: PostgresOptions): Starters => ({
  kafka: () => startKafkaCluster().then(({ bootstrap, close }) => ({ address: bootstrap, close })),
  postgres: () => startPostgres(options).then(({ url, close }) => ({ address: url, close })),
  registry: () => startRegistry().then(({ url, close }) => ({ address: url, close })),
});

/**
 * Starts one broker, one PostgreSQL and one registry. Undefined when this machine has no way to. The options apply to
 * a PostgreSQL that runs as a local process.
 */
export async function startStack(options: PostgresOptions = {}): Promise<Stack | undefined> {
  const { dockerRuns, inContainers } = await import('./containers.js');
  const docker = await dockerRuns();
  if (!docker && !['java', 'mvn', 'initdb'].every(findProgram)) return undefined;
  const start = docker ? inContainers : asProcesses(options);
  const starting = [start.kafka(), start.postgres(), start.registry()] as const;
  const close = async () => void (await Promise.allSettled(starting.map(async (s) => (await s).close())));
  try {
    const [kafka, postgres, registry] = await Promise.all(starting);
    return {
      servers: { kafkaBrokers: kafka.address, databaseUrl: postgres.address, registryUrl: registry.address },
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}
