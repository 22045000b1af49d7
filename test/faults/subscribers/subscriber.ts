import { crc32 } from 'node:zlib';
import type { Api } from '../../support/api.js';
import { anynoteSignature, standardSignature } from '../../support/signers.js';
import type { Findings } from '../findings.js';
import type { Sent } from '../provider.js';

/** The provider's own delays are minutes long, which no run could wait for. */
const RETRY_SECONDS = Array<number>(20).fill(2);
/**
 * A subscriber may refuse or drop an event on purpose for this long after the provider first sent it.
 * An event in a backlog is older, so the delay is not added to the time that a recovery takes.
 */
const FRESH_MS = 2500;

export type Headers = Record<string, string | string[] | undefined>;

export interface Receipt {
  at: number;
  crc: number;
  /** Kept only if it is not the body that the provider sent under this id. */
  otherBody?: Buffer;
}

export interface Terms {
  name: string;
  source: 'notes' | 'anynote';
  /** The filter, as hooklog takes it. */
  events: string[];
  /** The same filter, for the checker. */
  wants: (type: string) => boolean;
  /** It subscribes once events are flowing, and asks for all since the beginning. */
  backfills?: boolean;
}

/** What subscribers of every kind do: they check each signature, and note each event's first arrival. */
export abstract class Subscriber {
  /** The name under which its slowest recovery is reported. */
  readonly output: 'deliveries' | 'ordered deliveries' | 'batches' | 'pulls' = 'deliveries';
  readonly name: string;
  readonly source: Terms['source'];
  readonly wants: Terms['wants'];
  readonly receipts = new Map<string, Receipt>();
  /** How often it has failed on purpose, by the way in which it did. */
  readonly mishaps: Record<string, number> = {};
  /** What the provider sent under an id. */
  sent: (id: string) => Pick<Sent, 'crc' | 'sentAt'> | undefined = () => undefined;
  /** Deliveries beyond the first, which at-least-once allows. */
  repeats = 0;
  /** While true, it accepts nothing. */
  failing = false;
  /** Once true, it no longer refuses or drops single events, so that the run can end. */
  reliable = false;
  /** Empty until it has subscribed. */
  id = '';
  private secret = '';

  constructor(
    readonly terms: Terms,
    protected readonly findings: Findings,
  ) {
    ({ name: this.name, source: this.source, wants: this.wants } = terms);
  }

  abstract subscribe(api: Api): Promise<void>;

  abstract close(): void;

  /** Only a subscriber that listens has any. */
  cutConnections(): void {}

  async backlog(api: Api): Promise<number> {
    return this.id ? (await api.get<{ backlog: number }>(`/subscriptions/${this.id}`)).backlog : 0;
  }

  protected async create(api: Api, settings: object): Promise<void> {
    const { name, source, events, backfills } = this.terms;
    ({ id: this.id, secret: this.secret } = await api.post<{ id: string; secret: string }>('/subscriptions', {
      name,
      source,
      events,
      from: backfills ? 'beginning' : undefined,
      retry_schedule_seconds: RETRY_SECONDS,
      ...settings,
    }));
  }

  protected checkSignature(id: string, headers: Headers, body: Buffer): void {
    const isSigned =
      this.source === 'anynote'
        ? headers['x-anynote-signature'] ===
          anynoteSignature(this.secret, String(headers['x-anynote-timestamp']), body)
        : headers['webhook-signature'] ===
          standardSignature(this.secret, { id, timestamp: String(headers['webhook-timestamp']), body });
    if (!isSigned) this.findings.add('a delivery had a wrong signature', `${id} to ${this.name}`);
  }

  protected accept(id: string, body: Buffer): void {
    if (this.receipts.has(id)) return void this.repeats++;
    const crc = crc32(body);
    const otherBody = (this.sent(id)?.crc ?? crc) === crc ? undefined : body;
    this.receipts.set(id, { at: Date.now(), crc, otherBody });
  }

  protected mayFailOnPurpose(id: string): boolean {
    return !this.reliable && Date.now() < (this.sent(id)?.sentAt ?? 0) + FRESH_MS;
  }

  protected countMishap(what: string): void {
    this.mishaps[what] = (this.mishaps[what] ?? 0) + 1;
  }
}
