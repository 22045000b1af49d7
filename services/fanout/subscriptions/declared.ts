// Keeps the subscriptions in the store as `hooklog.yaml` declares them. The fanout service does that when it starts,
// and when its file changes. They are known by their names.
import { isDeepStrictEqual } from 'node:util';
import sql from 'sql-template-tag';
import { retryFor } from '../../../lib/async/retry.js';
import { supervise, type Loop } from '../../../lib/async/supervise.js';
import { Wakeup } from '../../../lib/async/wakeup.js';
import { ConfigError, type Config } from '../../../lib/config/config.js';
import type { DeclaredSubscription, SubscriptionSettings } from '../../../lib/config/subscriptions.js';
import type { Runtime } from '../../../lib/consumer/consumer.js';
import { RequestError } from '../../../lib/errors.js';
import { OWN_KIND } from '../../../lib/log/event.js';
import { emittedSource } from '../../../lib/projection/program.js';
import type { Queries, Transaction } from '../../../lib/store/store.js';
import { lockDispatcher, type LogEnds } from '../dispatcher.js';
import { refuse } from '../refuse.js';
import { problems, type SubscriptionRow } from '../tables.js';
import { Vault } from '../vault.js';
import { applyChange, checkNameIsFree } from './change.js';
import { checkDestination } from './destination-check.js';
import { insertSubscription } from './insert.js';
import { probeSubscription } from './probe.js';
import { newToken } from './queries.js';
import { newTerms, startOf, withSettings, type Terms } from './settings.js';

const PROBLEM = 'declared subscriptions';
const LOOK_EVERY_MS = 3000;
const FROM_THE_FILE = sql`select * from subscriptions where config_file is not null and deleted = 0`;

/** A setting that the file leaves out has its default. */
// prettier-ignore
const DEFAULTS: SubscriptionSettings = {
  url: null, topic: null, signed_url: null, signing: 'provider', auth_header: null, headers: null, events: ['*'],
  ordered: false, transform: null, batch: null, retry_schedule_seconds: null, timeout_seconds: null,
  max_in_flight: null, rate_per_second: null,
};

function kindOf(source: string, { sources }: Config): string {
  if (source.startsWith(emittedSource(''))) return OWN_KIND;
  const kind = sources.find(({ name }) => name === source)?.kind;
  return (
    kind ??
    refuse(
      `source must be one of ${sources.map(({ name }) => name).join(', ') || 'the sources, but there is none'}`,
    )
  );
}

/** The subscription as the file wants it. `stored` is how it is now, if it exists. */
async function termsOf(declared: DeclaredSubscription, config: Config, stored?: Terms): Promise<Terms> {
  const { source, type = 'http' } = declared;
  const kind = kindOf(source, config);
  if (stored && (stored.row.source !== source || stored.row.type !== type))
    refuse('its source and its type cannot change: give it a new name, or delete the old one first');
  const old = stored ?? newTerms({ source, kind, type });
  const { row, secrets } = await withSettings(old, { ...DEFAULTS, ...declared }, config);
  return {
    row: { ...row, config_file: 'declared' },
    secrets: { ...secrets, isDeclared: declared.secret !== undefined },
  };
}

/** Does `work` for each declared subscription. Throws a `ConfigError` that lists every refusal. */
async function forEachDeclared(
  all: DeclaredSubscription[],
  work: (declared: DeclaredSubscription) => Promise<void>,
): Promise<void> {
  const faults: ConfigError['faults'][number][] = [];
  for (const declared of all) {
    await work(declared).catch((error: unknown) => {
      if (!(error instanceof RequestError)) throw error;
      const { file, line } = declared.origin;
      faults.push({ file, line, message: `subscriptions.${declared.name}: ${error.message}` });
    });
  }
  if (faults.length > 0) throw new ConfigError(faults);
}

/** Checks all that needs no connection. Throws a `ConfigError`. */
export function checkDeclared(config: Config): Promise<void> {
  return forEachDeclared(config.subscriptions, async (declared) => {
    startOf(declared);
    await termsOf(declared, config);
    await checkDestination(declared, config, { offline: true });
  });
}

/** Returns the subscriptions whose URL must now be challenged. */
async function apply(tx: Transaction, config: Config, ends: LogEnds): Promise<string[]> {
  await lockDispatcher(tx);
  const vault = new Vault(config.encryptionKey);
  const undeclared = new Map((await tx.all<SubscriptionRow>(FROM_THE_FILE)).map((row) => [row.name, row]));
  const challenged: string[] = [];
  await forEachDeclared(config.subscriptions, async (declared) => {
    const old = undeclared.get(declared.name);
    undeclared.delete(declared.name);
    const stored = old && { row: old, secrets: vault.open(old) };
    const { row, secrets } = await termsOf(declared, config, stored);
    const sealed = vault.seal(row.id, secrets);
    if (!row.verified && (row.url !== old?.url || secrets.secret !== stored?.secrets.secret))
      challenged.push(row.id);
    if (!stored) {
      await vault.checkAgainst(tx);
      await checkNameIsFree(tx, row.name);
      const backfillFrom = startOf(declared);
      const own = {
        sealed,
        token_hash: newToken().token_hash,
        paused: Number(declared.paused ?? false),
        from_at: backfillFrom ?? row.from_at,
      };
      await insertSubscription(tx, { ...row, ...own }, { config, ends, backfillFrom });
    } else if (!isDeepStrictEqual({ row, secrets: vault.open({ id: row.id, sealed }) }, stored)) {
      // Its worker may have written the row since it was read, so the settings are applied to the locked one.
      await applyChange(tx, row.id, async (locked) => ({
        ...(await termsOf(declared, config, { row: locked, secrets })).row,
        sealed,
      }));
    }
  });
  for (const { id, config_file } of undeclared.values()) {
    if (config_file === 'declared') await applyChange(tx, id, () => ({ config_file: 'removed' }));
  }
  return challenged;
}

/** Why the declared subscriptions are not as the fanout service's file says, if they are not. */
export async function declaredProblem(db: Queries): Promise<string | null> {
  return (await db.find(problems, [{ name: PROBLEM }]))[0]?.problem ?? null;
}

/** Applies all of the file's subscriptions or none. Returns those to challenge, or undefined if they were refused. */
async function synchronise({ store, log, logger }: Runtime, config: Config): Promise<string[] | undefined> {
  // Among several processes, one with no config file knows nothing of what the others declare.
  if (config.configFile === undefined && config.kafka) return [];
  const known = await declaredProblem(store);
  if (known === null && config.subscriptions.length === 0 && (await store.all(FROM_THE_FILE)).length === 0)
    return [];
  const ends = await log.bounds();
  try {
    return await store.transaction(async (tx) => {
      await tx.remove(problems, [{ name: PROBLEM }]);
      return apply(tx, config, ends);
    });
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    if (error.message === known) return undefined;
    logger.error(`the declared subscriptions are refused, and stay as they were: ${error.message}`);
    await store.transaction((tx) =>
      tx.write(problems, [{ name: PROBLEM, problem: error.message }], 'replace'),
    );
    return undefined;
  }
}

/** Resolves once they have been applied for the first time. A refusal is tried again, since its cause may go. */
export async function followDeclared(runtime: Runtime, config: Config): Promise<Loop & { reload(): void }> {
  const { store, logger } = runtime;
  const wakeup = new Wakeup();
  let { epoch } = store;
  // The transaction can deadlock with a worker of another process.
  let toChallenge = await retryFor(LOOK_EVERY_MS, () => synchronise(runtime, config));
  let isStale = false;
  const loop = supervise(logger.child({ task: PROBLEM }), async (signal) => {
    for (const id of toChallenge?.splice(0) ?? [])
      if (!signal.aborted) await probeSubscription(store, config, id);
    await wakeup.wait(LOOK_EVERY_MS, signal);
    // A store that has gone back in time may have lost the latest change.
    if (signal.aborted || (toChallenge && !isStale && epoch === store.epoch)) return;
    [isStale, epoch, toChallenge] = [false, store.epoch, undefined];
    toChallenge = await synchronise(runtime, { ...config });
  });
  return {
    ...loop,
    reload(): void {
      isStale = true;
      wakeup.notify();
    },
  };
}
