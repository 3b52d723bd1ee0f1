import { nextTick } from 'node:process';
import { setImmediate } from 'node:timers';
import type { Clock } from '../runtime/clock.js';
import { TimerQueue } from './timer-queue.js';

/** Node's event loop gets a turn this often, so that a long run does not hold up the rest of the program. */
const TIMERS_PER_TURN = 5000;

/** Time that jumps from one timer to the next. Timers that are due together fire in the order they were set. */
export class VirtualClock implements Clock {
  readonly #timers = new TimerQueue();
  #now: number;

  constructor(startAt: number) {
    this.#now = startAt;
  }

  now(): number {
    return this.#now;
  }

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => this.after(ms, resolve));
  }

  after(ms: number, action: () => void): void {
    this.#timers.add(this.#now + Math.max(0, Math.ceil(ms)), action);
  }

  /** Fires timers, letting the code that each one wakes run on, until `isDone` or until none is left. */
  runUntil(isDone: () => boolean): Promise<void> {
    return new Promise((resolve, reject) => {
      const settled = Promise.resolve();
      let fired = 0;
      // A tick that a promise asks for comes once every other promise has run on, and costs far less than a turn.
      const stepOnNextTick = () => nextTick(step);
      const step = () => {
        try {
          if (this.#timers.isEmpty || isDone()) return resolve();
          const timer = this.#timers.takeEarliest();
          this.#now = timer.at;
          timer.action();
        } catch (error) {
          return reject(error);
        }
        if (++fired % TIMERS_PER_TURN === 0) setImmediate(step);
        else void settled.then(stepOnNextTick);
      };
      setImmediate(step);
    });
  }

  /** Runs time forward until the promise settles. */
  async finish<T>(work: Promise<T>): Promise<T> {
    let settled = false;
    const watched = work.finally(() => (settled = true));
    watched.catch(() => {});
    await this.runUntil(() => settled);
    if (!settled) throw new Error('the work waits for something that will never happen');
    return watched;
  }
}
