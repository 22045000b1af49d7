import { isDeepStrictEqual } from 'node:util';
import sql from 'sql-template-tag';
import { Batcher } from '../../../lib/async/batcher.js';
import { RequestError } from '../../../lib/errors.js';
import type { Store, Transaction } from '../../../lib/store/store.js';
import { countAttempts, type Result } from '../delivery/result.js';
import { theSubscription } from '../subscriptions/queries.js';
import { subscriptions, type SubscriptionRow } from '../tables.js';

const MOST_A_COMMIT = 32;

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

async function withRowLocked({ id, work }: Call, tx: Transaction): Promise<{ results: Result[] }> {
  const row = theSubscription(
    await tx.all<SubscriptionRow>(
      sql`update subscriptions set revision = revision where id = ${id} and deleted = 0 returning *`,
    ),
  );
  if (row.type !== 'pull')
    throw new RequestError('conflict', `this subscription is of the type ${row.type}, and not pull`);
  const changed = { ...row };
  const answer = await work(tx, changed);
  if (!isDeepStrictEqual(changed, row)) await tx.write(subscriptions, [changed], 'replace');
  return answer;
}

/**
 * Runs pulls, acks and nacks with their subscription's row locked. SQLite has one writer and syncs each commit, so
 * there the calls that wait share a transaction. PostgreSQL runs them side by side, and shares syncs by itself.
 */
export class PullTransactions {
  readonly #batcher = new Batcher<Call>({
    maxSize: MOST_A_COMMIT,
    sizeOf: () => 1,
    flush: (calls) => this.#commit(calls),
  });

  constructor(private readonly store: Store) {}

  run<Answer>(id: string, work: Work<Answer>): Promise<Answer> {
    return new Promise((resolve, reject) => {
      const call = { id, work, resolve, reject };
      if (this.store.dialect === 'sqlite') this.#batcher.add(call);
      else void this.#commit([call]);
    });
  }

  async #commit(calls: Call[]): Promise<void> {
    const answers = new Map<Call, { results: Result[] }>();
    try {
      await this.store.transaction(async (tx) => {
        for (const call of calls) {
          try {
            answers.set(call, await withRowLocked(call, tx));
          } catch (error) {
            if (!(error instanceof RequestError)) throw error;
            call.reject(error);
          }
        }
      });
    } catch (error) {
      return calls.forEach(({ reject }) => reject(error));
    }
    for (const [{ resolve }, answer] of answers) {
      countAttempts(answer.results);
      resolve(answer as never);
    }
  }
}
