import sql, { empty } from 'sql-template-tag';
import { sum } from '../collections.js';
import { Refusal } from '../errors.js';
import { mapPage, page, type Page, type PageRequest } from '../store/paging.js';
import type { Queries, Store } from '../store/store.js';
import { isoTime } from '../time.js';
import type { Consumer, Runtime } from './consumer.js';
import { describeGaps, gapsBeforeRebuild } from './gaps.js';
import { beginRebuild } from './generations.js';
import { loadHealth } from './members.js';
import { loadEnabledGenerations, loadGenerations, type Generation } from './progress.js';
import type { DeadLetterRow, SourceRow } from './tables.js';

export interface RebuildStatus {
  generation: number;
  version: number;
  started_at: string;
  /** In records. The total grows as the live generation goes on. */
  done: number;
  total: number;
  problem: string | null;
}

export interface ConsumerStatus {
  name: string;
  state: string;
  problem: string | null;
  lag: number;
  dead_letters: number;
  generation: number;
  version: number;
  rebuild: RebuildStatus | null;
}

export interface DeadLetter {
  consumer: string;
  source: string | null;
  event_id: string | null;
  type: string | null;
  reason: string;
  partition: number;
  offset: number;
  failed_at: string;
}

const OF_LIVE_GENERATIONS = sql`from dead_letters join generations using (consumer, generation) where live = 1`;

function rebuildStatus(live: Generation, building: Generation): RebuildStatus {
  const records = ({ progress }: Generation): number =>
    sum(progress.all().map(({ next_offset, first_offset }) => next_offset - first_offset));
  const { generation, version, problem } = building;
  const started_at = isoTime(building.started_at);
  return { generation, version, started_at, done: records(building), total: records(live), problem };
}

/** Every enabled consumer, and whether all have handled the whole log and what they derived from it. */
export async function consumerStatus({
  store,
  log,
}: Runtime): Promise<{ caught_up: boolean; consumers: ConsumerStatus[] }> {
  const stored = await store.snapshot(async (db) => {
    const consumers = await loadEnabledGenerations(db);
    const healthOf = await loadHealth(db);
    const letters = await db.all<{ consumer: string; count: number }>(
      sql`select consumer, count(*) as count ${OF_LIVE_GENERATIONS} group by consumer`,
    );
    return { consumers, healthOf, letters, outbox: await db.all(sql`select 1 from outbox limit 1`) };
  });
  // Read second: whatever had left the outbox by then is within these bounds.
  const bounds = await log.bounds();

  let level = stored.outbox.length === 0;
  const consumers = stored.consumers.map(({ live, building }): ConsumerStatus => {
    const { consumer: name, progress, generation, version } = live;
    const health = stored.healthOf(name);
    const unread = bounds.map(({ partition, end }) => end - progress.next(partition));
    level &&= health.state !== 'gap' && unread.every((count) => count === 0);
    return {
      name,
      ...health,
      lag: sum(unread.map((count) => Math.max(count, 0))),
      dead_letters: stored.letters.find(({ consumer }) => consumer === name)?.count ?? 0,
      generation,
      version,
      rebuild: building ? rebuildStatus(live, building) : null,
    };
  });
  return { caught_up: level, consumers };
}

/** Refuses if the log has lost records that it would need, or no process may be able to fill it. Asking twice starts one. */
export async function requestRebuild(runtime: Runtime, projection: Consumer): Promise<RebuildStatus> {
  const { name, version } = projection;
  const { live, building } = await loadGenerations(runtime.store, name);
  if (live.version !== version && building?.version !== version) {
    const versions = `${name} is at version ${live.version}, and this API has version ${version}`;
    throw new Refusal('conflict', `${versions}: run one release in every process first`);
  }
  const gaps = await gapsBeforeRebuild(runtime, live);
  if (gaps.length > 0) throw new Refusal('conflict', describeGaps(runtime.log, name, gaps));
  return rebuildStatus(live, await runtime.store.transaction((tx) => beginRebuild(tx, projection)));
}

export async function listDeadLetters(
  db: Queries,
  request: PageRequest & { consumer?: string; source?: string },
): Promise<Page<DeadLetter>> {
  const { consumer, source } = request;
  const query = sql`select dead_letters.* ${OF_LIVE_GENERATIONS}
    ${consumer === undefined ? empty : sql`and consumer = ${consumer}`}
    ${source === undefined ? empty : sql`and source = ${source}`}`;
  const order = { consumer: 'text', log_partition: 'int', log_offset: 'int' } as const;
  return mapPage(await page<DeadLetterRow>(db, { query, order }, request), (row) => ({
    consumer: row.consumer,
    source: row.source,
    event_id: row.event_id,
    type: row.type,
    reason: row.reason,
    partition: row.log_partition,
    offset: row.log_offset,
    failed_at: isoTime(row.failed_at),
  }));
}

export function seenSources(store: Store): Promise<SourceRow[]> {
  return store.all(sql`select * from sources order by name`);
}
