// Turns the deliveries of a lease into the items of a pull's answer.
import { clock } from '../../../lib/clock.js';
import { withQuery } from '../../../lib/providers/request.js';
import type { Queries } from '../../../lib/store/store.js';
import { bodyAsText } from '../batch.js';
import { redact } from '../deletions.js';
import { readPayloads, type Payload } from '../delivery/payloads.js';
import { fixedHeaders, plainHeaders, REPLAY_HEADER, type Parcel } from '../destination.js';
import { Signer } from '../signer.js';
import type { SubscriptionRow } from '../tables.js';
import { inputOf, type Output } from '../transform/expression.js';
import type { TransformPool } from '../transform/pool.js';
import type { Secrets } from '../vault.js';
import type { Lease } from './leases.js';

/** Transforms get this long and this much room in one pull. What is left is given back untouched. */
const TRANSFORM_MS = 2000;
const TRANSFORMED_BYTES = 8 * 1024 * 1024;

export interface PulledItem {
  receipt: string;
  event_id: string;
  type: string;
  key: string;
  headers: Record<string, string>;
  body?: string;
  body_base64?: string;
  /** Of a signed item: what its URL must have after the `?`. */
  query?: string;
}

/** What has become of a lease's deliveries. One that is in none of these lists is given back. */
export interface Prepared {
  parcels: Parcel[];
  withheld: Payload[];
  failed: { seq: number; error: string }[];
}

export function receiptOf({ id }: Lease, seq: number): string {
  return `${id}.${seq.toString(36)}`;
}

export function parseReceipt(receipt: string): { leaseId: string; seq: number } | undefined {
  const [, leaseId, seq = ''] = /^([\da-f]{24})\.([1-9a-z][\da-z]{0,9})$/.exec(receipt) ?? [];
  return leaseId === undefined ? undefined : { leaseId, seq: parseInt(seq, 36) };
}

async function transformAll(
  { num, transform }: SubscriptionRow,
  payloads: Payload[],
  transforms: TransformPool,
): Promise<Output[]> {
  const inputs = payloads.map(inputOf);
  const outputs: Output[] = [];
  const deadline = clock.monotonic() + TRANSFORM_MS;
  for (
    let bytes = 0;
    outputs.length < inputs.length && bytes < TRANSFORMED_BYTES && clock.monotonic() < deadline;
  ) {
    for (const output of await transforms.run(num, transform ?? '', inputs.slice(outputs.length))) {
      outputs.push(output);
      if (typeof output === 'string') bytes += output.length;
    }
  }
  return outputs;
}

export async function prepare(
  db: Queries,
  subscription: SubscriptionRow,
  lease: Lease,
  transforms: TransformPool,
): Promise<Prepared> {
  const read = await readPayloads(
    db,
    lease.members.map(([seq]) => seq),
    subscription,
  );
  await redact(db, read);
  read.sort((a, b) => a.seq - b.seq);
  const withheld = read.filter(({ skipReason }) => skipReason !== null);
  const payloads = read.filter(({ skipReason }) => skipReason === null);
  if (subscription.transform === null) {
    return {
      parcels: payloads.map((payload) => ({
        payload,
        body: payload.body,
        contentType: payload.content_type,
      })),
      withheld,
      failed: [],
    };
  }
  const prepared: Prepared = { parcels: [], withheld, failed: [] };
  const outputs = await transformAll(subscription, payloads, transforms);
  for (const [index, payload] of payloads.entries()) {
    const output = outputs[index];
    if (typeof output === 'string')
      prepared.parcels.push({ payload, body: Buffer.from(output), contentType: null });
    else if (output) prepared.failed.push({ seq: payload.seq, error: output.error });
  }
  return prepared;
}

/** A `signed` item has the headers and the body of the request that a subscriber with a URL would get. */
export function itemsOf(
  subscription: SubscriptionRow,
  secrets: Secrets,
  lease: Lease,
  parcels: Parcel[],
  signed: boolean,
): PulledItem[] {
  const fixed = fixedHeaders(subscription, secrets);
  const signer = signed ? new Signer(subscription, secrets) : undefined;
  return parcels.map((parcel) => {
    const { seq, event_id, type, key, replay } = parcel.payload;
    const receipt = receiptOf(lease, seq);
    if (!signer)
      return {
        receipt,
        event_id,
        type,
        key,
        headers: plainHeaders(parcel, fixed),
        ...bodyAsText(parcel.body),
      };
    const draft = signer.sign(signer.messageOf(parcel), clock.wall());
    const headers = { ...draft.headers, ...fixed, ...(replay !== null && { [REPLAY_HEADER]: replay }) };
    return {
      receipt,
      event_id,
      type,
      key,
      headers,
      ...bodyAsText(draft.body),
      query: withQuery('', draft.query).slice(1) || undefined,
    };
  });
}
