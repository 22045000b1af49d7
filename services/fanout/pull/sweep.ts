import sql from 'sql-template-tag';
import { clock } from '../../../lib/clock.js';
import { RequestError } from '../../../lib/errors.js';
import type { Store } from '../../../lib/store/store.js';
import { endLeases } from './leases.js';
import { PullTransactions } from './transactions.js';

/** Records the leases that have ended. The next pull would do that too, but a worker that has died makes none. */
export async function sweepLeases(store: Store): Promise<void> {
  const overdue = await store.all<{ id: string }>(sql`select id from subscriptions
    where num in (select subscription from pull_leases where ends_at <= ${clock.wall()}) and deleted = 0`);
  for (const { id } of overdue) {
    await new PullTransactions(store).run(id, endLeases).catch((error: unknown) => {
      // It has been deleted meanwhile.
      if (!(error instanceof RequestError)) throw error;
    });
  }
}
