import type { VNode } from 'preact';
import { useLocation } from 'preact-iso';
import { sum } from '../../../../../lib/collections.js';
import { usePages, useResource } from '../../api/resource.js';
import type { List, Source, Upload, UploadCounts } from '../../api/types.js';
import { number, sentence } from '../../format.js';
import { path, withQuery } from '../../paths.js';
import { submitted, Tabs, textOf, useFilters } from '../../ui/form.js';
import { Card, Page } from '../../ui/layout.js';
import { Empty, Loaded } from '../../ui/states.js';
import { PagedTable, type Column } from '../../ui/table.js';
import { Ago } from '../../ui/time.js';
import { partsOf, Share, UploadState } from './summary.js';

const STATES = ['pending', 'stuck', 'partial', 'failed', 'ready', 'deleted'] as const;

function columns(source: string): Column<Upload>[] {
  return [
    {
      heading: 'File',
      kind: 'main',
      cell: ({ title, group_id }) => (
        <>
          <a class="row-link" href={path`/uploads/${source}/${group_id}`}>
            {title || 'Untitled upload'}
          </a>
          <small>
            <code>{group_id}</code>
          </small>
        </>
      ),
    },
    { heading: 'State', cell: (upload) => <UploadState upload={upload} /> },
    { heading: 'Parts', cell: (upload) => <Share upload={upload} /> },
    {
      heading: 'Searchable',
      kind: 'number',
      cell: (upload) => `${number(upload.ready)} of ${number(partsOf(upload))}`,
    },
    {
      heading: 'Last event',
      kind: 'number extra',
      cell: ({ last_event_at }) => <Ago time={last_event_at} never="Unknown" />,
    },
  ];
}

function Uploads({ source }: { source: string }): VNode {
  const location = useLocation();
  const [{ state }] = useFilters();
  const counts = useResource<UploadCounts>(withQuery('/upload-counts', { source })).data;
  const pages = usePages<Upload>(withQuery('/uploads', { source, state }));
  const all = counts && sum(STATES.map((each) => counts[each])) - counts.stuck;
  const choices = STATES.map((value) => ({ value, label: sentence(value), count: counts?.[value] }));

  return (
    <>
      <div class="toolbar">
        <Tabs
          name="state"
          label="State"
          choices={[{ value: undefined, label: 'All', count: all }, ...choices]}
        />
        <form
          class="search"
          onSubmit={submitted((form) => location.route(path`/uploads/${source}/${textOf(form, 'group')}`))}
        >
          <input type="search" name="group" aria-label="Group id" placeholder="Go to a group id" required />
          <button>Open</button>
        </form>
      </div>
      <Card>
        <PagedTable
          pages={pages}
          columns={columns(source)}
          keyOf={({ group_id }) => group_id}
          empty={
            <Empty icon="file" title={state ? `No upload is ${state}` : 'No uploads yet'}>
              {!state && 'A file appears here with the first event that names its group.'}
            </Empty>
          }
        />
      </Card>
    </>
  );
}

export function UploadsView(): VNode {
  const location = useLocation();
  const sources = useResource<List<Source>>('/sources', { everyMs: 0 });
  const names = sources.data?.items.filter(({ kind }) => kind === 'notes').map(({ name }) => name) ?? [];
  const [{ source = names[0] }, linkTo] = useFilters();

  const picker = names.length > 1 && (
    <select
      aria-label="Source"
      value={source}
      onChange={(event) => location.route(linkTo({ source: event.currentTarget.value }))}
    >
      {names.map((name) => (
        <option key={name}>{name}</option>
      ))}
    </select>
  );
  return (
    <Page title="Uploads" about="Whether each file is searchable yet, latest first." actions={picker}>
      <Loaded from={sources}>
        {() =>
          source === undefined ? (
            <Card>
              <Empty icon="file" title="No source sends uploads">
                They come from a source of the kind <code>notes</code>.
              </Empty>
            </Card>
          ) : (
            <Uploads source={source} />
          )
        }
      </Loaded>
    </Page>
  );
}
