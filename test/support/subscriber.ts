import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { waitFor } from './wait.js';

/** The setting that lets hooklog deliver to a `Subscriber`. */
export const ALLOW_LOOPBACK = { HOOKLOG_EGRESS_ALLOW: '127.0.0.1/32' };

export interface Receipt {
  /** The event's id; empty for a challenge. */
  id: string;
  headers: IncomingHttpHeaders;
  body: Buffer;
  at: number;
}

/** Gives the status to answer with; or nothing, having answered by itself or meaning never to. */
export type Behaviour = (
  receipt: Receipt,
  response: ServerResponse,
) => number | void | Promise<number | void>;

/** A subscriber on loopback that keeps every request. It passes AnyNote's challenge unless told not to. */
export class Subscriber {
  readonly receipts: Receipt[] = [];
  echoesChallenge = true;
  open = 0;
  mostOpen = 0;
  private readonly server = createServer((request, response) => {
    buffer(request).then(
      (body) => this.answer(request.headers, body, response),
      () => response.destroy(),
    );
  });

  private constructor(public behaviour: Behaviour) {}

  static async start(behaviour: Behaviour = () => 200): Promise<Subscriber> {
    const subscriber = new Subscriber(behaviour);
    subscriber.server.keepAliveTimeout = 120_000;
    await once(subscriber.server.listen(0, '127.0.0.1'), 'listening');
    return subscriber;
  }

  get port(): number {
    return (this.server.address() as AddressInfo).port;
  }

  get url(): string {
    return `http://127.0.0.1:${this.port}/hook`;
  }

  /** Sorted, and with any repeats. */
  get ids(): string[] {
    return this.receipts.map(({ id }) => id).sort();
  }

  async received(count: number): Promise<Receipt[]> {
    await waitFor(`${count} requests`, () => this.receipts.length >= count, { intervalMs: 10 });
    return this.receipts;
  }

  async close(): Promise<void> {
    const closed = once(this.server.close(), 'close');
    this.server.closeAllConnections();
    await closed;
  }

  private async answer(headers: IncomingHttpHeaders, body: Buffer, response: ServerResponse): Promise<void> {
    const envelope = headers['x-anynote-event'] ? JSON.parse(body.toString()) : {};
    if (envelope.challenge && this.echoesChallenge) return void response.end(envelope.challenge);
    const receipt = { id: headers['webhook-id'] ?? envelope.id ?? '', headers, body, at: performance.now() };
    this.receipts.push(receipt);
    this.mostOpen = Math.max(this.mostOpen, ++this.open);
    const status = await this.behaviour(receipt, response);
    if (status === undefined) return void response.on('close', () => this.open--);
    this.open--;
    response.writeHead(status).end();
  }
}
