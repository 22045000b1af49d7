// A `kafka` subscription's topic, on hooklog's own cluster.
import { clock } from '../../lib/clock.js';
import type { Config } from '../../lib/config/config.js';
import { describeError } from '../../lib/errors.js';
import { RecordTooLarge, type LogEntry, type Producer } from '../../lib/log/event-log.js';
import { openProducer, topicOf } from '../../lib/log/open.js';
import { fixedHeaders, plainHeaders, type Destination, type Parcel } from './destination.js';
import { attemptWithoutAnswer, type Attempt } from './policy.js';
import type { SubscriptionRow } from './tables.js';
import type { Secrets } from './vault.js';

const TOPIC_NAME = /^(?!\.{1,2}$)[\w.-]{1,249}$/;
/** The ends of the names of any installation's topics. */
const OWN_TOPICS = ['events', 'rejected'];

/** Why a subscription may not write to this topic, if it may not. */
export function topicFault(topic: string, config: Config): string | undefined {
  if (!config.kafka) return 'needs Kafka (HOOKLOG_KAFKA_BROKERS), and this hooklog is embedded';
  if (!TOPIC_NAME.test(topic)) return 'must be 1 to 249 letters, digits, dots, underscores and dashes';
  const own = OWN_TOPICS.flatMap((name) => [topicOf(config, name), `${config.namespace}.${name}`]);
  // Kafka and the schema registry keep their own state in topics that start with an underscore.
  if (own.includes(topic) || topic.startsWith('_'))
    return `cannot be ${topic}, which is hooklog's or Kafka's own`;
  const isAllowed = config.fanout.egressTopics.some((pattern) =>
    pattern.endsWith('*') ? topic.startsWith(pattern.slice(0, -1)) : topic === pattern,
  );
  return isAllowed ? undefined : `${topic} is outside HOOKLOG_EGRESS_TOPICS`;
}

/** Each event is one record, under the event's key. */
export class Topic implements Destination {
  #underWay = 0;
  #isClosed = false;

  /** Without a producer, every attempt fails with `fault`. */
  private constructor(
    private readonly producer: Producer | undefined,
    private readonly fault: string,
    private readonly headers: Record<string, string>,
  ) {}

  /** The topic is checked again here, since the settings that allow it may have changed. */
  static async open(
    row: Pick<SubscriptionRow, 'topic' | 'headers' | 'auth_header_name'>,
    secrets: Secrets,
    config: Config,
  ): Promise<Topic> {
    const topic = row.topic ?? '';
    const fault = topicFault(topic, config);
    const producer =
      fault === undefined && config.kafka ? await openProducer(config.kafka, topic) : undefined;
    return new Topic(producer, `blocked: topic ${fault}`, fixedHeaders(row, secrets));
  }

  get isIdle(): boolean {
    return this.#isClosed && this.#underWay === 0;
  }

  send(parcels: Parcel[], report: (attempt: Attempt) => void): void {
    const [parcel] = parcels;
    this.#attempt(
      (producer) => (parcel ? producer.append(this.#recordOf(parcel)) : Promise.resolve()),
      report,
    );
  }

  /** Finds out whether the topic exists. It writes nothing. */
  check(): Promise<Attempt> {
    return new Promise((resolve) => this.#attempt((producer) => producer.check(), resolve));
  }

  close(): void {
    this.#isClosed = true;
    if (this.isIdle) this.producer?.close();
  }

  async destroy(): Promise<void> {
    this.producer?.close();
  }

  #attempt(work: (producer: Producer) => Promise<void>, report: (attempt: Attempt) => void): void {
    const [at, startedAt] = [clock.wall(), clock.monotonic()];
    if (!this.producer) return report(attemptWithoutAnswer(at, 0, this.fault));
    const finish = (error?: unknown): void => {
      this.#underWay--;
      if (this.#isClosed) this.close();
      const attempt = attemptWithoutAnswer(
        at,
        clock.monotonic() - startedAt,
        error ? describeError(error) : null,
      );
      attempt.unsendable = error instanceof RecordTooLarge;
      report(attempt);
    };
    this.#underWay++;
    work(this.producer).then(() => finish(), finish);
  }

  #recordOf(parcel: Parcel): LogEntry {
    const { event_id, type, source, key } = parcel.payload;
    const own = Object.entries({ 'hooklog-id': event_id, 'hooklog-type': type, 'hooklog-source': source });
    // Node holds the bytes of an HTTP header as Latin-1.
    const forwarded = Object.entries(plainHeaders(parcel, this.headers));
    const headers: LogEntry['headers'] = [];
    for (const [name, value] of own) headers.push([name, Buffer.from(value)]);
    for (const [name, value] of forwarded) headers.push([name, Buffer.from(value, 'latin1')]);
    return { key, value: parcel.body, headers };
  }
}
