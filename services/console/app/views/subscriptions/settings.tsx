import type { VNode } from 'preact';
import { useLocation } from 'preact-iso';
import { useState } from 'preact/hooks';
import { request } from '../../api/client.js';
import type { Subscription } from '../../api/types.js';
import { counted, number } from '../../format.js';
import { path } from '../../paths.js';
import { Copyable } from '../../ui/copy.js';
import { Dialog } from '../../ui/dialog.js';
import { Card, Facts } from '../../ui/layout.js';
import { Count } from '../../ui/table.js';
import { Ago } from '../../ui/time.js';
import { toast } from '../../ui/toast.js';
import { headersText } from './form/terms.js';
import { ruleText } from './rules.js';
import { SecretRotation, TokenRotation } from './secrets.js';

function delay(seconds: number): string {
  if (seconds >= 3600 && seconds % 3600 === 0) return `${seconds / 3600} h`;
  return seconds >= 60 && seconds % 60 === 0 ? `${seconds / 60} min` : `${seconds} s`;
}

function Figures({ subscription }: { subscription: Subscription }): VNode {
  return (
    <Facts
      of={{
        Backlog: number(subscription.backlog),
        'Waiting for a retry': <Count of={subscription.retrying} tone="warn" />,
        Undelivered: <Count of={subscription.undelivered} tone="bad" />,
        'Last success': <Ago time={subscription.last_success_at} />,
        'Last pull': subscription.type === 'pull' && <Ago time={subscription.last_pull_at} />,
        Id: <Copyable text={subscription.id} label="the subscription’s id" />,
      }}
    />
  );
}

function Terms({ subscription }: { subscription: Subscription }): VNode {
  const { batch, transform, rate_per_second: rate, expires_after_seconds: expiry } = subscription;
  const headers = headersText(subscription.headers);
  return (
    <Facts
      of={{
        Source: subscription.source,
        Events: <code>{subscription.events.map(ruleText).join(', ')}</code>,
        Order: subscription.ordered && 'One at a time for each key',
        Batches:
          batch && `Up to ${counted(batch.max_events, 'event')}, within ${delay(batch.max_wait_seconds)}`,
        'Signed as': subscription.signing === 'standard' && 'Standard Webhooks',
        'Retries after': subscription.retry_schedule_seconds.map(delay).join(', ') || 'None',
        Timeout: subscription.timeout_seconds !== null && delay(subscription.timeout_seconds),
        Limits: `${number(subscription.max_in_flight)} in flight${rate === null ? '' : `, ${number(rate)} a second`}`,
        'Deleted when unused for': expiry !== null && delay(expiry),
        'Auth header': subscription.auth_header && <code>{subscription.auth_header.name}</code>,
        'Extra headers': headers !== '' && <pre>{headers}</pre>,
        'Signed address': subscription.signed_url && <code>{subscription.signed_url}</code>,
        Transform: transform !== null && <pre>{transform}</pre>,
      }}
    />
  );
}

export function Settings({ subscription }: { subscription: Subscription }): VNode {
  const { id, name, type, backlog, undelivered, config_file } = subscription;
  const location = useLocation();
  const [dialog, open] = useState<'secret' | 'token' | 'delete'>();
  const close = (): void => open(undefined);
  async function remove(): Promise<void> {
    await request(path`/subscriptions/${id}`, { method: 'DELETE' });
    toast(`${name} was deleted`);
    location.route('/subscriptions');
  }

  const actions = (
    <div class="actions">
      {type !== 'kafka' && <button onClick={() => open('secret')}>Rotate secret</button>}
      <button onClick={() => open('token')}>Rotate token</button>
      {config_file !== 'declared' && (
        <button class="danger" onClick={() => open('delete')}>
          Delete
        </button>
      )}
    </div>
  );
  return (
    <Card title="Overview" aside={actions}>
      <Figures subscription={subscription} />
      <Terms subscription={subscription} />
      {config_file === 'declared' && (
        <p class="prose muted">
          This subscription is read-only here. Change or remove it under <code>subscriptions</code> in{' '}
          <code>hooklog.yaml</code>.
        </p>
      )}
      {dialog === 'secret' && <SecretRotation subscription={subscription} onClose={close} />}
      {dialog === 'token' && <TokenRotation subscription={subscription} onClose={close} />}
      {dialog === 'delete' && (
        <Dialog title={`Delete ${name}?`} verb="Delete for good" danger onSubmit={remove} onClose={close}>
          <p>
            Its secret and its delivery log go with it
            {backlog > 0 && `, and ${counted(backlog, 'waiting delivery', 'waiting deliveries')}`}.{' '}
            {undelivered > 0 && `It still lacks ${counted(undelivered, 'undelivered event')}. `}The events
            stay in the log. To stop deliveries for a while, pause it instead.
          </p>
        </Dialog>
      )}
    </Card>
  );
}
