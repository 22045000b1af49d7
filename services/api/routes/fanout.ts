import {
  allSubscriptions,
  prepareFanout,
  SUBSCRIPTION_STATUSES,
  TransformPool,
  type Subscription,
} from '../../fanout/index.js';
import type { Api, ApiContext } from '../context.js';
import { addGauges, type GaugeOf } from '../gauges.js';
import { deliveryRoutes } from './deliveries.js';
import { incidentRoutes } from './incidents.js';
import { pullRoutes } from './pull.js';
import { replayRoutes } from './replays.js';
import { subscriptionTransferRoutes } from './subscription-transfer.js';
import { subscriptionRoutes } from './subscriptions.js';
import { transformRoutes } from './transforms.js';

function perSubscription(
  name: string,
  help: string,
  of: (each: Subscription) => number,
): GaugeOf<Subscription[]> {
  return {
    name,
    help,
    labelNames: ['subscription', 'source'],
    samples: (all) => all.map((each) => [{ subscription: each.id, source: each.source }, of(each)]),
  };
}

const gauges: GaugeOf<Subscription[]>[] = [
  perSubscription('hooklog_subscription_backlog', 'Pending deliveries', ({ backlog }) => backlog),
  perSubscription(
    'hooklog_subscription_undelivered',
    'Events that failed for good and have not been delivered since',
    ({ undelivered }) => undelivered,
  ),
  perSubscription(
    'hooklog_subscription_blocked_keys',
    'Keys whose first event has failed',
    ({ blocked_keys }) => blocked_keys,
  ),
  perSubscription(
    'hooklog_subscription_healthy',
    '1 if it is sending, and nothing waits for a retry or is undelivered',
    ({ healthy }) => Number(healthy),
  ),
  perSubscription('hooklog_subscription_failing', '1 if its latest attempt failed', ({ failing_since }) =>
    Number(failing_since !== null),
  ),
  perSubscription(
    'hooklog_subscription_held',
    '1 if it waits for a first 2xx, is down or is throttled',
    ({ hold }) => Number(hold !== null),
  ),
  perSubscription(
    'hooklog_subscription_consecutive_failures',
    'Deliveries that have failed in a row',
    (each) => each.consecutive_failures,
  ),
  {
    name: 'hooklog_subscriptions',
    help: 'Subscriptions by status',
    labelNames: ['status'],
    samples: (all) =>
      SUBSCRIPTION_STATUSES.map((status) => [
        { status },
        all.filter((each) => each.status === status).length,
      ]),
  },
];

/** Everything about subscriptions: their routes and their gauges. */
export async function fanoutRoutes(api: Api, context: ApiContext): Promise<void> {
  const { store } = context.runtime;
  await prepareFanout(store);
  addGauges(() => allSubscriptions(store), gauges);
  for (const add of [
    subscriptionRoutes,
    subscriptionTransferRoutes,
    deliveryRoutes,
    incidentRoutes,
    replayRoutes,
  ]) {
    add(api, context);
  }
  const transforms = context.service.own(new TransformPool(context.service.config.maxBodyBytes));
  for (const add of [pullRoutes, transformRoutes]) add(api, context, transforms);
}
