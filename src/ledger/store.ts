import type { Deadline } from '../runtime/deadline.js';
import type { Failure } from '../runtime/failure.js';

export interface ItemKey {
  pk: string;
  sk: string;
}

export interface Item extends ItemKey {
  /** Different for every write, so that a write can depend on what was read. */
  revision: string;
  /** In milliseconds, and a whole second. A store may go on returning the item long after this. */
  expiresAt: number;
  /** Any JSON object. */
  value: object;
}

export interface ItemPage {
  items: Item[];
  /** Give this as `after` for the next page. */
  next?: string;
}

/** The ledger's port: a key-value store with consistent reads and conditional writes. It throws only `Failure`. */
export interface LedgerStore {
  /** It is in this container's memory, so no other handler sees it. */
  readonly isLocal?: boolean;
  /** Why memory has stood in for the table in this invocation, if it has. */
  readonly outage?: Failure;
  /** Items that do not exist are left out. */
  get(keys: ItemKey[], deadline: Deadline): Promise<Item[]>;
  /** One partition, in the order of `sk`. */
  list(pk: string, after: string | undefined, deadline: Deadline): Promise<ItemPage>;
  /** It is a `conflict` unless the stored revision is `expected`, or the item's own. Undefined expects no item. */
  put(item: Item, expected: string | undefined, deadline: Deadline): Promise<void>;
  /** It is a `conflict` if an item with another revision is stored. */
  delete(key: ItemKey, expected: string, deadline: Deadline): Promise<void>;
}
