import type { ComponentChildren, VNode } from 'preact';
import { refresh, type Resource } from '../api/resource.js';
import { Icon, type IconName } from './icon.js';

interface NoticeProps {
  tone: 'ok' | 'warn' | 'bad';
  title: string;
  children?: ComponentChildren;
  action?: ComponentChildren;
  /** It appears in answer to something, so a screen reader says it at once. */
  urgent?: boolean;
}

export function Notice({ tone, title, children, action, urgent }: NoticeProps): VNode {
  return (
    <div class={`notice ${tone}`} role={urgent ? 'alert' : undefined}>
      <Icon name={tone} />
      <div>
        <strong>{title}</strong>
        {children && <p>{children}</p>}
      </div>
      {action}
    </div>
  );
}

export function Failure({ error }: { error: Error | undefined }): VNode | null {
  return error ? <Notice tone="bad" title={error.message} urgent /> : null;
}

export function Empty({
  icon,
  title,
  children,
}: {
  icon: IconName;
  title: string;
  children?: ComponentChildren;
}): VNode {
  return (
    <div class="empty">
      <Icon name={icon} />
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

/** Shows the data, or that it is on its way, or why it is not. Old data is never shown as if it were new. */
export function Loaded<Data>({
  from: { data, error },
  children,
}: {
  from: Resource<Data>;
  children: (data: Data) => ComponentChildren;
}): VNode {
  if (data === undefined && !error) {
    return (
      <div class="skeleton" role="status" aria-busy="true" aria-label="Loading">
        <i />
        <i />
        <i />
      </div>
    );
  }
  return (
    <>
      {error && (
        <Notice tone="bad" title={error.message} action={<button onClick={refresh}>Try again</button>} urgent>
          {data !== undefined && 'What you see may be out of date.'}
        </Notice>
      )}
      {data !== undefined && children(data)}
    </>
  );
}
