import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { useResource } from '../../api/resource.js';
import type { Probed, Subscription } from '../../api/types.js';
import { path } from '../../paths.js';
import { State } from '../../ui/badge.js';
import { Card, Page } from '../../ui/layout.js';
import { Loaded } from '../../ui/states.js';
import { BlockedKeys } from './blocked-keys.js';
import { conditionOf } from './condition.js';
import { Controls } from './controls.js';
import { DeliveryLog } from './delivery-log.js';
import { Attempts } from './delivery.js';
import { Destination } from './destination.js';
import { Incident } from './incident.js';
import { Pulling } from './pulling.js';
import { Replays } from './replays.js';
import { Settings } from './settings.js';

const POLL_MS = 2000;

function TestResult({ test: { ok, attempt } }: { test: Probed }): VNode {
  return (
    <div role="alert">
      <Card title={`The test ${ok ? 'passed' : 'failed'}`}>
        <div class="padded">
          <Attempts attempts={[attempt]} />
        </div>
      </Card>
    </div>
  );
}

export function SubscriptionView({ params: { id } }: { params: { id: string } }): VNode {
  const found = useResource<Subscription>(path`/subscriptions/${id}`, { everyMs: POLL_MS });
  const [test, setTest] = useState<Probed>();
  // A retry is a replay. Stopping one gives the incident a new key, so that it offers Retry now again.
  const [stops, setStops] = useState(0);
  const { data } = found;
  return (
    <Page
      title={data?.name ?? 'Subscription'}
      parent={['Subscriptions', '/subscriptions']}
      badge={data && <State of={conditionOf(data)} />}
      about={data && <Destination of={data} />}
      actions={data && <Controls subscription={data} onTest={setTest} />}
    >
      <Loaded from={found}>
        {(subscription) => (
          <>
            <Incident key={stops} subscription={subscription} />
            {test?.url === subscription.url && test.topic === subscription.topic && (
              <TestResult test={test} />
            )}
            {subscription.blocked_keys > 0 && <BlockedKeys subscription={subscription} />}
            <Settings subscription={subscription} />
            {subscription.type === 'pull' && <Pulling id={id} />}
            <Replays subscriptionId={id} onStop={() => setStops(stops + 1)} />
            <DeliveryLog subscription={subscription} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
