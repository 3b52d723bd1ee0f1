export interface Timer {
  at: number;
  order: number;
  action: () => void;
}

const isEarlier = (a: Timer, b: Timer) => a.at < b.at || (a.at === b.at && a.order < b.order);

/**
 * Timers in the order in which they are due, and then in which they were set. Most are a call's latency, and are due
 * before all the thousands that wait. So the earliest is kept out of the heap, and such a timer never has to enter it.
 */
export class TimerQueue {
  #earliest: Timer | undefined;
  readonly #heap: Timer[] = [];
  #added = 0;

  get isEmpty(): boolean {
    return !this.#earliest && this.#heap.length === 0;
  }

  add(at: number, action: () => void): void {
    const timer = { at, order: this.#added++, action };
    const next = this.#earliest ?? this.#heap[0];
    if (next && isEarlier(next, timer)) return this.#push(timer);
    if (this.#earliest) this.#push(this.#earliest);
    this.#earliest = timer;
  }

  takeEarliest(): Timer {
    const timer = this.#earliest ?? this.#pop();
    this.#earliest = undefined;
    return timer;
  }

  #push(timer: Timer): void {
    const heap = this.#heap;
    let index = heap.length;
    for (let parent; index > 0 && isEarlier(timer, heap[(parent = (index - 1) >> 1)]!); index = parent) {
      heap[index] = heap[parent]!;
    }
    heap[index] = timer;
  }

  #pop(): Timer {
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
