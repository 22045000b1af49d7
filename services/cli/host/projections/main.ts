// What the process of a user's projection runs: the user's file, and a whole consumer around it.
import '../../install-providers.js';
import { Console } from 'node:console';
import { register } from 'prom-client';
import { loadProjection } from '../../../../lib/projection/load.js';
import type { Program } from '../../../../lib/projection/program.js';
import { serveParent } from '../../../../lib/user-code/serve-parent.js';
import { describeThrownAt } from '../../../../lib/user-code/synchronous.js';
import { ACTIVITY, Progress, startWatchdog } from '../../../../lib/user-code/watchdog.js';
import { ServiceContext, type Service } from '../../../../lib/service.js';
import { createLogger } from '../../../../lib/telemetry/logger.js';
import { startCustomProjection, tryProjection } from '../../../projections/index.js';
import { directly } from '../../direct.js';
import type { ProjectionMethods } from './process.js';

const LIMIT_SETTINGS = {
  seconds: 'HOOKLOG_PROJECTION_TIMEOUT_SECONDS',
  memoryBytes: 'HOOKLOG_PROJECTION_MEMORY_BYTES',
};

const progress = new Progress();
let program: Program;
let running: { context: ServiceContext; service: Service } | undefined;

// Standard output is kept for JSON lines.
globalThis.console = new Console(process.stderr);
process.on('exit', (code) => progress.abort(`its code called process.exit(${code})`));
process.on('uncaughtException', (error) =>
  progress.abort(`it threw outside a fold: ${describeThrownAt(error)}`),
);
// A fold that returned a promise has made a dead letter already. That promise may fail later.
process.on('unhandledRejection', (error) =>
  console.error(`hooklog: a promise failed: ${describeThrownAt(error)}`),
);

serveParent<ProjectionMethods>({
  async load(path, limits) {
    startWatchdog(progress, { ...limits, settings: LIMIT_SETTINGS });
    progress.advance(ACTIVITY.loading);
    const result = await loadProjection(path, progress.watch);
    progress.advance(ACTIVITY.engine);
    if ('faults' in result) return result;
    program = result.program;
    return { summary: result.summary };
  },
  async start(config, member) {
    const context = new ServiceContext(config, createLogger(config.logLevel));
    running = { context, service: await startCustomProjection(context, program, member) };
  },
  try: (config, options) => directly(config, (context) => tryProjection(context, program, options)),
  metrics: () => register.getMetricsAsJSON(),
  async stop() {
    await running?.service.stop();
    await running?.context.close();
  },
});
