import { crc32 } from 'node:zlib';
import { decodeRecord, scanLog, type Announcement } from '../../support/log.js';
import { CONSUMERS } from '../rig.js';
import type { Evidence } from './evidence.js';

export interface Logged {
  source: string;
  type: string;
  crc: number;
  /** When it was acknowledged, or for an announcement, made. */
  dueAt: number;
}

export interface LogContents {
  records: number;
  /** Each event once, by id. */
  events: Map<string, Logged>;
  /** Each announcement once, by group. */
  announcements: Map<string, Pick<Announcement['data'], 'state' | 'ready' | 'revision'>[]>;
}

/** The log has every acknowledged event byte for byte and nothing unsent, and the consumers got to each in time. */
export async function checkLog({ rig, provider, watch, findings, recovery }: Evidence): Promise<LogContents> {
  const log: LogContents = { records: 0, events: new Map(), announcements: new Map() };
  const meters = CONSUMERS.map((name) => ({ name, time: recovery.meter(name, [name, 'log', 'store']) }));

  await scanLog(rig.deployment, ({ partition, offset, value }) => {
    const { source, id, type, via, body, received_at } = decodeRecord(value);
    const crc = crc32(body);
    const sent = provider.events.get(id);
    log.records++;
    if (via !== 'derived' && (sent?.source !== source || sent.crc !== crc || sent.type !== type)) {
      findings.add('the log has a record that was never sent', `${id} at ${partition}:${offset}`);
    }
    if (log.events.has(id)) return;
    // A copy that ingest took later than the first 2xx was due no sooner than that.
    const dueAt = Math.max(sent?.acknowledgedAt ?? 0, received_at);
    log.events.set(id, { source, type, crc, dueAt: sent?.acknowledgedAt ?? received_at });
    if (via === 'derived') {
      const { group_id, state, ready, revision } = (JSON.parse(body.toString()) as Announcement).data;
      if (type !== `group.${state}`) findings.add('an announcement has the wrong type', `${id}: ${type}`);
      log.announcements.set(group_id, [
        ...(log.announcements.get(group_id) ?? []),
        { state, ready, revision },
      ]);
      return;
    }
    for (const { name, time } of meters) {
      const at = watch.passedAt(name, partition, offset);
      if (at === undefined) findings.add(`${name} never reached a record`, `${id} at ${partition}:${offset}`);
      else time(id, dueAt, at);
    }
  });

  const timeIngest = recovery.meter('ingest', ['ingest', 'log']);
  for (const [id, { sentAt, acknowledgedAt }] of provider.events) {
    if (acknowledgedAt === undefined) continue;
    if (!log.events.has(id)) findings.add('an acknowledged event is not in the log', id);
    timeIngest(id, sentAt, acknowledgedAt);
  }
  const timeApi = recovery.meter('api', ['api', 'log', 'store']);
  watch.apiAnswers.forEach((at, n, all) => timeApi('/status', all[n - 1] ?? at, at));
  return log;
}

/** Checks that `rows` names each event of the log once, and nothing else. */
export function checkEachOnce(
  { findings }: Evidence,
  log: LogContents,
  { place, ids }: { place: string; ids: Iterable<string> },
): void {
  const seen = new Set<string>();
  for (const id of ids) {
    if (!log.events.has(id)) findings.add(`${place} has an event that the log has not`, id);
    if (seen.has(id)) findings.add(`${place} has an event twice`, id);
    seen.add(id);
  }
  for (const id of log.events.keys()) if (!seen.has(id)) findings.add(`${place} lacks an event`, id);
}
