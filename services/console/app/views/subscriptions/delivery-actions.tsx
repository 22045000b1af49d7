import type { VNode } from 'preact';
import { useAction } from '../../api/action.js';
import { post } from '../../api/client.js';
import type { Delivery } from '../../api/types.js';
import { counted } from '../../format.js';
import { path } from '../../paths.js';
import { Dialog } from '../../ui/dialog.js';
import { toast, toastError } from '../../ui/toast.js';

interface Props {
  subscriptionId: string;
  delivery: Delivery;
}

function routeOf({ subscriptionId, delivery }: Props): string {
  return path`/subscriptions/${subscriptionId}/deliveries/${delivery.event_id}`;
}

export function RetryOne({ label, ...props }: Props & { label: string }): VNode {
  const { busy, run } = useAction(toastError);
  const retry = (): Promise<void> =>
    post(`${routeOf(props)}/retry`).then(() => toast('The event is queued to go first'));
  return (
    <button aria-disabled={busy} onClick={() => run(retry)}>
      {label}
    </button>
  );
}

/** `waiting` is how many events wait behind this one, where that is known. */
export function SkipDialog({
  waiting = 0,
  onClose,
  ...props
}: Props & { waiting?: number; onClose: () => void }): VNode {
  const { type, event_id } = props.delivery;
  return (
    <Dialog
      title="Skip 1 event?"
      verb="Skip 1 event"
      danger
      onSubmit={() => post(`${routeOf(props)}/skip`).then(() => toast('1 event skipped'))}
      onClose={onClose}
    >
      <p>
        The subscriber is not sent {type} <code>{event_id}</code>.{' '}
        {waiting > 0 && `The ${counted(waiting, 'event')} behind it can then go out. `}It stays in the log, so
        you can still send it later.
      </p>
    </Dialog>
  );
}
