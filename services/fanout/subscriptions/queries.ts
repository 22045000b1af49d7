import { hash, randomBytes } from 'node:crypto';
import sql, { empty, type Sql } from 'sql-template-tag';
import { clock } from '../../../lib/clock.js';
import type { Signing, SubscriptionType } from '../../../lib/config/subscriptions.js';
import { RequestError } from '../../../lib/errors.js';
import { mapPage, page, type Page, type PageRequest } from '../../../lib/store/paging.js';
import type { Queries, Transaction } from '../../../lib/store/store.js';
import { isoTime, MINUTE_MS } from '../../../lib/time.js';
import type { Rule } from '../filter.js';
import { holdOf, type Hold } from '../hold.js';
import { retrySecondsOf, timeoutSecondsOf } from '../policy.js';
import { IS_RETRYING, IS_UNDELIVERED, type SubscriptionRow } from '../tables.js';

const TOKEN_PREFIX = 'hlsub_';
/** A pull subscription with a backlog is stalled once nobody has pulled for this long. */
const UNPULLED_MS = 5 * MINUTE_MS;

export const SUBSCRIPTION_STATUSES = ['pending', 'active', 'paused', 'failed'] as const;
export type SubscriptionStatus = (typeof SUBSCRIPTION_STATUSES)[number];

export interface Subscription {
  id: string;
  name: string;
  source: string;
  kind: string;
  type: SubscriptionType;
  url: string | null;
  topic: string | null;
  signing: Signing;
  signed_url: string | null;
  events: Rule[];
  from: string;
  auth_header: { name: string } | null;
  headers: Record<string, string | null>;
  ordered: boolean;
  transform: string | null;
  batch: { max_events: number; max_wait_seconds: number } | null;
  retry_schedule_seconds: number[];
  timeout_seconds: number | null;
  max_in_flight: number;
  rate_per_second: number | null;
  expires_after_seconds: number | null;
  config_file: SubscriptionRow['config_file'];
  status: SubscriptionStatus;
  healthy: boolean;
  hold: Hold | null;
  backlog: number;
  retrying: number;
  undelivered: number;
  blocked_keys: number;
  consecutive_failures: number;
  failing_since: string | null;
  last_error: string | null;
  last_error_at: string | null;
  last_success_at: string | null;
  last_pull_at: string | null;
  created_at: string;
}

type Shown = SubscriptionRow &
  Pick<Subscription, 'status' | 'backlog' | 'retrying' | 'undelivered' | 'blocked_keys'>;

const STATUS = sql`case when paused = 1 or config_file = 'removed' then 'paused' when verified = 0 then 'pending'
  when disabled = 1 then 'failed' else 'active' end`;

function countOf(condition: Sql): Sql {
  return sql`(select count(*) from deliveries where subscription = num and ${condition})`;
}

const SHOWN = sql`select subscriptions.*, ${STATUS} as status,
    (select coalesce(sum(waiting), 0) from delivery_queue where subscription = num)
    + (select count(*) from deliveries where subscription = num and next_attempt_at is not null) as backlog,
    ${countOf(IS_RETRYING)} as retrying, ${countOf(IS_UNDELIVERED)} as undelivered,
    case when ordered = 0 then 0 else ${countOf(sql`${IS_RETRYING} and key_position is not null`)}
      + ${countOf(sql`${IS_UNDELIVERED} and key_position is not null`)} end as blocked_keys
  from subscriptions where deleted = 0`;

function isHealthy(row: Shown, hold: Hold | null): boolean {
  const isUnpulled =
    row.type === 'pull' &&
    row.backlog > 0 &&
    (row.last_pull_at ?? row.created_at) < clock.wall() - UNPULLED_MS;
  return row.status === 'active' && hold === null && row.retrying + row.undelivered === 0 && !isUnpulled;
}

/** The settings that only some subscriptions have, as the API shows them and an export holds them. */
export function extrasOf(
  row: SubscriptionRow,
): Pick<
  Subscription,
  | 'type'
  | 'topic'
  | 'signing'
  | 'headers'
  | 'ordered'
  | 'transform'
  | 'batch'
  | 'expires_after_seconds'
  | 'config_file'
> {
  const { type, topic, signing, transform, batch_events, expires_after_seconds, config_file } = row;
  return {
    ...{ type, topic, signing, transform, expires_after_seconds, config_file },
    headers: JSON.parse(row.headers ?? '{}') as Subscription['headers'],
    ordered: row.ordered === 1,
    batch:
      batch_events === null
        ? null
        : { max_events: batch_events, max_wait_seconds: row.batch_wait_seconds ?? 0 },
  };
}

function toSubscription(row: Shown): Subscription {
  const hold = row.status === 'active' ? holdOf(row, clock.wall()) : null;
  return {
    id: row.id,
    name: row.name,
    source: row.source,
    kind: row.kind,
    url: row.url || null,
    ...extrasOf(row),
    signed_url: row.signed_url,
    events: JSON.parse(row.events) as Rule[],
    from: row.from_at === 0 ? 'beginning' : isoTime(row.from_at),
    auth_header: row.auth_header_name === null ? null : { name: row.auth_header_name },
    retry_schedule_seconds: retrySecondsOf(row),
    timeout_seconds: row.type === 'http' ? timeoutSecondsOf(row) : null,
    max_in_flight: row.max_in_flight,
    rate_per_second: row.rate_per_second,
    status: row.status,
    healthy: isHealthy(row, hold),
    hold,
    backlog: row.backlog,
    retrying: row.retrying,
    undelivered: row.undelivered,
    blocked_keys: row.blocked_keys,
    consecutive_failures: row.consecutive_failures,
    failing_since: isoTime(row.failing_since),
    last_error: row.last_error,
    last_error_at: isoTime(row.last_error_at),
    last_success_at: isoTime(row.last_success_at),
    last_pull_at: isoTime(row.last_pull_at),
    created_at: isoTime(row.created_at),
  };
}

export function theSubscription<Row>([row]: Row[]): Row {
  if (row === undefined) throw new RequestError('not_found', 'no subscription has this id');
  return row;
}

export async function findSubscription(db: Queries, id: string): Promise<SubscriptionRow> {
  return theSubscription(
    await db.all<SubscriptionRow>(sql`select * from subscriptions where id = ${id} and deleted = 0`),
  );
}

/** Keeps its worker, and every other writer of its deliveries, waiting until the transaction ends. */
export async function lockSubscription(tx: Transaction, num: number): Promise<SubscriptionRow> {
  return theSubscription(
    await tx.all<SubscriptionRow>(
      sql`update subscriptions set revision = revision where num = ${num} and deleted = 0 returning *`,
    ),
  );
}

export async function showSubscription(db: Queries, id: string): Promise<Subscription> {
  return toSubscription(theSubscription(await db.all<Shown>(sql`${SHOWN} and id = ${id}`)));
}

/** Oldest first. */
export async function listSubscriptions(
  db: Queries,
  {
    source,
    name,
    status,
    ...request
  }: PageRequest & { source?: string; name?: string; status?: SubscriptionStatus },
): Promise<Page<Subscription>> {
  const query = sql`${SHOWN} ${source === undefined ? empty : sql`and source = ${source}`}
    ${name === undefined ? empty : sql`and name = ${name}`}
    ${status === undefined ? empty : sql`and ${STATUS} = ${status}`}`;
  return mapPage(await page<Shown>(db, { query, order: { num: 'int' } }, request), toSubscription);
}

export async function allSubscriptions(db: Queries): Promise<Subscription[]> {
  return (await db.all<Shown>(SHOWN)).map(toSubscription);
}

/** Only the hash is stored. */
export function newToken(): { token: string; token_hash: string } {
  const token = TOKEN_PREFIX + randomBytes(32).toString('base64url');
  return { token, token_hash: hash('sha256', token) };
}

/** The id of the subscription that this token is for. */
export async function subscriptionOfToken(db: Queries, token: string): Promise<string | undefined> {
  if (!token.startsWith(TOKEN_PREFIX)) return undefined;
  const [row] = await db.all<{ id: string }>(
    sql`select id from subscriptions where token_hash = ${hash('sha256', token)} and deleted = 0
      and coalesce(config_file, '') <> 'removed'`,
  );
  return row?.id;
}
