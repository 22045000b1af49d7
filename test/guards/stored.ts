import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Deployment } from '../support/deployment.js';
import { scanTopic } from '../support/log.js';
import { withDatabase } from '../support/servers.js';

/** Every byte that a deployment keeps, by file, topic or table, read without the product's help. */
export async function allStored({
  servers,
  dataDir,
  namespace,
}: Deployment): Promise<Record<string, string>> {
  const stored: Record<string, string> = {};
  if (!servers) {
    for (const file of readdirSync(dataDir)) stored[file] = readFileSync(join(dataDir, file), 'latin1');
    return stored;
  }
  for (const topic of [`${namespace}.events`, `${namespace}.rejected`]) {
    stored[topic] = '';
    await scanTopic(servers, topic, ({ key, value }) => (stored[topic] += key + value.toString('latin1')));
  }
  await withDatabase(servers, async (client) => {
    const tables = await client.query('select tablename from pg_tables where schemaname = $1', [namespace]);
    for (const { tablename } of tables.rows) {
      const { rows } = await client.query(`select * from "${namespace}"."${tablename}"`);
      stored[tablename] = rows.flatMap(Object.values).join('\n');
    }
  });
  return stored;
}
