import QuickLRU from 'quick-lru';
import { MINUTE_MS } from '../runtime/clock.js';

const WASTED_TO_PAUSE = 3;
const FIRST_PAUSE_MS = 5 * MINUTE_MS;
const LONGEST_PAUSE_MS = 20 * MINUTE_MS;
const DISFAVOUR_MS = 15 * MINUTE_MS;

/** How launches have gone lately in this container, by owner and label set. */
export class TrackRecord {
  readonly #failing = new QuickLRU<string, { wasted: number; wastedAt: number; failedAt: number }>({ maxSize: 500 });

  /** `wasted`: instances were, or may have been, launched for nothing. */
  record(key: string, outcome: 'launched' | 'refused' | 'wasted', now: number): void {
    if (outcome === 'launched') return void this.#failing.delete(key);
    const { wasted, wastedAt } = this.#failing.get(key) ?? { wasted: 0, wastedAt: now };
    const counts = outcome === 'wasted' ? { wasted: wasted + 1, wastedAt: now } : { wasted, wastedAt };
    this.#failing.set(key, { ...counts, failedAt: now });
  }

  /** Without this, a missing right would launch and undo a whole batch at every redelivery, all day. */
  mostToLaunch(key: string, now: number): number {
    const { wasted = 0, wastedAt = 0 } = this.#failing.get(key) ?? {};
    if (wasted < WASTED_TO_PAUSE) return Infinity;
    return now - wastedAt < Math.min(LONGEST_PAUSE_MS, FIRST_PAUSE_MS * 2 ** (wasted - WASTED_TO_PAUSE)) ? 0 : 1;
  }

  failedLately(key: string, now: number): boolean {
    return now - (this.#failing.get(key)?.failedAt ?? -Infinity) < DISFAVOUR_MS || this.mostToLaunch(key, now) === 0;
  }
}
