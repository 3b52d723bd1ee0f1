import { expect, it } from 'vitest';
import { cached } from '../../src/runtime/cached.js';
import { MINUTE_MS } from '../../src/runtime/clock.js';
import { createFakeClock } from '../support/fake-clock.js';

it('shares one load for five minutes', async () => {
  const clock = createFakeClock();
  let loads = 0;
  const get = cached(clock, async () => ++loads);
  expect(await Promise.all([get(), get()])).toEqual([1, 1]);
  clock.advance(5 * MINUTE_MS - 1);
  expect(await get()).toBe(1);
  clock.advance(1);
  expect(await get()).toBe(2);
});

it('does not keep a failure', async () => {
  const answers = [() => Promise.reject(new Error('down')), () => Promise.resolve('up')];
  const get = cached(createFakeClock(), () => answers.shift()());
  await expect(get()).rejects.toThrow('down');
  expect(await get()).toBe('up');
});
