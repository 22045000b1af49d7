import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { onTestFinished } from 'vitest';
import type { Note } from '../support/events.js';

interface Answer {
  status: number;
  headers?: Record<string, string>;
  body?: string;
}

/** A double of the notes provider's API, in the shapes that hooklog assumes. It closes with the test. */
export class ProviderDouble {
  url = '';
  /** The most items that it puts in a page, whatever `limit` asks for. */
  largestPage = 2;
  readonly token = randomUUID();
  /** What it says of each note when asked; null once deleted. */
  readonly notes = new Map<number, Note | null>();
  /** What becomes of the next requests. `undefined` lets one through. */
  readonly faults: (Answer | 'cut' | 'stall' | 'trickle' | undefined)[] = [];
  private readonly feed: { id: number; deleted: boolean; note: Note | null }[] = [];

  static async start(): Promise<ProviderDouble> {
    const provider = new ProviderDouble();
    const server = createServer((request, response) => {
      const fault = provider.faults.shift();
      if (fault === 'stall') return;
      if (fault === 'trickle') return void response.write('{');
      if (fault === 'cut') return void request.socket.destroy();
      const allowed = request.headers.authorization === `Bearer ${provider.token}`;
      const answer =
        fault ?? (allowed ? provider.answer(new URL(request.url!, provider.url)) : { status: 401 });
      response.writeHead(answer.status, answer.headers).end(answer.body);
    }).listen(0, '127.0.0.1');
    onTestFinished(() => void server.close().closeAllConnections());
    await once(server, 'listening');
    provider.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    return provider;
  }

  /** Puts notes in the changes feed. A number is a deletion. */
  change(...changes: (Note | number)[]): void {
    for (const change of changes) {
      const [id, note] = typeof change === 'number' ? [change, null] : [change.id, change];
      this.notes.set(id, note);
      this.feed.push({ id, deleted: note === null, note });
    }
  }

  private answer({ pathname, searchParams }: URL): Answer {
    const json = (value: unknown) => ({ status: 200, body: JSON.stringify(value) });
    const [name, group] = pathname.replace('/api/v1/notes/', '').split('/');
    const from = Number(searchParams.get('cursor'));
    const size = Math.min(Number(searchParams.get('limit')), this.largestPage);
    if (name === 'changes') {
      const items = this.feed.slice(from, from + size);
      return json({
        items,
        next_cursor: String(from + items.length),
        has_more: from + size < this.feed.length,
      });
    }
    if (name === 'group') {
      const all = [...this.notes.values()].filter((note) => note?.group_id === decodeURIComponent(group!));
      const next_cursor = from + size < all.length ? String(from + size) : null;
      return all.length > 0 ? json({ items: all.slice(from, from + size), next_cursor }) : { status: 404 };
    }
    const note = this.notes.get(Number(name));
    return note ? json(note) : { status: note === null ? 410 : 404 };
  }
}
