import { format, visit } from 'jsonc-parser';
import type { ComponentChildren, VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { request } from '../../api/client.js';
import { useResource } from '../../api/resource.js';
import { bytes } from '../../format.js';
import { Tabs, useFilters } from '../../ui/form.js';
import { Card } from '../../ui/layout.js';
import { Empty, Loaded } from '../../ui/states.js';

const MOST_SHOWN_BYTES = 128 * 1024;
/** Indentation grows with the square of the depth. */
const DEEPEST = 64;
const TOKEN = /("(?:[^"\\]|\\.)*":?|true|false|null|-?\d[\d.eE+-]*)/;

export async function loadBody(path: string): Promise<{ blob: Blob; text: string }> {
  const blob = await (await request(path)).blob();
  return { blob, text: await blob.slice(0, MOST_SHOWN_BYTES).text() };
}

function isShallowJson(text: string): boolean {
  let fits = true;
  const enter = (
    _offset: number,
    _length: number,
    _line: number,
    _column: number,
    path: () => unknown[],
  ): void => {
    if (path().length > DEEPEST) throw new RangeError('too deep');
  };
  try {
    visit(
      text,
      { onObjectBegin: enter, onArrayBegin: enter, onError: () => (fits = false) },
      { disallowComments: true },
    );
  } catch {
    return false;
  }
  return fits;
}

/** Changes only white space: parsing and printing would round a large id. Undefined unless it is JSON. */
function indented(text: string): string | undefined {
  if (!isShallowJson(text)) return undefined;
  let end = 0;
  const pieces = format(text, undefined, { insertSpaces: true, tabSize: 2, eol: '\n' }).map((edit) => {
    const piece = text.slice(end, edit.offset) + edit.content;
    end = edit.offset + edit.length;
    return piece;
  });
  return pieces.join('') + text.slice(end);
}

function coloured(json: string): ComponentChildren {
  return json.split(TOKEN).map((piece, n) => {
    if (n % 2 === 0) return piece;
    return (
      <span class={piece.endsWith(':') ? 'name' : piece.startsWith('"') ? 'string' : 'literal'}>{piece}</span>
    );
  });
}

/** Indented and coloured. Undefined unless it is JSON. */
export function highlighted(text: string): ComponentChildren {
  const json = indented(text);
  return json && coloured(json);
}

function save(blob: Blob): void {
  const link = Object.assign(document.createElement('a'), {
    href: URL.createObjectURL(blob),
    download: 'body.bin',
  });
  link.click();
  URL.revokeObjectURL(link.href);
}

export function Body({ path, title }: { path: string; title: string }): VNode {
  const [{ show }] = useFilters();
  const body = useResource(path, { load: loadBody, everyMs: 0 });
  const { blob, text = '' } = body.data ?? {};
  const pretty = useMemo(() => highlighted(text), [text]);

  const aside = blob && (
    <div class="actions">
      {blob.size > MOST_SHOWN_BYTES && <span class="muted">The first {bytes(MOST_SHOWN_BYTES)}</span>}
      {pretty && (
        <Tabs
          name="show"
          label="Form of the body"
          choices={[
            { value: undefined, label: 'Indented' },
            { value: 'raw', label: 'Raw' },
          ]}
        />
      )}
      <button onClick={() => save(blob)}>Download</button>
    </div>
  );
  return (
    <Card title={title} aside={aside}>
      <Loaded from={body}>
        {() =>
          text === '' ? (
            <Empty icon="file" title="The body is empty" />
          ) : (
            <pre class="code" tabIndex={0}>
              {(show !== 'raw' && pretty) || text}
            </pre>
          )
        }
      </Loaded>
    </Card>
  );
}
