import type { Config } from '../../../lib/config/config.js';
import { OperatorError } from '../../../lib/errors.js';
import { preload } from '../../../lib/preload.js';
import { projections, startProjection } from '../../projections/index.js';
import type { Entry } from './entry.js';
import { ingestEntry } from './ingest-entry.js';

export { THREADS, type Entry } from './entry.js';

/** Every service but users' projections. Each is imported only by the thread that runs it. */
export const catalogue: readonly Entry[] = [
  ingestEntry,
  ...projections.map((projection): Entry => ({
    name: projection.name,
    thread: 'writers',
    start: (context) => startProjection(context, projection),
  })),
  {
    name: 'fanout',
    thread: 'writers',
    async check(config) {
      if (config.subscriptions.length > 0)
        await (await import('../../fanout/index.js')).checkDeclared(config);
    },
    preload: () => preload(import.meta.url, '../../fanout/index.js'),
    start: async (context) => (await import('../../fanout/index.js')).startFanout(context),
  },
  {
    name: 'sink',
    thread: 'writers',
    isOn: ({ sink }) => sink !== undefined,
    preload: () => preload(import.meta.url, '../../sink/index.js'),
    start: async (context) => (await import('../../sink/index.js')).startSink(context),
  },
  {
    name: 'api',
    thread: 'api',
    preload: () => preload(import.meta.url, '../../api/index.js'),
    async start(context, admin) {
      if (!admin) throw new Error('the API runs on the main thread');
      return (await import('../../api/index.js')).startApi(context, admin);
    },
  },
];

export async function checkSettings(config: Config, entries = catalogue): Promise<void> {
  for (const entry of entries) await entry.check?.(config);
}

/** The services with these names among `all`, or with no names those that the settings turn on. */
export function choose(names: readonly string[], config: Config, all = catalogue): Entry[] {
  const unknown = names.find((name) => !all.some((entry) => entry.name === name));
  if (unknown !== undefined) {
    const known = all.map(({ name }) => name).join(', ');
    throw new OperatorError(`no service is called ${JSON.stringify(unknown)}; there are: ${known}`);
  }
  return all.filter((entry) =>
    names.length > 0 ? names.includes(entry.name) : (entry.isOn?.(config) ?? true),
  );
}
