import type { Item, ItemKey, ItemPage, LedgerStore } from '../../ledger/store.js';
import { Failure } from '../../runtime/failure.js';
import type { Connection } from './network.js';

const KB = 1024;
const WRITE_UNIT_BYTES = KB;
const READ_UNIT_BYTES = 4 * KB;
const PAGE_BYTES = 1024 * KB;
const LARGEST_ITEM_BYTES = 400 * KB;
/** The names of an item's attributes, its format version and its time to live. */
const ENVELOPE_BYTES = 42;

interface Stored {
  item: Item;
  bytes: number;
}

/** The ledger's table. It counts the units that DynamoDB would charge for consistent reads and conditional writes. */
export class Table {
  readonly units = { read: 0, write: 0 };
  readonly #partitions = new Map<string, Map<string, Stored>>();

  /** Each key is charged by itself, even if it has no item. */
  get(keys: ItemKey[]): Item[] {
    const items: Item[] = [];
    for (const key of keys) {
      const stored = this.#find(key);
      this.units.read += unitsFor(stored?.bytes ?? 0, READ_UNIT_BYTES);
      if (stored) items.push(stored.item);
    }
    return items;
  }

  /** A page is charged by its whole size. */
  list(pk: string, after = ''): ItemPage {
    const partition = this.#partitions.get(pk) ?? new Map<string, Stored>();
    const keys = [...partition.keys()].filter((sk) => sk > after).sort();
    const items: Item[] = [];
    let bytes = 0;
    for (const sk of keys) {
      if (bytes >= PAGE_BYTES) break;
      const stored = partition.get(sk)!;
      items.push(stored.item);
      bytes += stored.bytes;
    }
    this.units.read += unitsFor(bytes, READ_UNIT_BYTES);
    return items.length < keys.length ? { items, next: items.at(-1)!.sk } : { items };
  }

  /** A write is charged by the larger of the old item and the new, even if its condition fails. */
  put(item: Item, expected: string | undefined): void {
    const bytes = ENVELOPE_BYTES + item.pk.length + item.sk.length + item.revision.length + bytesOf(item.value);
    if (bytes > LARGEST_ITEM_BYTES) throw new Failure('rejected', `${item.pk} ${item.sk} is larger than 400 KB`);
    const stored = this.#find(item);
    this.units.write += unitsFor(Math.max(bytes, stored?.bytes ?? 0), WRITE_UNIT_BYTES);
    const revision = stored?.item.revision;
    if (revision !== expected && revision !== item.revision) throw conflict(item);
    if (!this.#partitions.has(item.pk)) this.#partitions.set(item.pk, new Map());
    this.#partitions.get(item.pk)!.set(item.sk, { item, bytes });
  }

  delete(key: ItemKey, expected: string): void {
    const stored = this.#find(key);
    this.units.write += unitsFor(stored?.bytes ?? 0, WRITE_UNIT_BYTES);
    if (stored && stored.item.revision !== expected) throw conflict(key);
    this.#partitions.get(key.pk)?.delete(key.sk);
  }

  #find({ pk, sk }: ItemKey): Stored | undefined {
    return this.#partitions.get(pk)?.get(sk);
  }
}

const conflict = ({ pk, sk }: ItemKey) => new Failure('conflict', `${pk} ${sk} has changed`);
const unitsFor = (bytes: number, unitBytes: number) => Math.max(1, Math.ceil(bytes / unitBytes));

/** DynamoDB's size of a value. Text is taken to be ASCII, and a number to have no zeros at its end. */
function bytesOf(value: unknown): number {
  if (typeof value === 'string') return value.length;
  if (typeof value === 'number') return 2 + Math.floor(Math.log10(Math.abs(value) + 1) / 2);
  if (typeof value !== 'object' || value === null) return 1;
  let bytes = 3;
  if (Array.isArray(value)) for (const item of value) bytes += 1 + bytesOf(item);
  else for (const key in value) bytes += 1 + key.length + bytesOf(value[key as keyof object]);
  return bytes;
}

/** One container's view of the table, with the latency, failures and crashes of any other service. */
export function ledgerTable(table: Table, connection: Connection): LedgerStore {
  return {
    get: (keys, deadline) => connection.call('dynamodb', 'BatchGetItem', deadline, () => table.get(keys)),
    list: (pk, after, deadline) => connection.call('dynamodb', 'Query', deadline, () => table.list(pk, after)),
    put: (item, expected, deadline) =>
      connection.call('dynamodb', 'PutItem', deadline, () => table.put(item, expected)),
    delete: (key, expected, deadline) =>
      connection.call('dynamodb', 'DeleteItem', deadline, () => table.delete(key, expected)),
  };
}
