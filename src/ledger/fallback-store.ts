import { SECOND_MS, type Clock } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, type Failure } from '../runtime/failure.js';
import { MemoryStore } from './memory-store.js';
import type { Item, ItemKey, ItemPage, LedgerStore } from './store.js';

const LONGEST_CALL_MS = 2 * SECOND_MS;
/** After a failure an invocation leaves the table alone for this long, so that an outage does not slow every step. */
const REST_MS = 20 * SECOND_MS;

/** Claims on standbys never fall back to memory, where no other container could see them. */
const needsTable = ({ pk }: ItemKey) => pk === 'standbys';

/** The table while it answers, and the container's memory while it does not. A handler then works as with no table. */
export class FallbackStore implements LedgerStore {
  readonly #table: LedgerStore;
  readonly #memory = new MemoryStore();
  readonly #clock: Clock;
  #outage: { failure: Failure; until: number } | undefined;

  constructor(table: LedgerStore, clock: Clock) {
    this.#table = table;
    this.#clock = clock;
  }

  /** Returns why memory stood in for the table, if it did. The next invocation tries the table again at once. */
  endInvocation(): Failure | undefined {
    const failure = this.#outage?.failure;
    this.#outage = undefined;
    return failure;
  }

  get(keys: ItemKey[], deadline: Deadline): Promise<Item[]> {
    return this.#call(deadline, (store, by) => store.get(keys, by), keys.some(needsTable));
  }

  list(pk: string, after: string | undefined, deadline: Deadline): Promise<ItemPage> {
    return this.#call(deadline, (store, by) => store.list(pk, after, by));
  }

  async put(item: Item, expected: string | undefined, deadline: Deadline): Promise<void> {
    await this.#call(deadline, (store, by) => store.put(item, expected, by), needsTable(item));
    // If the table fails next, this container must still count the slots and turns that it has just taken.
    if (item.pk === 'pool' || item.pk === 'turns') this.#memory.set(item);
  }

  delete(key: ItemKey, expected: string, deadline: Deadline): Promise<void> {
    return this.#call(deadline, (store, by) => store.delete(key, expected, by));
  }

  async #call<T>(
    deadline: Deadline,
    call: (store: LedgerStore, deadline: Deadline) => Promise<T>,
    tableOnly = false,
  ): Promise<T> {
    if (!this.#outage || this.#outage.until <= this.#clock.now()) {
      const result = await attempt(call(this.#table, deadline.atMost(LONGEST_CALL_MS)));
      if (!failed(result)) return result;
      if (result.kind === 'conflict') throw result;
      // Running out of time says nothing against the table.
      this.#outage = { failure: result, until: this.#clock.now() + (deadline.isAlmostOver ? 0 : REST_MS) };
    }
    if (tableOnly) throw this.#outage.failure;
    return call(this.#memory, deadline);
  }
}
