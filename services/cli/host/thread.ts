import { Worker } from 'node:worker_threads';
import type { Logger } from 'pino';
import { Wakeup } from '../../../lib/async/wakeup.js';
import { within } from '../../../lib/async/deadline.js';
import { supervise } from '../../../lib/async/supervise.js';
import type { Config } from '../../../lib/config/config.js';
import { describeError } from '../../../lib/errors.js';
import { Client } from '../../../lib/rpc.js';
import type { ServiceGroup } from './service-group.js';

const ANSWER_MS = 4000;
const STOP_MS = 20_000;
const WATCH_MS = 60_000;

/** Lets a whole batch be collected as young objects. With the default, V8 copies each batch once or twice. */
const resourceLimits = { maxYoungGenerationSizeMb: 96 };

export interface ThreadMethods extends Omit<ServiceGroup, 'urls'> {
  start(config: Config, names: string[]): Promise<ServiceGroup['urls']>;
}

interface Thread {
  worker: Worker;
  client: Client<ThreadMethods>;
  urls: ServiceGroup['urls'];
}

async function spawn(config: Config, names: string[], died: (error: unknown) => void): Promise<Thread> {
  const worker = new Worker(new URL('./thread-main.js', import.meta.url), { resourceLimits });
  const client = new Client<ThreadMethods>({
    send: (message) => worker.postMessage(message),
    listen: (listener) => worker.on('message', listener),
  });
  worker.on('error', (error) => client.end(describeError(error)));
  try {
    const urls = await client.call('start', config, names);
    return { worker: worker.on('error', died), client, urls };
  } catch (error) {
    await worker.terminate();
    throw error;
  }
}

/** Starts services on a thread of their own. If it crashes it is started again, and the other threads go on. */
export async function startThread(config: Config, names: string[], logger: Logger): Promise<ServiceGroup> {
  const services = names.join(', ');
  const crash = new Wakeup();
  let thread: Thread | undefined;
  const died = (error: unknown): void => {
    logger.error({ services, stack: (error as Error).stack }, `a thread crashed: ${describeError(error)}`);
    thread = undefined;
    crash.notify();
  };
  thread = await spawn(config, names, died);
  const watching = supervise(logger, async (signal) => {
    thread ??= await spawn(config, names, died);
    await crash.wait(WATCH_MS, signal);
  });

  return {
    urls: thread.urls,
    problems: async () =>
      thread
        ? within(ANSWER_MS, thread.client.call('problems')).catch(() => [
            `${services}: the thread does not answer`,
          ])
        : [`${services}: starting again after a crash`],
    metrics: async () => (thread ? within(ANSWER_MS, thread.client.call('metrics')).catch(() => []) : []),
    // A thread that is busy gets to it later, and one that starts again is given the present settings.
    reload: async (live) =>
      thread && within(ANSWER_MS, thread.client.call('reload', live)).catch(() => undefined),
    async stop(): Promise<void> {
      await watching.stop();
      if (!thread) return;
      await within(STOP_MS, thread.client.call('stop')).catch(() =>
        logger.warn({ services }, 'a thread did not stop in time'),
      );
      await thread?.worker.terminate();
    },
  };
}
