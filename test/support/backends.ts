import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { servers } from '../infra/servers.js';
import { Deployment, type DeploymentOptions } from './deployment.js';
import type { Servers } from './servers.js';

export interface Backend {
  name: string;
  servers?: Servers;
  /** Its servers could not be started on this machine. */
  skip: boolean;
}

export const embedded: Backend = { name: 'embedded', skip: false };
export const scaledOut: Backend = { name: 'Kafka and PostgreSQL', servers, skip: !servers };

/** For `describe.each(backends)('$name', (backend) => ...)`; those that cannot run here are left out. */
export const backends = [embedded, scaledOut].filter((backend) => !backend.skip);

/**
 * A deployment for the tests of the enclosing `describe`, with all services started in one process. It is
 * there from the first `beforeAll` on.
 */
export function sharedDeployment(backend: Backend, options: DeploymentOptions = {}): () => Deployment {
  let deployment: Deployment;
  beforeAll(async () => {
    deployment = new Deployment({ servers: backend.servers, ...options });
    await deployment.start();
  });
  afterAll(() => deployment.close());
  return () => deployment;
}

/** A deployment that is closed when the current test ends. Nothing is started. */
export function ownDeployment(backend: Backend, options: DeploymentOptions = {}): Deployment {
  const deployment = new Deployment({ servers: backend.servers, ...options });
  onTestFinished(() => deployment.close());
  return deployment;
}
