import { SECOND_MS, type Clock } from './clock.js';
import type { Deadline } from './deadline.js';
import { Failure } from './failure.js';

/** Waits for a call's turn, or fails at once if the turn would come after the deadline. */
export type Pacer = (what: string, deadline: Deadline) => Promise<void>;

function pacer(clock: Clock, nextStart: () => number, book: (start: number) => void): Pacer {
  return async (what, deadline) => {
    const now = clock.now();
    const waitMs = Math.max(0, nextStart() - now);
    if (waitMs >= deadline.remainingMs) {
      throw new Failure('deadline', `${what}: ${waitMs > 0 ? 'the request budget is spent' : 'no time left'}`);
    }
    book(now + waitMs);
    if (waitMs > 0) await clock.sleep(waitMs);
  };
}

export interface SlidingWindow {
  pace: Pacer;
  /** How long it will be until `count` more calls could all start. */
  waitMs(count: number): number;
}

/** At most `limit` calls in any period, as GitHub counts. */
export function slidingWindow(clock: Clock, limit: number, periodMs: number): SlidingWindow {
  const starts: number[] = [];
  const startOf = (count: number) =>
    count > limit ? Infinity : (starts[starts.length - limit + count - 1] ?? -Infinity) + periodMs;
  return {
    pace: pacer(
      clock,
      () => startOf(1),
      (start) => starts.push(start) > limit && starts.shift(),
    ),
    waitMs: (count) => Math.max(0, startOf(count) - clock.now()),
  };
}

/** A bucket that holds one second's calls, as AWS counts. It refills a little slowly, to allow for jitter. */
export function tokenBucket(clock: Clock, perSecond: number): Pacer {
  const intervalMs = (SECOND_MS / perSecond) * 1.06;
  let fullAt = -Infinity;
  return pacer(
    clock,
    () => fullAt - (perSecond - 1) * intervalMs,
    (start) => (fullAt = Math.max(fullAt, start) + intervalMs),
  );
}
