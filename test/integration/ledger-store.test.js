import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { afterAll, beforeAll } from 'vitest';
import { dynamoDbStore } from '../../src/aws/dynamodb.js';
import { ledgerStoreContract, realClock } from '../support/ledger-store-contract.js';
import { createLedgerTable } from '../support/ledger-table.js';
import { startMoto } from './support/moto.js';
import { REGION } from './support/tools.js';

let moto;
let store;

beforeAll(async () => {
  moto = await startMoto();
  // moto serves requests on several threads, and checks a write's condition without a lock. One socket keeps it atomic.
  const requestHandler = { httpAgent: { maxSockets: 1 } };
  const client = new DynamoDBClient({ endpoint: moto.url, region: REGION, maxAttempts: 1, requestHandler });
  await createLedgerTable(client, 'ledger');
  store = dynamoDbStore(client, realClock, 'ledger');
});
afterAll(() => moto?.stop());

ledgerStoreContract(() => store);
