import type { Clock } from './clock.js';

export interface ReuseTerms {
  /** A listing with fewer items costs about as much as any other call, so it is always made afresh. */
  fromItems: number;
  msPerItem: number;
  atMostMs: number;
}

/**
 * Keeps a long listing for a time in proportion to its length. A large fleet or backlog then costs no more requests a
 * second than a small one, and a small one is never out of date.
 */
export class Reused<T> {
  readonly #clock: Clock;
  readonly #terms: ReuseTerms;
  #kept: { value: T; until: number } | undefined;

  constructor(clock: Clock, terms: ReuseTerms) {
    this.#clock = clock;
    this.#terms = terms;
  }

  get value(): T | undefined {
    return this.#kept && this.#kept.until > this.#clock.now() ? this.#kept.value : undefined;
  }

  keep(value: T, items: number): T {
    const { fromItems, msPerItem, atMostMs } = this.#terms;
    const until = this.#clock.now() + Math.min(items * msPerItem, atMostMs);
    this.#kept = items >= fromItems ? { value, until } : undefined;
    return value;
  }
}
