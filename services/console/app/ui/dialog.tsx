import type { ComponentChildren, VNode } from 'preact';
import { useId, useLayoutEffect, useRef } from 'preact/hooks';
import { useAction } from '../api/action.js';
import { submitted } from './form.js';
import { Failure } from './states.js';

interface DialogProps {
  title: string;
  /** The label of the button that does it. */
  verb: string;
  onSubmit: (form: FormData) => Promise<unknown>;
  /** Called when it is dismissed, and once `onSubmit` has succeeded. */
  onClose: () => void;
  danger?: boolean;
  wide?: boolean;
  /** It cannot be submitted yet. */
  blocked?: boolean;
  /** There is nothing to cancel. */
  final?: boolean;
  /** Success leads to another dialog, so it does not close. */
  continues?: boolean;
  children: ComponentChildren;
}

/** A modal form. It stays open, with the reason, when the API refuses. */
export function Dialog({
  title,
  verb,
  onSubmit,
  onClose,
  danger,
  wide,
  blocked,
  final,
  continues,
  children,
}: DialogProps): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const heading = useId();
  const { busy, error, run } = useAction();
  // Closing it before it is removed gives the focus back to what opened it.
  const close = (): void => dialog.current?.close();
  useLayoutEffect(() => dialog.current?.showModal(), []);

  return (
    <dialog
      ref={dialog}
      class={wide ? 'wide' : undefined}
      aria-labelledby={heading}
      onClose={onClose}
      onCancel={(event) => (busy || final) && event.preventDefault()}
    >
      <form
        onSubmit={submitted((form) => {
          if (!blocked) run(async () => onSubmit(form).then(() => continues || close()));
        })}
      >
        <h2 id={heading}>{title}</h2>
        <div class="dialog-body">{children}</div>
        <footer>
          <Failure error={error} />
          {!final && (
            <button type="button" disabled={busy} onClick={close}>
              Cancel
            </button>
          )}
          <button class={danger ? 'danger solid' : 'primary'} aria-disabled={busy || blocked}>
            {verb}
          </button>
        </footer>
      </form>
    </dialog>
  );
}
