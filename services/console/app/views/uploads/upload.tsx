import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { useResource, wholeList } from '../../api/resource.js';
import type { List, Part, Upload } from '../../api/types.js';
import { counted, number, sentence } from '../../format.js';
import { path, withQuery } from '../../paths.js';
import { State } from '../../ui/badge.js';
import { Copyable } from '../../ui/copy.js';
import { Card, Facts, Page } from '../../ui/layout.js';
import { Loaded, Notice } from '../../ui/states.js';
import { Table, type Column } from '../../ui/table.js';
import { Ago } from '../../ui/time.js';
import { nameOf, runsOf, slotsOf, type Slot } from './slots.js';
import { Strip } from './strip.js';
import { PART_KINDS, partsOf, shortfall, UploadState } from './summary.js';

const MOST_PARTS = 20_000;
const MOST_RUNS = 200;

const MEANINGS: Record<string, string> = {
  pending: 'Created, and waiting for the provider’s verdict',
  failed: 'The provider could not make it searchable',
  missing: 'No event has named it yet',
  deleted: 'Deleted at the provider',
};

function Verdict({ upload }: { upload: Upload }): VNode {
  const { state, stuck, ready } = upload;
  const titles = {
    ready: 'This file is searchable',
    pending: 'This file is not fully searchable yet',
    partial: 'Only part of this file is searchable',
    failed: 'None of this file is searchable',
    deleted: 'This file was deleted',
  };
  const rest = shortfall(upload);
  return (
    <Notice tone={state === 'ready' ? 'ok' : state === 'failed' ? 'bad' : 'warn'} title={titles[state]}>
      {number(ready)} of {counted(partsOf(upload), 'part')} ready{rest && `; ${rest}`}.
      {stuck && (
        <>
          {' '}
          Nothing has come for over an hour: <code>hooklog catchup</code> asks the provider for what never
          arrived.
        </>
      )}
    </Notice>
  );
}

function Parts({ source, upload, parts }: { source: string; upload: Upload; parts: List<Part> }): VNode {
  const cut = parts.next_cursor !== null;
  const linkTo = (id: number): string =>
    withQuery(path`/uploads/${source}/notes/${id}`, { group: upload.group_id });
  const slots = useMemo(
    () => slotsOf(parts.items, upload.expected, upload.missing),
    [parts, upload.expected, upload.missing],
  );
  const lacking = runsOf(slots).filter(({ status }) => status !== 'ready');
  const columns: Column<Slot>[] = [
    {
      heading: 'Parts',
      cell: (run) =>
        run.noteId === undefined ? (
          <b>{nameOf(run)}</b>
        ) : (
          <a class="row-link" href={linkTo(run.noteId)}>
            {nameOf(run)}
          </a>
        ),
    },
    { heading: 'Status', cell: ({ status }) => <State of={status} /> },
    {
      heading: 'Meaning',
      kind: 'main extra',
      cell: ({ status }) => <span class="muted">{MEANINGS[status]}</span>,
    },
  ];
  const legend = (
    <ul class="legend">
      {PART_KINDS.map((kind) => (
        <li key={kind}>
          <i class={`part ${kind}`} />
          {sentence(kind)} <b>{number(upload[kind])}</b>
        </li>
      ))}
    </ul>
  );

  return (
    <>
      <Card title="Parts" aside={legend}>
        {cut && <Notice tone="warn" title={`Only the first ${number(MOST_PARTS)} parts are drawn`} />}
        <Strip slots={slots} linkTo={linkTo} />
      </Card>
      {lacking.length > 0 && (
        <Card
          title="Not searchable"
          aside={
            lacking.length > MOST_RUNS && (
              <span class="muted">
                The first {MOST_RUNS} runs of {number(lacking.length)}
              </span>
            )
          }
        >
          <Table
            columns={columns}
            rows={lacking.slice(0, MOST_RUNS)}
            keyOf={(run) => run.noteId ?? nameOf(run)}
          />
        </Card>
      )}
    </>
  );
}

export function UploadView({
  params: { source, group },
}: {
  params: { source: string; group: string };
}): VNode {
  const found = useResource<List<Upload>>(withQuery('/uploads', { source, group_id: group }));
  const parts = useResource<List<Part>>(withQuery(path`/groups/${group}/parts`, { source }), {
    load: (list) => wholeList(list, MOST_PARTS),
  });
  const upload = found.data?.items[0];

  return (
    <Page
      title={upload?.title || 'Upload'}
      parent={['Uploads', withQuery('/uploads', { source })]}
      badge={upload && <UploadState upload={upload} />}
      actions={
        <a class="button" href={withQuery('/events', { source, key: group })}>
          Its events
        </a>
      }
    >
      <Loaded from={found}>
        {() =>
          upload && (
            <>
              <Verdict upload={upload} />
              <Card>
                <Facts
                  of={{
                    'Group id': <Copyable text={group} label="the group id" />,
                    Source: source,
                    'Expected parts': upload.expected === null ? 'No title says' : number(upload.expected),
                    'Last event': <Ago time={upload.last_event_at} never="Unknown" />,
                  }}
                />
              </Card>
              <Loaded from={parts}>{(list) => <Parts source={source} upload={upload} parts={list} />}</Loaded>
            </>
          )
        }
      </Loaded>
    </Page>
  );
}
