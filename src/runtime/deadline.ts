import type { Clock } from './clock.js';

const SHORTEST_REQUEST_MS = 100;

/** The time by which a piece of work must be over. Every port call takes one. */
export class Deadline {
  readonly #clock: Clock;
  readonly #at: number;

  constructor(clock: Clock, remainingMs: number) {
    this.#clock = clock;
    this.#at = clock.now() + remainingMs;
  }

  get remainingMs(): number {
    return Math.max(0, this.#at - this.#clock.now());
  }

  get expired(): boolean {
    return this.remainingMs === 0;
  }

  /** Too close for another request. One that fails now was most likely cut short. */
  get isAlmostOver(): boolean {
    return this.remainingMs < SHORTEST_REQUEST_MS;
  }

  /** For a step that must leave time for the steps after it. */
  share(fraction: number): Deadline {
    return new Deadline(this.#clock, this.remainingMs * fraction);
  }

  /** Ends `ms` sooner, but never gives up more than a third of the time left. */
  sparing(ms: number): Deadline {
    const left = this.remainingMs;
    return new Deadline(this.#clock, left - Math.min(ms, left / 3));
  }

  atMost(ms: number): Deadline {
    return new Deadline(this.#clock, Math.min(ms, this.remainingMs));
  }
}
