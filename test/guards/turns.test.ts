import { expect, it } from 'vitest';
import { Turns } from '../../services/ingest/turns.js';

it('spreads a flood over many turns of the event loop, in order, so that new connections are accepted between', async () => {
  const turns = new Turns();
  let turn = 0;
  let ticking = setImmediate(function tick() {
    turn++;
    ticking = setImmediate(tick);
  });
  const servedIn = await Promise.all(
    Array.from({ length: 640 }, () => turns.wait(64 * 1024).then(() => turn)),
  );
  clearImmediate(ticking);
  expect(new Set(servedIn).size).toBe(64);
  expect(servedIn).toEqual(servedIn.toSorted((a, b) => a - b));
});
