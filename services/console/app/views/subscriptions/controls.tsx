import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { useAction } from '../../api/action.js';
import { post } from '../../api/client.js';
import type { Probed, Subscription } from '../../api/types.js';
import { path } from '../../paths.js';
import { toast, toastError } from '../../ui/toast.js';
import { Editor } from './editor.js';
import { ReplayDialog } from './replay-dialog.js';

export interface Probe extends Probed {
  verb: 'verify' | 'test';
}

export function Controls({
  subscription,
  onProbe,
}: {
  subscription: Subscription;
  onProbe: (probe: Probe) => void;
}): VNode {
  const { id, status } = subscription;
  const [dialog, open] = useState<'edit' | 'replay'>();
  const { busy, run } = useAction(toastError);
  const stopped = status === 'paused' || status === 'failed';
  const verb = status === 'pending' ? 'verify' : 'test';

  const probe = (): void =>
    run(async () => onProbe({ ...(await post<Probed>(path`/subscriptions/${id}/${verb}`)), verb }));
  const toggle = (): void =>
    run(async () => {
      await post(path`/subscriptions/${id}/${stopped ? 'resume' : 'pause'}`);
      toast(stopped ? 'Resumed' : 'Paused. Its events wait for it.');
    });

  return (
    <>
      <button class={verb === 'verify' ? 'primary' : undefined} aria-disabled={busy} onClick={probe}>
        {verb === 'verify' ? 'Verify' : 'Send a test'}
      </button>
      <button class={stopped ? 'primary' : undefined} aria-disabled={busy} onClick={toggle}>
        {stopped ? 'Resume' : 'Pause'}
      </button>
      <button onClick={() => open('edit')}>Edit</button>
      <button class={status === 'active' ? 'primary' : undefined} onClick={() => open('replay')}>
        Replay
      </button>
      {dialog === 'edit' && <Editor subscription={subscription} onClose={() => open(undefined)} />}
      {dialog === 'replay' && <ReplayDialog subscription={subscription} onClose={() => open(undefined)} />}
    </>
  );
}
