import { randomBytes } from 'node:crypto';

/** What a provider posts. An object is sent as JSON; text and bytes are sent as they are. */
export interface Webhook {
  id: string;
  body: object | string | Buffer;
}

export type Status = 'ready' | 'pending' | 'failed';

export interface Note {
  id: number;
  title: string | null;
  summary: string | null;
  content: string | null;
  created_at: string;
  origin: string;
  status: Status;
  group_id: string | null;
}

export interface Item {
  id: number;
  title?: string;
}

export type NotesBody = { timestamp: string } & (
  | { type: 'note.created'; data: Note }
  | {
      type: 'note.ready' | 'note.failed' | 'note.deleted';
      data: { count: number; group_id?: string; items: Item[] };
    }
  | { type: 'webhook.ping'; data: Record<string, never> }
);

export interface NotesEvent<Body = NotesBody> {
  id: string;
  body: Body;
}

export interface Envelope {
  eventId?: string;
  timestamp?: string;
}

export function bytesOf({ body }: Webhook): Buffer {
  if (Buffer.isBuffer(body)) return body;
  return Buffer.from(typeof body === 'string' ? body : JSON.stringify(body));
}

export const newEventId = (): string => `msg_${randomBytes(12).toString('hex')}`;

/** Shaped like a UUID but without its version bits, as AnyNote's ids are. */
export const anynoteId = (): string =>
  randomBytes(16)
    .toString('hex')
    .replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');

/** The time so many minutes into the test data's day. */
export const minute = (minutes: number): string =>
  new Date(Date.UTC(2026, 2, 14, 9, minutes)).toISOString().replace('.000', '');

/** A single save, unless the fields say otherwise. */
export function created(
  fields: Partial<Note> & { id: number },
  { eventId = newEventId(), timestamp = minute(0) }: Envelope = {},
): NotesEvent<Extract<NotesBody, { type: 'note.created' }>> {
  const data: Note = {
    title: `Note ${fields.id}`,
    summary: `About note ${fields.id}`,
    content: `The text of note ${fields.id}.`,
    created_at: minute(-1),
    origin: fields.group_id ? 'Upload' : 'API',
    status: fields.group_id ? 'pending' : 'ready',
    group_id: null,
    ...fields,
  };
  return { id: eventId, body: { type: 'note.created', timestamp, data } };
}

/** The `note.created` of every part of one file, with ids from `firstId` on. */
export function upload(group: string, firstId: number, total: number): ReturnType<typeof created>[] {
  return Array.from({ length: total }, (_, index) =>
    created({ id: firstId + index, group_id: group, title: `Handbook (${index + 1}/${total})` }),
  );
}

function verdict(status: 'ready' | 'failed') {
  return (
    group: string | undefined,
    notes: (number | Item)[],
    { eventId = newEventId(), timestamp = minute(10) }: Envelope = {},
  ): NotesEvent => {
    const items = notes.map((note) => ({ ...(typeof note === 'number' ? { id: note } : note), status }));
    const data = { count: items.length, ...(group !== undefined && { group_id: group }), items };
    return { id: eventId, body: { type: `note.${status}`, timestamp, data } };
  };
}

export const ready = verdict('ready');
export const failed = verdict('failed');

export function deleted(
  ids: number[],
  { eventId = newEventId(), timestamp = minute(20) }: Envelope = {},
): NotesEvent {
  const data = { count: ids.length, items: ids.map((id) => ({ id })) };
  return { id: eventId, body: { type: 'note.deleted', timestamp, data } };
}

export function ping({ eventId = newEventId(), timestamp = minute(30) }: Envelope = {}): NotesEvent {
  return { id: eventId, body: { type: 'webhook.ping', timestamp, data: {} } };
}

export interface AnynoteFields extends Envelope {
  page?: string;
  workspace?: string;
  actor?: string | null;
  hints?: Record<string, unknown>;
}

export function anynoteEvent(event: string, fields: AnynoteFields = {}) {
  const { eventId = anynoteId(), page = anynoteId(), workspace = anynoteId(), actor = anynoteId() } = fields;
  const body = {
    version: 1,
    id: eventId,
    event,
    timestamp: new Date(fields.timestamp ?? minute(0)).toISOString(),
    workspaceId: workspace,
    actor: { id: actor },
    resource: { type: event.startsWith('comment.') ? 'comment' : 'page', id: page },
    hints: fields.hints ?? {},
  };
  return { id: eventId, body };
}

export function anynoteChallenge(challenge: string): Webhook {
  const subscriptionId = anynoteId();
  return { id: subscriptionId, body: { type: 'verification', challenge, subscriptionId } };
}
