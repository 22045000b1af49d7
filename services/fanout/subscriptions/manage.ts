import type { Config } from '../../../lib/config/config.js';
import type { NewSubscription, SubscriptionSettings } from '../../../lib/config/subscriptions.js';
import type { Runtime } from '../../../lib/consumer/consumer.js';
import { RequestError } from '../../../lib/errors.js';
import { letDispatcherCatchUp, lockDispatcher } from '../dispatcher.js';
import type { SubscriptionRow } from '../tables.js';
import { Vault } from '../vault.js';
import { changeSubscription, checkNameIsFree, removal, sendingAgain, type Change } from './change.js';
import { checkDestination } from './destination-check.js';
import { insertSubscription } from './insert.js';
import { probeSubscription, type Probed } from './probe.js';
import { findSubscription, newToken, showSubscription, type Subscription } from './queries.js';
import { secretForHandler, withNewSecret } from './secrets.js';
import { newTerms, startOf, withSettings } from './settings.js';

/** Null for a topic, whose records are not signed. */
type WithSecret = Subscription & { secret: string | null };

function checkNotDeclared(isDeclared: boolean | undefined, what: string): void {
  if (isDeclared)
    throw new RequestError('conflict', `${what} is declared in the config file: change it there`);
}

/** What the API does to a subscription itself. */
export class Subscriptions {
  readonly #vault: Vault;

  constructor(
    private readonly runtime: Runtime,
    private readonly config: Config,
  ) {
    this.#vault = new Vault(config.encryptionKey);
  }

  async create(given: NewSubscription, kind: string): Promise<WithSecret & { token: string }> {
    const { config } = this;
    const { log, store } = this.runtime;
    const backfillFrom = startOf(given);
    const terms = newTerms({ source: given.source, kind, type: given.type ?? 'http' });
    const { row, secrets } = await withSettings(terms, given, config);
    await checkDestination(given, config);
    const { token, token_hash } = newToken();
    const sealed = this.#vault.seal(row.id, secrets);
    const own = {
      sealed,
      token_hash,
      paused: Number(given.paused ?? false),
      from_at: backfillFrom ?? row.from_at,
    };
    const ends = await log.bounds();
    await store.transaction(async (tx) => {
      await lockDispatcher(tx);
      await this.#vault.checkAgainst(tx);
      await checkNameIsFree(tx, row.name);
      await insertSubscription(tx, { ...row, ...own }, { config, ends, backfillFrom });
    });
    if (!row.verified) await this.probe(row.id);
    const secret = row.type === 'kafka' ? null : secretForHandler(row, secrets);
    return { ...(await showSubscription(store, row.id)), secret, token };
  }

  /**
   * A new filter holds for the events that the dispatcher has not handled yet; the rest also for the backlog.
   * The answer has a `secret` if the change needed a new one.
   */
  async update(id: string, settings: SubscriptionSettings): Promise<Subscription & { secret?: string }> {
    await checkDestination(settings, this.config);
    let isMoved = false;
    let secret: string | undefined;
    const changed = await changeSubscription(this.runtime.store, id, async (old, tx) => {
      checkNotDeclared(old.config_file !== null, 'this subscription');
      const oldSecrets = this.#vault.open(old);
      const { row, secrets } = await withSettings({ row: old, secrets: oldSecrets }, settings, this.config);
      if (row.name !== old.name) await checkNameIsFree(tx, row.name);
      isMoved = row.url !== old.url;
      if (secrets.secret !== oldSecrets.secret) secret = secretForHandler(row, secrets);
      return { ...row, sealed: this.#vault.seal(id, secrets) };
    });
    if (isMoved && !changed.verified) await this.probe(id);
    return { ...(await showSubscription(this.runtime.store, id)), secret };
  }

  async remove(id: string): Promise<void> {
    await changeSubscription(this.runtime.store, id, (row, tx) => {
      checkNotDeclared(row.config_file === 'declared', 'this subscription');
      return removal(row, tx);
    });
  }

  pause(id: string): Promise<Subscription> {
    return this.#change(id, () => ({ paused: 1 }));
  }

  /** Also switches a disabled subscription on again, and ends a hold's wait. */
  async resume(id: string): Promise<Subscription> {
    await findSubscription(this.runtime.store, id);
    await letDispatcherCatchUp(this.runtime);
    return this.#change(id, (row) => ({ ...sendingAgain(row), paused: 0 }));
  }

  async rotateSecret(id: string, atOnce: boolean): Promise<Subscription & { secret: string }> {
    let secret = '';
    const changed = await this.#change(id, (row: SubscriptionRow) => {
      if (row.type === 'kafka')
        throw new RequestError('conflict', 'a subscription of the type kafka has no secret');
      const old = this.#vault.open(row);
      checkNotDeclared(old.isDeclared, 'its secret');
      const secrets = withNewSecret(row, old, this.config, { atOnce });
      secret = secretForHandler(row, secrets);
      return { sealed: this.#vault.seal(id, secrets) };
    });
    return { ...changed, secret };
  }

  async rotateToken(id: string): Promise<Subscription & { token: string }> {
    const { token, token_hash } = newToken();
    return { ...(await this.#change(id, () => ({ token_hash }))), token };
  }

  probe(id: string): Promise<Probed> {
    return probeSubscription(this.runtime.store, this.config, id);
  }

  async #change(id: string, change: Change): Promise<Subscription> {
    await changeSubscription(this.runtime.store, id, change);
    return showSubscription(this.runtime.store, id);
  }
}
