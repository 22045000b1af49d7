import sql from 'sql-template-tag';
import type { Signing, SubscriptionType } from '../../lib/config/subscriptions.js';
import type { Table } from '../../lib/store/table.js';
import type { DeletionRules, SubjectId } from '../../lib/providers/deletions.js';

/** The dispatcher's name as a consumer. Whoever numbers messages or changes who gets them holds its lock. */
export const FANOUT = 'fanout';

export const HOLD_REASONS = ['unconfirmed', 'down', 'throttled'] as const;
export type HoldReason = (typeof HOLD_REASONS)[number];

export interface SubscriptionRow {
  /** The number by which other tables refer to the subscription. It is never used twice. */
  num: number;
  id: string;
  name: string;
  source: string;
  kind: string;
  /** Empty unless the type is `http`. */
  url: string;
  /** JSON. */
  events: string;
  /** The earliest time that the subscription's own token may replay from. Zero allows the whole history. */
  from_at: number;
  /** Its `Secrets`, encrypted. */
  sealed: string;
  auth_header_name: string | null;
  token_hash: string;
  /** JSON. Null, like the timeout, for the provider's own. */
  retry_schedule: string | null;
  timeout_seconds: number | null;
  max_in_flight: number;
  rate_per_second: number | null;
  verified: number;
  paused: number;
  disabled: number;
  /** The row stays until its deliveries have been deleted. */
  deleted: number;
  /** Rises with every change that the worker which holds it must see. */
  revision: number;
  created_at: number;
  consecutive_failures: number;
  failing_since: number | null;
  last_error: string | null;
  last_error_at: number | null;
  last_success_at: number | null;
  noticed_at: number;
  /** The one worker that may send for it, until `lease_until`. */
  owner: string | null;
  lease_until: number;
  /** Carries `rate_per_second` over from one owner to the next. */
  next_send_at: number;
  /** The last batch of results, so that one whose commit went unanswered is not counted twice. */
  last_batch: string | null;
  /** 1 once its present URL has answered 2xx. */
  confirmed: number;
  /** Why it waits or is slowed as a whole, if it is: see `hold.ts`. */
  hold_reason: HoldReason | null;
  /** Nothing is sent before this time. */
  held_until: number;
  /** How many probes have failed, or how many waits it has been asked for, during this hold. */
  hold_count: number;
  /** The requests a second with which a throttled subscription starts again. */
  throttled_rate: number | null;
  /** The URL that the handler believes it has, for providers that sign it. Null if that is `url`. */
  signed_url: string | null;
  type: SubscriptionType;
  topic: string | null;
  signing: Signing;
  /** JSON: its fixed headers. The value of a credential is null here, and is among its `Secrets`. */
  headers: string | null;
  ordered: number;
  /** The replay of its history, while that has events to read or in chunks. If it is ordered, live events wait. */
  backfill: string | null;
  transform: string | null;
  /** Null if each event has a request of its own. */
  batch_events: number | null;
  batch_wait_seconds: number | null;
  /** Null if it was made through the API. */
  config_file: 'declared' | 'removed' | null;
  /** It is deleted once it has not been pulled for this long. */
  expires_after_seconds: number | null;
  last_pull_at: number | null;
  /** Requests in a row that got no answer or a 5xx. */
  unanswered: number;
}

export const subscriptions: Table<SubscriptionRow> = {
  name: 'subscriptions',
  columns: {
    num: 'int',
    id: 'text',
    name: 'text',
    source: 'text',
    kind: 'text',
    url: 'text',
    events: 'text',
    from_at: 'int',
    sealed: 'text',
    auth_header_name: 'text?',
    token_hash: 'text',
    retry_schedule: 'text?',
    timeout_seconds: 'real?',
    max_in_flight: 'int',
    rate_per_second: 'real?',
    verified: 'int',
    paused: 'int',
    disabled: 'int',
    deleted: 'int',
    revision: 'int',
    created_at: 'int',
    consecutive_failures: 'int',
    failing_since: 'int?',
    last_error: 'text?',
    last_error_at: 'int?',
    last_success_at: 'int?',
    noticed_at: 'int',
    owner: 'text?',
    lease_until: 'int',
    next_send_at: 'int',
    last_batch: 'text?',
    confirmed: 'int',
    hold_reason: 'text?',
    held_until: 'int',
    hold_count: 'int',
    throttled_rate: 'real?',
    signed_url: 'text?',
    type: 'text',
    topic: 'text?',
    signing: 'text',
    headers: 'text?',
    ordered: 'int',
    backfill: 'text?',
    transform: 'text?',
    batch_events: 'int?',
    batch_wait_seconds: 'real?',
    config_file: 'text?',
    expires_after_seconds: 'int?',
    last_pull_at: 'int?',
    unanswered: 'int',
  },
  key: ['num'],
  indexes: ['(id)', '(token_hash)'],
  wide: true,
};

/** The condition on `subscriptions` under which deliveries go out. */
export const IS_ACTIVE = sql`verified = 1 and paused = 0 and disabled = 0 and deleted = 0
  and coalesce(config_file, '') <> 'removed'`;

/** Where a subscription begins in a partition, for as long as the dispatcher has not got there. */
export interface StartRow {
  subscription: number;
  log_partition: number;
  log_offset: number;
}

export const starts: Table<StartRow> = {
  name: 'subscription_starts',
  columns: { subscription: 'int', log_partition: 'int', log_offset: 'int' },
  key: ['subscription', 'log_partition'],
};

/**
 * An event that is queued for delivery. There is one message for all live subscribers, and one more for each
 * replay.
 */
export interface MessageRow {
  /** Rises in the order of commits, and is never used twice. A delivery is a subscription and a `seq`. */
  seq: number;
  log_partition: number;
  log_offset: number;
  event_id: string;
  type: string;
  received_at: number;
  queued_at: number;
  replay: string | null;
  size: number;
  /** Null for JSON. */
  content_type: string | null;
  /** JSON: the provider's headers that go with it. Null if there are none. */
  headers: string | null;
  /** The message that holds the body, if it is not this one. */
  body_seq: number | null;
  /** Null if another message holds it, and once no delivery of it is pending. */
  body: Buffer | null;
  /** Null if release 0.1.0 queued it. */
  record_key: string | null;
}

export const messages: Table<MessageRow> = {
  name: 'messages',
  columns: {
    seq: 'int',
    log_partition: 'int',
    log_offset: 'int',
    event_id: 'text',
    type: 'text',
    received_at: 'int',
    queued_at: 'int',
    replay: 'text?',
    size: 'int',
    content_type: 'text?',
    body_seq: 'int?',
    body: 'bytes?',
    headers: 'text?',
    record_key: 'text?',
  },
  key: ['seq'],
  indexes: ['(log_partition, log_offset)', '(body_seq) where body_seq is not null'],
  wide: true,
};

/** Messages of which a delivery has ended, so that their bodies may no longer be needed. */
export interface BodyCheckRow {
  id: string;
  /** JSON. */
  seqs: string;
}

export const bodyChecks: Table<BodyCheckRow> = {
  name: 'body_checks',
  columns: { id: 'text', seqs: 'text' },
  key: ['id'],
  wide: true,
};

/** Deliveries that have had no attempt yet, many to a row. */
export interface ChunkRow {
  subscription: number;
  first_seq: number;
  replay: string | null;
  /** JSON: each message's distance from `first_seq`, rising, and less than `CHUNK_SPAN`. */
  members: string;
  waiting: number;
  /** Of the bodies that it began with. */
  bytes: number;
}

export const chunks: Table<ChunkRow> = {
  name: 'delivery_queue',
  columns: {
    subscription: 'int',
    first_seq: 'int',
    replay: 'text?',
    members: 'text',
    waiting: 'int',
    bytes: 'int',
  },
  key: ['subscription', 'first_seq'],
  // Replayed chunks are few. Queries for them say `first_seq + 0`, or SQLite walks the key past every live one.
  indexes: ['(subscription, replay, waiting, bytes) where replay is not null', '((first_seq / 256))'],
};

export const DELIVERY_STATUSES = ['pending', 'delivered', 'failed', 'skipped'] as const;
export type DeliveryStatus = (typeof DELIVERY_STATUSES)[number];

export type StoredAttempt = [
  at: number,
  status: number | null,
  latencyMs: number,
  snippet: string | null,
  error: string | null,
  /** It did not count against the retry schedule. */
  deferred?: true,
];

/** A delivery from its first result on. One that succeeds at once is written once, and is in no index. */
export interface DeliveryRow {
  subscription: number;
  seq: number;
  status: DeliveryStatus;
  /** JSON: a list of `StoredAttempt`. */
  attempts: string;
  attempted_at: number;
  /** Set exactly while it is pending. `PARKED` while it waits for an earlier delivery of its key. */
  next_attempt_at: number | null;
  /** Why it ended without a further attempt, if hooklog or an operator decided so. */
  reason: string | null;
  /** Set while it is in the queue of its key: see `key-queues.ts`. */
  ordering_key: string | null;
  key_position: number | null;
  /** Of one that failed: another delivery of the same event, which has ended since. */
  superseded_by: number | null;
}

/** A time that has always passed, whatever the clock does. There is room below it for what must come sooner still. */
export const DUE_AT_ONCE = 2 ** 32;

/** A time that never comes. */
export const PARKED = Number.MAX_SAFE_INTEGER;

/** The condition on `deliveries` that a delivery is pending. Without the range, SQLite would read every row. */
export const IS_PENDING = sql`next_attempt_at is not null and next_attempt_at between 0 and ${PARKED}`;

/** The condition on `deliveries` that a delivery leaves its event undelivered. An event has at most one such. */
export const IS_UNDELIVERED = sql`status = 'failed' and superseded_by is null`;

/** The condition on `deliveries` that a delivery has had an attempt, and waits for the next. */
export const IS_RETRYING = sql`next_attempt_at is not null and next_attempt_at < ${PARKED} and attempts <> '[]'`;

export const deliveries: Table<DeliveryRow> = {
  name: 'deliveries',
  columns: {
    subscription: 'int',
    seq: 'int',
    status: 'text',
    attempts: 'text',
    attempted_at: 'int',
    next_attempt_at: 'int?',
    reason: 'text?',
    ordering_key: 'text?',
    key_position: 'int?',
    superseded_by: 'int?',
  },
  key: ['subscription', 'seq'],
  indexes: [
    '(subscription, next_attempt_at) where next_attempt_at is not null',
    "(subscription, status, seq) where status <> 'delivered'",
    '(seq) where next_attempt_at is not null',
    '(subscription, ordering_key, key_position) where ordering_key is not null',
    // SQLite prefers an index to the key only if it fixes more columns.
    "(subscription, status, superseded_by, seq) where status = 'failed' and superseded_by is null",
  ],
};

export const REPLAY_STATES = ['running', 'completed', 'cancelled'] as const;

export interface ReplayRow {
  id: string;
  subscription: number;
  state: (typeof REPLAY_STATES)[number];
  since: number | null;
  until: number | null;
  /** JSON: a filter that narrows the subscription's own. */
  events: string | null;
  only_failed: number;
  /** JSON: the log's end in each partition when it was asked for. */
  ends: string;
  /** JSON: the ranges to read, and how far it has got in each. Null until the dispatcher has reached `ends`. */
  stretches: string | null;
  queued: number;
  problem: string | null;
  created_at: number;
  finished_at: number | null;
  /**
   * JSON: the subscription's filter when the replay began, or `null` if no filter applies. The column is null if
   * release 0.1.0 began it during an upgrade.
   */
  subscription_events: string | null;
  /** How its deliveries have ended so far. */
  delivered: number;
  failed: number;
  skipped: number;
  /** Set if it sends this one event. */
  event_id: string | null;
}

export const replays: Table<ReplayRow> = {
  name: 'replays',
  columns: {
    id: 'text',
    subscription: 'int',
    state: 'text',
    since: 'int?',
    until: 'int?',
    events: 'text?',
    only_failed: 'int',
    ends: 'text',
    stretches: 'text?',
    queued: 'int',
    problem: 'text?',
    created_at: 'int',
    finished_at: 'int?',
    subscription_events: 'text?',
    delivered: 'int',
    failed: 'int',
    skipped: 'int',
    event_id: 'text?',
  },
  key: ['id'],
  indexes: ['(subscription, created_at, id)', "(subscription) where state = 'running'"],
  wide: true,
};

/** The deliveries that one pull has handed out. They stay in their chunks or rows until they are finished. */
export interface PullLeaseRow {
  id: string;
  subscription: number;
  /** The subscription's, when the lease was taken. */
  revision: number;
  taken_at: number;
  ends_at: number;
  /** JSON: a list of `LeaseMember`. */
  members: string;
}

export const pullLeases: Table<PullLeaseRow> = {
  name: 'pull_leases',
  columns: {
    id: 'text',
    subscription: 'int',
    revision: 'int',
    taken_at: 'int',
    ends_at: 'int',
    members: 'text',
  },
  key: ['id'],
  indexes: ['(subscription)'],
  wide: true,
};

/** What the fanout service cannot do, for the API to show. */
export const problems: Table<{ name: string; problem: string }> = {
  name: 'fanout_problems',
  columns: { name: 'text', problem: 'text' },
  key: ['name'],
  wide: true,
};

/** A subject that was deleted at its provider. */
export interface DeletionRow {
  source: string;
  id: SubjectId;
  /** Rises in the order of commits, so that a worker can ask for the deletions that it has not seen. */
  seq: number;
}

/** Each provider that has deletions names its own table, since their ids differ in type. */
export function deletionsTable({ table: { name, idType } }: DeletionRules): Table<DeletionRow> {
  return {
    name,
    columns: { source: 'text', id: idType, seq: 'int' },
    key: ['source', 'id'],
    indexes: ['(seq)'],
  };
}

export const counters: Table<{ name: string; next_value: number }> = {
  name: 'fanout_counters',
  columns: { name: 'text', next_value: 'int' },
  key: ['name'],
};

/** The workers that are sending or able to, which tells each its fair share. */
export const workers: Table<{ id: string; seen_until: number }> = {
  name: 'fanout_workers',
  columns: { id: 'text', seen_until: 'int' },
  key: ['id'],
};
