import QuickLRU from 'quick-lru';
import { isFlagged, startedJobs } from '../fleet/instance.js';
import { TAG } from '../fleet/tags.js';
import type { Sighting } from './reading.js';

/** An instance that registers itself also tags itself with its runner's id. */
const leftNoTrace = ({ instance }: Sighting) => !(TAG.runnerId in instance.tags) && startedJobs(instance).length === 0;

const neverConnected = (sighting: Sighting) =>
  sighting.reading.runners.length > 0
    ? sighting.reading.runners.every((runner) => runner.neverConnected)
    : leftNoTrace(sighting);

/** Counts instances that never came online, as they end. A new container can count one of the last hour's again. */
export class NeverOnline {
  readonly #judged = new QuickLRU<string, true>({ maxSize: 20_000 });

  count(removed: Sighting[], terminated: Sighting[]): number {
    // An orphan was counted when it was removed.
    const ended = terminated.filter(({ instance, reading }) => !isFlagged(instance, TAG.orphan) && !reading.failure);
    const fresh = [...removed, ...ended].filter(({ instance, owner }) => owner && !this.#judged.has(instance.id));
    for (const { instance } of fresh) this.#judged.set(instance.id, true);
    return fresh.filter(neverConnected).length;
  }
}
