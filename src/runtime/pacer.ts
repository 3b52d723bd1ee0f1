import { MINUTE_MS, SECOND_MS, type Clock } from './clock.js';
import type { Deadline } from './deadline.js';
import { Failure } from './failure.js';

/** GitHub's secondary limit counts one point for a read and five for a write. */
export const POINTS_PER_WRITE = 5;
/** This is a little over a minute, because GitHub counts a request when it arrives and not when we send it. */
export const POINTS_PERIOD_MS = MINUTE_MS + SECOND_MS;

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
  /** How long it will be until another call could start. */
  waitMs(): number;
}

/** At most `limit` calls in any period, as GitHub counts. */
export function slidingWindow(clock: Clock, limit: number, periodMs: number): SlidingWindow {
  const starts: number[] = [];
  const nextStart = () => (starts.at(-limit) ?? -Infinity) + periodMs;
  return {
    pace: pacer(clock, nextStart, (start) => starts.push(start) > limit && starts.shift()),
    waitMs: () => Math.max(0, nextStart() - clock.now()),
  };
}

/** The time between two calls at this rate, with a little added to allow for jitter. */
export const bucketIntervalMs = (perSecond: number): number => Math.ceil((SECOND_MS / perSecond) * 1.01);

/** A bucket that holds one second's calls, as AWS counts. */
export function tokenBucket(clock: Clock, perSecond: number): Pacer {
  const intervalMs = bucketIntervalMs(perSecond);
  let fullAt = -Infinity;
  return pacer(
    clock,
    () => fullAt - (perSecond - 1) * intervalMs,
    (start) => (fullAt = Math.max(fullAt, start) + intervalMs),
  );
}
