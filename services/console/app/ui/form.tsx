import type { ComponentChildren, VNode } from 'preact';
import { useLocation } from 'preact-iso';
import { number } from '../format.js';
import { withQuery, type Query } from '../paths.js';

export function Field({
  label,
  hint,
  children,
}: {
  label: string;
  hint?: string;
  children: ComponentChildren;
}): VNode {
  return (
    <label class="field">
      <span>{label}</span>
      {children}
      {hint && <small>{hint}</small>}
    </label>
  );
}

/** A form's `onSubmit` that hands over its fields, and keeps the browser from sending them. */
export function submitted(
  handle: (form: FormData) => void,
): (event: Event & { currentTarget: HTMLFormElement }) => void {
  return (event) => {
    event.preventDefault();
    handle(new FormData(event.currentTarget));
  };
}

export function textOf(form: FormData, name: string): string {
  const value = form.get(name);
  return typeof value === 'string' ? value.trim() : '';
}

/** What a `datetime-local` field holds, as the API takes it. A time that is none goes as typed, to be refused. */
export function instantOf(local: string): string | undefined {
  return local ? (new Date(local).toJSON() ?? local) : undefined;
}

/** An instant, as a `datetime-local` field takes it. */
export function localOf(instant: string | undefined): string | undefined {
  const date = new Date(instant ?? NaN);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toJSON()?.slice(0, 16);
}

/** The view's filters, which live in its URL, and the URL that has some of them changed. */
export function useFilters(): [
  filters: Record<string, string | undefined>,
  linkTo: (changes: Query) => string,
] {
  const { path, query } = useLocation();
  return [query, (changes) => withQuery(path, { ...query, ...changes })];
}

interface Choice {
  /** Undefined for the default. */
  value: string | undefined;
  label: string;
  count?: number;
}

/** Links that set one filter. */
export function Tabs({ name, label, choices }: { name: string; label: string; choices: Choice[] }): VNode {
  const [filters, linkTo] = useFilters();
  return (
    <nav class="tabs" aria-label={label}>
      {choices.map(({ value, label, count }) => (
        <a key={label} href={linkTo({ [name]: value })} aria-current={filters[name] === value}>
          {label}
          {count !== undefined && <span>{number(count)}</span>}
        </a>
      ))}
    </nav>
  );
}
