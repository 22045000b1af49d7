import sql from 'sql-template-tag';
import type { Config } from '../../../lib/config/config.js';
import { RequestError } from '../../../lib/errors.js';
import { providerOf } from '../../../lib/providers/registry.js';
import type { Transaction } from '../../../lib/store/store.js';
import { beginAt, type LogEnds } from '../dispatcher.js';
import { takeNumbers } from '../queue.js';
import { addReplay } from '../replay/replays.js';
import { subscriptions, type SubscriptionRow } from '../tables.js';

export interface InsertOptions {
  config: Config;
  /** The log's ends, read before the transaction began. */
  ends: LogEnds;
  /** The time from which history is replayed to it: zero for all, null for none. */
  backfillFrom: number | null;
}

/** Adds a subscription, with its history and its live events meeting exactly. The caller holds the dispatcher's lock. */
export async function insertSubscription(
  tx: Transaction,
  row: SubscriptionRow,
  { config, ends, backfillFrom }: InsertOptions,
): Promise<void> {
  const { source, kind } = row;
  const declared = config.sources.find(({ name }) => name === source);
  const most = declared?.maxSubscriptions ?? providerOf(kind).sender.subscriptionsASource;
  const others = await tx.all(sql`select 1 from subscriptions where source = ${source} and deleted = 0`);
  if (others.length >= most) {
    const setting = `HOOKLOG_SOURCE_${source.toUpperCase()}_MAX_SUBSCRIPTIONS`;
    throw new RequestError(
      'unprocessable',
      `source ${source} has reached its limit of ${most} subscriptions (${setting})`,
    );
  }

  const num = await takeNumbers(tx, 'subscription', 1);
  await tx.write(subscriptions, [{ ...row, num }], 'fail');
  const start = await beginAt(tx, num, ends);
  if (backfillFrom === null) return;
  const { id } = await addReplay(
    tx,
    num,
    { since: backfillFrom || null, until: null, events: null, only_failed: 0 },
    start,
  );
  await tx.run(sql`update subscriptions set backfill = ${id} where num = ${num}`);
}
