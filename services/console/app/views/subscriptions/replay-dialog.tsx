import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { post } from '../../api/client.js';
import { useResource } from '../../api/resource.js';
import type { Subscription } from '../../api/types.js';
import { counted } from '../../format.js';
import { path } from '../../paths.js';
import { Dialog } from '../../ui/dialog.js';
import { Field, instantOf, textOf } from '../../ui/form.js';
import { Failure } from '../../ui/states.js';
import { toast } from '../../ui/toast.js';

interface Count {
  count: number;
  exact: boolean;
}

function scopeOf(form: FormData): object {
  const types = textOf(form, 'events')
    .split(/[\s,]+/)
    .filter(Boolean);
  return {
    since: instantOf(textOf(form, 'since')),
    until: instantOf(textOf(form, 'until')),
    events: types.length > 0 ? types : undefined,
    only_failed: form.has('only_failed'),
  };
}

/** It sends only the scope that it has counted. */
export function ReplayDialog({
  subscription,
  onClose,
}: {
  subscription: Subscription;
  onClose: () => void;
}): VNode {
  const route = path`/subscriptions/${subscription.id}/replay`;
  const [hasFailures] = useState(subscription.consecutive_failures > 0);
  const [scope, setScope] = useState<object>({ only_failed: hasFailures });
  const { data, error } = useResource<Count>(JSON.stringify(scope), {
    everyMs: 0,
    restMs: 250,
    load: () => post(route, { ...scope, dry_run: true }),
  });
  const amount = data && `${data.exact ? '' : 'up to '}${counted(data.count, 'event')}`;
  const onInput = ({ currentTarget: { form } }: { currentTarget: HTMLInputElement }): void =>
    setScope(scopeOf(new FormData(form ?? undefined)));

  return (
    <Dialog
      title={`Replay to ${subscription.name}`}
      verb={data?.count ? `Send ${amount}` : 'Send'}
      blocked={!data?.count}
      onClose={onClose}
      onSubmit={() => post(route, scope).then(() => toast('The replay has begun'))}
    >
      <p>
        History is sent again under the same event ids, with a <code>hooklog-replay-id</code> header. Live
        events go on meanwhile. With no times, it is the whole log.
      </p>
      <div class="pair">
        <Field label="Since">
          <input name="since" type="datetime-local" onInput={onInput} />
        </Field>
        <Field label="Until">
          <input name="until" type="datetime-local" onInput={onInput} />
        </Field>
      </div>
      <Field label="Only these types">
        <input name="events" placeholder="All that it subscribes to" autocomplete="off" onInput={onInput} />
      </Field>
      <label class="choice">
        <input name="only_failed" type="checkbox" defaultChecked={hasFailures} onInput={onInput} /> Only
        events whose delivery failed
      </label>
      {error ? (
        <Failure error={error} />
      ) : (
        <output class="tally">{amount ? `This would send ${amount}.` : 'Counting…'}</output>
      )}
    </Dialog>
  );
}
