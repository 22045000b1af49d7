import { randomBytes } from 'node:crypto';
import { GenericContainer, getContainerRuntimeClient, Wait } from 'testcontainers';
import { freePort } from './child.js';
import { KAFKA_VERSION, REGISTRY_VERSION } from './jars.js';
import { smallClusterProperties } from './kafka.js';
import { CONFLUENT_API } from './registry.js';
import type { Starters } from './stack.js';

/** Publishes one port, on loopback only. */
class LoopbackContainer extends GenericContainer {
  constructor(image: string, container: number, host: number) {
    super(image);
    this.withExposedPorts({ container, host }).withStartupTimeout(180_000);
    this.hostConfig.PortBindings = { [`${container}/tcp`]: [{ HostIp: '127.0.0.1', HostPort: `${host}` }] };
  }

  async serve(address: string) {
    const started = await this.start();
    return { address, close: async () => void (await started.stop()) };
  }
}

/** Whether a Docker engine runs on this machine. A remote one could not publish on our loopback. */
export async function dockerRuns(): Promise<boolean> {
  const client = await getContainerRuntimeClient().catch(() => undefined);
  return ['localhost', '127.0.0.1'].includes(client?.info.containerRuntime.host ?? '');
}

export const inContainers: Starters = {
  async kafka() {
    const port = await freePort();
    const properties = Object.entries({
      ...smallClusterProperties(1),
      'node.id': 1,
      'controller.quorum.voters': '1@localhost:9094',
      listeners: 'CLIENT://:9092,INTERNAL://localhost:9093,CONTROLLER://localhost:9094',
      'advertised.listeners': `CLIENT://127.0.0.1:${port},INTERNAL://localhost:9093`,
      'listener.security.protocol.map': 'CLIENT:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT',
    }).map(([name, value]) => [`KAFKA_${name.toUpperCase().replaceAll('.', '_')}`, String(value)]);
    return new LoopbackContainer(`apache/kafka:${KAFKA_VERSION}`, 9092, port)
      .withEnvironment(Object.fromEntries(properties))
      .withWaitStrategy(Wait.forLogMessage('Kafka Server started'))
      .serve(`127.0.0.1:${port}`);
  },

  async postgres() {
    const [port, password] = [await freePort(), randomBytes(16).toString('hex')];
    // The image starts the server twice: once to set it up, then for good.
    return new LoopbackContainer('postgres:17-alpine', 5432, port)
      .withEnvironment({ POSTGRES_USER: 'hooklog', POSTGRES_PASSWORD: password })
      .withCommand(['postgres', '--max_connections=300'])
      .withWaitStrategy(Wait.forLogMessage('ready to accept connections', 2))
      .serve(`postgres://hooklog:${password}@127.0.0.1:${port}/postgres`);
  },

  async registry() {
    const port = await freePort();
    return new LoopbackContainer(`apicurio/apicurio-registry-mem:${REGISTRY_VERSION}`, 8080, port)
      .withWaitStrategy(Wait.forHttp(`${CONFLUENT_API}/subjects`, 8080))
      .serve(`http://127.0.0.1:${port}${CONFLUENT_API}`);
  },
};
