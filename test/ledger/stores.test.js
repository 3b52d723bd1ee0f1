import { once } from 'node:events';
import { DynamoDBClient, GetItemCommand, PutItemCommand } from '@aws-sdk/client-dynamodb';
import dynalite from 'dynalite';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { dynamoDbStore } from '../../src/aws/dynamodb.js';
import { MemoryStore } from '../../src/ledger/memory-store.js';
import { deadline, ledgerStoreContract, realClock } from '../support/ledger-store-contract.js';
import { createLedgerTable } from '../support/ledger-table.js';

describe('in memory', () => {
  const store = new MemoryStore();
  ledgerStoreContract(() => store);

  test('a full partition forgets the item that was written longest ago', async () => {
    const small = new MemoryStore(2);
    for (const sk of 'abac') await small.put({ pk: 'job', sk, revision: sk }, undefined);
    expect((await small.list('job')).items.map(({ sk }) => sk)).toEqual(['a', 'c']);
  });
});

describe('on DynamoDB, as dynalite has it', () => {
  const server = dynalite({ createTableMs: 0 });
  let client;
  let store;
  beforeAll(async () => {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    client = new DynamoDBClient({ endpoint: `http://127.0.0.1:${server.address().port}`, maxAttempts: 1 });
    await createLedgerTable(client, 'ledger');
    store = dynamoDbStore(client, realClock, 'ledger');
  });
  afterAll(() => {
    client.destroy();
    server.close();
  });

  ledgerStoreContract(() => store);

  const Key = { pk: { S: 'format' }, sk: { S: '1' } };

  test('an item is stored in format 1', async () => {
    const item = { pk: 'format', sk: '1', revision: 'r1', expiresAt: 1_900_000_000_000, value: { left: 3 } };
    await store.put(item, undefined, deadline());
    expect((await client.send(new GetItemCommand({ TableName: 'ledger', Key }))).Item).toEqual({
      ...Key,
      version: { N: '1' },
      revision: { S: 'r1' },
      expiresAt: { N: '1900000000' },
      record: { M: { left: { N: '3' } } },
    });
  });

  test('an item in a later format is not read', async () => {
    await client.send(
      new PutItemCommand({ TableName: 'ledger', Item: { ...Key, sk: { S: '2' }, version: { N: '2' } } }),
    );
    await expect(store.get([{ pk: 'format', sk: '2' }], deadline())).rejects.toThrow('is not in format 1');
  });

  test('a table that does not exist is a failure, and not an empty ledger', async () => {
    const missing = dynamoDbStore(client, realClock, 'missing');
    await expect(missing.list('job', undefined, deadline())).rejects.toMatchObject({ name: 'Failure' });
  });
});
