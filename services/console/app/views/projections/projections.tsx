import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { post } from '../../api/client.js';
import { useResource } from '../../api/resource.js';
import type { Consumer, List, Status } from '../../api/types.js';
import { number, sentence } from '../../format.js';
import { path, withQuery } from '../../paths.js';
import { State } from '../../ui/badge.js';
import { Dialog } from '../../ui/dialog.js';
import { Card, Page, Progress } from '../../ui/layout.js';
import { Failure, Loaded } from '../../ui/states.js';
import { Count, Table, type Column } from '../../ui/table.js';
import { toast } from '../../ui/toast.js';

const POLL_MS = 1000;

interface Question {
  about: 'rebuild' | 'gap';
  consumer: Consumer;
}

function gapOf({ state, problem, rebuild }: Consumer): string | null {
  return state === 'gap' ? problem : (rebuild?.problem ?? null);
}

function Confirmation({ about, consumer, onClose }: Question & { onClose: () => void }): VNode {
  const { name, generation } = consumer;
  const act = (route: string, done: string) => () => post(route).then(() => toast(done));
  return about === 'rebuild' ? (
    <Dialog
      title={`Rebuild ${name}?`}
      verb="Rebuild"
      onClose={onClose}
      onSubmit={act(path`/projections/${name}/rebuild`, `The rebuild of ${name} has begun`)}
    >
      <p>
        The whole log is read again into new tables, and dead letters get another try. Generation {generation}{' '}
        serves and stays current until the new one has caught up; then they swap in one step.
      </p>
      <p>Subscribers receive nothing. Until the swap, the store holds this projection twice.</p>
    </Dialog>
  ) : (
    <Dialog
      title={`Let ${name} go on without the lost records?`}
      verb="Accept the loss"
      danger
      onClose={onClose}
      onSubmit={act(path`/consumers/${name}/accept-gaps`, `${name} goes on`)}
    >
      <p>{sentence(gapOf(consumer) ?? '')}</p>
      <p>It will never see them, and this cannot be undone. If the log can be restored, do that first.</p>
    </Dialog>
  );
}

function Name({ consumer: { name, problem, rebuild } }: { consumer: Consumer }): VNode {
  const why = problem ?? rebuild?.problem;
  return (
    <>
      <b>{name}</b>
      {why && <small>{sentence(why)}</small>}
      {rebuild && (
        <small>
          <Progress label={`Rebuild of ${name}`} done={rebuild.done} total={rebuild.total} /> · generation{' '}
          {rebuild.generation} has read {number(rebuild.done)} of {number(rebuild.total)} records
        </small>
      )}
    </>
  );
}

function columns(ask: (question: Question) => void, rebuildable: boolean): Column<Consumer>[] {
  const generation: Column<Consumer> = {
    heading: 'Generation',
    kind: 'number',
    cell: (each) => each.generation,
  };
  const version: Column<Consumer> = {
    heading: 'Version',
    kind: 'number extra',
    cell: (each) => each.version,
  };
  return [
    { heading: 'Name', kind: 'main wrap', cell: (consumer) => <Name consumer={consumer} /> },
    {
      heading: 'State',
      cell: ({ state, rebuild }) => <State of={rebuild && state === 'running' ? 'rebuilding' : state} />,
    },
    ...(rebuildable ? [generation, version] : []),
    { heading: 'Lag', kind: 'number', cell: ({ lag }) => <Count of={lag} /> },
    {
      heading: 'Dead letters',
      kind: 'number',
      cell: ({ name, dead_letters }) =>
        dead_letters > 0 ? (
          <a href={withQuery('/dead-letters', { consumer: name })}>{number(dead_letters)}</a>
        ) : (
          <Count of={0} />
        ),
    },
    {
      heading: 'Actions',
      kind: 'buttons',
      cell: (consumer) =>
        gapOf(consumer) !== null ? (
          <button class="danger" onClick={() => ask({ about: 'gap', consumer })}>
            Accept gap
          </button>
        ) : (
          rebuildable && (
            <button
              aria-label={`Rebuild ${consumer.name}`}
              aria-disabled={consumer.rebuild !== null}
              onClick={() => consumer.rebuild ?? ask({ about: 'rebuild', consumer })}
            >
              Rebuild
            </button>
          )
        ),
    },
  ];
}

export function ProjectionsView(): VNode {
  const projections = useResource<List<Consumer>>('/projections', { everyMs: POLL_MS });
  const status = useResource<Status>('/status');
  const consumers = status.data?.consumers ?? [];
  const [question, ask] = useState<Question>();

  return (
    <Page
      title="Projections"
      about="Read models folded from the log. Any of them can be rebuilt while it serves."
    >
      <Loaded from={projections}>
        {({ items }) => {
          const others = consumers.filter(({ name }) => !items.some((item) => item.name === name));
          return (
            <>
              <Card>
                <Table columns={columns(ask, true)} rows={items} keyOf={({ name }) => name} />
              </Card>
              {!projections.error && <Failure error={status.error} />}
              {others.length > 0 && (
                <Card title="Other consumers">
                  <Table columns={columns(ask, false)} rows={others} keyOf={({ name }) => name} />
                </Card>
              )}
            </>
          );
        }}
      </Loaded>
      {question && <Confirmation {...question} onClose={() => ask(undefined)} />}
    </Page>
  );
}
