import { crc32 } from 'node:zlib';
import { decodeRecord, scanLog, type Announcement } from '../../support/log.js';
import { CONSUMERS, runnable } from '../rig.js';
import type { Evidence } from './evidence.js';
import { CaughtUpCheck } from './status.js';

export interface Logged {
  source: string;
  type: string;
  crc: number;
  key: string;
  /** Undefined if it has copies in several partitions, and so has no one place in the log's order. */
  partition?: number;
  /** When it was acknowledged, or for an announcement, made. */
  dueAt: number;
  /** The note whose text it holds, if it is a `note.created`. */
  creates?: number;
  /** Kept only if a subscriber got another body for it. */
  body?: Buffer;
}

export type Announced = Pick<Announcement['data'], 'state' | 'ready' | 'revision'> & { at: number };

export interface LogContents {
  records: number;
  /** Each event once, by id. Those of one partition are in its order. */
  events: Map<string, Logged>;
  /** Each announcement once, by group. */
  announcements: Map<string, Announced[]>;
  deletedNotes: Set<number>;
}

/** The log has every acknowledged event byte for byte and nothing unsent, and the consumers got to each in time. */
export async function checkLog(evidence: Evidence): Promise<LogContents> {
  const { rig, provider, subscribers, watch, findings, recovery } = evidence;
  const caughtUp = new CaughtUpCheck(watch.caughtUpClaims);
  const log: LogContents = {
    records: 0,
    events: new Map(),
    announcements: new Map(),
    deletedNotes: new Set(),
  };
  const meters = runnable(rig.bin, CONSUMERS).map((name) => ({
    name,
    time: recovery.meter(name, [name, 'log', 'store']),
  }));

  await scanLog(rig.deployment, ({ partition, offset, key, value }) => {
    const { source, id, type, via, body, received_at } = decodeRecord(value);
    const crc = crc32(body);
    const sent = provider.events.get(id);
    log.records++;
    if (via !== 'derived' && (sent?.source !== source || sent.crc !== crc || sent.type !== type)) {
      findings.add('the log has a record that was never sent', `${id} at ${partition}:${offset}`);
    }
    const firstCopy = log.events.get(id);
    const isFirstCopy = !firstCopy;
    if (firstCopy && firstCopy.partition !== partition) firstCopy.partition = undefined;
    caughtUp.see({ id, partition, offset, isFirstCopy }, sent?.acknowledgedAt);
    if (!isFirstCopy) return;
    // No record is handled before it is received, which tells apart two times that a stepped clock showed alike.
    const receivedAt = rig.clock.trueTime(received_at, watch.passedAt('fanout', partition, offset));
    // A copy that ingest took later than the first 2xx was due no sooner than that.
    const dueAt = Math.max(sent?.acknowledgedAt ?? 0, receivedAt);
    const logged: Logged = { source, type, crc, key, partition, dueAt: sent?.acknowledgedAt ?? receivedAt };
    log.events.set(id, logged);
    if (subscribers.some(({ receipts }) => receipts.get(id)?.otherBody)) logged.body = Buffer.from(body);
    if (type === 'note.created') logged.creates = JSON.parse(body.toString()).data.id;
    if (type === 'note.deleted') {
      for (const item of JSON.parse(body.toString()).data.items) log.deletedNotes.add(item.id);
    }
    if (via === 'derived') {
      const { group_id, state, ready, revision } = (JSON.parse(body.toString()) as Announcement).data;
      if (type !== `group.${state}`) findings.add('an announcement has the wrong type', `${id}: ${type}`);
      log.announcements.set(group_id, [
        ...(log.announcements.get(group_id) ?? []),
        { state, ready, revision, at: receivedAt },
      ]);
      return;
    }
    for (const { name, time } of meters) {
      const at = watch.passedAt(name, partition, offset);
      if (at === undefined) findings.add(`${name} never reached a record`, `${id} at ${partition}:${offset}`);
      else time(id, dueAt, at);
    }
  });

  caughtUp.report(findings);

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
