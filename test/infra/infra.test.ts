import pg from 'pg';
import { describe, expect, it, onTestFinished } from 'vitest';
import { waitFor } from '../support/wait.js';
import { freePort, startChild } from './child.js';
import { startPostgres } from './postgres.js';
import { embeddedOnly } from './servers.js';
import { lacks } from './tools.js';

describe('a server started for a test', () => {
  it('ends when its parent is killed', async () => {
    const port = await freePort();
    const server = `require('http').createServer((_, response) => response.end()).listen(${port}, '127.0.0.1')`;
    const script = `import { startChild } from '${new URL('child.ts', import.meta.url)}';
      startChild(process.execPath, ['-e', ${JSON.stringify(server)}]);`;
    const parent = startChild(process.execPath, ['--import=tsx', '--input-type=module', '-e', script]);
    const answers = () =>
      fetch(`http://127.0.0.1:${port}`).then(
        () => true,
        () => false,
      );
    await parent.until('the server to answer', answers);

    await parent.end('SIGKILL');

    await waitFor('the server to end', async () => !(await answers()));
  });

  it('reports what it printed when it fails to start', async () => {
    const child = startChild(process.execPath, ['-e', 'console.error("no licence"); process.exit(1)']);
    await expect(child.until('it to listen', () => false)).rejects.toThrow(
      /ended while waiting.*no licence/s,
    );
  });
});

describe.skipIf(embeddedOnly || lacks('initdb'))('PostgreSQL', () => {
  it('keeps its data and address through a crash', async () => {
    const postgres = await startPostgres();
    onTestFinished(postgres.close);
    async function query(text) {
      const client = new pg.Client(postgres.url);
      await client.connect();
      return client.query(text).finally(() => client.end());
    }
    await query('create table kept as select 7 as n');

    await postgres.kill();
    await expect(query('select 1')).rejects.toThrow('ECONNREFUSED');
    await postgres.start();

    expect((await query('select n from kept')).rows).toEqual([{ n: 7 }]);
  });
});
