import { Counter } from 'prom-client';
import { within } from '../../../../lib/async/deadline.js';
import { sleep } from '../../../../lib/async/sleep.js';
import { reportFailure } from '../../../../lib/consumer/members.js';
import { describeError } from '../../../../lib/errors.js';
import type { Service, ServiceContext } from '../../../../lib/service.js';
import { Ended } from '../../../../lib/rpc.js';
import { childConfig } from './isolation.js';
import { spawnProjection, type ProjectionProcess } from './process.js';

const FIRST_RESTART_MS = 1000;
const SLOWEST_RESTART_MS = 300_000;
/** A process that has met the same event again has failed within its time limit and this. */
const PROBATION_MS = 20_000;
const METRICS_MS = 1000;
const STOP_MS = 20_000;

const failures = new Counter({
  name: 'hooklog_projection_failures_total',
  help: "Times that the process of a user's projection was stopped or ended by itself",
  labelNames: ['consumer'],
});

/**
 * Runs a user's projection in its process. If that ends, the projection shows as `failed` with the reason, and is
 * started again after a pause that grows. It never makes this process unready, which may also be serving ingest.
 */
export async function superviseProjection(
  context: ServiceContext,
  first: ProjectionProcess,
): Promise<Service> {
  const { config } = context;
  const { name } = first.summary;
  const logger = context.logger.child({ consumer: name });
  const store = await context.store();
  const stopping = new AbortController();
  let child = first;
  let withdrawFailure: (() => Promise<void>) | undefined;
  let reportedMember: string | undefined;
  let pauseMs = FIRST_RESTART_MS;

  async function clearFailure(): Promise<void> {
    await withdrawFailure?.();
    withdrawFailure = undefined;
  }

  /** Resolves with the reason when the process has ended. */
  async function watch(): Promise<string> {
    const probation = sleep(PROBATION_MS + 1000 * config.projectionLimits.seconds, stopping.signal);
    const early = await Promise.race([child.ended, probation]);
    if (early !== undefined) return early;
    if (!stopping.signal.aborted) await clearFailure();
    pauseMs = FIRST_RESTART_MS;
    return child.ended;
  }

  /** The file is read again, so a fix takes effect. */
  async function restart(): Promise<string> {
    try {
      const next = await spawnProjection(first.path, config.projectionLimits);
      if (stopping.signal.aborted || next.summary.name !== name) {
        next.kill();
        return `its file now declares ${next.summary.name}: restart hooklog`;
      }
      child = next;
      await child.client.call('start', childConfig(config), child.member);
    } catch (error) {
      child.kill();
      return describeError(error);
    }
    return watch();
  }

  async function run(): Promise<void> {
    for (let reason = await watch(); !stopping.signal.aborted; reason = await restart()) {
      failures.inc({ consumer: name });
      logger.error(`the projection has stopped: ${reason}`);
      const withdrawEarlier = withdrawFailure;
      // It replaces the dead process's last report. If no new process got as far as starting, it needs an id of its own.
      const member = child.member === reportedMember ? undefined : (reportedMember = child.member);
      withdrawFailure = await reportFailure({ store, logger }, { ...child.summary, member }, reason);
      await withdrawEarlier?.();
      await sleep(pauseMs, stopping.signal);
      if (stopping.signal.aborted) return;
      pauseMs = Math.min(4 * pauseMs, SLOWEST_RESTART_MS);
    }
  }

  failures.inc({ consumer: name }, 0);
  await child.client.call('start', childConfig(config), child.member).catch((error: unknown) => {
    if (!(error instanceof Ended)) throw error;
  });
  const running = run();

  return {
    problems: async () => [],
    metrics: () => within(METRICS_MS, child.client.call('metrics')).catch(() => []),
    async stop(): Promise<void> {
      stopping.abort();
      await within(STOP_MS, child.client.call('stop')).catch(() => undefined);
      child.kill();
      await running;
      await clearFailure();
    },
  };
}
