import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { post } from '../../api/client.js';
import type { NewSecret, NewToken, Subscription } from '../../api/types.js';
import { sentence } from '../../format.js';
import { path } from '../../paths.js';
import { Copyable } from '../../ui/copy.js';
import { Dialog } from '../../ui/dialog.js';

interface RotationProps {
  subscription: Subscription;
  onClose: () => void;
}

function Shown({ name, text, use }: { name: string; text: string; use: string }): VNode {
  return (
    <div class="field boxed">
      <span>{sentence(name)}</span>
      <Copyable text={text} label={`the ${name}`} />
      <small>{use}</small>
    </div>
  );
}

interface SecretsProps {
  secret?: string | null;
  token?: string;
  onClose: () => void;
  children?: ComponentChildren;
}

export function Secrets({ secret, token, onClose, children }: SecretsProps): VNode {
  return (
    <Dialog title="Copy this now" verb="Done" final onSubmit={() => Promise.resolve()} onClose={onClose}>
      <p>It is not shown again.</p>
      {secret && (
        <Shown name="signing secret" text={secret} use="The subscriber verifies each delivery with it." />
      )}
      {token && (
        <Shown
          name="API token"
          text={token}
          use="It lets the subscribing team look after this subscription, and no other."
        />
      )}
      {children}
    </Dialog>
  );
}

export function TokenRotation({ subscription: { id, name, type }, onClose }: RotationProps): VNode {
  const [rotated, setRotated] = useState<NewToken>();
  if (rotated) return <Secrets token={rotated.token} onClose={onClose} />;
  return (
    <Dialog
      title={`Rotate the token of ${name}?`}
      verb="Rotate"
      danger
      continues
      onSubmit={() => post<NewToken>(path`/subscriptions/${id}/rotate-token`).then(setRotated)}
      onClose={onClose}
    >
      <p>
        The old token stops at once, and the subscribing team needs the new one to look after this
        subscription.{' '}
        {type === 'pull'
          ? 'Workers cannot pull until they have it.'
          : 'Deliveries and the signing secret stay as they are.'}
      </p>
    </Dialog>
  );
}

export function SecretRotation({ subscription: { id, name }, onClose }: RotationProps): VNode {
  const [secret, setSecret] = useState<string>();
  if (secret) return <Secrets secret={secret} onClose={onClose} />;
  async function rotate(form: FormData): Promise<void> {
    const body = { at_once: form.has('at_once') };
    setSecret((await post<NewSecret>(path`/subscriptions/${id}/rotate-secret`, body)).secret);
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
      <p>
        Where a delivery can carry two signatures, as with Standard Webhooks, the old secret signs beside the
        new one for 24 hours. Where it can carry only one, as with GitHub’s scheme or a plain token, the old
        secret stops at once, and deliveries fail until the subscriber has the new one.
      </p>
      <label class="choice">
        <input type="checkbox" name="at_once" /> Stop the old secret at once in any case, as after a leak
      </label>
    </Dialog>
  );
}
