import { TAG } from '../fleet/tags.js';
import { SECOND_MS } from '../runtime/clock.js';
import { extendSpan } from './window.js';

/** The EC2 tag that holds the time at which a runner was first seen idle. */
export const IDLE_TAG: 'ghr:idle_detected_at' = TAG.idleSince;

export interface IdleWindowInput {
  /** The value of the instance's idle tag, or undefined if it has none. */
  tag: string | undefined;
  /** How long the runner must be seen idle. With 0, a single reading is enough. */
  windowSeconds: number;
  /** A tag from before this time is ignored, because an instance keeps its tags when it is stopped and started. */
  launchTime?: Date | number | undefined;
  now: Date | number;
}

export interface IdleWindow {
  /**
   * - `start`: there is no usable tag. Set it, and keep the instance.
   * - `open`: the window has not passed yet. Keep the instance.
   * - `complete`: the runner has been idle for the whole window, and may be removed.
   */
  state: 'start' | 'open' | 'complete';
  /** When the window began. */
  since: Date;
}

/** The window rule, for a runner that has just been seen idle. It makes no call and reads no clock. */
export function checkIdleWindow({ tag, windowSeconds, launchTime, now }: IdleWindowInput): IdleWindow {
  assertWindow(windowSeconds);
  const { state, since } = extendSpan({
    tag,
    brokenAt: launchTime === undefined ? -Infinity : toMilliseconds('launchTime', launchTime),
    now: toMilliseconds('now', now),
    windowMs: windowSeconds * SECOND_MS,
  });
  return { state, since: new Date(since) };
}

export function assertWindow(windowSeconds: number): void {
  if (Number.isFinite(windowSeconds) && windowSeconds >= 0) return;
  throw new RangeError(`windowSeconds must be a number, 0 or more; got ${typeof windowSeconds} ${windowSeconds}`);
}

export function toMilliseconds(name: string, time: Date | number): number {
  const ms = time?.valueOf();
  if (Number.isFinite(ms)) return ms;
  throw new RangeError(`${name} must be a Date or milliseconds since 1970; got ${typeof time} ${String(time)}`);
}
