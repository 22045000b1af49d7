import { createHash } from 'node:crypto';
import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import pg from 'pg';
import sql from 'sql-template-tag';
import { describe, expect, onTestFinished, test } from 'vitest';
import { parseConfig } from '../../lib/config/config.js';
import { canFold } from '../../lib/consumer/definition.js';
import { register, tableIn } from '../../lib/consumer/generations.js';
import { loadGenerations } from '../../lib/consumer/progress.js';
import { migrate, migrationFiles, MIGRATIONS } from '../../lib/store/migrate.js';
import { openStore } from '../../lib/store/open.js';
import type { Store } from '../../lib/store/store.js';
import { named, type AnyTable } from '../../lib/store/table.js';
import { noteDeletions } from '../../providers/notes/deletions.js';
import { deletionsTable, IS_UNDELIVERED } from '../../services/fanout/tables.js';
import { builtInPrograms, projections } from '../../services/projections/built-in.js';
import { DUMPED_SCHEMA } from '../fixtures/fixture.js';
import { ROOT } from '../infra/build.js';
import { backends, ownDeployment } from '../support/backends.js';
import type { Deployment } from '../support/deployment.js';
import { created } from '../support/events.js';
import { withDatabase } from '../support/servers.js';
import { waitFor } from '../support/wait.js';
import { shapesOf } from './schema.js';

/** The start of each file's SHA-256. A release adds its new files here. A line never changes: add a migration instead. */
const RELEASED = {
  'fanout/001-tables.postgres.sql': '343b74388f516bbc',
  'fanout/001-tables.sqlite.sql': 'a7f3ca4d0979cfc7',
  'readiness/001-tables.postgres.sql': '7c640bcc4f752f16',
  'readiness/001-tables.sqlite.sql': '2d3d736e3cc49552',
  'recovery/001-tables.postgres.sql': '2c7810397f3ed628',
  'recovery/001-tables.sqlite.sql': '35a4b7000c044290',
  'runtime/001-tables.postgres.sql': '11b1da79e2cf00ca',
  'runtime/001-tables.sqlite.sql': '97b41111a3baade9',
  'sink/001-tables.postgres.sql': 'f146edf2ded543d9',
  'sink/001-tables.sqlite.sql': '245fe73dd12e8a56',
};

/** The runtime's come first, as in a real start. */
const owners = [...new Set(['runtime', ...readdirSync(MIGRATIONS)])];

async function open(deployment: Deployment): Promise<Store> {
  const store = await openStore(parseConfig(deployment.env));
  onTestFinished(() => store.close());
  return store;
}

async function migrated(deployment: Deployment): Promise<Store> {
  const store = await open(deployment);
  for (const owner of owners) await migrate(store, owner);
  return store;
}

/** Every table definition that the source exports, and those that projections keep through a rebuild, by name. */
async function definitions(): Promise<Map<string, AnyTable>> {
  const kept = builtInPrograms.flatMap((program) => program.tables).filter(({ table }) => table.kept);
  const tables = new Map<string, AnyTable>(kept.map(({ table }) => [table.name, table]));
  tables.set(noteDeletions.table.name, deletionsTable(noteDeletions));
  const files = ['lib', 'services'].flatMap((folder) =>
    readdirSync(join(ROOT, folder), { recursive: true, encoding: 'utf8' }).map((name) =>
      join(ROOT, folder, name),
    ),
  );
  for (const file of files.filter((name) => name.endsWith('.ts'))) {
    for (const [, name] of readFileSync(file, 'utf8').matchAll(/^export const (\w+): Table</gm)) {
      const table = ((await import(file)) as Record<string, AnyTable>)[name!]!;
      tables.set(table.name, table);
    }
  }
  return tables;
}

test.each(Object.entries(RELEASED))('the released migration %s has not changed', (file, digest) => {
  const text = readFileSync(join(MIGRATIONS, file), 'utf8').replaceAll('\r\n', '\n');
  expect(createHash('sha256').update(text).digest('hex').slice(0, 16)).toBe(digest);
});

test.each(owners)('both databases have the same migrations of %s, and no file is passed over', (owner) => {
  const [sqlite, postgres] = [migrationFiles(owner, 'sqlite'), migrationFiles(owner, 'postgres')];
  expect(sqlite.map((file) => file.replace(/\.sqlite\.sql$/, '.postgres.sql'))).toEqual(postgres);
  expect(new Set([...sqlite, ...postgres]).size).toBe(readdirSync(join(MIGRATIONS, owner)).length);
});

describe.each(backends)('migrations on $name', (backend) => {
  /** A store of its own, and a folder of migrations for the owner `things`. */
  async function withThings() {
    const deployment = ownDeployment(backend);
    const root = join(deployment.dir, 'migrations');
    mkdirSync(join(root, 'things'), { recursive: true });
    const add = (name: string, text: string) => writeFileSync(join(root, 'things', name), text);
    add('001-tables.sql', 'create table things (source text, n bigint)');
    const store = await open(deployment);
    await migrate(store, 'things', root);
    return { deployment, root, add, store };
  }

  async function ofFirstRelease(): Promise<Deployment> {
    const old = ownDeployment(backend);
    const fixture = join(ROOT, 'test/fixtures/0.1.0');
    if (backend.servers) {
      const dump = readFileSync(join(fixture, 'postgres.sql'), 'utf8').replaceAll(
        DUMPED_SCHEMA,
        old.namespace,
      );
      await withDatabase(backend.servers, (client) => client.query(dump));
    } else cpSync(join(fixture, 'data'), old.dataDir, { recursive: true });
    return old;
  }

  test("leave 0.1.0's read models live, with no rebuild, and give each table its SQL view", async () => {
    const store = await migrated(await ofFirstRelease());
    for (const projection of projections) {
      const { live } = await loadGenerations(store, projection.name);
      await register(store, projection);
      const after = await loadGenerations(store, projection.name);
      expect(after).toMatchObject({ live: { token: live.token }, building: undefined });
      expect(canFold(after.live, projection)).toBe(true);
      for (const table of projection.tables) {
        const rows = await store.all(sql`select * from ${named(tableIn(live.generation, table))}`);
        expect(await store.all(sql`select * from ${named(table)}`)).toHaveLength(rows.length);
      }
    }
    expect(await store.all(sql`select * from notes`)).not.toEqual([]);
  });

  test("count 0.1.0's failed deliveries as undelivered, unless a later one of the event has ended", async () => {
    const store = await open(await ofFirstRelease());
    // The messages 9001 and 9002 are of one event, and so on. Subscription 1 had its replays, and 2 did not.
    const statuses = ['failed', 'delivered', 'failed', 'failed', 'failed', 'pending'];
    await store.transaction(async (tx) => {
      for (const [index, status] of statuses.entries()) {
        const [seq, event] = [9001 + index, 500 + Math.floor(index / 2)];
        await tx.run(sql`insert into messages (seq, log_partition, log_offset, event_id, type, received_at, queued_at, size, body)
          values (${seq}, 0, ${event}, ${`e${event}`}, '', 0, 0, 0, ${Buffer.alloc(0)})`);
        for (const subscription of index === 0 ? [1, 2] : [1]) {
          await tx.run(sql`insert into deliveries (subscription, seq, status, attempts, attempted_at)
            values (${subscription}, ${seq}, ${status}, '[]', 0)`);
        }
      }
    });
    for (const owner of owners) await migrate(store, owner);
    const undelivered = await store.all<any>(sql`select subscription, seq from deliveries
      where ${IS_UNDELIVERED} and seq > 9000 order by subscription, seq`);
    expect(undelivered.map(({ subscription, seq }) => `${subscription} ${seq}`)).toEqual([
      '1 9004',
      '1 9005',
      '2 9001',
    ]);
    const keys = await store.all<any>(
      sql`select record_key from messages where body is not null and seq < 9000`,
    );
    expect([keys.length > 0, keys.some(({ record_key }) => record_key === null)]).toEqual([true, false]);
  });

  test('make a store of 0.1.0 the same as a new one', async () => {
    const upgraded = Object.entries(await shapesOf(await migrated(await ofFirstRelease())));
    // A generation's tables are made by a rebuild, and by no migration.
    const lasting = Object.fromEntries(upgraded.filter(([name]) => !/_g\d+$/.test(name)));
    expect(lasting).toHaveProperty('events');
    expect(lasting).toEqual(await shapesOf(await migrated(ownDeployment(backend))));
  });

  test('make the tables that the source defines', async () => {
    const { migrations, ...actual } = await shapesOf(await migrated(ownDeployment(backend)));
    const [defined, store] = [await definitions(), await open(ownDeployment(backend))];
    await store.transaction(async (tx) => {
      for (const table of defined.values()) if (table.name in actual) await tx.createTable(table);
    });
    expect(migrations).toBeDefined();
    expect(actual).toEqual(await shapesOf(store));
  });

  test('are applied once however many ask, and tables from a newer release are refused', async () => {
    const { deployment, root, add, store } = await withThings();
    add('002-row.sql', "insert into things values ('a', 1); -- ends in a comment");
    const stores = [store, await open(deployment), await open(deployment)];
    await Promise.all(stores.map((each) => migrate(each, 'things', root)));
    expect(await store.all(sql`select * from things`)).toEqual([{ source: 'a', n: 1 }]);

    mkdirSync(join(root, 'older/things'), { recursive: true });
    cpSync(join(root, 'things/001-tables.sql'), join(root, 'older/things/001-tables.sql'));
    await expect(migrate(store, 'things', join(root, 'older'))).rejects.toThrow('from a newer hooklog');
  });

  test('leave nothing of a step that fails, and name it', async () => {
    const { root, add, store } = await withThings();
    add('002-row.sql', "insert into things values ('a', 1); select nonsense from things");
    await expect(migrate(store, 'things', root)).rejects.toThrow(/migration 2 of .* things .*nonsense/);
    add('002-row.sql', "insert into things values ('b', 2)");
    await migrate(store, 'things', root);
    expect(await store.all(sql`select * from things`)).toEqual([{ source: 'b', n: 2 }]);
  });

  if (backend.servers)
    test('run with no statement timeout, which is back afterwards', async () => {
      const { root, add, store } = await withThings();
      add('002-row.sql', "insert into things values (current_setting('statement_timeout'), 1)");
      await migrate(store, 'things', root);
      expect(
        await store.all(sql`select source, current_setting('statement_timeout') as after from things`),
      ).toEqual([{ source: '0', after: '15s' }]);
    });
  else
    test('give an index that they add its fixed statistics', async () => {
      const { root, add, store } = await withThings();
      add('002-index.sql', 'create index things_0 on things (source, n)');
      await migrate(store, 'things', root);
      expect(await store.all(sql`select stat from sqlite_stat1 where idx = 'things_0'`)).toEqual([
        { stat: '1000000 1000000 1000' },
      ]);
    });

  /** Takes the lock that another process holds during a long migration. Returns what releases it. */
  async function holdMigrationLock({ dataDir, namespace }: Deployment): Promise<() => unknown> {
    if (!backend.servers) {
      const db = new Database(join(dataDir, 'store.db')).exec('begin immediate');
      return () => db.close();
    }
    const client = new pg.Client(backend.servers.databaseUrl);
    await client.connect();
    await client.query('select pg_advisory_lock(hashtextextended($1, 0))', [`${namespace}/migrations`]);
    return () => client.end();
  }

  test('that take long are waited for, while ingest works and /healthz answers', async () => {
    const hooklog = ownDeployment(backend);
    const store = await migrated(hooklog);
    // Makes the sink's tables those of 0.1.0 again, so that a start has something to upgrade.
    const sinkTables = Object.keys(await shapesOf(store)).filter((name) => name.startsWith('sink_'));
    const first = readFileSync(migrationFiles('sink', store.dialect)[0]!, 'utf8');
    await store.runMigration(
      `${sinkTables.map((name) => `drop table ${name};`).join('')} ${first}
      delete from migrations where owner = 'sink' and number > 1`,
      { mayTakeLong: false },
    );
    const release = await holdMigrationLock(hooklog);
    onTestFinished(async () => void (await release()));

    const { adminUrl } = await hooklog.start([], { until: '/healthz' });
    const readiness = () => fetch(`${adminUrl}/readyz`);
    expect(await (await readiness()).text()).toContain('being upgraded');
    await waitFor('ingest', () =>
      hooklog
        .sender()
        .send(created({ id: 1 }))
        .then(() => true),
    );
    // In PostgreSQL a wait for a lock ends after four seconds, and must then begin again.
    if (backend.servers) await new Promise((resolve) => setTimeout(resolve, 3000));
    await release();
    await waitFor('the start to end', async () => (await readiness()).ok);
    await hooklog.api('notes').caughtUp();
    expect(await hooklog.api('notes').note(1)).toMatchObject({ id: 1 });
  });
});
