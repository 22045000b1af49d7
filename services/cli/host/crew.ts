import type { FastifyInstance } from 'fastify';
import type { Logger } from 'pino';
import { register } from 'prom-client';
import type { Config } from '../../../lib/config/config.js';
import { setEnabled } from '../../../lib/consumer/generations.js';
import { ServiceContext, type Service } from '../../../lib/service.js';
import { choose } from './catalogue.js';

/** The services of one thread, as the main thread sees them. */
export interface Crew {
  /** Where its services listen, by name. */
  urls: Record<string, string>;
  problems(): Promise<string[]>;
  metrics(): Promise<object[]>;
  stop(): Promise<void>;
}

export interface Orders {
  config: Config;
  names: string[];
  /** Services that the settings turn off. `caught_up` must not wait for one that once ran. */
  off: string[];
}

/** Starts services on the calling thread. */
export async function startCrew(
  { config, names, off }: Orders,
  logger: Logger,
  admin?: FastifyInstance,
): Promise<Crew> {
  let letWorkBegin = (): void => undefined;
  const context = new ServiceContext(config, logger, new Promise((resolve) => (letWorkBegin = resolve)));
  const services: Service[] = [];
  const urls: Crew['urls'] = {};
  const stop = async (): Promise<void> => {
    await Promise.all(services.map((service) => service.stop()));
    await context.close();
  };
  try {
    for (const name of off) await setEnabled(await context.store(), name, false);
    for (const entry of choose(names, config)) {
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
    metrics: () => register.getMetricsAsJSON(),
    stop,
  };
}
