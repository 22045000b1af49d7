import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { SMTPServer } from 'smtp-server';
import { onTestFinished } from 'vitest';
import { parseConfig } from '../../lib/config/config.js';
import { openStore } from '../../lib/store/open.js';
import type {
  BlockedKey,
  DeliveryView,
  PulledItem,
  Replay,
  Subscription,
} from '../../services/fanout/index.js';
import type { Api } from '../support/api.js';
import { sharedDeployment, type Backend } from '../support/backends.js';
import { notesSources, type Deployment } from '../support/deployment.js';
import { created, type Webhook } from '../support/events.js';
import type { Sender } from '../support/sender.js';
import { ALLOW_LOOPBACK, Subscriber, type Behaviour } from '../support/subscriber.js';
import { waitFor } from '../support/wait.js';

export const notes = (count: number, first = 1) =>
  Array.from({ length: count }, (_, index) => created({ id: first + index }));

/** `count` events of one key, with the ids `<key>-0`, `<key>-1` and so on. */
export const ofKey = (key: string, count: number, first = 0) =>
  Array.from({ length: count }, (_, index) =>
    created({ id: ++noteNumber, group_id: key }, { eventId: `${key}-${first + index}` }),
  );
let noteNumber = 1_000_000;

export const inOrder = (events: { id: string }[]) => events.map(({ id }) => id);

export const idsOf = (events: Webhook[]) => events.map(({ id }) => id).sort();

/** A subscriber that is closed when the current test ends. */
export async function subscriber(behaviour?: Behaviour): Promise<Subscriber> {
  const started = await Subscriber.start(behaviour);
  onTestFinished(() => started.close());
  return started;
}

export async function mailServer(port = 0, refusals = 0): Promise<{ url: string; mails: string[] }> {
  const mails: string[] = [];
  const server = new SMTPServer({
    disabledCommands: ['STARTTLS', 'AUTH'],
    disableReverseLookup: true,
    closeTimeout: 100,
    onRcptTo: (_address, _session, done) => done(refusals-- > 0 ? new Error('mailbox full') : null),
    onData: (stream, _session, done) => void text(stream).then((mail) => (mails.push(mail), done())),
  });
  const listener = server.listen(port, '127.0.0.1');
  await once(listener, 'listening');
  onTestFinished(() => new Promise<void>((resolve) => server.close(resolve)));
  return { url: `smtp://127.0.0.1:${(listener.address() as AddressInfo).port}`, mails };
}

export async function storeOf({ env }: Deployment) {
  const store = await openStore(parseConfig(env));
  onTestFinished(() => store.close());
  return store;
}

/** A subscription, as its tests drive it. */
export class Handle {
  readonly path: string;

  constructor(
    readonly api: Api,
    readonly made: Subscription & { secret: string; token: string },
  ) {
    this.path = `/subscriptions/${made.id}`;
  }

  show = () => this.api.get<Subscription>(this.path);
  post = <T = any>(action: string, json?: unknown) => this.api.post<T>(`${this.path}/${action}`, json);
  patch = (json: unknown) => this.api.ok<Subscription>('PATCH', this.path, { json });
  deliveries = (query = {}) => this.api.list<DeliveryView>(`${this.path}/deliveries`, query);
  blockedKeys = () => this.api.list<BlockedKey>(`${this.path}/blocked-keys`);
  pull = async (json = {}) => (await this.post<{ items: PulledItem[] }>('pull', json)).items;
  ack = (items: PulledItem[], action = 'ack') =>
    this.post(action, { receipts: items.map(({ receipt }) => receipt) });
  /** The status and the problem's text, for a request with this subscription's own token or the admin's. */
  async refusal(action: string, { json, own = false }: { json?: unknown; own?: boolean } = {}) {
    const api = own ? this.api.withToken(this.made.token) : this.api;
    const { status, body } = await api.call<any>('POST', `${this.path}/${action}`, { json });
    return `${status} ${body.detail}`;
  }
  replays = () => this.api.list<Replay>(`${this.path}/replays`);

  until(what: string, holds: (subscription: Subscription) => unknown): Promise<Subscription> {
    return waitFor(what, async () => {
      const now = await this.show();
      return Boolean(holds(now)) && now;
    });
  }

  /** Its deliveries, once everything acknowledged so far and every replay has reached a final state. */
  async settled(): Promise<DeliveryView[]> {
    await this.api.drained(['fanout']);
    await waitFor('its replays', async () =>
      (await this.replays()).every(({ state }) => state !== 'running'),
    );
    await this.until('an empty backlog', ({ backlog }) => backlog === 0);
    return this.deliveries();
  }
}

let subscribed = 0;

export async function subscribe(
  deployment: Deployment,
  source: string,
  url: string | undefined,
  fields = {},
): Promise<Handle> {
  const api = deployment.api();
  return new Handle(
    api,
    await api.post('/subscriptions', { name: `team ${++subscribed}`, source, url, ...fields }),
  );
}

export interface Stage {
  deployment: Deployment;
  source: string;
  sender: Sender;
  subscribe(to: { url?: string }, fields?: object): Promise<Handle>;
}

/** One deployment for a `describe`. Each call gives a test a source that no other has used. */
export function stages(backend: Backend, env = {}): (kind?: 'notes' | 'anynote') => Stage {
  const pages = Object.fromEntries([0, 1, 2, 3, 4, 5].map((n) => [`pages${n}`, 'anynote' as const]));
  const shared = sharedDeployment(backend, {
    sources: { ...notesSources(40), ...pages },
    env: { ...ALLOW_LOOPBACK, ...env },
  });
  const used = { notes: 0, anynote: 0 };
  return (kind = 'notes') => {
    const deployment = shared();
    const source = `${kind === 'notes' ? 'run' : 'pages'}${used[kind]++}`;
    return {
      deployment,
      source,
      sender: deployment.sender(source),
      subscribe: ({ url }, fields) => subscribe(deployment, source, url, fields),
    };
  };
}
