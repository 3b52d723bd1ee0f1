interface Steppable {
  runUntil(isDone: () => boolean): Promise<void>;
}

/** Keeps a virtual clock running for as long as a test waits on some work. Several pieces of work can overlap. */
export class ClockDriver {
  readonly #clock: Steppable;
  #pending = 0;
  #running: Promise<void> | undefined;

  constructor(clock: Steppable) {
    this.#clock = clock;
  }

  run<T>(work: Promise<T>): Promise<T> {
    this.#pending += 1;
    const counted = work.finally(() => (this.#pending -= 1));
    this.#running ??= this.#runClock();
    // The clock takes part in the race so that an error in one of its timers reaches the test.
    return Promise.race([counted, this.#running.then(() => counted)]);
  }

  async #runClock(): Promise<void> {
    try {
      while (this.#pending > 0) await this.#clock.runUntil(() => this.#pending === 0);
    } finally {
      this.#running = undefined;
    }
  }
}
