// Retries and holds are stored as times on the wall clock. When that clock steps back, they would all be late by the
// size of the step. The sign of such a step is a failure that seems to lie in the future. Any worker can see that, even
// one that started after the step.
import sql from 'sql-template-tag';
import type { Transaction } from '../../../lib/store/store.js';
import { PARKED, type SubscriptionRow } from '../tables.js';

/** Workers' clocks may differ by this much. */
const TOLERANCE_MS = 2000;

export function failedInTheFuture(
  { last_error_at }: Pick<SubscriptionRow, 'last_error_at'>,
  now: number,
): boolean {
  return last_error_at !== null && last_error_at > now + TOLERANCE_MS;
}

/** Treats each of a subscription's failures that lies in the future as made now, with the same delay after it. */
export async function rewindSchedule(tx: Transaction, num: number, now: number): Promise<void> {
  const rewound = await tx.run(sql`update subscriptions set
      held_until = case when held_until > 0 then held_until - (last_error_at - ${now}) else 0 end,
      failing_since = case when failing_since > ${now} then ${now} else failing_since end,
      noticed_at = case when noticed_at > ${now} then ${now} else noticed_at end,
      last_error_at = ${now}
    where num = ${num} and last_error_at > ${now}`);
  if (rewound === 0) return;
  await tx.run(sql`update deliveries
    set next_attempt_at = next_attempt_at - (attempted_at - ${now}), attempted_at = ${now}
    where subscription = ${num} and next_attempt_at is not null and next_attempt_at > ${now}
      and next_attempt_at < ${PARKED} and attempted_at > ${now}`);
}
