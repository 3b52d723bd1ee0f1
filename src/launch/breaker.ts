import QuickLRU from 'quick-lru';
import { MINUTE_MS } from '../runtime/clock.js';

const FAILURES_TO_TRIP = 3;
const PAUSE_MS = 5 * MINUTE_MS;

/** Without this, a missing right would launch and undo instances at every redelivery, all day. */
export class LaunchBreaker {
  readonly #streaks = new QuickLRU<string, { failures: number; lastAt: number }>({ maxSize: 500 });

  isPaused(key: string, now: number): boolean {
    const streak = this.#streaks.get(key);
    return !!streak && streak.failures >= FAILURES_TO_TRIP && now - streak.lastAt < PAUSE_MS;
  }

  record(key: string, anyEnrolled: boolean, now: number): void {
    if (anyEnrolled) this.#streaks.delete(key);
    else this.#streaks.set(key, { failures: (this.#streaks.get(key)?.failures ?? 0) + 1, lastAt: now });
  }
}
