import sql from 'sql-template-tag';
import type { EventRow } from '../../lib/consumer/tables.js';
import type { Queries } from '../../lib/store/store.js';
import { isoTime } from '../../lib/time.js';

export interface EventSummary {
  source: string;
  id: string;
  type: string;
  key: string;
  received_at: string;
  via: string;
  size: number;
  partition: number;
  offset: number;
  /** How many later copies the log holds, and how many of those have another body. */
  duplicates: number;
  conflicts: number;
}

interface Copies {
  first_partition: number;
  first_offset: number;
  copies: number;
  conflicts: number;
}

/** Adds the counts of their later copies to rows of the index, with one query for all. */
export async function summarise(db: Queries, rows: EventRow[]): Promise<EventSummary[]> {
  if (rows.length === 0) return [];
  const partitions = [...new Set(rows.map((row) => row.log_partition))];
  const offsets = rows.map((row) => row.log_offset);
  const counted = await db.all<Copies>(sql`
    select first_partition, first_offset, count(*) as copies, sum(body_differs) as conflicts from duplicates
    where ${db.oneOf(sql`first_partition`, partitions)} and ${db.oneOf(sql`first_offset`, offsets)}
    group by first_partition, first_offset`);
  const copiesOf = new Map(counted.map((each) => [`${each.first_partition} ${each.first_offset}`, each]));

  return rows.map((row) => {
    const { copies = 0, conflicts = 0 } = copiesOf.get(`${row.log_partition} ${row.log_offset}`) ?? {};
    return {
      source: row.source,
      id: row.id,
      type: row.type,
      key: row.record_key,
      received_at: isoTime(row.received_at),
      via: row.via,
      size: row.size,
      partition: row.log_partition,
      offset: row.log_offset,
      duplicates: copies,
      conflicts,
    };
  });
}
