import type { FastifyInstance } from 'fastify';
import type { Config } from '../../../lib/config/config.js';
import type { Service, ServiceContext } from '../../../lib/service.js';

/** In the order in which they get the main thread. Ingest never shares its event loop with a consumer. */
export const THREADS = ['api', 'ingest', 'writers'] as const;

export interface Entry {
  name: string;
  thread: (typeof THREADS)[number];
  /** Whether `start` with no names includes it. */
  isOn?(config: Config): boolean;
  /** Checks the settings that only this service understands, without connecting to anything. */
  check?(config: Config): Promise<void>;
  /** Loads its code. It is called before any service of the thread starts. */
  preload?(): void;
  /** `admin` is given on the main thread, where the API always runs. */
  start(context: ServiceContext, admin: FastifyInstance | undefined): Promise<Service>;
}
