import { sleep } from '../../../lib/async/sleep.js';
import { clock } from '../../../lib/clock.js';
import { groupBy } from '../../../lib/collections.js';
import type { Config } from '../../../lib/config/config.js';
import type { Runtime } from '../../../lib/consumer/consumer.js';
import { providerOf } from '../../../lib/providers/registry.js';
import { failedInTheFuture, rewindSchedule } from '../delivery/clock-step.js';
import { withheld } from '../delivery/pending.js';
import type { Account } from '../delivery/memory-budget.js';
import { MessageCache } from '../delivery/message-cache.js';
import { letDispatcherCatchUp } from '../dispatcher.js';
import { stopOf } from '../hold.js';
import { storedPlace } from '../key-queues.js';
import { reconcile, saveOutcomes } from '../outcomes.js';
import { attemptWithoutAnswer, unsendable } from '../policy.js';
import { refuse } from '../refuse.js';
import { signingFault } from '../subscriptions/combinations.js';
import { findSubscription } from '../subscriptions/queries.js';
import { deliveries, pullLeases, type StoredAttempt, type SubscriptionRow } from '../tables.js';
import type { TransformPool } from '../transform/pool.js';
import { Vault } from '../vault.js';
import { answerOf, NO_ITEMS, parseReceipt, prepare, type Prepared } from './items.js';
import {
  endLeases,
  hasEnded,
  recordAttempts,
  saveLeases,
  toLease,
  type Finishing,
  type Lease,
} from './leases.js';
import { takeLease, type Taken } from './take.js';
import { PullTransactions } from './transactions.js';
import { Watch, type Waiter } from './watch.js';

/** A pull that meets only events which are not sent, or which wait for their keys, reads on for this long. */
const READ_ON_MS = 5000;
const READ_ON_PAUSE_MS = 5;
/** In a stream of pulls, most then need not write the subscription's row. */
const LAST_PULL_PRECISION_MS = 100;
/** After a pause this long, a pull first lets the dispatcher read the deletions that came meanwhile. */
const CATCH_UP_AFTER_MS = 10_000;

export interface PullRequest {
  max: number;
  wait_seconds: number;
  lease_seconds: number;
  signed?: boolean;
}

/** How many events the rate allows now. A second's worth can be saved up. */
function allowanceOf(
  { rate_per_second: rate, next_send_at }: SubscriptionRow,
  now: number,
): { count: number; from: number } {
  if (rate === null) return { count: Infinity, from: now };
  const interval = 1000 / rate;
  // The rate may have been raised, or the clock set back, since the last pull.
  const from = Math.max(Math.min(next_send_at, now + interval + 1), now - Math.max(1000 - interval, 0));
  return { count: Math.floor((now - from) / interval) + 1, from };
}

/** Hands a subscription's events to workers that ask for them, and takes their answers. */
export class Pulls {
  readonly #vault: Vault;
  readonly #watch: Watch;
  readonly #cache: MessageCache;
  readonly #transactions: PullTransactions;

  constructor(
    private readonly runtime: Runtime,
    config: Config,
    private readonly transforms: TransformPool,
  ) {
    this.#vault = new Vault(config.encryptionKey);
    this.#watch = new Watch(runtime.store);
    this.#cache = new MessageCache(runtime.store, () => letDispatcherCatchUp(runtime));
    this.#transactions = new PullTransactions(runtime.store);
  }

  /** Answers with JSON as soon as there is an event, or after the wait. `signal` ends the wait early. */
  async pull(id: string, request: PullRequest, signal: AbortSignal): Promise<Buffer> {
    const startedAt = clock.monotonic();
    const first = await findSubscription(this.runtime.store, id);
    // With a wrong key it fails here, before any event is leased.
    this.#vault.open(first);
    if (providerOf(first.kind).deletions && (first.last_pull_at ?? 0) < clock.wall() - CATCH_UP_AFTER_MS)
      await letDispatcherCatchUp(this.runtime);
    // The first wait ends after one poll, since nothing is known yet about the state in which it began.
    const waiter: Waiter = { num: first.num, seen: undefined };
    try {
      while (!signal.aborted) {
        const taken = await this.#lease(id, request, first.token_hash);
        const { subscription, lease, mayHaveMore, isLimited } = taken;
        // A token that has been replaced gets nothing more.
        if (subscription.token_hash !== first.token_hash) break;
        const answer = lease && (await this.#handOut(subscription, lease, taken, request.signed ?? false));
        if (answer) return answer;

        const elapsedMs = clock.monotonic() - startedAt;
        const { expires_after_seconds: expiry, rate_per_second: rate } = subscription;
        // Each look shows that the worker is alive.
        const waitMs = Math.min(request.wait_seconds * 1000 - elapsedMs, ((expiry ?? Infinity) * 1000) / 2);
        if (mayHaveMore && (waitMs > 0 || elapsedMs < READ_ON_MS)) await sleep(READ_ON_PAUSE_MS, signal);
        else if (waitMs <= 0) break;
        else if (isLimited) await sleep(Math.min(waitMs, 1000 / (rate ?? 1)), signal);
        else await this.#watch.wait(waiter, waitMs, signal);
      }
      return NO_ITEMS;
    } finally {
      this.#watch.leave(waiter);
    }
  }

  /** Acks the deliveries or, with an `error`, gives them back. A receipt whose lease is over does neither. */
  async finish(
    id: string,
    receipts: string[],
    error: string | null,
  ): Promise<{ count: number; expired: string[] }> {
    const parsed = [...new Set(receipts)].map((receipt) => ({ receipt, ...parseReceipt(receipt) }));
    const byLease = groupBy(parsed, ({ leaseId = '' }) => leaseId);
    return this.#transactions.run(id, async (tx, subscription) => {
      const now = clock.wall();
      const found = await tx.find(
        pullLeases,
        [...byLease.keys()].map((each) => ({ id: each })),
      );
      const leases = found
        .filter((row) => row.subscription === subscription.num && !hasEnded(row, now))
        .map(toLease);
      const taken = new Set<string>();
      const finishing = leases.map((lease): Finishing => {
        const receiptOf = new Map(byLease.get(lease.id)?.map(({ seq, receipt }) => [seq, receipt]));
        const members = lease.members.filter(([seq]) => receiptOf.has(seq));
        lease.members = lease.members.filter(([seq]) => !receiptOf.has(seq));
        for (const [seq] of members) taken.add(receiptOf.get(seq) ?? '');
        return { lease, members, attempt: attemptWithoutAnswer(lease.taken_at, now - lease.taken_at, error) };
      });
      const results = await recordAttempts(tx, subscription, finishing);
      await saveLeases(tx, leases);
      const expired = parsed.map(({ receipt }) => receipt).filter((receipt) => !taken.has(receipt));
      return { results, count: taken.size, expired };
    });
  }

  async #lease(
    id: string,
    { max, lease_seconds, signed }: PullRequest,
    tokenHash: string,
  ): Promise<Taken & { subscription: SubscriptionRow; isLimited: boolean }> {
    return this.#transactions.run(id, async (tx, subscription) => {
      const fault = signed ? signingFault(subscription, this.#vault.open(subscription)) : undefined;
      if (fault !== undefined) refuse(`signed cannot be given: ${fault}`);
      const now = clock.wall();
      if (Math.abs(now - (subscription.last_pull_at ?? 0)) > LAST_PULL_PRECISION_MS)
        subscription.last_pull_at = now;
      if (failedInTheFuture(subscription, now)) {
        await rewindSchedule(tx, subscription.num, now);
        Object.assign(subscription, await findSubscription(tx, id), { last_pull_at: now });
      }
      const { leased, results } = await endLeases(tx, subscription);
      const allowance = allowanceOf(subscription, now);
      const most = Math.min(max, subscription.max_in_flight - leased.size, allowance.count);
      const idle = { results, subscription, mayHaveMore: false, isLimited: allowance.count <= 0 };
      if (most <= 0 || stopOf(subscription, now) || tokenHash !== subscription.token_hash) return idle;
      const taken = await takeLease(tx, subscription, {
        leased,
        most,
        leaseMs: Math.ceil(lease_seconds * 1000),
      });
      const { rate_per_second: rate } = subscription;
      if (taken.lease && rate !== null)
        subscription.next_send_at = Math.round(allowance.from + (1000 * taken.lease.members.length) / rate);
      return { ...idle, ...taken };
    });
  }

  /** Undefined if none of the lease's deliveries is handed out. */
  async #handOut(
    subscription: SubscriptionRow,
    lease: Lease,
    { newestDeletion = null, bytes = 0 }: Taken,
    signed: boolean,
  ): Promise<Buffer | undefined> {
    const account: Account = { bytes: 0 };
    const seqs = lease.members.map(([seq]) => seq).sort((a, b) => a - b);
    const loaded = await this.#cache.load({ account, origin: subscription, seqs, bytes, newestDeletion });
    const payloads = loaded.payloads.filter((payload) => payload !== undefined);
    try {
      const prepared = await prepare(subscription, payloads, this.transforms);
      const { parcels } = prepared;
      if (parcels.length < seqs.length) await this.#settleRest(subscription.id, lease, prepared);
      return parcels.length === 0
        ? undefined
        : answerOf(subscription, this.#vault.open(subscription), lease, parcels, signed);
    } finally {
      for (const payload of payloads) this.#cache.release(account, payload);
      this.#cache.budget.leaveQueue(account);
    }
  }

  /** Ends the deliveries of a new lease that will not be handed out, and leaves in it only those that will. */
  async #settleRest(id: string, lease: Lease, prepared: Prepared): Promise<void> {
    await this.#transactions.run(id, async (tx, subscription) => {
      // If the lease has ended meanwhile, another pull has given its deliveries back.
      if ((await tx.find(pullLeases, [{ id: lease.id }])).length === 0) return { results: [] };
      const { num } = subscription;
      const memberOf = new Map(lease.members.map((member) => [member[0], member]));
      const rows = await tx.find(
        deliveries,
        prepared.withheld.map(({ seq }) => ({ subscription: num, seq })),
      );
      const skipped = prepared.withheld.map((payload) => {
        const row = rows.find(({ seq }) => seq === payload.seq);
        const earlier = JSON.parse(row?.attempts ?? '[]') as StoredAttempt[];
        return withheld(num, {
          payload,
          chunk: memberOf.get(payload.seq)?.[1] ?? null,
          earlier,
          place: row && storedPlace(row),
        });
      });
      await saveOutcomes(tx, await reconcile(tx, subscription, skipped));
      const failing = prepared.failed.map(({ seq, error }): Finishing => ({
        lease,
        members: [memberOf.get(seq) ?? [seq, null]],
        attempt: unsendable(clock.wall(), error),
      }));
      const handedOut = new Set(prepared.parcels.map(({ payload }) => payload.seq));
      await saveLeases(tx, [{ ...lease, members: lease.members.filter(([seq]) => handedOut.has(seq)) }]);
      return { results: await recordAttempts(tx, subscription, failing) };
    });
  }
}
