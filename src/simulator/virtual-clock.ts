import { nextTick } from 'node:process';
import { setImmediate } from 'node:timers';
import type { Clock } from '../runtime/clock.js';

interface Timer {
  at: number;
  order: number;
  action: () => void;
}

const isEarlier = (a: Timer, b: Timer) => a.at < b.at || (a.at === b.at && a.order < b.order);
/** Node's event loop gets a turn this often, so that a long run does not hold up the rest of the program. */
const TIMERS_PER_TURN = 5000;

/** Time that jumps from one timer to the next. Timers that are due together fire in the order they were set. */
export class VirtualClock implements Clock {
  readonly #heap: Timer[] = [];
  #now: number;
  #timersSet = 0;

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
    const heap = this.#heap;
    const timer = { at: this.#now + Math.max(0, Math.ceil(ms)), order: this.#timersSet++, action };
    let index = heap.length;
    for (let parent; index > 0 && isEarlier(timer, heap[(parent = (index - 1) >> 1)]!); index = parent) {
      heap[index] = heap[parent]!;
    }
    heap[index] = timer;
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
          if (this.#heap.length === 0 || isDone()) return resolve();
          const timer = this.#takeEarliest();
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

  #takeEarliest(): Timer {
    const heap = this.#heap;
    const earliest = heap[0]!;
    const last = heap.pop()!;
    let index = 0;
    for (let child = 1; child < heap.length; index = child, child = 2 * index + 1) {
      if (child + 1 < heap.length && isEarlier(heap[child + 1]!, heap[child]!)) child += 1;
      if (!isEarlier(heap[child]!, last)) break;
      heap[index] = heap[child]!;
    }
    if (heap.length > 0) heap[index] = last;
    return earliest;
  }
}
