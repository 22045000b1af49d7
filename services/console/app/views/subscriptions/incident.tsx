import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { post } from '../../api/client.js';
import type { Affected, Subscription } from '../../api/types.js';
import { counted } from '../../format.js';
import { path } from '../../paths.js';
import { Dialog } from '../../ui/dialog.js';
import { Notice } from '../../ui/states.js';
import { toast } from '../../ui/toast.js';
import { diagnose } from './condition.js';
import { RemedyButton } from './remedy.js';

function WriteOff({ subscription, onClose }: { subscription: Subscription; onClose: () => void }): VNode {
  const { id, name, undelivered, ordered } = subscription;
  async function writeOff(): Promise<void> {
    const { count } = await post<Affected>(path`/subscriptions/${id}/write-off`);
    toast(`${counted(count, 'event')} written off`);
  }
  return (
    <Dialog
      title={`Write off ${counted(undelivered, 'undelivered event')}?`}
      verb={`Write off ${counted(undelivered, 'event')}`}
      danger
      blocked={undelivered === 0}
      onSubmit={writeOff}
      onClose={onClose}
    >
      <p>
        They are not sent to {name}, and no longer count against its health.{' '}
        {ordered && 'The events that wait behind them go out. '}They stay in the log, so a replay can still
        send them.
      </p>
    </Dialog>
  );
}

/** What is wrong with a subscription, and the action that fixes it. Nothing while it is healthy. */
export function Incident({ subscription }: { subscription: Subscription }): VNode {
  const [isWritingOff, setWritingOff] = useState(false);
  const diagnosis = diagnose(subscription);
  const actions = (
    <div class="actions">
      {subscription.undelivered > 0 && (
        <button class="plain" onClick={() => setWritingOff(true)}>
          Write off…
        </button>
      )}
      <RemedyButton subscription={subscription} />
    </div>
  );
  return (
    <>
      {diagnosis && (
        <Notice tone={diagnosis.tone} title={diagnosis.title} action={actions}>
          {diagnosis.error && (
            <>
              Last error: <code>{diagnosis.error}</code>
              <br />
            </>
          )}
          {diagnosis.advice}
        </Notice>
      )}
      {isWritingOff && <WriteOff subscription={subscription} onClose={() => setWritingOff(false)} />}
    </>
  );
}
