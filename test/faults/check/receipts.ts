import { isDeepStrictEqual } from 'node:util';
import type { Api, Page } from '../../support/api.js';
import type { Item } from '../../support/events.js';
import { apiOf } from '../rig.js';
import type { Subscriber } from '../subscribers/subscriber.js';
import type { Evidence } from './evidence.js';
import type { LogContents, Logged } from './log.js';
import { listed } from './served.js';

/** Asking for one event's deliveries takes a request, so only this many of a subscriber's missing events are asked for. */
const MOST_LOOKUPS = 200;

interface Delivery {
  event_id: string;
  status: string;
}

type Log = Pick<LogContents, 'events' | 'deletedNotes'>;

/** What hooklog shows of one subscription's deliveries. */
export interface Shown {
  skipped: Set<string>;
  statusesOf(eventId: string): Promise<string[]>;
}

/** Whether `got` is a verdict as it was sent, but for the titles of deleted notes, which keep only their part marker. */
function lacksOnlyDeletedTitles(
  { type, body }: Logged,
  got: Buffer | undefined,
  { deletedNotes }: Log,
): boolean {
  if (!body || !got || !['note.ready', 'note.failed'].includes(type)) return false;
  const [expected, found] = [body, got].map((bytes) => JSON.parse(bytes.toString()));
  let cut = 0;
  (expected.data.items as Item[]).forEach((item, index) => {
    const marker = /\(\d+\/\d+[^()]*\)$/.exec(item.title ?? '')?.[0] ?? '';
    if (!deletedNotes.has(item.id) || found.data?.items?.[index]?.title !== marker) return;
    item.title = marker;
    cut++;
  });
  return cut > 0 && isDeepStrictEqual(found, expected);
}

/**
 * A subscriber has every event that it asked for, in time and byte for byte, and no other. The one exception is
 * the text of a deleted note: its `note.created` may be shown as `skipped`, and its title may be cut from a verdict.
 */
export async function checkReceipts(
  { findings, recovery }: Pick<Evidence, 'findings' | 'recovery'>,
  log: Log,
  subscriber: Pick<Subscriber, 'name' | 'output' | 'source' | 'wants' | 'receipts'>,
  shown: Shown,
): Promise<void> {
  const { name, output, source, wants, receipts } = subscriber;
  const parts = ['fanout', 'subscribers', 'log', 'store'];
  const timeEvent = recovery.meter(output, output === 'pulls' ? ['api', ...parts] : parts);
  const timeAnnouncement = recovery.meter('announcements', ['readiness', ...parts]);
  const add = (kind: string, id: string) => findings.add(kind, `${name}: ${id}`);
  const misrouted = "an event went to another source's subscriber";

  const missing: string[] = [];
  for (const [id, event] of log.events) {
    const receipt = receipts.get(id);
    if (event.source !== source) {
      if (receipt) add(misrouted, id);
    } else if (!wants(event.type)) {
      if (receipt) add('a subscriber got an event that it did not ask for', id);
    } else if (!receipt) {
      if (!shown.skipped.has(id)) missing.push(id);
    } else if (receipt.crc !== event.crc && !lacksOnlyDeletedTitles(event, receipt.otherBody, log)) {
      add('a subscriber got other bytes', id);
    } else (event.type.startsWith('group.') ? timeAnnouncement : timeEvent)(id, event.dueAt, receipt.at);
  }
  for (const id of shown.skipped) {
    if (!log.deletedNotes.has(log.events.get(id)?.creates ?? NaN))
      add('a delivery with no deleted text was skipped', id);
  }
  for (const id of missing) add('a subscriber lacks an event', id);
  for (const id of missing.slice(0, MOST_LOOKUPS)) {
    if ((await shown.statusesOf(id)).includes('delivered'))
      add('a delivery is shown as delivered, and never arrived', id);
  }

  // AnyNote's requests carry the id only in the body, so another source's event is known by its checksum alone.
  const unknown = new Map(
    [...receipts].filter(([id]) => !log.events.has(id)).map(([id, { crc }]) => [crc, id]),
  );
  for (const [id, event] of unknown.size > 0 ? log.events : []) {
    if (event.source !== source && unknown.delete(event.crc)) add(misrouted, id);
  }
  for (const id of unknown.values()) add('a subscriber got an event that the log has not', id);
}

async function shownOf(api: Api, { id, source }: Subscriber): Promise<Shown> {
  const [path, query] = [`/subscriptions/${id}/deliveries`, { status: 'skipped' }];
  // A release that skips nothing refuses the word.
  const skips = (await api.call('GET', path, { query })).status !== 400;
  return {
    skipped: new Set(skips ? await listed(api, path, ({ event_id }: Delivery) => event_id, query) : []),
    async statusesOf(eventId) {
      type Deliveries = Page<Delivery & { subscription_id: string }>;
      const { status, body } = await api.call<Deliveries>('GET', `/events/${source}/${eventId}/deliveries`);
      if (status !== 200) return [];
      return body.items.filter((item) => item.subscription_id === id).map((item) => item.status);
    },
  };
}

/** A subscriber may get an event twice, but hooklog must not have queued it twice. */
async function checkDeliveryLog({ rig, findings }: Evidence, { id }: Subscriber): Promise<void> {
  const seen = new Set<string>();
  await listed(apiOf(rig), `/subscriptions/${id}/deliveries`, ({ event_id, status }: Delivery) => {
    if (seen.has(event_id)) findings.add('an event was queued twice for a subscriber', event_id);
    if (!['delivered', 'skipped'].includes(status)) findings.add(`a delivery ended as ${status}`, event_id);
    seen.add(event_id);
  });
}

/** Returns how many deliveries were skipped. */
export async function checkDeliveries(evidence: Evidence, log: Log): Promise<number> {
  const { rig, subscribers } = evidence;
  let skipped = 0;
  for (const subscriber of subscribers) {
    const shown = await shownOf(apiOf(rig), subscriber);
    skipped += shown.skipped.size;
    await checkReceipts(evidence, log, subscriber, shown);
  }
  // The longest list is left out: it takes long to read, and one dispatcher has queued them all.
  const bySize = subscribers.toSorted((a, b) => a.receipts.size - b.receipts.size);
  for (const subscriber of bySize.slice(0, -1)) await checkDeliveryLog(evidence, subscriber);
  return skipped;
}
