// What is wrong with a subscription, in words, and the command that fixes it.
import type { Subscription } from '../../fanout/index.js';
import { counted } from '../output.js';
import { commandFor } from './find.js';

function stateOf({ config_file, status, hold }: Subscription): string | undefined {
  if (config_file === 'removed') return 'removed from the config file';
  if (status === 'failed') return 'switched off';
  if (status === 'pending') return 'has not passed its challenge';
  if (status === 'paused') return 'paused';
  return hold ? `held as ${hold.reason}` : undefined;
}

/** The API does not name this cause. It is the only one left when an unhealthy subscription has no other. */
function isUnpulled(subscription: Subscription): boolean {
  const { healthy, type, retrying, undelivered } = subscription;
  return !healthy && type === 'pull' && stateOf(subscription) === undefined && retrying + undelivered === 0;
}

/** Why a subscription is not healthy. Empty if it is. */
function troublesOf(subscription: Subscription): string[] {
  const { healthy, undelivered, retrying, blocked_keys, last_pull_at } = subscription;
  if (healthy) return [];
  if (isUnpulled(subscription)) return [last_pull_at ? `not pulled since ${last_pull_at}` : 'never pulled'];
  const state = stateOf(subscription);
  const troubles = [
    state,
    undelivered > 0 && `${counted(undelivered, 'event')} undelivered`,
    // In any other state, these wait with the rest of the backlog.
    retrying > 0 && (state === undefined || state === 'paused') && `${counted(retrying, 'event')} retrying`,
    blocked_keys > 0 && `${counted(blocked_keys, 'key')} blocked`,
  ];
  return troubles.filter((each) => typeof each === 'string');
}

export function healthOf(subscription: Subscription): string {
  return subscription.healthy ? 'healthy' : troublesOf(subscription).join(', ');
}

function needsAttention({
  healthy,
  status,
  config_file,
  backlog,
  retrying,
  undelivered,
}: Subscription): boolean {
  if (config_file === 'removed') return backlog + undelivered > 0;
  return status === 'paused' ? retrying + undelivered > 0 : !healthy;
}

function remedyOf(subscription: Subscription, all: Subscription[]): string {
  const { config_file, status, hold, undelivered } = subscription;
  const command = (action: string): string => commandFor(action, subscription, all);
  if (config_file === 'removed') return `Declare it again, or drop its events with: ${command('delete')}`;
  if (status === 'pending') return `Once the receiver has the secret, run: ${command('verify')}`;
  if (status === 'paused')
    return `To send them, run: ${command('resume')}${undelivered > 0 ? ` && ${command('retry')}` : ''}`;
  if (isUnpulled(subscription))
    return `Start its worker, or if it is meant to wait, run: ${command('pause')}`;
  if (hold?.reason === 'throttled') return `It goes on by itself. To send now, run: ${command('retry')}`;
  return `Once the subscriber is fixed, run: ${command('retry')}`;
}

/** What `status` says about subscriptions: for each that needs attention, what is wrong and what to run. */
export function subscriptionLines(subscriptions: Subscription[]): string[] {
  return subscriptions.filter(needsAttention).flatMap((subscription) => {
    const { name, backlog, retrying, undelivered, failing_since, last_error } = subscription;
    const waiting = backlog > 0 ? `, with ${counted(backlog, 'event')} waiting` : '';
    const isErrorCurrent =
      failing_since !== null || retrying + undelivered > 0 || subscription.status === 'pending';
    const cause = isErrorCurrent && last_error !== null ? `: ${last_error}` : '';
    return [
      `subscription ${name}: ${healthOf(subscription)}${waiting}${cause}`,
      `  ${remedyOf(subscription, subscriptions)}`,
    ];
  });
}
