import sql from 'sql-template-tag';
import { page, type Page, type PageRequest } from '../../../lib/store/paging.js';
import type { Store } from '../../../lib/store/store.js';
import { viewsOf, type DeliveryView } from '../delivery-log.js';
import { findSubscription } from '../subscriptions/queries.js';
import { IS_RETRYING, IS_UNDELIVERED, type DeliveryRow } from '../tables.js';

/** The delivery that holds up a key, and how many wait behind it. */
export type BlockedKey = DeliveryView & { waiting: number };

/** The keys of an ordered subscription whose first event has failed, the longest queued first. */
export function listBlockedKeys(store: Store, id: string, request: PageRequest): Promise<Page<BlockedKey>> {
  return store.snapshot(async (db) => {
    const { num } = await findSubscription(db, id);
    const own = sql`select * from deliveries where subscription = ${num} and key_position is not null`;
    const query = sql`select * from (${own} and ${IS_RETRYING} union all ${own} and ${IS_UNDELIVERED}) heads where 1 = 1`;
    const { items: heads, next_cursor } = await page<DeliveryRow>(
      db,
      { query, order: { seq: 'int' } },
      request,
    );
    const lengths = await db.all<{
      value: string;
      length: number;
    }>(sql`select value, (select count(*) from deliveries
        where subscription = ${num} and ordering_key is not null and ordering_key = given.value) as length
      from ${db.rowsOf(heads.flatMap(({ ordering_key }) => ordering_key ?? []))} given`);
    const lengthOf = new Map<string | null | undefined, number>(
      lengths.map(({ value, length }) => [value, length]),
    );
    const views = await viewsOf(
      db,
      heads.map(({ seq }) => seq),
      heads,
    );
    const items = views.map((view, index) => ({
      ...view,
      waiting: (lengthOf.get(heads[index]?.ordering_key) ?? 1) - 1,
    }));
    return { items, next_cursor };
  });
}
