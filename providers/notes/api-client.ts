// Everything that hooklog assumes about the provider's API is in this file. The provider names these three routes,
// but does not publish their authentication, paging or answers. We assume a bearer token, and the same answers that
// hooklog's own API gives.
import { Type, type Static, type TSchema } from '@sinclair/typebox';
import { OperatorError } from '../../lib/errors.js';
import { parseBody } from '../../lib/json.js';
import { LONGEST_GROUP_ID, NOTE_STATUSES } from './facts.js';

const LARGEST_PAGE = 200;
/** If the page size had to shrink, it grows again after a page that is smaller than this. */
const LIGHT_PAGE_BYTES = 4 * 1024 * 1024;
const SHOWN_CHARACTERS = 300;
/** How the provider may answer a cursor that it no longer knows. */
const STALE_CURSOR = [400, 410, 422];

const Id = Type.Integer({ minimum: Number.MIN_SAFE_INTEGER, maximum: Number.MAX_SAFE_INTEGER });
const Text = Type.Union([Type.String(), Type.Null()]);

const Note = Type.Object({
  id: Id,
  title: Text,
  summary: Type.Optional(Text),
  content: Text,
  created_at: Text,
  origin: Type.Optional(Text),
  status: Type.Union(NOTE_STATUSES.map((status) => Type.Literal(status))),
  group_id: Type.Union([Type.String({ maxLength: LONGEST_GROUP_ID }), Type.Null()]),
});
export type ProviderNote = Static<typeof Note>;

const Changes = Type.Object({
  items: Type.Array(
    Type.Object({ id: Id, deleted: Type.Boolean(), note: Type.Optional(Type.Union([Note, Type.Null()])) }),
  ),
  next_cursor: Type.String(),
  has_more: Type.Boolean(),
});

const Group = Type.Object({ items: Type.Array(Note), next_cursor: Text });

/** What the provider says of one note now. A null `note` has been deleted. */
export interface NoteSnapshot {
  id: number;
  note: ProviderNote | null;
}

export interface ChangesPage {
  snapshots: NoteSnapshot[];
  cursor: string;
  hasMore: boolean;
}

export interface Reply {
  status: number;
  body: Buffer;
}

/** One GET, with whatever retries it takes to get a final answer. Each attempt asks `url` anew. */
export type Get = (
  url: () => URL,
  headers: Record<string, string>,
  askForLess?: () => void,
) => Promise<Reply>;

export class NotesApi {
  #pageSize = LARGEST_PAGE;

  /** `base` may end in `/api/v1` or not. Its query goes with every request. */
  constructor(
    private readonly base: string,
    private readonly token: string | undefined,
    private readonly get: Get,
  ) {}

  /** Undefined if the provider does not know the cursor. */
  async changes(cursor: string | undefined): Promise<ChangesPage | undefined> {
    const path = '/notes/changes';
    const reply = await this.#page(path, cursor);
    if (cursor !== undefined && STALE_CURSOR.includes(reply.status)) return undefined;
    const { items, next_cursor, has_more } = await this.#read(path, reply, Changes);
    if (has_more && next_cursor === cursor) throw this.#mismatch(path, reply, 'the cursor does not move');
    const snapshots = items.map(({ id, deleted, note }): NoteSnapshot => {
      if (deleted) return { id, note: null };
      if (note?.id !== id) throw this.#mismatch(path, reply, `item ${id} is not deleted, but lacks its note`);
      return { id, note };
    });
    return { snapshots, cursor: next_cursor, hasMore: has_more };
  }

  /** Page after page; none if the provider does not know the group. */
  async *group(groupId: string): AsyncGenerator<NoteSnapshot[]> {
    const path = `/notes/group/${encodeURIComponent(groupId.toWellFormed())}`;
    // A URL treats these as steps in its path, so such a group cannot be requested.
    if (groupId === '.' || groupId === '..') return;
    for (let cursor: string | undefined; ;) {
      const reply = await this.#page(path, cursor);
      if ([404, 410, 414].includes(reply.status)) return;
      const { items, next_cursor } = await this.#read(path, reply, Group);
      if (next_cursor === cursor) throw this.#mismatch(path, reply, 'the cursor does not move');
      yield items.map((note) => ({ id: note.id, note }));
      if (next_cursor === null) return;
      cursor = next_cursor;
    }
  }

  /** Undefined if the provider does not know it. Only a 410 says that it was deleted. */
  async note(id: number): Promise<NoteSnapshot | undefined> {
    const path = `/notes/${id}`;
    const reply = await this.get(() => this.#url(path), this.#headers());
    if (reply.status === 404) return undefined;
    if (reply.status === 410) return { id, note: null };
    const note = await this.#read(path, reply, Note);
    if (note.id !== id) throw this.#mismatch(path, reply, 'it is another note');
    return { id, note };
  }

  /** A page that is too long is asked for again at a quarter of the size. */
  async #page(path: string, cursor: string | undefined): Promise<Reply> {
    const reply = await this.get(
      () => this.#url(path, { limit: String(this.#pageSize), cursor }),
      this.#headers(),
      () => (this.#pageSize = Math.ceil(this.#pageSize / 4)),
    );
    if (reply.body.length < LIGHT_PAGE_BYTES) this.#pageSize = Math.min(2 * this.#pageSize, LARGEST_PAGE);
    return reply;
  }

  #url(path: string, query: Record<string, string | undefined> = {}): URL {
    const url = new URL(this.base);
    url.pathname = `${url.pathname.replace(/(\/api\/v1)?\/*$/, '')}/api/v1${path}`;
    for (const [name, value] of Object.entries(query))
      if (value !== undefined) url.searchParams.set(name, value);
    return url;
  }

  #headers(): Record<string, string> {
    return { accept: 'application/json', ...(this.token && { authorization: `Bearer ${this.token}` }) };
  }

  async #read<Shape extends TSchema>(path: string, reply: Reply, shape: Shape): Promise<Static<Shape>> {
    const { status, body } = reply;
    if (status === 401 || status === 403) {
      throw new OperatorError(`the provider answered ${status} to GET ${path}: check the source's API_TOKEN`);
    }
    if (status !== 200) throw this.#mismatch(path, reply, `the status is ${status}`);
    let value: unknown;
    try {
      value = parseBody(body);
    } catch (error) {
      throw this.#mismatch(path, reply, (error as Error).message);
    }
    // Imported here, since every start loads this file and only a catch-up needs it.
    const { Value } = await import('@sinclair/typebox/value');
    if (Value.Check(shape, value)) return value;
    const outer = Value.Errors(shape, value).First();
    // `note` may be a note or null. The useful error is the one about the note's fields, so that one is shown.
    const fault = (outer?.path.endsWith('/note') && outer.errors[0]?.First()) || outer;
    const found = this.#shown(JSON.stringify(fault?.value) ?? 'nothing');
    throw this.#mismatch(path, reply, `${fault?.path}: ${fault?.message}, found ${found}`);
  }

  #mismatch(path: string, { body }: Reply, fault: string): OperatorError {
    return new OperatorError(
      `the provider's answer to GET ${path} is not what hooklog assumes (${fault}). It began: ${this.#shown(body.toString())}`,
    );
  }

  /** An error page may echo the request's headers. */
  #shown(text: string): string {
    return (this.token ? text.replaceAll(this.token, '[token]') : text).slice(0, SHOWN_CHARACTERS);
  }
}
