import type { MemoryStore } from '../../ledger/memory-store.js';
import type { LedgerStore } from '../../ledger/store.js';
import type { Deadline } from '../../runtime/deadline.js';
import { attempt, failed } from '../../runtime/failure.js';
import type { Connection } from './network.js';

/** One container's view of the ledger's table, with the latency, failures and crashes of any other service. */
export function ledgerTable(table: MemoryStore, connection: Connection): LedgerStore {
  async function call<T>(name: string, deadline: Deadline, effect: () => Promise<T>): Promise<T> {
    // A conflict is carried as a value, because its reply can be lost like any other.
    const result = await connection.call('dynamodb', name, deadline, () => attempt(effect()));
    if (failed(result)) throw result;
    return result;
  }
  return {
    get: (keys, deadline) => call('BatchGetItem', deadline, () => table.get(keys)),
    list: (pk, after, deadline) => call('Query', deadline, () => table.list(pk, after)),
    put: (item, expected, deadline) => call('PutItem', deadline, () => table.put(item, expected)),
    delete: (key, expected, deadline) => call('DeleteItem', deadline, () => table.delete(key, expected)),
  };
}
