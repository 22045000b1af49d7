import type { FastifyInstance } from 'fastify';
import type { Logger } from 'pino';
import { register } from 'prom-client';
import type { Config, LiveSettings } from '../../../lib/config/config.js';
import { loadProviderFiles } from '../../../lib/config/provider-files.js';
import { ServiceContext, type Service } from '../../../lib/service.js';
import type { Entry } from './catalogue.js';

/** The services of one thread, as the main thread sees them. */
export interface ServiceGroup {
  /** Where its services listen, by name. */
  urls: Record<string, string>;
  problems(): Promise<string[]>;
  /** A list of metrics for the thread, and one for each child process. */
  metrics(): Promise<object[][]>;
  reload(live: LiveSettings): Promise<void>;
  stop(): Promise<void>;
}

/** Starts services on the calling thread, one after another. */
export async function startGroup(
  config: Config,
  entries: Pick<Entry, 'name' | 'preload' | 'start'>[],
  logger: Logger,
  admin?: FastifyInstance,
): Promise<ServiceGroup> {
  let letWorkBegin = (): void => undefined;
  const context = new ServiceContext(config, logger, new Promise((resolve) => (letWorkBegin = resolve)));
  const services: Service[] = [];
  const urls: ServiceGroup['urls'] = {};
  const stop = async (): Promise<void> => {
    await Promise.all(services.map((service) => service.stop()));
    await context.close();
  };
  try {
    await loadProviderFiles(config.providers);
    for (const entry of entries) entry.preload?.();
    for (const entry of entries) {
      const service = await entry.start(context, admin);
      services.push(service);
      if (service.url !== undefined) urls[entry.name] = service.url;
    }
  } catch (error) {
    const stopping = stop();
    letWorkBegin();
    await stopping;
    throw error;
  }
  letWorkBegin();
  return {
    urls,
    problems: async () => (await Promise.all(services.map((service) => service.problems()))).flat(),
    metrics: () =>
      Promise.all([
        register.getMetricsAsJSON(),
        ...services.map(async (service) => service.metrics?.() ?? []),
      ]),
    async reload(live): Promise<void> {
      await loadProviderFiles(live.providers);
      Object.assign(config, live);
      for (const service of services) service.reload?.();
    },
    stop,
  };
}
