// What a worker thread runs: a group of services, which the main thread starts, asks and stops.
import '../install-providers.js';
import { parentPort } from 'node:worker_threads';
import type { Config } from '../../../lib/config/config.js';
import { preload } from '../../../lib/preload.js';
import type { Entry } from './catalogue.js';
import { ingestEntry } from './ingest-entry.js';
import { serve } from '../../../lib/rpc.js';
import type { ServiceGroup } from './service-group.js';
import type { ThreadMethods } from './thread.js';

preload(import.meta.url, '../../../lib/telemetry/logger.js', './service-group.js');
const { createLogger } = await import('../../../lib/telemetry/logger.js');
const { startGroup } = await import('./service-group.js');

let group: ServiceGroup;

async function entriesOf(names: string[], config: Config): Promise<Entry[]> {
  if (names.length === 1 && names[0] === ingestEntry.name) return [ingestEntry];
  preload(import.meta.url, './catalogue.js');
  return (await import('./catalogue.js')).choose(names, config);
}

serve<ThreadMethods>(
  {
    send: (message) => parentPort?.postMessage(message),
    listen: (listener) => parentPort?.on('message', listener),
  },
  {
    async start(config, names) {
      group = await startGroup(config, await entriesOf(names, config), createLogger(config.logLevel));
      return group.urls;
    },
    problems: () => group.problems(),
    metrics: () => group.metrics(),
    reload: (live) => group.reload(live),
    stop: () => group.stop(),
  },
);
