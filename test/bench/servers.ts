import { startKafkaCluster } from '../infra/kafka.js';
import { startPostgres } from '../infra/postgres.js';
import { startRegistry } from '../infra/registry.js';
import { servers as given } from '../infra/servers.js';
import type { BenchServers } from './suite.js';

/** Kafka's own defaults, with the optimising compiler that the tests' broker goes without. */
const FAST_JVM = ['-Xms1g', '-Xmx1g', '-XX:+UseG1GC', '-XX:MaxGCPauseMillis=20'];

/** The servers named by the `TEST_*` variables, or else local processes, started when first asked for. */
export function benchServers(): { get(): Promise<BenchServers>; close(): Promise<void> } {
  const running: { close(): Promise<void> }[] = [];
  let starting: Promise<BenchServers> | undefined;

  async function start(): Promise<BenchServers> {
    const postgres = await startPostgres();
    running.push(postgres);
    const registry = await startRegistry();
    running.push(registry);
    const kafka = await startKafkaCluster({ jvm: FAST_JVM });
    running.push(kafka);
    return {
      kafkaBrokers: kafka.bootstrap,
      databaseUrl: postgres.url,
      registryUrl: registry.url,
      brokerPid: kafka.brokers[0]!.pid,
    };
  }

  return {
    get: async () => given ?? (starting ??= start()),
    close: async () => void (await Promise.all(running.map((server) => server.close()))),
  };
}
