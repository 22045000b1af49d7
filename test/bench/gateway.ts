import type { DeliveryView, Subscription } from '../../services/fanout/index.js';
import type { Api } from '../support/api.js';
import { Deployment } from '../support/deployment.js';
import type { Instance } from '../support/instance.js';
import { ALLOW_LOOPBACK } from '../support/subscriber.js';
import { waitFor } from '../support/wait.js';
import type { BenchEvent } from './bodies.js';
import { sendLoad, signedRequests } from './load.js';
import type { BenchServers, Defer } from './suite.js';

interface GatewayOptions {
  secret: string;
  defer: Defer;
  servers: BenchServers | undefined;
  /** The entry file of another build. */
  bin?: string;
}

/** One process with ingest, the API and fan-out, and one source. A subscription is known by its path in the API. */
export class Gateway {
  readonly api: Api;
  readonly pid: number;
  /** Where the source's webhooks go. */
  readonly url: URL;
  readonly apiUrl: string;
  private subscriptions = 0;

  private constructor(
    readonly deployment: Deployment,
    instance: Instance,
    private readonly secret: string,
  ) {
    this.api = deployment.api();
    this.pid = instance.pid!;
    this.url = new URL('/webhooks/notes', instance.ingestUrl);
    this.apiUrl = `${instance.adminUrl}/api/v1`;
  }

  static async start({ secret, defer, servers, bin }: GatewayOptions): Promise<Gateway> {
    const env = { ...ALLOW_LOOPBACK, HOOKLOG_SOURCE_NOTES_SECRET: secret };
    const deployment = new Deployment({ servers, sources: { notes: 'notes' }, env, bin });
    defer(() => deployment.close());
    return new Gateway(deployment, await deployment.start(['ingest', 'api', 'fanout']), secret);
  }

  async subscribe(fields: object): Promise<string> {
    const name = `bench-${++this.subscriptions}`;
    const { id } = await this.api.post<Subscription>('/subscriptions', { name, source: 'notes', ...fields });
    return `/subscriptions/${id}`;
  }

  /** Signs the events off the clock, and gives the work that sends them. */
  load(events: BenchEvent[]): () => Promise<unknown> {
    const requests = signedRequests(this.url, this.secret, events);
    return () => sendLoad(this.url, requests);
  }

  async backlogOf(path: string): Promise<number> {
    return (await this.api.get<Subscription>(path)).backlog;
  }

  async untilBacklog(paths: string[], backlog: number): Promise<void> {
    for (const path of paths) {
      const isThere = async (): Promise<boolean> => (await this.backlogOf(path)) === backlog;
      await waitFor(`a backlog of ${backlog}`, isThere, { intervalMs: 10 });
    }
  }

  /** Fails unless each subscription shows so many events as delivered at the first attempt. */
  async checkRecorded(paths: string[], events: number): Promise<void> {
    await this.untilBacklog(paths, 0);
    for (const path of paths) {
      const log = await this.api.list<DeliveryView>(`${path}/deliveries`);
      const good = log.filter(({ status, attempts }) => status === 'delivered' && attempts.length === 1);
      if (good.length !== events) throw new Error(`${good.length} of ${events} deliveries are recorded`);
    }
  }
}
