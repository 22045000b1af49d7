import { randomBytes } from 'node:crypto';
import sql from 'sql-template-tag';
import { describe, expect, it, onTestFinished } from 'vitest';
import { openPostgresStore } from '../../lib/store/postgres.js';
import { servers } from '../infra/servers.js';
import { TcpProxy } from '../support/proxy.js';
import { dropNamespace, withDatabase } from '../support/servers.js';
import { waitFor } from '../support/wait.js';

describe.skipIf(!servers)('a process that freezes in the middle of a PostgreSQL statement', () => {
  it('loses its locks, though the server does not count it as idle', async () => {
    const schema = `t${randomBytes(6).toString('hex')}`;
    const { proxy, url } = await TcpProxy.before(servers!.databaseUrl);
    const [frozen, other] = [
      await openPostgresStore(url, schema),
      await openPostgresStore(servers!.databaseUrl, schema),
    ];
    onTestFinished(async () => {
      await proxy.close();
      await Promise.all([frozen.close(), other.close()]);
      await dropNamespace(servers!, schema);
    });
    await other.transaction((tx) => tx.run(sql`create table marks (n int)`));

    const outcome = frozen
      .transaction(async (tx) => {
        await tx.lock('batch');
        await tx.run(sql`insert into marks values (1)`);
        // The answer is larger than the sockets' buffers, so the server stays in the middle of sending it.
        await tx.all(sql`select repeat('x', 1000000) from pg_sleep(1), generate_series(1, 200)`);
      })
      .catch(() => 'rolled back');
    const sleeping = `select 1 from pg_stat_activity join pg_locks using (pid)
      where wait_event = 'PgSleep' and relation = '${schema}.marks'::regclass`;
    await withDatabase(servers!, (client) =>
      waitFor('the statement', async () => (await client.query(sleeping)).rowCount, { intervalMs: 5 }),
    );
    proxy.stall();

    await waitFor('the lock', () => other.transaction((tx) => tx.lock('batch')).then(() => true), {
      timeoutMs: 30_000,
    });
    proxy.restore();
    expect(await outcome).toBe('rolled back');
    expect(await other.all(sql`select n from marks`)).toEqual([]);
  });
});
