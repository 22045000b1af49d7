// The fields that a new subscription and an existing one share. Each shows only what fits the type.
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { useResource, wholeList } from '../../../api/resource.js';
import type { EventType, List, Subscription } from '../../../api/types.js';
import { withQuery } from '../../../paths.js';
import { Field } from '../../../ui/form.js';
import { Notice } from '../../../ui/states.js';
import { unseenTypes } from '../rules.js';
import { eventsText, headersText } from './terms.js';
import { Transform } from './transform.js';

const PROVIDERS_OWN = 'The provider’s own';

interface FieldsProps {
  type: Subscription['type'];
  /** Empty until one is chosen. */
  source: string;
  current?: Subscription;
}

function isNewOrigin(url: string, before: string | null | undefined): boolean {
  return typeof before === 'string' && URL.canParse(url) && new URL(url).origin !== new URL(before).origin;
}

function Url({ current }: FieldsProps): VNode {
  const [url, setUrl] = useState(current?.url ?? '');
  const hidden = Object.entries(current?.headers ?? {}).filter(([, value]) => value === null);
  const credentials = [current?.auth_header?.name ?? [], hidden.map(([name]) => name)].flat();
  return (
    <>
      <Field label="URL">
        <input
          name="url"
          type="url"
          required
          placeholder="https://"
          value={url}
          onInput={(event) => setUrl(event.currentTarget.value)}
        />
      </Field>
      {credentials.length > 0 && isNewOrigin(url, current?.url) && (
        <Notice tone="warn" title="A new origin drops the stored credentials" urgent>
          To keep sending {credentials.join(' and ')}, type each value again under Signing and headers.
        </Notice>
      )}
    </>
  );
}

function Events({ source, current }: FieldsProps): VNode {
  const [text, setText] = useState(eventsText(current));
  const seen = useResource<List<EventType>>(source ? withQuery('/event-types', { source }) : null, {
    everyMs: 0,
    load: wholeList,
  });
  const unseen = seen.data
    ? unseenTypes(
        text,
        seen.data.items.map(({ type }) => type),
      )
    : [];
  return (
    <>
      <Field
        label="Events"
        hint={
          'One a line: a type, a prefix such as note.*, or {"type": "note.created", "where": {"data.id": {"gt": 100}}, "headers": {…}}. A condition is a value, a list of values, or has prefix, exists, gt, gte, lt or lte. Name group.* to hear when a file is searchable.'
        }
      >
        <textarea
          name="events"
          rows={3}
          required
          spellcheck={false}
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
        />
      </Field>
      {unseen.length > 0 && (
        <Notice tone="warn" title={`${source} has never sent ${unseen.join(', ')}`}>
          Check the spelling. If it is right, you can save it as it is.
        </Notice>
      )}
    </>
  );
}

function Batching({ current }: FieldsProps): VNode {
  return (
    <details open={Boolean(current?.batch)}>
      <summary>Batches</summary>
      <div class="pair">
        <Field label="Events in a batch" hint="At most. One request then holds a JSON list">
          <input
            name="batch_events"
            type="number"
            placeholder="No batches"
            defaultValue={current?.batch?.max_events.toString()}
          />
        </Field>
        <Field label="Longest wait" hint="Seconds, for a batch to fill">
          <input
            name="batch_wait"
            type="number"
            step="any"
            placeholder="1"
            defaultValue={current?.batch?.max_wait_seconds.toString()}
          />
        </Field>
      </div>
    </details>
  );
}

function Signing({ current }: FieldsProps): VNode {
  const [signing, setSigning] = useState<string>(current?.signing ?? 'provider');
  return (
    <>
      <div class="pair">
        <Field
          label="Signed as"
          hint={current && 'A change makes a new secret, and the old one stops at once'}
        >
          <select name="signing" value={signing} onChange={(event) => setSigning(event.currentTarget.value)}>
            <option value="provider">The provider</option>
            <option value="standard">Standard Webhooks</option>
          </select>
        </Field>
        <Field label="Own secret">
          <input
            name="secret"
            type="password"
            autocomplete="new-password"
            placeholder={current ? 'Unchanged' : 'hooklog makes one'}
          />
        </Field>
      </div>
      <Field
        label="Signed address"
        hint="For providers that sign the address, if the handler believes it has another one"
      >
        <input name="signed_url" type="url" defaultValue={current?.signed_url ?? undefined} />
      </Field>
    </>
  );
}

function Headers(props: FieldsProps): VNode {
  const { type, current } = props;
  return (
    <details>
      <summary>{type === 'kafka' ? 'Headers' : 'Signing and headers'}</summary>
      <div class="stack">
        {type !== 'kafka' && <Signing {...props} />}
        {type === 'http' && (
          <div class="pair">
            <Field label="Auth header name">
              <input name="header_name" autocomplete="off" defaultValue={current?.auth_header?.name} />
            </Field>
            <Field label="Auth header value">
              <input
                name="header_value"
                type="password"
                autocomplete="new-password"
                placeholder={current?.auth_header ? 'Unchanged' : undefined}
              />
            </Field>
          </div>
        )}
        <Field
          label="Extra headers"
          hint="One a line, such as X-Team: billing. Dots stand for a stored credential, and keep it"
        >
          <textarea
            name="headers"
            rows={2}
            spellcheck={false}
            autocomplete="off"
            defaultValue={headersText(current?.headers ?? {})}
          />
        </Field>
      </div>
    </details>
  );
}

function Limits({ type, current }: FieldsProps): VNode {
  return (
    <details>
      <summary>Retries and limits</summary>
      <div class="pair">
        <Field label="Retry delays" hint="Seconds, such as 60, 900; or none">
          <input
            name="delays"
            placeholder={PROVIDERS_OWN}
            defaultValue={current && (current.retry_schedule_seconds.join(', ') || 'none')}
          />
        </Field>
        {type === 'http' && (
          <Field label="Timeout" hint="Seconds">
            <input
              name="timeout"
              type="number"
              step="any"
              placeholder={PROVIDERS_OWN}
              defaultValue={current?.timeout_seconds?.toString()}
            />
          </Field>
        )}
        {type === 'pull' && (
          <Field label="Delete when unused for" hint="Seconds without a pull">
            <input
              name="expiry"
              type="number"
              placeholder="Never"
              defaultValue={current?.expires_after_seconds?.toString()}
            />
          </Field>
        )}
        <Field label="Most in flight">
          <input
            name="in_flight"
            type="number"
            placeholder="The default"
            defaultValue={current?.max_in_flight.toString()}
          />
        </Field>
        <Field label="Most a second">
          <input
            name="rate"
            type="number"
            step="any"
            placeholder="No limit"
            defaultValue={current?.rate_per_second?.toString()}
          />
        </Field>
      </div>
    </details>
  );
}

/** Where the events go, and which. */
export function MainFields(props: FieldsProps): VNode {
  const { type, current } = props;
  return (
    <>
      {type === 'http' && <Url {...props} />}
      {type === 'kafka' && (
        <Field label="Topic" hint="It must exist on hooklog’s own cluster, and fit HOOKLOG_EGRESS_TOPICS">
          <input name="topic" required autocomplete="off" defaultValue={current?.topic ?? undefined} />
        </Field>
      )}
      <Events {...props} />
      <label class="choice">
        <input name="ordered" type="checkbox" defaultChecked={current?.ordered} /> Ordered: the events of one
        key go one at a time, and a failed one holds up its key
      </label>
    </>
  );
}

/** The settings that most subscriptions leave alone, folded away. */
export function OptionalFields(props: FieldsProps): VNode {
  return (
    <>
      <Transform source={props.source} stored={props.current?.transform ?? ''} />
      {props.type === 'http' && <Batching {...props} />}
      <Headers {...props} />
      <Limits {...props} />
    </>
  );
}
