import sql from 'sql-template-tag';
import { Bell } from '../async/bell.js';
import { within } from '../async/deadline.js';
import { supervise } from '../async/supervise.js';
import type { Service } from '../service.js';
import type { Consumer, Runtime } from './consumer.js';
import { rebuildIfOutdated, register, setEnabled } from './generations.js';
import { Member } from './member.js';

const LOOK_EVERY_MS = 250;
export const REPORT_EVERY_MS = 5000;

/**
 * Runs this process's member of a consumer until it is stopped. An outage of the log or the store is waited
 * out. `committed` is called after each batch, for work that the batch has left in the store.
 */
export async function startConsumer<Fact>(
  shared: Runtime,
  consumer: Consumer<Fact>,
  committed?: () => void,
): Promise<Service> {
  const { name } = consumer;
  const runtime = { ...shared, logger: shared.logger.child({ consumer: name }) };
  const { store, log, logger } = runtime;
  await register(store, consumer);
  await setEnabled(store, name, true);
  if (await rebuildIfOutdated(store, consumer))
    logger.info({ version: consumer.version }, 'rebuilding for this version');

  const follower = log.follow(name);
  const member = new Member(runtime, consumer, follower);
  const working = supervise(logger, async (signal) => {
    if (await member.step(signal)) committed?.();
  });
  const problem = (): string | undefined => working.problem() ?? member.gap;

  const report = (state: string, reason?: string): Promise<number> =>
    store.transaction((tx) =>
      tx.run(sql`update consumers set state = ${state}, problem = ${reason ?? null}, seen_at = ${Date.now()}
        where name = ${name}`),
    );
  let reported = { at: Date.now(), problem: undefined as string | undefined };
  await report('running');
  const reporting = supervise(logger.child({}, { level: 'silent' }), async (signal) => {
    await new Bell().wait(LOOK_EVERY_MS, signal);
    const now = { at: Date.now(), problem: problem() };
    if (now.problem === reported.problem && now.at < reported.at + REPORT_EVERY_MS) return;
    await report(
      now.problem === undefined ? 'running' : now.problem === member.gap ? 'gap' : 'waiting',
      now.problem,
    );
    reported = now;
  });

  return {
    problems: () =>
      Promise.resolve([problem()].filter((each) => each !== undefined).map((each) => `${name}: ${each}`)),
    async stop(): Promise<void> {
      await Promise.all([working.stop(), reporting.stop()]);
      // If the store is away, the state turns to `stopped` by itself once the reports are overdue.
      await Promise.all([
        follower.close(),
        within(REPORT_EVERY_MS, report('stopped')).catch(() => undefined),
      ]);
    },
  };
}
