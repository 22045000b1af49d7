import type { VNode } from 'preact';
import type { Subscription } from '../../api/types.js';

/** Where a subscription's events go. */
export function Destination({ of: { type, url, topic } }: { of: Subscription }): VNode {
  if (type === 'pull') return <>Pulled by workers</>;
  return type === 'kafka' ? (
    <>
      Kafka topic <code>{topic}</code>
    </>
  ) : (
    <code>{url}</code>
  );
}
