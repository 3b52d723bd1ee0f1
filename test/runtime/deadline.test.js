import { expect, it } from 'vitest';
import { Deadline } from '../../src/runtime/deadline.js';
import { createFakeClock } from '../support/fake-clock.js';

it.each([
  ['share', 1 / 4, 2250],
  ['sparing', 1000, 8000],
  ['sparing', 8000, 6000],
  ['atMost', 1000, 1000],
  ['atMost', 60_000, 9000],
])('with 9 s left, %s(%d) has %i ms', (method, argument, ms) => {
  const clock = createFakeClock();
  const deadline = new Deadline(clock, 10_000);
  clock.advance(1000);
  expect(deadline[method](argument).remainingMs).toBe(ms);
});

it('stays at zero once it has passed', () => {
  const clock = createFakeClock();
  const deadline = new Deadline(clock, 1000);
  expect(deadline.expired).toBe(false);
  clock.advance(5000);
  expect([deadline.expired, deadline.remainingMs, deadline.sparing(100).remainingMs]).toEqual([true, 0, 0]);
});
