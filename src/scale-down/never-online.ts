import QuickLRU from 'quick-lru';
import { phaseOf } from '../fleet/phase.js';
import type { ObservedInstance } from '../fleet/reading.js';

/** Counts instances that never came online, as they end. A new container can count one of the last hour's again. */
export class NeverOnline {
  readonly #counted = new QuickLRU<string, true>({ maxSize: 20_000 });

  count(removed: ObservedInstance[], ended: ObservedInstance[], bootTimeMs: number, now: number): number {
    // An orphan was counted when it was removed.
    const endedOtherwise = ended.filter(({ instance, reading }) => !instance.orphan && !reading.failure);
    const fresh = [...removed, ...endedOtherwise].filter(({ instance }) => !this.#counted.has(instance.id));
    for (const { instance } of fresh) this.#counted.set(instance.id, true);
    return fresh.filter((observed) => phaseOf(observed, bootTimeMs, now) === 'never-online').length;
  }
}
