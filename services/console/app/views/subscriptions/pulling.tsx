import type { VNode } from 'preact';
import { path } from '../../paths.js';
import { Copyable } from '../../ui/copy.js';
import { Card } from '../../ui/layout.js';

const TOKEN_VARIABLE = '$SUBSCRIPTION_TOKEN';

function curl(route: string, token: string, body: object): string {
  const headers = `-H "Authorization: Bearer ${token}" -H 'Content-Type: application/json'`;
  return `curl '${location.origin}/api/v1${route}' ${headers} -d '${JSON.stringify(body)}'`;
}

export function PullCommand({ id, token = TOKEN_VARIABLE }: { id: string; token?: string }): VNode {
  return (
    <div class="field boxed">
      <span>Pull events</span>
      <Copyable
        text={curl(path`/subscriptions/${id}/pull`, token, { max: 10, wait_seconds: 30 })}
        label="the command that pulls"
      />
      <small>It waits up to 30 seconds for an event. Each one comes with a receipt.</small>
    </div>
  );
}

export function Pulling({ id }: { id: string }): VNode {
  return (
    <Card
      title="For workers"
      aside={
        <span class="muted">
          Set <code>SUBSCRIPTION_TOKEN</code> to this subscription’s API token
        </span>
      }
    >
      <div class="padded stack">
        <PullCommand id={id} />
        <div class="field boxed">
          <span>Acknowledge them</span>
          <Copyable
            text={curl(path`/subscriptions/${id}/ack`, TOKEN_VARIABLE, { receipts: ['RECEIPT'] })}
            label="the command that acknowledges"
          />
          <small>An event that is not acknowledged within 60 seconds is given back.</small>
        </div>
      </div>
    </Card>
  );
}
