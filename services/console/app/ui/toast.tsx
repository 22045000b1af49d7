import type { VNode } from 'preact';
import { Cell, useCell } from '../cell.js';
import { Icon } from './icon.js';

const SHOWN_MS = { ok: 5000, bad: 15_000 };

const current = new Cell<{ tone: 'ok' | 'bad'; text: string } | undefined>(undefined);

export function toast(text: string, tone: 'ok' | 'bad' = 'ok'): void {
  const shown = { tone, text };
  current.set(shown);
  setTimeout(() => current.value === shown && current.set(undefined), SHOWN_MS[tone]);
}

export function toastError(error: Error): void {
  toast(error.message, 'bad');
}

export function Toasts(): VNode {
  const shown = useCell(current);
  return (
    <div class="toasts" role="status">
      {shown && (
        <div class={`toast ${shown.tone}`}>
          <Icon name={shown.tone} />
          <span>{shown.text}</span>
          <button class="plain" aria-label="Dismiss" onClick={() => current.set(undefined)}>
            <Icon name="close" />
          </button>
        </div>
      )}
    </div>
  );
}
