import { apiOf } from '../rig.js';
import type { Evidence } from './evidence.js';
import type { LogContents } from './log.js';
import { listed } from './models.js';

/** Each subscriber has every event that it asked for, in time and byte for byte, and no other. */
export function checkReceipts({ subscribers, findings, recovery }: Evidence, log: LogContents): void {
  const parts = ['fanout', 'subscribers', 'log', 'store'];
  const timeEvent = recovery.meter('deliveries', parts);
  const timeAnnouncement = recovery.meter('announcements', ['readiness', ...parts]);
  for (const { name, receipts, wants } of subscribers) {
    for (const [id, { source, type, crc, dueAt }] of log.events) {
      const receipt = receipts.get(id);
      if (source !== 'notes' || !wants(type)) {
        if (receipt) findings.add('a subscriber got an event that it did not ask for', `${name}: ${id}`);
      } else if (!receipt) findings.add('a subscriber lacks an event', `${name}: ${id}`);
      else if (receipt.crc !== crc) findings.add('a subscriber got other bytes', `${name}: ${id}`);
      else (type.startsWith('group.') ? timeAnnouncement : timeEvent)(id, dueAt, receipt.at);
    }
    for (const id of receipts.keys()) {
      if (!log.events.has(id))
        findings.add('a subscriber got an event that the log has not', `${name}: ${id}`);
    }
  }
}

/**
 * A subscriber may get an event twice, but hooklog must not have queued it twice. Only the subscriber with the
 * fewest events is looked at, since one dispatcher serves them all.
 */
export async function checkDeliveryLog({ rig, subscribers, findings }: Evidence): Promise<void> {
  const { id } = subscribers.toSorted((a, b) => a.receipts.size - b.receipts.size)[0]!;
  type Delivery = { event_id: string; status: string };
  const seen = new Set<string>();
  await listed(apiOf(rig), `/subscriptions/${id}/deliveries`, ({ event_id, status }: Delivery) => {
    if (seen.has(event_id)) findings.add('an event was queued twice for a subscriber', event_id);
    if (status !== 'delivered') findings.add(`a delivery ended as ${status}`, event_id);
    seen.add(event_id);
  });
}
