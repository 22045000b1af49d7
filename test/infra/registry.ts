import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePort, startChild } from './child.js';
import { QUICK_JVM, registryJar } from './jars.js';

export interface Registry {
  /** For `HOOKLOG_SCHEMA_REGISTRY_URL`. */
  readonly url: string;
  /** Ends it. It keeps its schemas in memory, so to take it away and bring it back, put a proxy in front. */
  close(): Promise<void>;
}

/** Where Apicurio serves Confluent's API. */
export const CONFLUENT_API = '/apis/ccompat/v6';

/** Starts Apicurio's schema registry on loopback. */
export async function startRegistry(): Promise<Registry> {
  const [jar, port] = [await registryJar(), await freePort()];
  const folder = await mkdtemp(join(tmpdir(), 'hooklog-registry-'));
  const settings = [
    '-Dquarkus.http.host=127.0.0.1',
    `-Dquarkus.http.port=${port}`,
    `-Djava.io.tmpdir=${folder}`,
  ];
  const child = startChild('java', [...QUICK_JVM, ...settings, '-jar', jar], { cwd: folder });
  const registry: Registry = {
    url: `http://127.0.0.1:${port}${CONFLUENT_API}`,
    async close() {
      await child.end('SIGKILL');
      await rm(folder, { recursive: true, force: true });
    },
  };
  try {
    await child.until('the registry to start', async () => (await fetch(`${registry.url}/subjects`)).ok);
    return registry;
  } catch (error) {
    await registry.close();
    throw error;
  }
}
