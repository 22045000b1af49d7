import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import { crc32 } from 'node:zlib';
import { freePort } from '../infra/child.js';
import type { Api } from '../support/api.js';
import { standardSignature } from '../support/signers.js';
import type { Findings } from './findings.js';

/** The provider's own delays are minutes long, which no run could wait for. */
const RETRY_SECONDS = Array<number>(20).fill(2);

/** A receiver of the `notes` source, which checks each signature and notes each event's first arrival. */
export class Subscriber {
  readonly receipts = new Map<string, { at: number; crc: number }>();
  /** Deliveries beyond the first, which at-least-once allows. */
  repeats = 0;
  /** While true, it answers 503. */
  failing = false;
  secret = '';
  id = '';
  private readonly server = createServer({ keepAliveTimeout: 120_000 }, (request, response) => {
    const chunks: Buffer[] = [];
    request.on('data', (chunk: Buffer) => chunks.push(chunk));
    request.on('end', () => {
      if (this.failing) response.statusCode = 503;
      else this.receive(request, Buffer.concat(chunks));
      response.end();
    });
  });

  constructor(
    readonly name: string,
    private readonly filter: string[],
    readonly wants: (type: string) => boolean,
    private readonly findings: Findings,
  ) {}

  /** Returns its URL. */
  async listen(): Promise<string> {
    const port = await freePort();
    await once(this.server.listen(port, '127.0.0.1'), 'listening');
    return `http://127.0.0.1:${port}/`;
  }

  async subscribe(api: Api): Promise<void> {
    ({ id: this.id, secret: this.secret } = await api.post<{ id: string; secret: string }>('/subscriptions', {
      name: this.name,
      source: 'notes',
      url: await this.listen(),
      events: this.filter,
      retry_schedule_seconds: RETRY_SECONDS,
      max_in_flight: 128,
    }));
  }

  async backlog(api: Api): Promise<number> {
    return (await api.get<{ backlog: number }>(`/subscriptions/${this.id}`)).backlog;
  }

  cutConnections(): void {
    this.server.closeAllConnections();
  }

  close(): void {
    this.server.close().closeAllConnections();
  }

  private receive({ headers }: IncomingMessage, body: Buffer): void {
    const id = String(headers['webhook-id']);
    const timestamp = String(headers['webhook-timestamp']);
    if (headers['webhook-signature'] !== standardSignature(this.secret, { id, timestamp, body })) {
      this.findings.add('a delivery had a wrong signature', `${id} to ${this.name}`);
    }
    if (this.receipts.has(id)) this.repeats++;
    else this.receipts.set(id, { at: Date.now(), crc: crc32(body) });
  }
}

export function newSubscribers(findings: Findings): Subscriber[] {
  const isSettled = (type: string) => type.startsWith('group.') || type === 'note.deleted';
  return [
    new Subscriber('everything', ['*'], (type) => !type.startsWith('group.'), findings),
    new Subscriber('groups', ['group.*', 'note.deleted'], isSettled, findings),
  ];
}
