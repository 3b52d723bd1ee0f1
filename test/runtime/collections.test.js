import { expect, it } from 'vitest';
import { mapConcurrently, rotate } from '../../src/runtime/collections.js';

it('maps ten at a time and keeps the order', async () => {
  const items = Array.from({ length: 25 }, (_, index) => index);
  let running = 0;
  let most = 0;
  const results = await mapConcurrently(items, async (item) => {
    most = Math.max(most, ++running);
    await new Promise((resolve) => setImmediate(resolve));
    running -= 1;
    return item;
  });
  expect([results, most]).toEqual([items, 10]);
});

it.each([
  [0, 'abc'],
  [0.5, 'bca'],
  [0.999, 'cab'],
])('rotates by %d to %s', (random, order) => {
  expect(rotate(['a', 'b', 'c'], () => random).join('')).toBe(order);
});
