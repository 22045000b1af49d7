import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { call, post } from '../../../api/client.js';
import { useResource, wholeList } from '../../../api/resource.js';
import type { Changed, Created, List, Source, Subscription } from '../../../api/types.js';
import { path } from '../../../paths.js';
import { Dialog } from '../../../ui/dialog.js';
import { Field, instantOf, textOf } from '../../../ui/form.js';
import { Failure } from '../../../ui/states.js';
import { toast } from '../../../ui/toast.js';
import { MainFields, OptionalFields } from './fields.js';
import { inFormWords } from './refusal.js';
import { termsOf } from './terms.js';

function reword(refusal: Error): never {
  throw new Error(inFormWords(refusal.message));
}

interface CreatorProps {
  onCreated: (created: Created) => void;
  onClose: () => void;
}

export function Creator({ onCreated, onClose }: CreatorProps): VNode {
  const sources = useResource<List<Source>>('/sources', { load: wholeList });
  const projections = useResource<List<{ name: string; custom: boolean }>>('/projections', {
    load: wholeList,
  });
  const emitted = projections.data?.items.filter(({ custom }) => custom).map(({ name }) => `_${name}`);
  const names = new Set(sources.data && [...sources.data.items.map(({ name }) => name), ...(emitted ?? [])]);
  const [source, setSource] = useState('');
  const [type, setType] = useState<Subscription['type']>('http');
  const [start, setStart] = useState('now');
  async function create(form: FormData): Promise<void> {
    const from = start === 'time' ? instantOf(textOf(form, 'from')) : start;
    const body = { ...termsOf(form, undefined), source, type, from, paused: form.has('paused') };
    onCreated(await post<Created>('/subscriptions', body).catch(reword));
  }
  return (
    <Dialog title="New subscription" verb="Create" wide continues onSubmit={create} onClose={onClose}>
      {!sources.data && <Failure error={sources.error} />}
      <div class="pair">
        <Field label="Name">
          <input name="name" required autocomplete="off" />
        </Field>
        <Field label="Source">
          <select required value={source} onChange={(event) => setSource(event.currentTarget.value)}>
            <option value="">Choose…</option>
            {[...names].map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        </Field>
        <Field label="Type">
          <select
            value={type}
            onChange={(event) => setType(event.currentTarget.value as Subscription['type'])}
          >
            <option value="http">HTTP: sent to a handler</option>
            <option value="pull">Pull: fetched by workers</option>
            <option value="kafka">Kafka: written to a topic</option>
          </select>
        </Field>
      </div>
      <MainFields type={type} source={source} />
      <label class="choice">
        <input name="paused" type="checkbox" /> Start paused: its events wait until you resume it
      </label>
      <div class="pair">
        <Field label="Start from">
          <select value={start} onChange={(event) => setStart(event.currentTarget.value)}>
            <option value="now">Now</option>
            <option value="beginning">The beginning of the log</option>
            <option value="time">A time</option>
          </select>
        </Field>
        {start === 'time' && (
          <Field label="Time">
            <input name="from" type="datetime-local" required />
          </Field>
        )}
      </div>
      <OptionalFields type={type} source={source} />
    </Dialog>
  );
}

interface EditorProps {
  subscription: Subscription;
  /** Called if the change needed a new signing secret, which the API gives only once. */
  onNewSecret: (secret: string) => void;
  onClose: () => void;
}

export function Editor({ subscription, onNewSecret, onClose }: EditorProps): VNode {
  // As it was when the form was filled, so that someone else's change meanwhile is not undone.
  const [current] = useState(subscription);
  const fields = { type: current.type, source: current.source, current };
  async function save(form: FormData): Promise<void> {
    const body = termsOf(form, current);
    const { secret } = await call<Changed>(path`/subscriptions/${current.id}`, {
      method: 'PATCH',
      body,
    }).catch(reword);
    if (secret) onNewSecret(secret);
    toast('Saved');
  }
  return (
    <Dialog title={`Edit ${current.name}`} verb="Save" wide onSubmit={save} onClose={onClose}>
      <Field label="Name">
        <input name="name" required autocomplete="off" defaultValue={current.name} />
      </Field>
      <MainFields {...fields} />
      <OptionalFields {...fields} />
    </Dialog>
  );
}
