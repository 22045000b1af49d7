import { expect, onTestFinished, test, vi } from 'vitest';
import { clock } from '../../lib/clock.js';
import { Leases } from '../../services/fanout/delivery/leases.js';

test("an ordered subscription is taken from another worker only after its lease has stood still, whatever the store's clock says", () => {
  let now = 0;
  const spy = vi.spyOn(clock, 'monotonic').mockImplementation(() => now);
  onTestFinished(() => spy.mockRestore());
  const leases = new Leases(undefined as never);
  const leftAt = (at: number, lease_until: number) => {
    now = at;
    const owners = ['other', null, leases.owner];
    const active = owners.map((owner, num) => ({ num, owner, ordered: 1, lease_until, available: 1 }));
    return [...leases.stillSentByOthers([...active, { ...active[0], num: 9, ordered: 0 }] as never)];
  };
  expect([leftAt(0, 100), leftAt(7000, 50), leftAt(14_000, 50), leftAt(15_000, 50)]).toEqual([
    [0],
    [0],
    [0],
    [],
  ]);
});
