import { DuckDBInstance } from '@duckdb/node-api';
import { waitFor } from '../support/wait.js';

/** Runs SQL in a fresh DuckDB that downloads nothing, with paths relative to `folder`. Big integers come as text. */
export async function query<Row = Record<string, unknown>>(folder: string, sql: string): Promise<Row[]> {
  const instance = await DuckDBInstance.create(':memory:', {
    autoinstall_known_extensions: 'false',
    autoload_known_extensions: 'false',
    threads: '1',
  });
  const connection = await instance.connect();
  try {
    await connection.run(`set file_search_path = '${folder}'; set timezone = 'UTC'`);
    return (await connection.runAndReadAll(sql)).getRowObjectsJson() as Row[];
  } finally {
    connection.closeSync();
    instance.closeSync();
  }
}

/** `source id` of every row in `events/`, sorted, with any repeats. */
export async function sunkEvents(folder: string): Promise<string[]> {
  const rows = await query<{ name: string }>(
    folder,
    `select source || ' ' || event_id as name from 'events/*/*/*.parquet'`,
  );
  return rows.map(({ name }) => name).sort();
}

/** Waits until the sink behind this admin port has staged nothing that is not in a file. */
export async function filesWritten(adminUrl: string): Promise<void> {
  await waitFor('the sink to write its files', async () =>
    /^hooklog_sink_oldest_waiting_seconds 0$/m.test(await (await fetch(`${adminUrl}/metrics`)).text()),
  );
}
