import { isDeepStrictEqual } from 'node:util';
import { LRUCache } from 'lru-cache';
import sql from 'sql-template-tag';
import { Batcher } from '../../../lib/async/batcher.js';
import { groupBy } from '../../../lib/collections.js';
import { RequestError } from '../../../lib/errors.js';
import type { Store, Transaction } from '../../../lib/store/store.js';
import { countAttempts, type Result } from '../delivery/result.js';
import { theSubscription } from '../subscriptions/queries.js';
import { subscriptions, type SubscriptionRow } from '../tables.js';

const MOST_A_COMMIT = 32;
/** One that is dropped still finishes its calls. */
const MOST_BATCHERS = 1000;

/** It may change `subscription`, which is then stored. It may throw a `RequestError` only before it has written. */
type Work<Answer> = (
  tx: Transaction,
  subscription: SubscriptionRow,
) => Promise<Answer & { results: Result[] }>;

interface Call {
  id: string;
  work: Work<unknown>;
  resolve: (answer: never) => void;
  reject: (error: unknown) => void;
}

async function lockRow(tx: Transaction, id: string): Promise<SubscriptionRow> {
  const row = theSubscription(
    await tx.all<SubscriptionRow>(
      sql`update subscriptions set revision = revision where id = ${id} and deleted = 0 returning *`,
    ),
  );
  if (row.type === 'pull') return row;
  throw new RequestError('conflict', `this subscription is of the type ${row.type}, and not pull`);
}

/** A call that is refused gets its answer at once, and the others go on. Returns the answers of those. */
async function runAll(tx: Transaction, calls: Call[]): Promise<Map<Call, { results: Result[] }>> {
  const answers = new Map<Call, { results: Result[] }>();
  for (const [id, own] of groupBy(calls, (call) => call.id)) {
    let stored: SubscriptionRow | undefined;
    let row: SubscriptionRow | undefined;
    for (const call of own) {
      try {
        row ??= { ...(stored = await lockRow(tx, id)) };
        answers.set(call, await call.work(tx, row));
      } catch (error) {
        if (!(error instanceof RequestError)) throw error;
        call.reject(error);
      }
    }
    if (row && !isDeepStrictEqual(row, stored)) await tx.write(subscriptions, [row], 'replace');
  }
  return answers;
}

/**
 * Runs pulls, acks and nacks with their subscription's row locked. Calls that would wait for the same lock share a
 * transaction instead: those of one subscription in PostgreSQL, and all in SQLite, which has one writer.
 */
export class PullTransactions {
  readonly #batchers = new LRUCache<string, Batcher<Call>>({
    max: MOST_BATCHERS,
    memoMethod: () =>
      new Batcher({ maxSize: MOST_A_COMMIT, sizeOf: () => 1, flush: (calls) => this.#commit(calls) }),
  });

  constructor(private readonly store: Store) {}

  run<Answer>(id: string, work: Work<Answer>): Promise<Answer> {
    const batcher = this.#batchers.memo(this.store.dialect === 'sqlite' ? '' : id);
    return new Promise((resolve, reject) => batcher.add({ id, work, resolve, reject }));
  }

  async #commit(calls: Call[]): Promise<void> {
    try {
      for (const [{ resolve }, answer] of await this.store.transaction((tx) => runAll(tx, calls))) {
        countAttempts(answer.results);
        resolve(answer as never);
      }
    } catch (error) {
      for (const { reject } of calls) reject(error);
    }
  }
}
