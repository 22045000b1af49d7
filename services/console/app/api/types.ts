// Names for the API's answers. `npm run types` writes openapi.d.ts from the OpenAPI document: run it if that file is
// missing, and after a change to a route.
import type { paths } from './openapi.js';

type Answer<
  Path extends keyof paths,
  Method extends 'get' | 'post' | 'patch' = 'get',
  Code extends number = 200,
> = paths[Path][Method] extends { responses: Record<Code, { content: { 'application/json': infer Body } }> }
  ? Body
  : never;

type Item<Path extends keyof paths> = Answer<Path> extends List<infer Each> ? Each : never;

export interface List<Each> {
  items: Each[];
  next_cursor: string | null;
}

export type Status = Answer<'/status'>;
export type Consumer = Status['consumers'][number];
export type DeadLetter = Item<'/dead-letters'>;

export type Projection = Item<'/projections'>;
export type ProjectionTable = Projection['tables'][number];
export type Row = Item<'/projections/{name}/rows'>;
export type Diff = Answer<'/projections/{name}/diff'>;
export type Difference = Diff['items'][number];
export type Promotion = Answer<'/projections/{name}/promote', 'post'>;

export type Source = Item<'/sources'>;
export type SourceDetail = Answer<'/sources/{name}'>;
export type Refusal = SourceDetail['refusals'][number];
export type Provider = Item<'/providers'>;
export type Activity = Answer<'/activity'>;
export type Quarantined = Answer<'/rejected'>;
export type QuarantinedRequest = Item<'/rejected'>;
export type Retried = Answer<'/rejected/retry', 'post'>;

export type Upload = Item<'/uploads'>;
export type UploadCounts = Answer<'/upload-counts'>;
export type Part = Item<'/groups/{group_id}/parts'>;
export type PartStatus = Part['status'];
export type Note = Answer<'/notes/{id}'>;

export type LoggedEvent = Item<'/events'>;
export type EventDetail = Answer<'/events/{source}/{id}'>;
export type Copy = EventDetail['copies'][number];
export type EventType = Item<'/event-types'>;
export type Tail = Answer<'/events/tail'>;
export type EventDelivery = Item<'/events/{source}/{id}/deliveries'>;

export type Subscription = Answer<'/subscriptions/{id}'>;
export type Rule = Subscription['events'][number];
export type Created = Answer<'/subscriptions', 'post', 201>;
export type Changed = Answer<'/subscriptions/{id}', 'patch'>;
export type NewSecret = Answer<'/subscriptions/{id}/rotate-secret', 'post'>;
export type NewToken = Answer<'/subscriptions/{id}/rotate-token', 'post'>;
export type Probed = Answer<'/subscriptions/{id}/test', 'post'>;
export type Delivery = Item<'/subscriptions/{id}/deliveries'>;
export type Attempt = Delivery['attempts'][number];
export type BlockedKey = Item<'/subscriptions/{id}/blocked-keys'>;
export type Affected = Answer<'/subscriptions/{id}/retry', 'post'>;
export type Preview = Answer<'/transforms/preview', 'post'>;
export type ReplayCount = Answer<'/subscriptions/{id}/replay', 'post'>;
export type Replay = Item<'/subscriptions/{id}/replays'>;
