import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { post } from '../../../api/client.js';
import { useResource } from '../../../api/resource.js';
import type { List, LoggedEvent, Preview } from '../../../api/types.js';
import { sentence } from '../../../format.js';
import { path, withQuery } from '../../../paths.js';
import { Field } from '../../../ui/form.js';
import { highlighted, loadBody } from '../../events/body.js';

const TYPING_MS = 300;

interface PreviewProps {
  source: string;
  eventId: string;
  transform: string;
}

function Pane({
  title,
  error,
  text,
  children,
}: {
  title: string;
  error?: string | null;
  text?: string | null;
  children: ComponentChildren;
}): VNode {
  return (
    <section class="field" aria-label={title}>
      <span>{title}</span>
      <pre class="code" tabIndex={0}>
        {error ? (
          <span class="ink bad">{sentence(error)}</span>
        ) : typeof text === 'string' ? (
          (highlighted(text) ?? text)
        ) : (
          <span class="muted">{children}</span>
        )}
      </pre>
    </section>
  );
}

function SideBySide({ source, eventId, transform }: PreviewProps): VNode {
  const input = useResource(path`/events/${source}/${eventId}/body?inflated=true`, {
    everyMs: 0,
    restMs: TYPING_MS,
    load: loadBody,
  });
  const request = { source, event_id: eventId, transform };
  const output = useResource<Preview>(transform ? JSON.stringify(request) : null, {
    everyMs: 0,
    restMs: TYPING_MS,
    load: () => post('/transforms/preview', request),
  });
  return (
    <div class="pair preview">
      <Pane title="Input" error={input.error?.message} text={input.data?.text}>
        Loading…
      </Pane>
      <Pane title="Output" error={output.error?.message ?? output.data?.error} text={output.data?.body}>
        {transform ? 'Working…' : 'Without an expression, the input is sent as it is.'}
      </Pane>
    </div>
  );
}

/** The expression, and what it makes of a stored event: the source's latest, unless another is named. */
export function Transform({ source, stored }: { source: string; stored: string }): VNode {
  const [isOpen, setOpen] = useState(stored !== '');
  const [transform, setTransform] = useState(stored);
  const [namedId, setNamedId] = useState('');
  const latest = useResource<List<LoggedEvent>>(
    isOpen && source ? withQuery('/events', { source, limit: 1 }) : null,
    { everyMs: 0 },
  );
  const latestId = latest.data?.items[0]?.id;
  const eventId = namedId.trim() || latestId;
  const whyNone = source
    ? (latest.error?.message ?? (latest.data && `${source} has no event to preview on yet.`))
    : 'Choose a source to see a preview.';
  return (
    <details open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>Transform</summary>
      <div class="stack">
        <Field
          label="Expression"
          hint="JSONata over the body, with $event bound. Its result is what is signed and sent"
        >
          <textarea
            name="transform"
            rows={3}
            spellcheck={false}
            placeholder={'{"id": $event.id, "title": data.title}'}
            value={transform}
            onInput={(event) => setTransform(event.currentTarget.value)}
          />
        </Field>
        <Field label="Preview on the event with this id">
          <input
            autocomplete="off"
            placeholder={latestId && `The latest: ${latestId}`}
            onInput={(event) => setNamedId(event.currentTarget.value)}
            // Enter here means "preview", and must not save the form.
            onKeyDown={(event) => event.key === 'Enter' && event.preventDefault()}
          />
        </Field>
        {isOpen && source && eventId ? (
          <SideBySide source={source} eventId={eventId} transform={transform.trim()} />
        ) : (
          <p class="muted">{whyNone}</p>
        )}
      </div>
    </details>
  );
}
