import type { VNode } from 'preact';
import { sum } from '../../../../../lib/collections.js';
import type { Upload } from '../../api/types.js';
import { number } from '../../format.js';
import { State } from '../../ui/badge.js';

export const PART_KINDS = ['ready', 'pending', 'failed', 'missing', 'deleted'] as const;

export function partsOf(upload: Upload): number {
  return sum(PART_KINDS.map((kind) => upload[kind]));
}

/** Such as "2 failed, 75 missing". */
export function shortfall(upload: Upload): string {
  const lacking = PART_KINDS.filter((kind) => kind !== 'ready' && upload[kind] > 0);
  return lacking.map((kind) => `${number(upload[kind])} ${kind}`).join(', ');
}

export function UploadState({ upload }: { upload: Upload }): VNode {
  return <State of={upload.stuck ? 'stuck' : upload.state} />;
}

export function Share({ upload }: { upload: Upload }): VNode {
  return (
    <span class="share" role="img" aria-label={shortfall(upload) || 'All ready'}>
      {PART_KINDS.filter((kind) => upload[kind] > 0).map((kind) => (
        <i key={kind} class={kind} style={{ flexGrow: upload[kind] }} />
      ))}
    </span>
  );
}
