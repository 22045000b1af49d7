import { join } from 'node:path';
import Database from 'better-sqlite3';
import pg from 'pg';
import type { Deployment } from '../support/deployment.js';
import { decodeRecord, type RawRecord } from '../support/log.js';
import type { Defer } from './suite.js';

type Run = (statement: string, values?: unknown[]) => unknown;

const TABLES = [
  `create table plain_notes (source text, id bigint, title text, summary text, content text, created_at text,
    origin text, status text, group_id text, primary key (source, id))`,
  'create table plain_checkpoints (part integer primary key, next bigint)',
];
const UPSERT = `insert into plain_notes values ($1, $2, $3, $4, $5, $6, $7, $8, $9) on conflict (source, id)
  do update set title = excluded.title, summary = excluded.summary, content = excluded.content, status = excluded.status`;
const CHECKPOINT =
  'insert into plain_checkpoints values ($1, $2) on conflict (part) do update set next = excluded.next';

function onSqlite({ dir }: Deployment, defer: Defer): Run {
  const db = new Database(join(dir, 'plain.db')).exec('pragma journal_mode = wal; pragma synchronous = full');
  defer(async () => db.close());
  const prepared = new Map<string, Database.Statement>();
  return (statement, values = []) => {
    if (!prepared.has(statement)) prepared.set(statement, db.prepare(statement.replace(/\$\d/g, '?')));
    return prepared.get(statement)!.run(values);
  };
}

async function onPostgres({ servers, namespace }: Deployment, defer: Defer): Promise<Run> {
  const client = new pg.Client(servers!.databaseUrl);
  await client.connect();
  defer(() => client.end());
  await client.query(`set search_path = ${namespace}`);
  return (statement, values) => client.query(statement, values);
}

/**
 * The baseline for a rebuild: a note copy in one table, as durable as hooklog's store and on the same kind, with
 * `batch` events a transaction. It is handed its records, so reading the log costs it nothing.
 */
export async function plainConsumer(
  like: Deployment,
  defer: Defer,
): Promise<(records: RawRecord[], batch: number) => Promise<void>> {
  const run = like.servers ? await onPostgres(like, defer) : onSqlite(like, defer);
  for (const table of TABLES) await run(table);
  return async (records, batch) => {
    await run('delete from plain_notes');
    for (const [index, { partition, offset, value }] of records.entries()) {
      const { source, body } = decodeRecord(value);
      const { id, title, summary, content, created_at, origin, status, group_id } = JSON.parse(
        body.toString(),
      ).data;
      if (index % batch === 0) await run('begin');
      await run(UPSERT, [source, id, title, summary, content, created_at, origin, status, group_id]);
      if ((index + 1) % batch > 0 && index + 1 < records.length) continue;
      await run(CHECKPOINT, [partition, offset + 1]);
      await run('commit');
    }
  };
}
