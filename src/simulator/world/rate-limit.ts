import { SECOND_MS } from '../../runtime/clock.js';

/** A token bucket, by which AWS limits an account's calls. */
export class RateLimit {
  readonly #burst: number;
  readonly #perSecond: number;
  #left = 0;
  #at = -Infinity;

  constructor({ burst, perSecond }: { burst: number; perSecond: number }) {
    this.#burst = burst;
    this.#perSecond = perSecond;
  }

  /** Counts a call, and says whether the rate allows it. */
  admits(now: number): boolean {
    this.#left = Math.min(this.#burst, this.#left + ((now - this.#at) / SECOND_MS) * this.#perSecond);
    this.#at = now;
    if (this.#left < 1) return false;
    this.#left -= 1;
    return true;
  }
}
