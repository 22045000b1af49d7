import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { useResource, wholeList } from '../../api/resource.js';
import type { Attempt, Delivery, List } from '../../api/types.js';
import { counted, number, sentence } from '../../format.js';
import { path, withQuery } from '../../paths.js';
import { Badge, State } from '../../ui/badge.js';
import { Icon } from '../../ui/icon.js';
import { Ago, Moment } from '../../ui/time.js';
import { RetryOne, SkipDialog } from './delivery-actions.js';

/** An attempt to a worker or a topic has no status. */
function succeeded({ response_status, error }: Attempt): boolean {
  return error === null && (response_status === null || response_status < 300);
}

function answerOf({ response_status, error }: Attempt): string {
  if (response_status !== null) return `HTTP ${response_status}`;
  return error === null ? 'Accepted' : 'Not accepted';
}

export function Attempts({ attempts }: { attempts: Attempt[] }): VNode {
  return (
    <ol class="attempts" aria-label="Attempts">
      {attempts.map((attempt, n) => (
        <li key={n} class={succeeded(attempt) ? 'ok' : 'bad'}>
          <p>
            <span class="ink">{answerOf(attempt)}</span>
            <Moment time={attempt.at} />
            <span class="muted">{number(Math.round(attempt.latency_ms))} ms</span>
            {attempt.error !== answerOf(attempt) && <span>{attempt.error}</span>}
          </p>
          {attempt.response_snippet && <pre>{attempt.response_snippet}</pre>}
        </li>
      ))}
    </ol>
  );
}

interface DeliveryProps {
  subscriptionId: string;
  delivery: Delivery;
  /** What tells it from the others in its list. */
  label: ComponentChildren;
  link: [label: string, href: string];
  open?: boolean;
}

/** What became of the event of a failed delivery that another one followed. That one may have failed too. */
function Sequel({ subscriptionId, delivery }: Pick<DeliveryProps, 'subscriptionId' | 'delivery'>): VNode {
  const route = withQuery(path`/subscriptions/${subscriptionId}/deliveries`, {
    event_id: delivery.event_id,
    status: 'delivered',
  });
  const { data } = useResource<List<Delivery>>(route, { everyMs: 0, load: wholeList });
  const failedAt = delivery.attempts.at(-1)?.at ?? delivery.queued_at;
  const isDelivered = data?.items.some(({ attempts }) => attempts.some(({ at }) => at >= failedAt));
  return isDelivered ? <span class="ink ok">Delivered since · </span> : <>Tried again since · </>;
}

export function DeliveryRow({ subscriptionId, delivery, label, link, open }: DeliveryProps): VNode {
  const { status, undelivered, reason, attempts, next_attempt_at, queued_at, replay_id } = delivery;
  const [isSkipping, setSkipping] = useState(false);
  const own = { subscriptionId, delivery };
  const last = attempts.at(-1);
  const isPending = status === 'pending';
  const isBehindKey = isPending && next_attempt_at === null;
  const isSuperseded = status === 'failed' && !undelivered;
  const notes = [
    replay_id && 'Replay',
    isBehindKey && 'Waits for an earlier event of its key',
    reason && sentence(reason),
    last && answerOf(last),
    counted(attempts.length, 'attempt'),
  ];
  return (
    <details class="delivery" open={open}>
      <summary>
        <Icon name="right" />
        {isSuperseded ? (
          <Badge tone="quiet">Failed</Badge>
        ) : (
          <State of={isPending && last ? 'retrying' : status} />
        )}
        <span class="what">{label}</span>
        <span class="muted">
          {undelivered && <span class="ink bad">Undelivered · </span>}
          {isSuperseded && <Sequel {...own} />}
          {notes.filter(Boolean).join(' · ')} · <Ago time={last?.at ?? queued_at} />
        </span>
      </summary>
      <div>
        {last && <Attempts attempts={attempts} />}
        {next_attempt_at !== null && (
          <p class="muted">
            The next attempt is due at <Moment time={next_attempt_at} />.
          </p>
        )}
        <div class="actions">
          {!isBehindKey && <RetryOne {...own} label={isPending ? 'Send now' : 'Send again'} />}
          {(isPending || undelivered) && <button onClick={() => setSkipping(true)}>Skip</button>}
          <a class="button" href={link[1]}>
            {link[0]}
          </a>
        </div>
        {isSkipping && <SkipDialog {...own} onClose={() => setSkipping(false)} />}
      </div>
    </details>
  );
}
