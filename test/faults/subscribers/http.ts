import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import { crc32 } from 'node:zlib';
import { freePort } from '../../infra/child.js';
import type { Api } from '../../support/api.js';
import { Subscriber, type Headers } from './subscriber.js';

export interface Request {
  /** The event's id, or the batch's. */
  id: string;
  body: Buffer;
}

/** Takes one event a request, in any order. It answers 503 while it is failing. */
export class HttpSubscriber extends Subscriber {
  /** What its subscription has beyond the usual. */
  protected readonly settings: object = {};
  private readonly server = createServer({ keepAliveTimeout: 120_000 }, (request, response) => {
    const chunks: Buffer[] = [];
    request.on('data', (chunk: Buffer) => chunks.push(chunk));
    request.on('end', () => this.receive(request.headers, Buffer.concat(chunks), response));
  });

  async subscribe(api: Api): Promise<void> {
    const port = await freePort();
    await once(this.server.listen(port, '127.0.0.1'), 'listening');
    await this.create(api, { url: `http://127.0.0.1:${port}/`, max_in_flight: 128, ...this.settings });
    if (this.source === 'anynote') await api.post(`/subscriptions/${this.id}/verify`);
  }

  override cutConnections(): void {
    this.server.closeAllConnections();
  }

  close(): void {
    this.server.close().closeAllConnections();
  }

  protected answer(request: Request, response: ServerResponse): void {
    if (!this.failing) this.take(request);
    response.statusCode = this.failing ? 503 : 200;
    response.end();
  }

  protected take({ id, body }: Request): void {
    this.accept(id, body);
  }

  private receive(headers: Headers, body: Buffer, response: ServerResponse): void {
    let id = String(headers['webhook-id']);
    if (this.source === 'anynote') {
      const fields = JSON.parse(body.toString()) as { id?: string; challenge?: string };
      if (fields.challenge) return void response.end(fields.challenge);
      id = fields.id ?? `a body with no id and the checksum ${crc32(body)}`;
    }
    this.checkSignature(id, headers, body);
    this.answer({ id, body }, response);
  }
}
