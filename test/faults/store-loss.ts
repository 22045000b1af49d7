// Faults in which the store goes back in time, while the log keeps everything.
import { renameSync, rmSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { findProgram, run } from '../infra/tools.js';
import { TcpProxy } from '../support/proxy.js';
import { withDatabase } from '../support/servers.js';
import { waitFor } from '../support/wait.js';
import type { ClusterServers } from './cluster.js';
import { lasting, type Fault, type Scene } from './fault.js';
import type { Node } from './node.js';
import { SERVICES } from './rig.js';
import type { Subscriber } from './subscribers/subscriber.js';

/** The store loses its record of at least this many deliveries to each subscriber. */
const LOST_DELIVERIES = 20;

/** Lets the store do work that it is about to lose: a few seconds' worth, with deliveries to every subscriber. */
async function workOn(scene: Scene): Promise<void> {
  const { provider, subscribers } = scene;
  const since = Date.now();
  const countNew = ({ receipts }: Subscriber) =>
    [...receipts.keys()].filter((id) => (provider.events.get(id)?.sentAt ?? 0) > since).length;
  await lasting(scene, 3, 5);
  await waitFor('deliveries', () => subscribers.every((each) => countNew(each) >= LOST_DELIVERIES), {
    intervalMs: 500,
  });
}

/** hooklog's processes run on throughout, with whatever they remember of the old primary. */
export const failover = (servers: ClusterServers): Fault => ({
  name: 'fail over to a replica that is behind',
  weight: 1,
  alone: true,
  async inject(scene) {
    const primary = servers.postgres;
    const link = await TcpProxy.before(primary.url);
    scene.rig.defer(() => link.proxy.close());
    const replica = await servers.startReplica(link.url);
    const from = Date.now();
    const [position] = await scene.rig.query<{ lsn: string }>('select pg_current_wal_lsn() as lsn');
    const replayed = `select 1 from pg_stat_replication where replay_lsn >= '${position!.lsn}'`;
    await waitFor('the replica to catch up', async () => (await scene.rig.query(replayed)).length > 0);

    link.proxy.cut();
    await workOn(scene);
    await scene.during(['store'], async () => {
      await primary.kill();
      scene.timeline.lostWrites.push({ from, to: Date.now() });
      await replica.promote();
      servers.postgres = replica;
      servers.proxies.postgres.retarget(replica.port);
    });
    await primary.close();
  },
});

/** With the manual's `pg_dump` and `pg_restore`. The processes are cut off meanwhile, and not restarted. */
export const restorePostgres = (servers: ClusterServers): Fault => ({
  name: 'restore the store from a backup',
  weight: 1,
  alone: true,
  lacks: findProgram('pg_dump') ? undefined : 'pg_dump',
  async inject(scene) {
    const { dir, namespace } = scene.rig.deployment;
    const [file, { url }, from] = [join(dir, 'store.dump'), servers.postgres, Date.now()];
    await run(findProgram('pg_dump')!, [
      '--schema',
      namespace,
      '--format',
      'custom',
      '--compress',
      '0',
      '--file',
      file,
      url,
    ]);
    await workOn(scene);
    await scene.during(['store'], async () => {
      servers.proxies.postgres.cut();
      try {
        const drop = `drop schema ${namespace} cascade`;
        // It can lose a deadlock to a transaction that was under way.
        await waitFor('the schema to be dropped', () =>
          withDatabase({ databaseUrl: url }, (client) => client.query(drop)),
        );
        scene.timeline.lostWrites.push({ from, to: Date.now() });
        await run(findProgram('pg_restore')!, ['--dbname', url, file]);
      } finally {
        servers.proxies.postgres.restore();
      }
    });
    await rm(file);
  },
});

/** With the manual's `vacuum into`. A file cannot be replaced under a running process, so that is restarted. */
export const restoreSqlite = (main: Node): Fault => ({
  name: 'restore the store from a backup',
  weight: 1,
  alone: true,
  async inject(scene) {
    const store = join(scene.rig.deployment.dataDir, 'store.db');
    const [backup, from] = [`${store}.backup`, Date.now()];
    const source = new Database(store, { readonly: true });
    source.prepare('vacuum into ?').run(backup);
    source.close();
    await workOn(scene);
    await scene.during(SERVICES, async () => {
      await main.stop(scene.findings);
      scene.timeline.lostWrites.push({ from, to: Date.now() });
      for (const suffix of ['-wal', '-shm']) rmSync(store + suffix, { force: true });
      renameSync(backup, store);
    });
    await main.start();
  },
});
