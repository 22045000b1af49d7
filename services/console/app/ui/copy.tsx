import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { Icon } from './icon.js';

/** Text to take elsewhere. Over plain http, where browsers have no clipboard, a click still selects it. */
export function Copyable({ text, label }: { text: string; label: string }): VNode {
  const [copied, setCopied] = useState(false);
  async function copy(): Promise<void> {
    await navigator.clipboard.writeText(text);
    setCopied(true);
    setTimeout(() => setCopied(false), 1500);
  }
  return (
    <span class="copyable">
      <code>{text}</code>
      {isSecureContext && (
        <button
          type="button"
          class="plain"
          aria-label={copied ? 'Copied' : `Copy ${label}`}
          onClick={() => void copy()}
        >
          <Icon name={copied ? 'check' : 'copy'} />
        </button>
      )}
    </span>
  );
}
