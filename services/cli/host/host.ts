import Fastify, { type FastifyInstance } from 'fastify';
import type { Logger } from 'pino';
import { AggregatorRegistry, collectDefaultMetrics, register } from 'prom-client';
import type { Config, LiveSettings } from '../../../lib/config/config.js';
import { drain, listen } from '../../../lib/listen.js';
import { answerNoRoute, unroutableAsProblems } from '../../../lib/problem.js';
import { lateCompilers } from '../../../lib/schema-compilers.js';
import { addHealthRoutes } from '../../../lib/telemetry/health.js';
import { catalogue, choose, THREADS } from './catalogue.js';
import { resumeOptimiser } from './optimiser.js';
import type { CustomEntry } from './projections/entries.js';
import { startGroup, type ServiceGroup } from './service-group.js';
import { switchOffOthers } from './switch-off.js';
import { startThread } from './thread.js';
import { answerHealthDuringUpgrade } from './upgrade-health.js';

export interface Host {
  adminUrl: string;
  /** Undefined unless this process runs ingest. */
  ingestUrl: string | undefined;
  reload: (live: LiveSettings) => Promise<void>;
  stop: () => Promise<void>;
}

/** Room for the longest group or event id in a path, percent-encoded. */
const LONGEST_URL = 96 * 1024;

function createAdminServer(groups: ServiceGroup[]): FastifyInstance {
  const admin = Fastify({
    routerOptions: { ignoreTrailingSlash: true, maxParamLength: LONGEST_URL },
    schemaController: lateCompilers,
    requestTimeout: 30_000,
    ...unroutableAsProblems,
    http: { maxHeaderSize: LONGEST_URL, headersTimeout: 10_000, connectionsCheckingInterval: 1000 },
  });
  admin.setNotFoundHandler(answerNoRoute);
  admin.decorate('ingestUrl', () => groups.find(({ urls }) => urls.ingest)?.urls.ingest);
  addHealthRoutes(admin, async () => (await Promise.all(groups.map((group) => group.problems()))).flat());
  if (!register.getSingleMetric('process_cpu_seconds_total'))
    collectDefaultMetrics({ eventLoopMonitoringPrecision: 100 });
  admin.get('/metrics', async (_request, reply) => {
    const merged = AggregatorRegistry.aggregate(
      (await Promise.all(groups.map((group) => group.metrics()))).flat(),
    );
    return reply.type(merged.contentType).send(await merged.metrics());
  });
  return admin;
}

/** Users' files are loaded only by a process that may run them, so that they cannot keep ingest alone from starting. */
async function customEntries(config: Config, names: string[], logger: Logger): Promise<CustomEntry[]> {
  const namesOnlyBuiltIns =
    names.length > 0 && names.every((name) => catalogue.some((each) => each.name === name));
  if (namesOnlyBuiltIns || config.projections.length === 0) return [];
  return (await import('./projections/entries.js')).projectionEntries(config, logger);
}

/**
 * Runs the named services, or all, behind one admin port: on up to three threads of this process, and in one child
 * process for each of the user's projections.
 */
export async function startHost(config: Config, names: string[], logger: Logger): Promise<Host> {
  const custom = await customEntries(config, names, logger);
  const entries = choose(names, config, [...catalogue, ...custom]);
  for (const entry of custom) if (!entries.includes(entry)) entry.dismiss();
  const [onMain = [], ...onOthers] = THREADS.map((thread) =>
    entries.filter((entry) => entry.thread === thread),
  ).filter((own) => own.length > 0);
  if (names.length === 0) onMain.unshift(switchOffOthers(entries));

  const groups: ServiceGroup[] = [];
  const admin = createAdminServer(groups);
  const stop = async (): Promise<void> => {
    // The main thread's group goes last, since requests to the admin port use its store.
    await Promise.all([drain(admin), ...groups.slice(1).map((group) => group.stop())]);
    await groups[0]?.stop();
  };

  const freeAdminPort = answerHealthDuringUpgrade(config.adminListen);
  const results = await Promise.allSettled([
    startGroup(config, onMain, logger, admin),
    ...onOthers.map((own) =>
      startThread(
        config,
        own.map(({ name }) => name),
        logger,
      ),
    ),
  ]);
  await freeAdminPort();
  for (const result of results) if (result.status === 'fulfilled') groups.push(result.value);
  try {
    for (const result of results) if (result.status === 'rejected') throw result.reason;
    const adminUrl = await listen(admin, config.adminListen, 'HOOKLOG_ADMIN_LISTEN');
    resumeOptimiser();
    logger.info({ url: adminUrl, services: entries.map(({ name }) => name) }, 'hooklog is ready');
    const reload = async (live: LiveSettings): Promise<void> => {
      // The main thread's group goes last, so that the status shows a change only once ingest has it.
      await Promise.all(groups.slice(1).map((group) => group.reload(live)));
      await groups[0]?.reload(live);
    };
    return { adminUrl, ingestUrl: admin.ingestUrl(), reload, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
