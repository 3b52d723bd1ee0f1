import type { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import type { LedgerStore } from '../ledger/store.js';
import type { Runtime } from '../runtime/runtime.js';

// The DynamoDB SDK is imported only when there is a table, so a deployment without one does not pay for loading it.

export async function defaultDynamoDbClient(aws: { region?: string; profile?: string } = {}): Promise<DynamoDBClient> {
  const { DynamoDBClient } = await import('../aws/dynamodb.js');
  return new DynamoDBClient({ ...aws, maxAttempts: 1 });
}

/** Undefined if there is no table, or no client with which to reach it. */
export async function connectLedgerTable(
  client: DynamoDBClient | undefined,
  tableName: string | undefined,
  { clock, log }: Runtime,
): Promise<LedgerStore | undefined> {
  if (!tableName) return undefined;
  if (client) return (await import('../aws/dynamodb.js')).dynamoDbStore(client, clock, tableName);
  log.warn('LEDGER_TABLE is set, but createControlPlane was given no dynamodb client, so the ledger is in memory', {});
  return undefined;
}
