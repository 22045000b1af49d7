import type { Deployment } from './deployment.js';
import { withAdmin } from './servers.js';
import { waitFor } from './wait.js';

export interface ConsumerGroup {
  /** The members' ids, sorted; undefined during a rebalance. */
  members(): Promise<string[] | undefined>;
  /** Waits until the group is stable with this many members, and returns their ids. */
  settledWith(count: number): Promise<string[]>;
}

/** One consumer's group, as the broker sees it. */
export function consumerGroup({ servers, namespace }: Deployment, consumer: string): ConsumerGroup {
  if (!servers) throw new Error('The embedded log has no consumer groups');
  const members: ConsumerGroup['members'] = async () => {
    const { groups } = await withAdmin(servers, (admin) =>
      admin.describeGroups([`${namespace}.${consumer}`]),
    );
    const [group] = groups;
    return group?.state === 'Stable' ? group.members.map(({ memberId }) => memberId).sort() : undefined;
  };
  const settledWith: ConsumerGroup['settledWith'] = (count) =>
    waitFor(
      `${count} stable members in the group of ${consumer}`,
      async () => {
        const ids = await members();
        return ids?.length === count && ids;
      },
      { intervalMs: 100 },
    );
  return { members, settledWith };
}
