import type { IconName } from '../ui/icon.js';

export interface Section {
  href: string;
  label: string;
  icon: IconName;
  /** Pressed after G, it goes there. */
  key: string;
}

export const SECTIONS: Section[] = [
  { href: '/', label: 'Health', icon: 'pulse', key: 'h' },
  { href: '/events', label: 'Events', icon: 'list', key: 'e' },
  { href: '/uploads', label: 'Uploads', icon: 'file', key: 'u' },
  { href: '/subscriptions', label: 'Subscriptions', icon: 'send', key: 's' },
  { href: '/projections', label: 'Projections', icon: 'layers', key: 'p' },
  { href: '/dead-letters', label: 'Dead letters', icon: 'inbox', key: 'd' },
  { href: '/quarantine', label: 'Quarantine', icon: 'shield', key: 'q' },
  { href: '/sources', label: 'Sources', icon: 'plug', key: 'o' },
];
