import pg from 'pg';
import { startKafkaCluster, type KafkaCluster } from '../infra/kafka.js';
import { startPostgres, type Postgres } from '../infra/postgres.js';
import { startRegistry } from '../infra/registry.js';
import { TcpProxy } from '../support/proxy.js';
import { clusterFaults } from './cluster-faults.js';
import { Node } from './node.js';
import { CONSUMERS, newDeployment, newInstance, SERVICES, type Rig, type RigOptions } from './rig.js';

/** hooklog reaches each server through a proxy. */
export interface ClusterServers {
  kafka: KafkaCluster;
  postgres: Postgres;
  proxies: { brokers: TcpProxy[]; postgres: TcpProxy; registry: TcpProxy };
}

/** Three brokers, PostgreSQL, a registry, and two of each service. */
export async function startCluster({ bin, packed, defer }: RigOptions): Promise<Rig> {
  async function owned<T extends { close(): Promise<void> }>(starting: Promise<T>): Promise<T> {
    const server = await starting;
    defer(() => server.close());
    return server;
  }
  const proxied = async (target: string) => {
    const through = await TcpProxy.before(target);
    defer(() => through.proxy.close());
    return through;
  };

  const brokers: TcpProxy[] = [];
  const advertise = async (port: number, id: number) =>
    (brokers[id - 1] = await owned(TcpProxy.start(port))).port;
  const [kafka, postgres, registry] = await Promise.all([
    owned(startKafkaCluster({ brokers: 3, advertise })),
    owned(startPostgres({ settings: { shared_buffers: '512MB', max_wal_size: '512MB' } })),
    owned(startRegistry()),
  ]);
  const [toPostgres, toRegistry] = [await proxied(postgres.url), await proxied(registry.url)];
  const deployment = newDeployment({
    bin,
    servers: { kafkaBrokers: kafka.bootstrap, databaseUrl: postgres.url },
    env: { HOOKLOG_SCHEMA_REGISTRY_URL: toRegistry.url },
  });

  const options = `-c search_path=${deployment.namespace} -c lock_timeout=500`;
  const pool = new pg.Pool({ connectionString: postgres.url, options }).on('error', () => undefined);
  defer(() => pool.end());
  const query = async <Row>(sql: string) => (await pool.query(sql)).rows as Row[];

  const nodes: Node[] = [];
  for (const services of packed ? [['ingest', 'api'], CONSUMERS] : SERVICES.map((service) => [service])) {
    for (const copy of [1, 2]) {
      const name = `${services === CONSUMERS ? 'consumers' : services.join('-')}-${copy}`;
      const env = { HOOKLOG_DATABASE_URL: `${toPostgres.url}?application_name=${name}` };
      const writing = `select 1 from pg_stat_activity where application_name = '${name}' and backend_xid is not null`;
      const instance = await newInstance(deployment, services, { bin, env });
      nodes.push(new Node(name, instance, services, async () => (await query(writing)).length > 0));
    }
  }
  defer(() => Promise.all(nodes.map((node) => node.instance.running && node.kill())));
  await Promise.all(nodes.map((node) => node.start()));

  const proxies = { brokers, postgres: toPostgres.proxy, registry: toRegistry.proxy };
  return {
    deployment,
    nodes,
    faults: clusterFaults({ kafka, postgres, proxies }, deployment.topic),
    query,
    serverOutput: () => Object.fromEntries(kafka.brokers.map((each) => [`broker-${each.id}`, each.output()])),
  };
}
