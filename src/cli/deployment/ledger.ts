import { Ledger } from '../../ledger/ledger.js';
import { connectLedgerTable, defaultDynamoDbClient } from '../../wiring/ledger-table.js';
import { SILENT_RUNTIME, type Deployment } from './deployment.js';

/** Undefined if the deployment has no table. Unlike the handlers' ledger, this one throws when the table fails. */
export async function openLedger(deployment: Deployment): Promise<Ledger | undefined> {
  const { ledgerTable } = deployment;
  if (!ledgerTable) return undefined;
  const store = await connectLedgerTable(
    await defaultDynamoDbClient(await deployment.session()),
    ledgerTable,
    SILENT_RUNTIME,
  );
  return store && new Ledger(store, SILENT_RUNTIME);
}
