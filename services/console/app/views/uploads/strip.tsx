import type { VNode } from 'preact';
import { sum } from '../../../../../lib/collections.js';
import { nameOf, type Slot } from './slots.js';

/** With more parts than this, they are too small to hold their numbers. */
const ROOMY = 200;
/** With more missing parts than this, each run of them is drawn as one bar. */
const MOST_MISSING = 5000;

function singles(slot: Slot): Slot[] {
  const { from, count } = slot;
  return Array.from({ length: count }, (_, n) => ({
    ...slot,
    from: from === null ? null : from + n,
    count: 1,
  }));
}

/** The strip is one stop for Tab, and the arrows move within it. */
function moveFocus(event: KeyboardEvent): void {
  const { target, currentTarget: strip, key } = event;
  if (!(target instanceof HTMLElement && strip instanceof HTMLElement)) return;
  const links = [...strip.querySelectorAll('a')];
  const at = links.findIndex((link) => link === target);
  const inColumn = (link: HTMLElement): boolean => link.offsetLeft === target.offsetLeft;
  const moves: Record<string, () => HTMLElement | undefined> = {
    ArrowLeft: () => links[at - 1],
    ArrowRight: () => links[at + 1],
    ArrowUp: () => links.slice(0, at).findLast(inColumn),
    ArrowDown: () => links.slice(at + 1).find(inColumn),
    Home: () => links[0],
    End: () => links.at(-1),
  };
  const next = event.altKey || event.metaKey ? undefined : moves[key]?.();
  if (!next) return;
  event.preventDefault();
  target.tabIndex = -1;
  next.tabIndex = 0;
  next.focus();
}

export function Strip({ slots, linkTo }: { slots: Slot[]; linkTo: (noteId: number) => string }): VNode {
  const missing = sum(slots.map(({ status, count }) => (status === 'missing' ? count : 0)));
  const cells = missing > MOST_MISSING ? slots : slots.flatMap(singles);
  const dense = cells.length > ROOMY;
  const entry = cells.find(({ noteId }) => noteId !== undefined);

  return (
    <div
      class={dense ? 'strip dense' : 'strip'}
      role="group"
      aria-label="Parts, in order"
      onKeyDown={moveFocus}
    >
      {cells.map((cell) => {
        const { status, from, count, noteId } = cell;
        const label = `${nameOf(cell)}: ${status}`;
        const short = dense ? '' : (from ?? '?');
        const shared = {
          class: `part ${status}${count > 1 ? ' run' : ''}`,
          title: label,
          'aria-label': label,
        };
        return noteId === undefined ? (
          <span {...shared} role="img">
            {count > 1 ? label : short}
          </span>
        ) : (
          <a {...shared} href={linkTo(noteId)} tabIndex={cell === entry ? 0 : -1}>
            {short}
          </a>
        );
      })}
    </div>
  );
}
