import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { post } from '../../api/client.js';
import type { Subscription } from '../../api/types.js';
import { path } from '../../paths.js';
import { Copyable } from '../../ui/copy.js';
import { Dialog } from '../../ui/dialog.js';

interface SecretsProps {
  secret: string;
  token?: string;
  onClose: () => void;
}

export function Secrets({ secret, token, onClose }: SecretsProps): VNode {
  return (
    <Dialog title="Copy this now" verb="Done" final onSubmit={() => Promise.resolve()} onClose={onClose}>
      <p>It is not shown again.</p>
      <div class="field boxed">
        <span>Signing secret</span>
        <Copyable text={secret} label="the signing secret" />
        <small>The subscriber verifies each delivery with it.</small>
      </div>
      {token && (
        <div class="field boxed">
          <span>API token</span>
          <Copyable text={token} label="the API token" />
          <small>It lets the subscribing team look after this subscription, and no other.</small>
        </div>
      )}
    </Dialog>
  );
}

export function Rotation({
  subscription: { id, name, kind },
  onClose,
}: {
  subscription: Subscription;
  onClose: () => void;
}): VNode {
  const [secret, setSecret] = useState<string>();
  if (secret) return <Secrets secret={secret} onClose={onClose} />;
  async function rotate(form: FormData): Promise<void> {
    const body = { at_once: form.has('at_once') };
    setSecret((await post<{ secret: string }>(path`/subscriptions/${id}/rotate-secret`, body)).secret);
  }
  return (
    <Dialog
      title={`Rotate the secret of ${name}?`}
      verb="Rotate"
      danger
      continues
      onSubmit={rotate}
      onClose={onClose}
    >
      {kind === 'anynote' ? (
        <p>
          The old secret stops at once, as with AnyNote. Deliveries fail and are retried until the subscriber
          has the new one.
        </p>
      ) : (
        <>
          <p>
            The old secret and the new one both sign for 24 hours, which is the subscriber’s time to change
            over.
          </p>
          <label class="choice">
            <input type="checkbox" name="at_once" /> Stop the old secret at once, as after a leak
          </label>
        </>
      )}
    </Dialog>
  );
}
