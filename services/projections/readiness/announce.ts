import { createHash } from 'node:crypto';
import type { Batch } from '../../../lib/consumer/consumer.js';
import { enqueue } from '../../../lib/consumer/outbox.js';
import type { Event } from '../../../lib/log/event.js';
import { noteEnvelope } from '../../../lib/providers/note-envelope.js';
import { Rows } from '../rows.js';
import { toGroup } from './group.js';
import { announcements, type Announcement, type GroupRow } from './tables.js';

const SETTLED = new Set(['ready', 'partial', 'failed']);

function groupEvent(row: GroupRow, revision: number, now: number): Event {
  const { source, state, group_id } = row;
  const digest = createHash('sha256')
    .update(JSON.stringify([source, group_id, revision]))
    .digest('hex');
  const data = { ...toGroup(row), revision };
  return noteEnvelope(
    { source, id: `grp_${digest.slice(0, 32)}`, via: 'derived', type: `group.${state}`, at: now, data },
    now,
  );
}

/**
 * Puts a `group.*` event in the outbox for each settled group whose state has changed since its last one, or
 * that has more parts ready. A group that only imports have touched is recorded as told, and nothing is sent.
 */
export async function announce(changed: GroupRow[], news: Set<GroupRow>, { tx, now }: Batch): Promise<void> {
  const settled = changed.filter(({ state }) => SETTLED.has(state));
  const told = new Rows<string, Announcement>(
    ({ group_key }) => group_key,
    (source, group_key) => ({ source, group_key, state: '', ready: 0, revision: 0 }),
  );
  for (const { source, group_key } of settled) told.at(source, group_key);
  await told.load(tx, announcements);

  const updated: Announcement[] = [];
  const events: Event[] = [];
  for (const group of settled) {
    const last = told.at(group.source, group.group_key);
    if (group.state === last.state && group.ready <= last.ready) continue;
    // Following the clock keeps revisions rising even after the store has been lost.
    const revision = Math.max(last.revision + 1, now);
    updated.push({ ...last, state: group.state, ready: group.ready, revision });
    if (news.has(group)) events.push(groupEvent(group, revision, now));
  }
  await tx.write(announcements, updated, 'replace');
  await enqueue(tx, events);
}
