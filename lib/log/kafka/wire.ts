// The one file that reaches below kafkajs's public interface, which is why its version is pinned. That
// interface cannot read without joining a group, and reports one result for many partitions: `send()` can even
// resolve with records unwritten. Here every answer carries each partition's own error code.
import { createRequire } from 'node:module';
import { within } from '../../async/deadline.js';
import type { KafkaSettings } from '../../config/kafka.js';
import { describeError, Unavailable } from '../../errors.js';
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
      topicMetadata: {
        topicErrorCode: number;
        partitionMetadata: { partitionId: number; leader: number; replicas: number[] }[];
      }[];
    };
  };
  Produce: { ask: Produce; answer: { topics: { partitions: Answer[] }[] } };
  Fetch: {
    ask: {
      isolationLevel: 0;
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

interface Protocol {
  request: { apiVersion: number; encode: () => unknown };
  response: { decode: unknown; parse: unknown };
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

export const ERROR_CODES = { none: 0, offsetOutOfRange: 1, unknownTopic: 3 };

/** Long enough for a broker's own timeout to come first; short enough to retry elsewhere within an append. */
const REQUEST_TIMEOUT_MS = 4000;

export function brokerError(subject: string, code: number): Unavailable {
  const { type, message } = createErrorFromCode(code);
  return new Unavailable(`${subject}: ${message} (${type ?? code})`);
}

/** One connection to one broker. After any failure it is thrown away whole, never reconnected. */
class Link {
  readonly client: Client;
  readonly #broker: Broker;
  readonly #connected: Promise<Connection>;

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

  async send(api: string, ask: unknown): Promise<unknown> {
    const connection = await this.#connected;
    const { request, response } = this.#broker.lookupRequest(apiKeys[api], requests[api])(ask);
    if (api === 'Produce') {
      const body = encodeProduce(ask as Produce);
      // The two fields that kafkajs reads of its own Encoder.
      request.encode = (): unknown => ({ buf: body, buffer: body });
    }
    const decode =
      api === 'Fetch'
        ? (payload: Buffer): FetchAnswer => decodeFetch(payload, request.apiVersion)
        : response.decode;
    return connection.send({ request, response: { decode, parse: (data: unknown) => data } });
  }
}

/** At most one connection a broker. A broker answers a connection's requests in turn, so each job has its own set. */
export class Links {
  readonly #links = new Map<string, Link>();
  #closed = false;

  constructor(private readonly settings: KafkaSettings) {}

  async send<Api extends keyof Requests>(
    address: string,
    api: Api,
    ask: Requests[Api]['ask'],
  ): Promise<Requests[Api]['answer']> {
    if (this.#closed) throw new Unavailable('the log is closed');
    let link = this.#links.get(address);
    if (!link || link.client.interrupted) {
      link = new Link(this.settings, address);
      this.#links.set(address, link);
    }
    try {
      return (await within(REQUEST_TIMEOUT_MS, link.send(api, ask))) as Requests[Api]['answer'];
    } catch (error) {
      link.client.cut();
      throw new Unavailable(`Kafka broker ${address}: ${describeError(error)}`);
    }
  }

  close(): void {
    this.#closed = true;
    for (const link of this.#links.values()) link.client.cut();
  }
}
