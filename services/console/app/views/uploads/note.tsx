import type { VNode } from 'preact';
import { ApiError } from '../../api/client.js';
import { useResource } from '../../api/resource.js';
import type { Note } from '../../api/types.js';
import { number } from '../../format.js';
import { path, withQuery } from '../../paths.js';
import { State } from '../../ui/badge.js';
import { useFilters } from '../../ui/form.js';
import { Card, Facts, Page } from '../../ui/layout.js';
import { Empty, Loaded } from '../../ui/states.js';

const MOST_SHOWN = 200_000;

function Text({ title, text }: { title: string; text: string | null }): VNode {
  const cut = text !== null && text.length > MOST_SHOWN;
  return (
    <Card title={title} aside={cut && <span class="muted">The first {number(MOST_SHOWN)} characters</span>}>
      <p class={text ? 'prose' : 'prose muted'} dir="auto">
        {text ? text.slice(0, MOST_SHOWN) : 'None'}
      </p>
    </Card>
  );
}

export function NoteView({ params: { source, id } }: { params: { source: string; id: string } }): VNode {
  const found = useResource<Note>(withQuery(path`/notes/${id}`, { source }), { everyMs: 0 });
  const absent =
    found.error instanceof ApiError && [404, 410].includes(found.error.status) ? found.error : undefined;
  const note = absent ? undefined : found.data;
  const [{ group = note?.group_id }] = useFilters();

  return (
    <Page
      title={note?.title?.slice(0, 300) || `Note ${id}`}
      parent={group ? ['Upload', path`/uploads/${source}/${group}`] : ['Uploads', '/uploads']}
      badge={note && <State of={note.status} />}
    >
      {absent ? (
        <Card>
          <Empty icon="file" title={absent.message}>
            {absent.status === 410 && 'The copy keeps none of its text.'}
          </Empty>
        </Card>
      ) : (
        <Loaded from={found}>
          {({ origin, created_at, summary, content }) => (
            <>
              <Card>
                <Facts
                  of={{ 'Note id': <code>{id}</code>, Source: source, Origin: origin, Created: created_at }}
                />
              </Card>
              <Text title="Summary" text={summary} />
              <Text title="Content" text={content} />
            </>
          )}
        </Loaded>
      )}
    </Page>
  );
}
