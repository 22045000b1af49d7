import type { Source } from '../../lib/config/sources.js';
import { OperatorError } from '../../lib/errors.js';
import type { Event } from '../../lib/log/event.js';
import { NotesApi, type Get, type Sighting } from '../../lib/providers/notes-api.js';
import type { ServiceContext } from '../../lib/service.js';
import { loadBookmark, type Bookmark } from './cursors.js';
import { eventsFor, lackOf, UNKNOWN, type Known, type Lack } from './missing.js';

/** One source's read models, level with the log as it was when the catch-up began. */
export interface Copy {
  /** Leaves out the notes that no event has named. */
  known(ids: number[]): Promise<Map<number, Known>>;
  /** The groups that have been pending for over an hour, each with its pending parts. */
  stuckGroups(): AsyncIterable<{ groupId: string; pending: number[] }>;
}

export interface CatchupOptions {
  source: Source;
  copy: Copy;
  get: Get;
  dryRun: boolean;
  /** Reads the whole feed, whatever the stored cursor. */
  fromStart: boolean;
  /** Told of each event once it is in the log or, in a dry run, would be. */
  onEvent(event: Event): void;
}

export interface CatchupResult {
  changes_read: number;
  groups_read: number;
  /** Notes that no event under the body limit can carry. The cursor stays before the first. */
  too_large: number[];
}

/** Throws unless the source can be caught up. */
export function apiUrlOf({ name, kind, apiUrl }: Source): string {
  if (kind !== 'notes')
    throw new OperatorError(`source ${name} is of kind ${kind}; only notes has a changes feed`);
  if (apiUrl !== undefined) return apiUrl;
  throw new OperatorError(`HOOKLOG_SOURCE_${name.toUpperCase()}_API_URL must be set to the provider's API`);
}

/** One pass over the provider's changes and the stuck groups. It can be cut off anywhere and run again. */
export class Catchup {
  readonly #api: NotesApi;
  /** What this run has added, which the read models may not show yet. */
  readonly #added = new Map<number, Known>();
  readonly #tooLarge = new Set<number>();

  constructor(
    private readonly context: ServiceContext,
    private readonly options: CatchupOptions,
  ) {
    this.#api = new NotesApi(apiUrlOf(options.source), options.source.apiToken, options.get);
  }

  async run(): Promise<CatchupResult> {
    const { source } = this.options;
    const bookmark = await loadBookmark(await this.context.store(), source.name, apiUrlOf(source));
    const changes_read = await this.#followFeed(bookmark);
    const groups_read = await this.#rereadStuckGroups();
    return { changes_read, groups_read, too_large: [...this.#tooLarge] };
  }

  async #followFeed(bookmark: Bookmark): Promise<number> {
    const { dryRun, fromStart } = this.options;
    let page =
      (await this.#api.changes(fromStart ? undefined : bookmark.cursor)) ??
      (await this.#api.changes(undefined));
    for (let read = 0; page; page = await this.#api.changes(page.cursor)) {
      await this.#reconcile(page.sightings);
      read += page.sightings.length;
      if (!dryRun && this.#tooLarge.size === 0) await bookmark.move(page.cursor);
      if (!page.hasMore) return read;
    }
    throw new OperatorError('the provider refused a cursor that it had just given out');
  }

  async #rereadStuckGroups(): Promise<number> {
    let read = 0;
    for await (const { groupId, pending } of this.options.copy.stuckGroups()) {
      const unlisted = new Set(pending.filter((id) => !this.#added.get(id)?.deleted));
      for await (const sightings of this.#api.group(groupId)) {
        for (const { id } of sightings) unlisted.delete(id);
        await this.#reconcile(sightings);
      }
      for (const id of unlisted) await this.#reconcile([(await this.#api.note(id)) ?? []].flat());
      read++;
    }
    return read;
  }

  async #reconcile(sightings: Sighting[]): Promise<void> {
    const latest = new Map(sightings.map((sighting) => [sighting.id, sighting]));
    const stored = await this.options.copy.known([...latest.keys()]);
    const lacks: Lack[] = [];
    for (const [id, sighting] of latest) {
      const known = merge(stored.get(id), this.#added.get(id));
      let lack = lackOf(sighting, known);
      if (lack?.corrects) {
        // The copy may have had a newer event since the provider answered. An answer given after `known` was
        // read cannot be older than `known`.
        const fresh = await this.#api.note(id);
        lack = lackOf(fresh ?? sighting, known);
      }
      if (lack) lacks.push(lack);
    }
    await this.#append(this.#fitting(lacks));
    for (const { id, after } of lacks) if (!this.#tooLarge.has(id)) this.#added.set(id, after);
  }

  /** Notes share events only as far as the body limit allows. One that is too large alone is left out. */
  #fitting(lacks: Lack[]): Event[] {
    const events = eventsFor(this.options.source.name, lacks, Date.now());
    if (events.every(({ body }) => body.length <= this.context.config.maxBodyBytes)) return events;
    const half = lacks.length >> 1;
    if (half > 0) return [...this.#fitting(lacks.slice(0, half)), ...this.#fitting(lacks.slice(half))];
    for (const { id } of lacks) this.#tooLarge.add(id);
    return [];
  }

  async #append(events: Event[]): Promise<void> {
    if (!this.options.dryRun && events.length > 0) {
      const [log, encode] = [await this.context.log(), await this.context.codec.encoder()];
      await Promise.all(events.map((event) => log.append(encode(event))));
    }
    for (const event of events) this.options.onEvent(event);
  }
}

/** What the copy will hold once it has folded what this run added. */
function merge(stored: Known = UNKNOWN, added: Known = UNKNOWN): Known {
  const later = <Fact extends { at: number }>(a: Fact | null, b: Fact | null): Fact | null =>
    a && (!b || a.at >= b.at) ? a : b;
  return {
    deleted: stored.deleted || added.deleted,
    creation: later(stored.creation, added.creation),
    verdict: later(stored.verdict, added.verdict),
  };
}
