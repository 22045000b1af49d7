// The one file that reaches below kafkajs's public interface, which is why its version is pinned. That
// interface cannot read without joining a group, and reports one result for many partitions: `send()` can even
// resolve with records unwritten. Here every answer carries each partition's own error code.
import { createRequire } from 'node:module';
import type { ITopicConfig } from 'kafkajs';
import { clock } from '../../clock.js';
import type { KafkaSettings } from '../../config/kafka.js';
import { describeError, Unavailable } from '../../errors.js';
import { RecordTooLarge } from '../event-log.js';
import { Client } from './client.js';
import { decodeFetch, type FetchAnswer } from './fetch-answer.js';
import { encodeProduce, type Produce } from './produce-request.js';

interface Answer {
  partition: number;
  errorCode: number;
}

interface Requests {
  Metadata: {
    ask: { topics: string[]; allowAutoTopicCreation: false };
    answer: {
      brokers: { nodeId: number; host: string; port: number }[];
      controllerId: number;
      topicMetadata: {
        topicErrorCode: number;
        partitionMetadata: { partitionId: number; leader: number; replicas: number[] }[];
      }[];
    };
  };
  CreateTopics: {
    ask: { topics: ITopicConfig[]; validateOnly: boolean; timeout: number };
    answer: { topicErrors: { errorCode: number; errorMessage?: string | null }[] };
  };
  Produce: { ask: Produce; answer: { topics: { partitions: Answer[] }[] } };
  Fetch: {
    ask: {
      isolationLevel: 1;
      maxWaitTime: number;
      minBytes: number;
      maxBytes: number;
      topics: { topic: string; partitions: { partition: number; fetchOffset: number; maxBytes: number }[] }[];
    };
    answer: FetchAnswer;
  };
  ListOffsets: {
    ask: {
      isolationLevel: 0;
      topics: { topic: string; partitions: { partition: number; timestamp: number }[] }[];
    };
    answer: { responses: { partitions: (Answer & { offset: string })[] }[] };
  };
}

interface Throttling {
  clientSideThrottleTime?: number;
}
interface Protocol {
  request: { apiVersion: number; encode: () => unknown };
  response: { decode: (payload: Buffer) => Promise<Throttling>; parse: unknown };
}
interface Connection {
  send(protocol: Protocol): Promise<unknown>;
}
interface ConnectionPool {
  getConnection(): Promise<Connection>;
}
interface Broker {
  connect(): Promise<void>;
  lookupRequest(apiKey: number | undefined, versions: unknown): (ask: unknown) => Protocol;
}

const require = createRequire(import.meta.url);
const ConnectionPool = require('kafkajs/src/network/connectionPool') as new (
  options: object,
) => ConnectionPool;
const Broker = require('kafkajs/src/broker') as new (options: object) => Broker;
const apiKeys = require('kafkajs/src/protocol/requests/apiKeys') as Record<string, number>;
const { requests } = require('kafkajs/src/protocol/requests') as { requests: Record<string, unknown> };
const { createErrorFromCode } = require('kafkajs/src/protocol/error') as {
  createErrorFromCode: (code: number) => Error & { type?: string };
};

export const ERROR_CODES = {
  none: 0,
  offsetOutOfRange: 1,
  corruptMessage: 2,
  unknownTopic: 3,
  timedOut: 7,
  messageTooLarge: 10,
  batchTooLarge: 18,
  topicExists: 36,
  invalidConfig: 40,
  invalidRequest: 42,
  policyViolation: 44,
};

/**
 * A request fails when the broker has sent nothing for this long. It is long enough for a broker's own timeout to
 * come first, and short enough to retry elsewhere within an append.
 */
const SILENCE_MS = 4000;
/** The operating system hides how far a request has been sent, so a large one gets time for a link this slow. */
const SLOWEST_UPLOAD_BYTES_A_MS = 100;

/** `words` is the broker's own message, which only some answers have. */
export function brokerError(subject: string, code: number, words?: string | null): Unavailable {
  const { type, message } = createErrorFromCode(code);
  const isTooLarge = code === ERROR_CODES.messageTooLarge || code === ERROR_CODES.batchTooLarge;
  return new (isTooLarge ? RecordTooLarge : Unavailable)(`${subject}: ${words || message} (${type ?? code})`);
}

/** One connection to one broker. After any failure it is discarded, and never reconnected. */
class Link {
  readonly client: Client;
  /** A broker that enforces a quota reads no request from this connection until then. */
  throttledUntil = -Infinity;
  readonly #broker: Broker;
  readonly #connected: Promise<Connection>;
  /** How long a silence each request under way allows. */
  readonly #allowances: number[] = [];

  constructor(settings: KafkaSettings, address: string) {
    this.client = new Client(settings);
    const colon = address.lastIndexOf(':');
    const logger = this.client.kafka.logger();
    const connectionPool = new ConnectionPool({
      ...this.client.options,
      host: address.slice(0, colon).replace(/^\[|\]$/g, ''),
      port: Number(address.slice(colon + 1)),
      enforceRequestTimeout: false,
      logger,
    });
    this.#broker = new Broker({ connectionPool, logger });
    this.#connected = this.#broker.connect().then(() => connectionPool.getConnection());
  }

  /** Fails only on silence: an answer that is still arriving, or held back by a quota, may take any time. */
  async send(api: string, ask: unknown, waitMs: number): Promise<unknown> {
    const body = api === 'Produce' ? encodeProduce(ask as Produce) : undefined;
    const allowedMs = SILENCE_MS + waitMs + Math.floor((body?.length ?? 0) / SLOWEST_UPLOAD_BYTES_A_MS);
    const startedAt = clock.monotonic();
    let timer: NodeJS.Timeout | undefined;
    const silence = new Promise<never>((_, reject) => {
      const check = (): void => {
        // A request waits behind the earlier ones of its connection, so it gets their time too.
        const silentSince = Math.max(startedAt, this.client.heardAt, this.throttledUntil);
        const leftMs = silentSince + Math.max(...this.#allowances) - clock.monotonic();
        if (leftMs > 0) timer = setTimeout(check, Math.min(leftMs, SILENCE_MS));
        else reject(new Unavailable(`no answer within ${allowedMs} ms`));
      };
      timer = setTimeout(check, allowedMs);
    });
    this.#allowances.push(allowedMs);
    try {
      return await Promise.race([this.#request(api, ask, body), silence]);
    } finally {
      clearTimeout(timer);
      this.#allowances.splice(this.#allowances.indexOf(allowedMs), 1);
    }
  }

  async #request(api: string, ask: unknown, body: Buffer | undefined): Promise<unknown> {
    const connection = await this.#connected;
    const { request, response } = this.#broker.lookupRequest(apiKeys[api], requests[api])(ask);
    // The two fields that kafkajs reads of its own Encoder.
    if (body) request.encode = (): unknown => ({ buf: body, buffer: body });
    const decode = async (payload: Buffer): Promise<Throttling> => {
      const answer =
        api === 'Fetch' ? decodeFetch(payload, request.apiVersion) : await response.decode(payload);
      if (answer.clientSideThrottleTime)
        this.throttledUntil = clock.monotonic() + answer.clientSideThrottleTime;
      return answer;
    };
    return connection.send({ request, response: { decode, parse: (data: unknown) => data } });
  }
}

/**
 * Holds at most one connection to each broker. A broker answers a connection's requests one after another, so each
 * job has its own `Links`.
 */
export class Links {
  readonly #links = new Map<string, Link>();
  #closed = false;

  constructor(private readonly settings: KafkaSettings) {}

  /** `waitMs` is how long the request lets the broker wait before it answers. */
  async send<Api extends keyof Requests>(
    address: string,
    api: Api,
    ask: Requests[Api]['ask'],
    waitMs = 0,
  ): Promise<Requests[Api]['answer']> {
    if (this.#closed) throw new Unavailable('the log is closed');
    let link = this.#links.get(address);
    if (!link || link.client.interrupted) {
      link = new Link(this.settings, address);
      this.#links.set(address, link);
    }
    try {
      return (await link.send(api, ask, waitMs)) as Requests[Api]['answer'];
    } catch (error) {
      link.client.cut();
      throw new Unavailable(`Kafka broker ${address}: ${describeError(error)}`);
    }
  }

  /** Whether a broker has held back a request because of a quota, in the last few seconds. */
  isThrottled(): boolean {
    return [...this.#links.values()].some((link) => clock.monotonic() < link.throttledUntil + SILENCE_MS);
  }

  close(): void {
    this.#closed = true;
    for (const link of this.#links.values()) link.client.cut();
  }
}
