import type { ComponentChildren, VNode } from 'preact';
import { sentence } from '../format.js';

export type Tone = 'ok' | 'warn' | 'bad' | 'busy' | 'quiet';

/** A word has one colour wherever it stands. */
const TONES: Record<string, Tone> = {
  ready: 'ok',
  running: 'ok',
  active: 'ok',
  delivered: 'ok',
  completed: 'ok',
  live: 'ok',
  added: 'ok',
  pending: 'busy',
  building: 'busy',
  changed: 'busy',
  held: 'warn',
  removed: 'bad',
  rebuilding: 'busy',
  partial: 'warn',
  stuck: 'warn',
  waiting: 'warn',
  failing: 'bad',
  down: 'bad',
  blocked: 'bad',
  incomplete: 'bad',
  paused: 'warn',
  stalled: 'warn',
  retrying: 'warn',
  unverified: 'warn',
  throttled: 'warn',
  failed: 'bad',
  disabled: 'bad',
  gap: 'bad',
  stopped: 'bad',
};

export function Badge({ tone, children }: { tone: Tone; children: ComponentChildren }): VNode {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function State({ of }: { of: string }): VNode {
  return <Badge tone={TONES[of] ?? 'quiet'}>{sentence(of)}</Badge>;
}
