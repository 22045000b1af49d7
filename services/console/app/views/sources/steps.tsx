import type { VNode } from 'preact';
import type { Source } from '../../api/types.js';
import { Copyable } from '../../ui/copy.js';
import { Card } from '../../ui/layout.js';

export function urlOf({ name, url }: Source): string {
  return url ?? `https://<your ingest host>/webhooks/${name}`;
}

function settingOf(name: string): string {
  return `HOOKLOG_SOURCE_${name.toUpperCase()}_SECRET=whsec_…`;
}

/** What it takes for a first event to arrive. */
export function Steps({ sources }: { sources: Source[] }): VNode {
  const notes = sources.find(({ kind }) => kind === 'notes');
  const names = sources.length > 0 ? sources.map(({ name }) => name) : ['notes'];
  return (
    <Card>
      <ol class="steps boxed">
        <li>
          <div>
            <h2>Give the provider its URL</h2>
            {sources.length === 0 && (
              <p>No source is declared in this process. The setting in the next step declares one.</p>
            )}
            {sources.map((source) => (
              <Copyable key={source.name} text={urlOf(source)} label={`the URL of ${source.name}`} />
            ))}
            {sources.some(({ url }) => !url?.startsWith('https:')) && (
              <p>
                Providers call public HTTPS addresses only. Put a proxy in front of the ingest port, and set{' '}
                <code>HOOKLOG_PUBLIC_URL</code> to see its address here.
              </p>
            )}
          </div>
        </li>
        <li>
          <div>
            <h2>Give hooklog the provider’s signing secret</h2>
            <p>
              Set it in the environment or in <code>.env</code>, and start hooklog again.
            </p>
            {names.map((name) => (
              <Copyable key={name} text={settingOf(name)} label={`the setting for ${name}`} />
            ))}
          </div>
        </li>
        <li>
          <div>
            <h2>Send a first event</h2>
            <p>
              Press the provider’s Test connection or Verify button.
              {notes && ' Or, with no provider at hand, send the sample upload. In a clone, that is:'}
            </p>
            {notes && (
              <Copyable text={`npx hooklog send ${notes.name} examples/upload.jsonl`} label="the command" />
            )}
          </div>
        </li>
      </ol>
    </Card>
  );
}
