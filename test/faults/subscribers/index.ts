import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { rootOf } from '../builds.js';
import type { Findings } from '../findings.js';
import { BatchedSubscriber } from './batched.js';
import { HttpSubscriber } from './http.js';
import { OrderedSubscriber } from './ordered.js';
import { PullingSubscriber } from './pulling.js';
import type { Subscriber, Terms } from './subscriber.js';

/** Release 0.1.0 has no ordered, pull or batched subscriptions. */
export const hasEveryKind = (bin: string): boolean =>
  existsSync(join(rootOf(bin), 'dist/services/fanout/pull'));

const isAnnouncement = (type: string): boolean => type.startsWith('group.');

const EVERYTHING: Terms = {
  name: 'everything',
  source: 'notes',
  events: ['*'],
  wants: (type) => !isAnnouncement(type),
};
const GROUPS: Terms = {
  name: 'groups',
  source: 'notes',
  events: ['group.*', 'note.deleted'],
  wants: (type) => isAnnouncement(type) || type === 'note.deleted',
};
const COMMENTS: Terms = { name: 'comments', source: 'anynote', events: ['*'], wants: () => true };

function ofType(name: string, wanted: string): Terms {
  return { name, source: 'notes', events: [wanted], wants: (type) => type === wanted };
}

/** All but the first take a small part of the traffic, which leaves the CPU to recovery. */
export function newSubscribers(bin: string, findings: Findings): Subscriber[] {
  const plain = [EVERYTHING, GROUPS, COMMENTS].map((terms) => new HttpSubscriber(terms, findings));
  if (!hasEveryKind(bin)) return plain;
  return [
    ...plain,
    // An upload's verdicts come at once, and then its key is done. A page gets comments throughout the run.
    new OrderedSubscriber(ofType('ordered failures', 'note.failed'), findings),
    new OrderedSubscriber({ ...COMMENTS, name: 'ordered comments', backfills: true }, findings),
    new BatchedSubscriber(ofType('batched verdicts', 'note.ready'), findings),
    new PullingSubscriber(ofType('pulled deletions', 'note.deleted'), findings),
  ];
}
