export type Query = Record<string, string | number | boolean | null | undefined>;

/** A template for paths, in which each value stays one segment whatever it holds. */
export function path(fixed: TemplateStringsArray, ...values: (string | number)[]): string {
  // URLSearchParams, unlike encodeURIComponent, does not throw at a lone surrogate.
  const encoded = values.map((value) =>
    new URLSearchParams({ '': `${value}` }).toString().slice(1).replaceAll('+', '%20'),
  );
  return String.raw({ raw: fixed }, ...encoded);
}

/** Leaves out what is empty. */
export function withQuery(base: string, query: Query): string {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== '');
  if (given.length === 0) return base;
  const search = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
  return `${base}${base.includes('?') ? '&' : '?'}${search}`;
}
