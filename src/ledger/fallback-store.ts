import { MINUTE_MS, SECOND_MS, type Clock } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, type Failure } from '../runtime/failure.js';
import { retry, type RetryPolicy } from '../runtime/retry.js';
import { MemoryStore } from './memory-store.js';
import type { Item, ItemKey, ItemPage, LedgerStore } from './store.js';

const LONGEST_CALL_MS = 5 * SECOND_MS;
const UNTIL_NOT_THROTTLED: RetryPolicy = { attempts: Infinity, when: ({ kind }) => kind === 'rate-limited' };
/** A table that has throttled every try for this long is as good as out of reach, and jobs must not wait for it. */
const LONGEST_THROTTLE_MS = 2 * MINUTE_MS;
/** After a failure an invocation leaves the table alone for this long, so that an outage does not slow every step. */
const REST_MS = 20 * SECOND_MS;

/** Claims on standbys and the record of a pool's images never fall back to memory, where no other container could see them. */
const needsTable = ({ pk }: ItemKey) => pk === 'standbys' || pk === 'images';
/** What limits launches. Memory keeps the last that was seen of each, so that a pause and the maximum outlast the table. */
const LIMITS = new Set(['pool', 'slots', 'turns', 'breaker']);

/**
 * The table while it answers, and the container's memory while it does not. A handler then works as with no table.
 * A throttle is not an outage, because other containers are still using the table. So it is waited out, and if that takes
 * too long, reads come from memory and writes fail.
 */
export class FallbackStore implements LedgerStore {
  readonly #table: LedgerStore;
  readonly #memory = new MemoryStore();
  readonly #clock: Clock;
  #trouble: { failure: Failure; until: number } | undefined;
  #throttledSince: number | undefined;

  constructor(table: LedgerStore, clock: Clock) {
    this.#table = table;
    this.#clock = clock;
  }

  get outage(): Failure | undefined {
    return this.#trouble?.failure;
  }

  get isLocal(): boolean {
    return this.#trouble !== undefined;
  }

  /** Returns why memory stood in for the table, if it did. The next invocation tries the table again at once. */
  endInvocation(): Failure | undefined {
    const { outage } = this;
    this.#trouble = undefined;
    if (outage?.kind !== 'rate-limited') this.#throttledSince = undefined;
    return outage;
  }

  async get(keys: ItemKey[], deadline: Deadline): Promise<Item[]> {
    const items = await this.#tryTable(deadline, (by) => this.#table.get(keys, by));
    if (!failed(items)) {
      for (const item of items) if (LIMITS.has(item.pk)) this.#memory.set(item);
      return items;
    }
    if (keys.some(needsTable)) throw items;
    return this.#memory.get(keys);
  }

  async list(pk: string, after: string | undefined, deadline: Deadline): Promise<ItemPage> {
    const page = await this.#tryTable(deadline, (by) => this.#table.list(pk, after, by));
    return failed(page) ? this.#memory.list(pk, after) : page;
  }

  async put(item: Item, expected: string | undefined, deadline: Deadline): Promise<void> {
    const result = await this.#tryTable(deadline, (by) => this.#table.put(item, expected, by));
    if (failed(result)) return this.#memoryInPlaceOf(result, item).put(item, expected);
    if (LIMITS.has(item.pk)) this.#memory.set(item);
  }

  async delete(key: ItemKey, expected: string, deadline: Deadline): Promise<void> {
    const result = await this.#tryTable(deadline, (by) => this.#table.delete(key, expected, by));
    if (failed(result)) await this.#memoryInPlaceOf(result, key).delete(key, expected);
  }

  /** Throws the failure if the write must not go to memory. */
  #memoryInPlaceOf(failure: Failure, key: ItemKey): MemoryStore {
    const isThrottle =
      failure.kind === 'rate-limited' && this.#clock.now() - this.#throttledSince! < LONGEST_THROTTLE_MS;
    if (isThrottle || needsTable(key)) throw failure;
    return this.#memory;
  }

  async #tryTable<T>(deadline: Deadline, call: (deadline: Deadline) => Promise<T>): Promise<T | Failure> {
    if (this.#trouble && this.#trouble.until > this.#clock.now()) return this.#trouble.failure;
    const by = deadline.atMost(LONGEST_CALL_MS);
    const result = await attempt(retry(this.#clock, by, UNTIL_NOT_THROTTLED, () => call(by)));
    if (!failed(result)) return result;
    if (result.kind === 'conflict') throw result;
    const now = this.#clock.now();
    if (result.kind === 'rate-limited') this.#throttledSince ??= now;
    // Running out of time says nothing against the table.
    this.#trouble = { failure: result, until: now + (deadline.isAlmostOver ? 0 : REST_MS) };
    return result;
  }
}
