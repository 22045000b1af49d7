import { supervise } from '../async/supervise.js';
import type { Service } from '../service.js';
import type { Consumer, Runtime } from './consumer.js';
import { rebuildIfOutdated, register, setEnabled } from './generations.js';
import { Member } from './member.js';
import { startReporting, type Health } from './members.js';

/**
 * Runs this process's member of a consumer until it is stopped. An outage of the log or the store is waited
 * out. `committed` is called after each batch, for work that the batch has left in the store, and
 * `stuck` tells why that work is not getting done, which then shows as the consumer's problem.
 */
export async function startConsumer<Fact>(
  shared: Runtime,
  consumer: Consumer<Fact>,
  committed?: () => void,
  stuck?: () => string | undefined,
): Promise<Service> {
  const { name } = consumer;
  const runtime = { ...shared, logger: shared.logger.child({ consumer: name }) };
  const { store, log, logger } = runtime;
  await register(store, consumer);
  await setEnabled(store, name, true);
  if (await rebuildIfOutdated(store, consumer))
    logger.info({ version: consumer.version }, 'rebuilding for this version');

  const member = new Member(runtime, consumer, log.follow(name));
  const working = supervise(logger, async (signal) => {
    await runtime.started;
    if (!signal.aborted && (await member.step(signal))) committed?.();
  });
  const problem = (): string | undefined => working.problem() ?? member.gap ?? stuck?.();
  const health = (): Health => ({
    state: problem() === undefined ? 'running' : problem() === member.gap ? 'gap' : 'waiting',
    problem: problem() ?? null,
  });
  const stopReporting = await startReporting(store, name, health, logger);

  return {
    problems: () =>
      Promise.resolve([problem()].filter((each) => each !== undefined).map((each) => `${name}: ${each}`)),
    async stop(): Promise<void> {
      await working.stop();
      await Promise.all([member.leave(), stopReporting()]);
    },
  };
}
