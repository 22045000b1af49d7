import type { VNode } from 'preact';
import { useLocation } from 'preact-iso';
import { refresh, useResource } from '../../api/resource.js';
import type { EventType, List, Source } from '../../api/types.js';
import { withQuery } from '../../paths.js';
import { Field, instantOf, localOf, submitted, textOf, useFilters } from '../../ui/form.js';

export function Search({ live }: { live: boolean }): VNode {
  const location = useLocation();
  const [{ id, source, type, key, since, until }, linkTo] = useFilters();
  const sources =
    useResource<List<Source>>('/sources', { everyMs: 0 }).data?.items.map(({ name }) => name) ?? [];
  const types = useResource<List<EventType>>(withQuery('/event-types', { source }), { everyMs: 0 });

  function search(form: FormData): void {
    const texts = ['id', 'source', 'type', 'key'].map((name) => [name, textOf(form, name)] as const);
    const times = ['since', 'until'].map((name) => [name, instantOf(textOf(form, name))] as const);
    const url = linkTo(Object.fromEntries([...texts, ...times]));
    if (url === location.url) refresh();
    else location.route(url);
  }

  // Each field's key has it take the URL's value again, as after Back or Clear.
  return (
    <form class="search" role="search" onSubmit={submitted(search)}>
      <Field label="Event id">
        <input key={id} type="search" name="id" defaultValue={id} />
      </Field>
      <Field label="Source">
        <select
          name="source"
          value={source ?? ''}
          onChange={({ currentTarget: { form } }) => form && search(new FormData(form))}
        >
          <option value="">All</option>
          {[...new Set([...sources, ...(source ? [source] : [])])].map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      </Field>
      <Field label="Type">
        <input key={type} name="type" list="event-types" defaultValue={type} autocomplete="off" />
      </Field>
      <Field label="Key">
        <input key={key} name="key" defaultValue={key} placeholder="Group or page id" />
      </Field>
      {!live && (
        <>
          <Field label="Since">
            <input key={since} type="datetime-local" name="since" defaultValue={localOf(since)} />
          </Field>
          <Field label="Until">
            <input key={until} type="datetime-local" name="until" defaultValue={localOf(until)} />
          </Field>
        </>
      )}
      <button>Search</button>
      <datalist id="event-types">
        {[...new Set(types.data?.items.map((each) => each.type))].map((name) => (
          <option key={name} value={name} />
        ))}
      </datalist>
    </form>
  );
}
