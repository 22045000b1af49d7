import sql, { empty } from 'sql-template-tag';
import { ReadModel, type View } from '../../../lib/consumer/read-model.js';
import { Refusal } from '../../../lib/errors.js';
import { mapPage, page, type Page, type PageRequest } from '../../../lib/store/paging.js';
import type { Store } from '../../../lib/store/store.js';
import { named } from '../../../lib/store/table.js';
import { indexKey } from '../../../lib/store/text.js';
import { isoTime } from '../../../lib/time.js';
import { partStatus, toGroup, type Group, type GroupState, type PartStatus } from './group.js';
import { readinessProjection } from './projection.js';
import { groups, parts, trackedNotes, type GroupRow, type PartRow } from './tables.js';

export interface Part {
  id: number;
  part: number | null;
  status: PartStatus;
}

export interface StuckGroup extends Group {
  last_event_at: string | null;
}

/** An upload that is still pending this long after its last event is stuck. */
const STUCK_AFTER_MS = 60 * 60 * 1000;
const order = { group_key: 'text' } as const;

async function groupRow({ db, table }: View, source: string, groupId: string): Promise<GroupRow> {
  const [row] = await db.find(table(groups), [{ source, group_key: indexKey(groupId) }]);
  if (!row) throw new Refusal('not_found', 'no event has named this group');
  return row;
}

export class GroupQueries {
  readonly #model: ReadModel;

  constructor(store: Store) {
    this.#model = new ReadModel(store, readinessProjection.name);
  }

  get(source: string, groupId: string): Promise<Group> {
    return this.#model.read(async (view) => toGroup(await groupRow(view, source, groupId)));
  }

  list(source: string, state: GroupState | undefined, request: PageRequest): Promise<Page<Group>> {
    return this.#model.read(async ({ db, table }) => {
      const query = sql`select * from ${named(table(groups))}
        where source = ${source} ${state ? sql`and state = ${state}` : empty}`;
      return mapPage(await page<GroupRow>(db, { query, order }, request), toGroup);
    });
  }

  stuck(source: string, now: number, request: PageRequest): Promise<Page<StuckGroup>> {
    return this.#model.read(async ({ db, table }) => {
      const query = sql`select * from ${named(table(groups))}
        where source = ${source} and state = 'pending' and coalesce(last_event_at, 0) < ${now - STUCK_AFTER_MS}`;
      const rows = await page<GroupRow>(db, { query, order }, request);
      return mapPage(rows, (row) => ({ ...toGroup(row), last_event_at: isoTime(row.last_event_at) }));
    });
  }

  parts(source: string, groupId: string, request: PageRequest): Promise<Page<Part>> {
    return this.#model.read(async (view) => {
      const { db, table } = view;
      const { group_key } = await groupRow(view, source, groupId);
      const query = sql`select * from ${named(table(parts))} where source = ${source} and group_key = ${group_key}`;
      const rows = await page<PartRow>(db, { query, order: { id: 'int' } }, request);
      const keys = rows.items.map(({ id }) => ({ source, id }));
      const statuses = new Map(
        (await db.find(table(trackedNotes), keys)).map((note) => [note.id, partStatus(note)]),
      );
      return mapPage(rows, ({ id, part }) => ({ id, part, status: statuses.get(id) ?? 'pending' }));
    });
  }
}
