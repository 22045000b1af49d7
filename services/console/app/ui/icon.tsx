import type { VNode } from 'preact';

const RING = 'M10 2.5a7.5 7.5 0 1 0 0 15a7.5 7.5 0 0 0 0-15z';

const DRAWINGS = {
  pulse: 'M2 10h3.5l2.5-6 4 12 2.5-6H18',
  file: 'M11.5 2.5h-6a1 1 0 0 0-1 1v13a1 1 0 0 0 1 1h9a1 1 0 0 0 1-1v-10zm0 0v4h4M7.5 11h5m-5 3h3',
  list: 'M7 5h10M7 10h10M7 15h10M3.25 5h.01M3.25 10h.01M3.25 15h.01',
  send: 'M17.5 2.5l-5 15-3.25-6.75L2.5 7.5zm0 0l-8.25 8.25',
  layers: 'M10 2.5l8 4-8 4-8-4zM2 10.25l8 4 8-4M2 14l8 4 8-4',
  inbox: 'M2.5 11l2.5-7h10l2.5 7v5h-15zm0 0H7l1 2h4l1-2h4.5',
  shield: 'M10 2.5l6.5 2.25V10c0 3.75-3 6.25-6.5 7.5C6.5 16.25 3.5 13.75 3.5 10V4.75z',
  plug: 'M7 2.5v4m6-4v4m-8.5 0h11V9a5.5 5.5 0 0 1-11 0zM10 14.5V18',
  ok: `${RING}M6.75 10.25L9 12.5l4.25-5`,
  bad: `${RING}M10 6.25v4.5m0 3h.01`,
  warn: 'M10 3l8 14H2zm0 5.25v3.75m0 2.5h.01',
  check: 'M4 10.5l4 4 8-9',
  copy: 'M7.5 7.5h9v9h-9zm-1.5 5H3.5v-9h9V6',
  close: 'M5 5l10 10M15 5L5 15',
  plus: 'M10 4v12M4 10h12',
  right: 'M8 5l5 5-5 5',
  search: 'M9 3a6 6 0 1 0 0 12A6 6 0 0 0 9 3zm4.5 10.5l4 4',
  theme: `${RING}M10 2.5v15m0-11.5l4.5-2M10 10l7-3m-7 7l7.4-3.2`,
  exit: 'M8 3.5H3.5v13H8m5-10l3.5 3.5-3.5 3.5M16.5 10H8',
};

export type IconName = keyof typeof DRAWINGS;

export function Icon({ name }: { name: IconName }): VNode {
  return (
    <svg class="icon" viewBox="0 0 20 20" aria-hidden="true">
      <path d={DRAWINGS[name]} />
    </svg>
  );
}
