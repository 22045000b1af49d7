import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { post } from '../../api/client.js';
import { useResource } from '../../api/resource.js';
import type { ReplayCount, Subscription } from '../../api/types.js';
import { counted } from '../../format.js';
import { path } from '../../paths.js';
import { Dialog } from '../../ui/dialog.js';
import { Field, instantOf, textOf } from '../../ui/form.js';
import { Failure } from '../../ui/states.js';
import { toast } from '../../ui/toast.js';

interface Scope {
  since?: string;
  until?: string;
  events?: string[];
  only_failed: boolean;
}

function scopeOf(form: FormData): Scope {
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

function remarkOn({ since, until, only_failed }: Scope, { count }: ReplayCount): string {
  if (only_failed) return count === 0 ? '. Clear the box above to send delivered ones too.' : '.';
  return since || until ? '.' : ', from the whole log.';
}

/** It sends only the scope that it has counted, and more than the failed deliveries only when asked to. */
export function ReplayDialog({
  subscription,
  onClose,
}: {
  subscription: Subscription;
  onClose: () => void;
}): VNode {
  const route = path`/subscriptions/${subscription.id}/replay`;
  const [scope, setScope] = useState<Scope>({ only_failed: true });
  const { data, error } = useResource<ReplayCount>(JSON.stringify(scope), {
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
        events go on meanwhile.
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
        <input name="only_failed" type="checkbox" defaultChecked onInput={onInput} /> Only undelivered events
      </label>
      {error ? (
        <Failure error={error} />
      ) : (
        <output class="tally">
          {amount ? `This would send ${amount}${remarkOn(scope, data)}` : 'Counting…'}
        </output>
      )}
    </Dialog>
  );
}
