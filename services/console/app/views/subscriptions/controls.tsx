import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { useAction } from '../../api/action.js';
import { post } from '../../api/client.js';
import type { Probed, Subscription } from '../../api/types.js';
import { path } from '../../paths.js';
import { toast, toastError } from '../../ui/toast.js';
import { Editor } from './form/editor.js';
import { ReplayDialog } from './replay-dialog.js';
import { Secrets } from './secrets.js';

interface ControlsProps {
  subscription: Subscription;
  onTest: (result: Probed) => void;
}

/** Resume, Verify and Retry now are not here: each stands beside the trouble that it fixes. */
export function Controls({ subscription, onTest }: ControlsProps): VNode {
  const { id, type, status, config_file } = subscription;
  const [dialog, open] = useState<'edit' | 'replay'>();
  const [newSecret, setNewSecret] = useState<string>();
  const [testing, pausing] = [useAction(toastError), useAction(toastError)];
  const close = (): void => open(undefined);
  const test = (): Promise<void> => post<Probed>(path`/subscriptions/${id}/test`).then(onTest);
  const pause = (): Promise<void> => post(path`/subscriptions/${id}/pause`).then(() => toast('Paused'));

  return (
    <>
      {type !== 'pull' && (
        <button aria-disabled={testing.busy} onClick={() => testing.run(test)}>
          {testing.busy ? 'Testing…' : 'Send a test'}
        </button>
      )}
      <button disabled={status === 'paused'} aria-disabled={pausing.busy} onClick={() => pausing.run(pause)}>
        Pause
      </button>
      {config_file === null && <button onClick={() => open('edit')}>Edit</button>}
      <button onClick={() => open('replay')}>Replay</button>
      {dialog === 'edit' && <Editor subscription={subscription} onNewSecret={setNewSecret} onClose={close} />}
      {dialog === 'replay' && <ReplayDialog subscription={subscription} onClose={close} />}
      {newSecret && !dialog && <Secrets secret={newSecret} onClose={() => setNewSecret(undefined)} />}
    </>
  );
}
