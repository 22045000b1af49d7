import type { Runtime } from '../../../lib/consumer/consumer.js';
import { findEvent } from '../../../lib/consumer/event-index.js';
import { RequestError } from '../../../lib/errors.js';
import { SKIP_REASON } from '../deletions.js';
import { letDispatcherCatchUp } from '../dispatcher.js';
import { contentTypeOf, forwardedHeaders } from '../queue.js';
import { History, NO_FILTER } from '../replay/history.js';
import { checkExpression, inputOf } from './expression.js';
import type { TransformPool } from './pool.js';

/** No subscription has this number. */
const PREVIEWS = 0;

export interface PreviewRequest {
  source: string;
  kind: string;
  event_id: string;
  transform: string;
}

/** What a transform makes of a stored event: the body that would be sent, or the reason why that delivery would fail. */
export async function previewTransform(
  runtime: Runtime,
  transforms: TransformPool,
  { source, kind, event_id, transform }: PreviewRequest,
): Promise<{ body: string | null; error: string | null }> {
  await checkExpression(transform);
  await letDispatcherCatchUp(runtime);
  const indexed = await findEvent(runtime.store, source, event_id);
  const scope = { since: null, until: null, events: null, only_failed: 0 };
  const event =
    indexed &&
    (await new History(runtime, { num: PREVIEWS, source, kind, events: NO_FILTER }, scope).readOne(indexed));
  if (!event) throw new RequestError('not_found', 'this source has no event with this id');
  if (event === 'withheld') throw new RequestError('gone', `this event is not sent, since ${SKIP_REASON}`);
  const { type, key, body, receivedAt: received_at } = event;
  const input = inputOf({
    source,
    event_id,
    type,
    key,
    body,
    received_at,
    content_type: contentTypeOf(event),
    headers: forwardedHeaders(event),
  });
  const [output = ''] = await transforms.run(PREVIEWS, transform, [input]);
  return typeof output === 'string' ? { body: output, error: null } : { body: null, error: output.error };
}
