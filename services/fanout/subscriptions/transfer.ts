import { isDeepStrictEqual } from 'node:util';
import sql from 'sql-template-tag';
import type { Config } from '../../../lib/config/config.js';
import type { Runtime } from '../../../lib/consumer/consumer.js';
import { RequestError } from '../../../lib/errors.js';
import { providerOf } from '../../../lib/providers/registry.js';
import type { Queries } from '../../../lib/store/store.js';
import { instantOf, isoTime } from '../../../lib/time.js';
import { lockDispatcher, waitForDispatcher } from '../dispatcher.js';
import type { Rule } from '../filter.js';
import { addReplay } from '../replay/replays.js';
import { IS_UNDELIVERED, subscriptions, type SubscriptionRow } from '../tables.js';
import { Vault } from '../vault.js';
import { insertSubscription } from './insert.js';
import { checkDestination } from './destination-check.js';
import { extrasOf } from './queries.js';
import { newTerms, withSettings } from './settings.js';

/** A subscription in an export, for another installation. */
export interface ExportedSubscription extends Partial<ReturnType<typeof extrasOf>> {
  id: string;
  name: string;
  url: string;
  signed_url?: string | null;
  retry_schedule_seconds: number[] | null;
  timeout_seconds: number | null;
  max_in_flight: number;
  rate_per_second: number | null;
  source: string;
  kind: string;
  events: Rule[];
  from: string;
  created_at: string;
  auth_header_name: string | null;
  encrypted_secrets: string;
  token_hash: string;
  verified: boolean;
  /** Whether its URL has answered 2xx. An export of 0.1.0 does not say. */
  confirmed?: boolean;
  paused: boolean;
  disabled: boolean;
  /** When the oldest event that it is still owed was received. */
  owed_since: string | null;
}

export interface Export {
  /** 2 if a subscription has a setting that release 0.1.0 would ignore. That release then refuses the file. */
  hooklog_subscriptions: 1 | 2;
  subscriptions: ExportedSubscription[];
}

const PLAIN = extrasOf(newTerms({ source: '', kind: '', type: 'http' }).row);

async function owedSince(db: Queries, { num, from_at }: SubscriptionRow): Promise<number | null> {
  const replaying = sql`from replays where subscription = ${num} and state = 'running'`;
  const [row] = await db.all<{ since: number | null }>(sql`select min(since) as since from (
    select min(received_at) as since from messages where seq >= (select min(seq) from (
      select min(first_seq) as seq from delivery_queue where subscription = ${num}
      union all select min(seq) from deliveries where subscription = ${num} and next_attempt_at is not null) oldest)
      and (replay is null or replay in (select id from replays where subscription = ${num}))
    union all select coalesce(since, 0) ${replaying} and only_failed = 0
    union all select min(received_at) from deliveries cross join messages
      where messages.seq = deliveries.seq and deliveries.subscription = ${num}
        and ${IS_UNDELIVERED} and exists (select 1 ${replaying} and only_failed = 1)) owed`);
  return row?.since == null ? null : Math.max(row.since, from_at);
}

export async function exportSubscriptions(runtime: Runtime): Promise<Export> {
  await waitForDispatcher(runtime);
  return runtime.store.snapshot(async (db) => {
    const entries: ExportedSubscription[] = [];
    let version: Export['hooklog_subscriptions'] = 1;
    for (const row of await db.all<SubscriptionRow>(
      sql`select * from subscriptions where deleted = 0 and expires_after_seconds is null order by num`,
    )) {
      const { id, name, source, kind, url, auth_header_name, token_hash } = row;
      const { timeout_seconds, max_in_flight, rate_per_second } = row;
      const isPlain = isDeepStrictEqual(extrasOf(row), PLAIN);
      if (!isPlain) version = 2;
      entries.push({
        ...{ id, name, source, kind, url, auth_header_name, token_hash },
        ...{ timeout_seconds, max_in_flight, rate_per_second },
        ...(row.signed_url !== null && { signed_url: row.signed_url }),
        ...(!isPlain && extrasOf(row)),
        events: JSON.parse(row.events) as Rule[],
        retry_schedule_seconds: JSON.parse(row.retry_schedule ?? 'null') as number[] | null,
        from: isoTime(row.from_at),
        created_at: isoTime(row.created_at),
        encrypted_secrets: row.sealed,
        verified: row.verified === 1,
        confirmed: row.confirmed === 1,
        paused: row.paused === 1,
        disabled: row.disabled === 1,
        owed_since: isoTime(await owedSince(db, row)),
      });
    }
    return { hooklog_subscriptions: version, subscriptions: entries };
  });
}

async function toRow(entry: ExportedSubscription, vault: Vault, config: Config): Promise<SubscriptionRow> {
  const { id, source, kind, token_hash, auth_header_name: name, encrypted_secrets: sealed } = entry;
  const { type = 'http', signing = 'provider', config_file = null } = entry;
  try {
    const secrets = vault.open({ id, sealed });
    const auth_header = name === null ? null : { name, value: secrets.authHeaderValue ?? '' };
    const settings = { ...entry, url: entry.url || null, auth_header };
    await checkDestination(settings, config);
    const empty = { ...newTerms({ source, kind, type }).row, signing };
    return {
      ...(await withSettings({ row: empty, secrets }, settings, config)).row,
      ...{ id, token_hash, sealed, config_file },
      from_at: instantOf('from', entry.from),
      created_at: instantOf('created_at', entry.created_at),
      verified: Number(entry.verified),
      confirmed: Number(entry.confirmed ?? (entry.verified && providerOf(kind).sender.demandsProof)),
      paused: Number(entry.paused),
      disabled: Number(entry.disabled),
    };
  } catch (error) {
    throw error instanceof RequestError
      ? new RequestError(error.kind, `subscription ${id}: ${error.message}`)
      : error;
  }
}

/**
 * Imports all the subscriptions or none. One that already exists is not changed. Events that a subscription had not
 * yet received are replayed to it.
 */
export async function importSubscriptions(
  { log, store }: Runtime,
  config: Config,
  entries: ExportedSubscription[],
): Promise<{ imported: number; skipped: number }> {
  const vault = new Vault(config.encryptionKey);
  const additions: { row: SubscriptionRow; backfillFrom: number | null }[] = [];
  for (const entry of entries) {
    const backfillFrom = entry.owed_since === null ? null : instantOf('owed_since', entry.owed_since);
    additions.push({ row: await toRow(entry, vault, config), backfillFrom });
  }
  const ends = await log.bounds();
  return store.transaction(async (tx) => {
    await lockDispatcher(tx);
    await vault.checkAgainst(tx);
    let imported = 0;
    for (const { row, backfillFrom } of additions) {
      if ((await tx.find(subscriptions, [{ id: row.id }])).some(({ deleted }) => !deleted)) continue;
      const [declared] = await tx.all<SubscriptionRow>(sql`select * from subscriptions
        where name = ${row.name} and source = ${row.source} and config_file is not null and deleted = 0`);
      if (!declared || row.config_file === null) {
        await insertSubscription(tx, row, { config, ends, backfillFrom });
        imported++;
      } else if (backfillFrom !== null) {
        // The config file has made it here already. It only lacks what it was still owed.
        await addReplay(
          tx,
          declared.num,
          { since: backfillFrom || null, until: null, events: null, only_failed: 0 },
          ends,
        );
      }
    }
    return { imported, skipped: entries.length - imported };
  });
}
