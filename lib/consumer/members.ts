import { randomUUID } from 'node:crypto';
import type { Logger } from 'pino';
import sql from 'sql-template-tag';
import { Bell } from '../async/bell.js';
import { within } from '../async/deadline.js';
import { supervise } from '../async/supervise.js';
import type { Queries, Store } from '../store/store.js';
import { members, type MemberRow } from './tables.js';

export type Health = Pick<MemberRow, 'state' | 'problem'>;

const LOOK_EVERY_MS = 1000;
const REPORT_EVERY_MS = 5000;
const OVERDUE_MS = 3 * REPORT_EVERY_MS;
const WORST_FIRST = ['gap', 'waiting', 'running'];

/** Keeps this process's row among a consumer's members current. The function returned takes it away. */
export async function startReporting(
  store: Store,
  consumer: string,
  health: () => Health,
  logger: Logger,
): Promise<() => Promise<void>> {
  const key = { consumer, member: randomUUID() };
  let reported: MemberRow = { ...key, ...health(), seen_at: Date.now() };
  await store.transaction(async (tx) => {
    await tx.run(
      sql`delete from members where consumer = ${consumer} and seen_at < ${Date.now() - OVERDUE_MS}`,
    );
    await tx.write(members, [reported], 'fail');
  });

  // The consumer's own loop already says when the store is away.
  const loop = supervise(logger.child({}, { level: 'silent' }), async (signal) => {
    await new Bell().wait(LOOK_EVERY_MS, signal);
    const row = { ...key, ...health(), seen_at: Date.now() };
    if (row.problem === reported.problem && row.seen_at < reported.seen_at + REPORT_EVERY_MS) return;
    await store.transaction((tx) => tx.write(members, [row], 'replace'));
    reported = row;
  });

  return async () => {
    await loop.stop();
    const leaving = store.transaction((tx) => tx.remove(members, [key]));
    // If the store is away, the row stops counting by itself once it is overdue.
    await within(REPORT_EVERY_MS, leaving).catch(() => undefined);
  };
}

/** A consumer is as well as the worst off of its members, and stopped only when it has none. */
export async function loadHealth(db: Queries): Promise<(consumer: string) => Health> {
  const present = await db.all<MemberRow>(
    sql`select * from members where seen_at >= ${Date.now() - OVERDUE_MS} order by seen_at desc`,
  );
  present.sort((a, b) => WORST_FIRST.indexOf(a.state) - WORST_FIRST.indexOf(b.state));
  return (name) => {
    const { state = 'stopped', problem = null } = present.find(({ consumer }) => consumer === name) ?? {};
    return { state, problem };
  };
}
