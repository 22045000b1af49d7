import { request } from 'undici';
import { bytesOf, type Webhook } from './events.js';
import { signedHeaders, type Kind } from './signers.js';
import { waitFor } from './wait.js';

export interface Source {
  name: string;
  kind: Kind;
  secret: string;
}

export interface Answer {
  status: number;
  headers: Record<string, string | string[] | undefined>;
  text: string;
}

export interface PostOptions {
  secret?: string;
  timestamp?: number | string;
  /** Laid over the signed headers. `undefined` takes one away. */
  headers?: Record<string, string | undefined>;
  path?: string;
}

export interface DeliverOptions<E> {
  concurrency?: number;
  onAcknowledged?: (event: E) => void;
}

/** Plays one source's provider. */
export class Sender {
  constructor(
    private readonly ingestUrl: () => string,
    readonly source: Source,
  ) {}

  get url(): string {
    return `${this.ingestUrl()}/webhooks/${this.source.name}`;
  }

  headersFor(event: Webhook, options: PostOptions = {}, body = bytesOf(event)): PostOptions['headers'] & {} {
    const { secret = this.source.secret, timestamp, headers } = options;
    const envelope = event.body as { event?: string; type?: string };
    const signer = { kind: this.source.kind, secret };
    return {
      ...signedHeaders(signer, { id: event.id, body, timestamp }, envelope.event ?? envelope.type),
      ...headers,
    };
  }

  /** One attempt, whatever its answer. */
  async post(event: Webhook, options: PostOptions = {}): Promise<Answer> {
    const body = bytesOf(event);
    const url = options.path ? this.ingestUrl() + options.path : this.url;
    const headers = this.headersFor(event, options, body);
    const answer = await request(url, { method: 'POST', headers, body, headersTimeout: 25_000 });
    return { status: answer.statusCode, headers: answer.headers, text: await answer.body.text() };
  }

  /** Posts the events in this order. Anything but a 200 is an error. */
  async send(...events: Webhook[]): Promise<void> {
    for (const event of events) {
      const { status, text } = await this.post(event);
      if (status !== 200) throw new Error(`${event.id} was answered ${status} ${text}`);
    }
  }

  /** Posts the events concurrently, and again after a 5xx or no answer, as the providers do. */
  async deliver<E extends Webhook>(
    events: Iterable<E>,
    { concurrency = 16, onAcknowledged }: DeliverOptions<E> = {},
  ): Promise<void> {
    const queue = events[Symbol.iterator]();
    const work = async (): Promise<void> => {
      for (let next = queue.next(); !next.done; next = queue.next()) {
        const event = next.value;
        const { status, text } = await waitFor(`a final answer to ${event.id}`, async () => {
          const answer = await this.post(event);
          if (answer.status >= 500) throw new Error(`${answer.status} ${answer.text}`);
          return answer;
        });
        if (status !== 200) throw new Error(`${event.id} was answered ${status} ${text}`);
        onAcknowledged?.(event);
      }
    };
    await Promise.all(Array.from({ length: concurrency }, work));
  }
}
