import { sleep } from '../../lib/async/sleep.js';
import { supervise, type Loop } from '../../lib/async/supervise.js';
import { clock } from '../../lib/clock.js';
import type { FanoutSettings } from '../../lib/config/fanout.js';
import type { Runtime } from '../../lib/consumer/consumer.js';
import { register } from '../../lib/consumer/generations.js';
import { startConsumer } from '../../lib/consumer/run.js';
import { OperatorError } from '../../lib/errors.js';
import type { Service, ServiceContext } from '../../lib/service.js';
import type { Store } from '../../lib/store/store.js';
import { DAY_MS, HOUR_MS } from '../../lib/time.js';
import { checkBodies } from './bodies.js';
import { MessageCache } from './delivery/message-cache.js';
import { Worker } from './delivery/worker.js';
import { dispatcher, letDispatcherCatchUp } from './dispatcher.js';
import { Guard } from './guard.js';
import { sendNotice } from './notices.js';
import { clearDeleted, prune } from './prune.js';
import { sweepLeases } from './pull/sweep.js';
import { startFeeder } from './replay/feeder.js';
import { removeExpired } from './subscriptions/change.js';
import { followDeclared } from './subscriptions/declared.js';
import { Topic } from './topic.js';
import { TransformPool } from './transform/pool.js';
import { NO_KEY, Vault } from './vault.js';

export { deliveriesOfEvent, listDeliveries, type DeliveryView, type EventDelivery } from './delivery-log.js';
export type { Rule } from './filter.js';
export { STOP_REASONS } from './hold.js';
export { listBlockedKeys, type BlockedKey } from './incidents/blocked-keys.js';
export { retryAll, retryEvent } from './incidents/retry.js';
export { skipEvent, writeOffAll } from './incidents/skip.js';
export type { PulledItem } from './pull/items.js';
export { Pulls } from './pull/pulls.js';
export { Replays, type Replay } from './replay/replays.js';
export { checkDeclared, declaredProblem } from './subscriptions/declared.js';
export { Subscriptions } from './subscriptions/manage.js';
export type { Probed } from './subscriptions/probe.js';
export { allSubscriptions, listSubscriptions, showSubscription } from './subscriptions/queries.js';
export { SUBSCRIPTION_STATUSES, subscriptionOfToken, type Subscription } from './subscriptions/queries.js';
export { exportSubscriptions, importSubscriptions } from './subscriptions/transfer.js';
export { HOLD_REASONS, DELIVERY_STATUSES, REPLAY_STATES } from './tables.js';
export { TransformPool } from './transform/pool.js';
export { previewTransform } from './transform/preview.js';

const PRUNE_EVERY_MS = HOUR_MS;
const CLEAR_EVERY_MS = 2000;

/** Makes the tables, so that the API can take subscriptions before the service has run. */
export function prepareFanout(store: Store): Promise<void> {
  return register(store, dispatcher);
}

function startMaintenance({ store, logger }: Runtime, { retentionDays, mail }: FanoutSettings): Loop[] {
  const clearing = supervise(logger.child({ task: 'clearing' }), async (signal) => {
    await removeExpired(store);
    await sweepLeases(store);
    const more = [await clearDeleted(store), await checkBodies(store)];
    if (!more.includes(true)) await sleep(CLEAR_EVERY_MS, signal);
  });
  const pruning = supervise(logger.child({ task: 'pruning' }), async (signal) => {
    await prune(store, clock.wall() - retentionDays * DAY_MS, signal);
    await sleep(PRUNE_EVERY_MS, signal);
  });
  if (!mail) return [clearing, pruning];
  const noticing = supervise(logger.child({ task: 'notices' }), async (signal) => {
    await sleep(await sendNotice(store, mail, logger, clock.wall()), signal);
  });
  return [clearing, pruning, noticing];
}

export async function startFanout(context: ServiceContext): Promise<Service> {
  const { config } = context;
  const { encryptionKey, fanout } = config;
  if (encryptionKey === undefined) throw new OperatorError(NO_KEY);
  const runtime = await context.runtime();
  const { store, logger } = runtime;
  await prepareFanout(store);

  const declared = await followDeclared(runtime, config);

  const guard = new Guard(fanout.egressAllow);
  const transforms = new TransformPool(config.maxBodyBytes);
  const worker = new Worker({
    store,
    logger,
    cache: new MessageCache(store, () => letDispatcherCatchUp(runtime)),
    vault: new Vault(encryptionKey),
    transforms,
    async openDestination(row, secrets) {
      if (row.type === 'kafka') return Topic.open(row, secrets, config);
      return new (await import('./endpoint.js')).Endpoint(row, secrets, guard);
    },
  });
  const consumer = await startConsumer(runtime, dispatcher, () => worker.wake());
  const loops = [declared, startFeeder(runtime, worker), ...startMaintenance(runtime, fanout)];
  return {
    async problems(): Promise<string[]> {
      const problem = worker.problem();
      return [...(await consumer.problems()), ...(problem === undefined ? [] : [`fanout: ${problem}`])];
    },
    reload: () => declared.reload(),
    async stop(): Promise<void> {
      await Promise.all([consumer, worker, ...loops].map((part) => part.stop()));
      await transforms.close();
    },
  };
}
