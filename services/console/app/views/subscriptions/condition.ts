import type { Subscription } from '../../api/types.js';

export type Condition = 'disabled' | 'failing' | 'unverified' | 'paused' | 'active';

/** The worst first. */
export const CONDITIONS: Condition[] = ['disabled', 'failing', 'unverified', 'paused', 'active'];

/** The API's status, in words that cannot be taken for a delivery's, and with a run of failures told apart. */
export function conditionOf({ status, consecutive_failures }: Subscription): Condition {
  if (status === 'failed') return 'disabled';
  if (status === 'pending') return 'unverified';
  return status === 'active' && consecutive_failures > 0 ? 'failing' : status;
}

export function isFailing(subscription: Subscription): boolean {
  return ['disabled', 'failing'].includes(conditionOf(subscription));
}
