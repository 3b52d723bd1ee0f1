import { Failure } from '../runtime/failure.js';
import type { Item, ItemKey, ItemPage, LedgerStore } from './store.js';

const ITEMS_PER_PARTITION = 20_000;

/** A store that lasts as long as its container. When a partition is full, the item written longest ago is forgotten. */
export class MemoryStore implements LedgerStore {
  readonly isLocal = true;
  readonly #partitions = new Map<string, Map<string, Item>>();
  readonly #capacity: number;

  constructor(itemsPerPartition = ITEMS_PER_PARTITION) {
    this.#capacity = itemsPerPartition;
  }

  async get(keys: ItemKey[]): Promise<Item[]> {
    return keys.map(({ pk, sk }) => this.#partitions.get(pk)?.get(sk)).filter((item) => item !== undefined);
  }

  async list(pk: string, after = ''): Promise<ItemPage> {
    const items = [...(this.#partitions.get(pk)?.values() ?? [])].filter(({ sk }) => sk > after);
    return { items: items.sort((a, b) => (a.sk < b.sk ? -1 : 1)) };
  }

  async put(item: Item, expected: string | undefined): Promise<void> {
    const stored = this.#partitions.get(item.pk)?.get(item.sk)?.revision;
    if (stored !== expected && stored !== item.revision) throw conflict(item);
    this.set(item);
  }

  /** Writes with no condition. */
  set(item: Item): void {
    const partition = this.#partitions.get(item.pk) ?? new Map<string, Item>();
    partition.delete(item.sk);
    this.#partitions.set(item.pk, partition.set(item.sk, item));
    if (partition.size > this.#capacity) partition.delete(partition.keys().next().value!);
  }

  async delete(key: ItemKey, expected: string): Promise<void> {
    const partition = this.#partitions.get(key.pk);
    if ((partition?.get(key.sk)?.revision ?? expected) !== expected) throw conflict(key);
    partition?.delete(key.sk);
  }
}

const conflict = ({ pk, sk }: ItemKey) => new Failure('conflict', `${pk} ${sk} has changed`);
