import type { Clock } from './clock.js';
import type { Deadline } from './deadline.js';
import { Failure } from './failure.js';

/** Lets at most `limit` calls start in any period of `periodMs`. */
export class Pacer {
  readonly #clock: Clock;
  readonly #limit: number;
  readonly #periodMs: number;
  readonly #recentStarts: number[] = [];

  constructor(clock: Clock, limit: number, periodMs: number) {
    this.#clock = clock;
    this.#limit = Math.max(1, Math.floor(limit));
    this.#periodMs = periodMs;
  }

  /** Waits for this call's turn, or fails at once if the turn comes after the deadline. */
  async turn(what: string, deadline: Deadline): Promise<void> {
    const now = this.#clock.now();
    const full = this.#recentStarts.length === this.#limit;
    const waitMs = full ? Math.max(0, this.#recentStarts[0]! + this.#periodMs - now) : 0;
    if (waitMs >= deadline.remainingMs) {
      throw new Failure('deadline', `${what}: ${waitMs > 0 ? 'the request budget is spent' : 'no time left'}`);
    }
    if (full) this.#recentStarts.shift();
    this.#recentStarts.push(now + waitMs);
    if (waitMs > 0) await this.#clock.sleep(waitMs);
  }
}
