import QuickLRU from 'quick-lru';

/** A warm container's backup for the tags: EC2 can refuse to clear one, or go on showing one that was cleared. */
export class BrokenSpans {
  readonly #byInstance = new QuickLRU<string, number>({ maxSize: 20_000 });
  #allBrokenAt = -Infinity;

  break(instanceId: string, now: number): void {
    this.#byInstance.set(instanceId, now);
  }

  /** For a sweep that could not list the fleet, and so had no tags to clear. */
  breakAll(now: number): void {
    this.#allBrokenAt = now;
  }

  brokenAt(instanceId: string): number {
    return Math.max(this.#allBrokenAt, this.#byInstance.peek(instanceId) ?? -Infinity);
  }
}
