// What a worker thread runs: a group of services, which the main thread starts, asks and stops.
import '../install-providers.js';
import { parentPort } from 'node:worker_threads';
import { createLogger } from '../../../lib/telemetry/logger.js';
import { choose } from './catalogue.js';
import { serve } from '../../../lib/rpc.js';
import { startGroup, type ServiceGroup } from './service-group.js';
import type { ThreadMethods } from './thread.js';

let group: ServiceGroup;

serve<ThreadMethods>(
  {
    send: (message) => parentPort?.postMessage(message),
    listen: (listener) => parentPort?.on('message', listener),
  },
  {
    async start(config, names) {
      group = await startGroup(config, choose(names, config), createLogger(config.logLevel));
      return group.urls;
    },
    problems: () => group.problems(),
    metrics: () => group.metrics(),
    reload: (live) => group.reload(live),
    stop: () => group.stop(),
  },
);
