import sql from 'sql-template-tag';
import { OperatorError } from '../errors.js';
import type { Store, Transaction } from './store.js';
import type { AnyTable } from './table.js';

/** Numbered by its place in its owner's list. Once released it never changes, nor do the tables it names. */
export type Migration = (tx: Transaction) => Promise<void>;

export function createTables(...tables: AnyTable[]): Migration {
  return async (tx) => {
    for (const table of tables) await tx.createTable(table);
  };
}

/** Applies what `owner` has not applied yet. Any number of processes may call it at once. */
export async function migrate(store: Store, owner: string, migrations: readonly Migration[]): Promise<void> {
  await store.transaction(async (tx) => {
    await tx.lock('migrations');
    await tx.run(sql`create table if not exists migrations (
      owner text not null, number integer not null, applied_at bigint not null, primary key (owner, number))`);
    const applied = (await tx.all(sql`select number from migrations where owner = ${owner}`)).length;
    if (applied > migrations.length) {
      throw new OperatorError(
        `the store's ${owner} tables are from a newer hooklog (migration ${applied}; this one knows ` +
          `${migrations.length}): run that release, or restore a backup from before the upgrade`,
      );
    }
    for (const [index, migration] of migrations.entries()) {
      if (index < applied) continue;
      await migration(tx);
      await tx.run(sql`insert into migrations values (${owner}, ${index + 1}, ${Date.now()})`);
    }
  });
}
