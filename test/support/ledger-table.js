import { CreateTableCommand, waitUntilTableExists } from '@aws-sdk/client-dynamodb';

export async function createLedgerTable(client, TableName) {
  const table = {
    TableName,
    BillingMode: 'PAY_PER_REQUEST',
    AttributeDefinitions: ['pk', 'sk'].map((AttributeName) => ({ AttributeName, AttributeType: 'S' })),
    KeySchema: [
      { AttributeName: 'pk', KeyType: 'HASH' },
      { AttributeName: 'sk', KeyType: 'RANGE' },
    ],
  };
  await client.send(new CreateTableCommand(table));
  await waitUntilTableExists({ client, minDelay: 1, maxWaitTime: 30 }, { TableName });
}
