import type { ComponentChildren, VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import { Icon } from './icon.js';

interface PageProps {
  title: string;
  about?: ComponentChildren;
  parent?: [label: string, href: string];
  badge?: ComponentChildren;
  actions?: ComponentChildren;
  children?: ComponentChildren;
}

export function Page({ title, about, parent, badge, actions, children }: PageProps): VNode {
  useEffect(() => void (document.title = `${title} · hooklog`), [title]);
  return (
    <>
      <header class="page-head">
        <div>
          {parent && (
            <a class="crumb" href={parent[1]}>
              <Icon name="right" />
              {parent[0]}
            </a>
          )}
          <div class="title">
            <h1>{title}</h1>
            {badge}
          </div>
          {about && <p>{about}</p>}
        </div>
        {actions && <div class="actions">{actions}</div>}
      </header>
      {children}
    </>
  );
}

interface CardProps {
  title?: string;
  aside?: ComponentChildren;
  children: ComponentChildren;
}

export function Card({ title, aside, children }: CardProps): VNode {
  return (
    <section class="card" aria-label={title}>
      {title && (
        <header>
          <h2>{title}</h2>
          {aside}
        </header>
      )}
      {children}
    </section>
  );
}

/** Leaves out those with nothing to say. */
export function Facts({ of }: { of: Record<string, ComponentChildren> }): VNode {
  const given = Object.entries(of).filter(([, value]) => value != null && value !== false);
  return (
    <dl class="facts">
      {given.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function Progress({ label, done, total }: { label: string; done: number; total: number }): VNode {
  const percent = total === 0 ? 0 : Math.min(100, Math.floor((100 * done) / total));
  return (
    <span class="progress">
      <progress aria-label={label} max={100} value={percent} />
      {percent}%
    </span>
  );
}
