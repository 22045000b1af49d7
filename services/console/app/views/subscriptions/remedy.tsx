import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { useAction } from '../../api/action.js';
import { post } from '../../api/client.js';
import type { Affected, Probed, Subscription } from '../../api/types.js';
import { counted } from '../../format.js';
import { path } from '../../paths.js';
import { Progress } from '../../ui/layout.js';
import { toast, toastError } from '../../ui/toast.js';
import { diagnose } from './condition.js';

interface Props {
  subscription: Subscription;
}

/** Shows progress in place of the button, until the subscription is healthy or an attempt fails again. */
function RetryAll({ subscription }: Props): VNode {
  const { id, name, retrying, undelivered, last_error_at } = subscription;
  const { busy, run } = useAction(toastError);
  const [begun, setBegun] = useState<{ count: number; lastErrorAt: string | null }>();
  const missing = retrying + undelivered;

  async function retry(): Promise<void> {
    const { count } = await post<Affected>(path`/subscriptions/${id}/retry`);
    setBegun({ count, lastErrorAt: last_error_at });
    toast(count > 0 ? `Sending ${counted(count, 'event')} to ${name}` : `Trying ${name} now`);
  }

  const hasFailedAgain = begun && begun.lastErrorAt !== last_error_at;
  if (begun && begun.count > 0 && !hasFailedAgain) {
    return (
      <span class="remedy">
        Sending
        <Progress label={`Retry of ${name}`} done={Math.max(0, begun.count - missing)} total={begun.count} />
      </span>
    );
  }
  return (
    <span class="remedy">
      {hasFailedAgain && <span class="ink bad">It failed again</span>}
      <button class="primary" aria-disabled={busy} onClick={() => run(retry)}>
        Retry now
      </button>
    </span>
  );
}

async function resume(id: string): Promise<void> {
  await post(path`/subscriptions/${id}/resume`);
  toast('Resumed');
}

async function verify(id: string): Promise<void> {
  const { ok, attempt } = await post<Probed>(path`/subscriptions/${id}/verify`);
  if (ok) toast('The challenge passed');
  else toast(`The challenge failed: ${attempt.error ?? 'no answer'}`, 'bad');
}

/** The one action that fixes a subscription, wherever its trouble is shown. */
export function RemedyButton({ subscription }: Props): VNode | null {
  const { busy, run } = useAction(toastError);
  const remedy = diagnose(subscription)?.remedy;
  if (remedy === undefined) return null;
  if (remedy === 'retry') return <RetryAll subscription={subscription} />;
  const [label, act] = remedy === 'resume' ? ['Resume', resume] : ['Verify', verify];
  return (
    <span class="remedy">
      <button class="primary" aria-disabled={busy} onClick={() => run(() => act(subscription.id))}>
        {label}
      </button>
    </span>
  );
}
