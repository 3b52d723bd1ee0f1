import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import {
  BatchGetCommand,
  DeleteCommand,
  DynamoDBDocumentClient,
  PutCommand,
  QueryCommand,
} from '@aws-sdk/lib-dynamodb';
import * as v from 'valibot';
import type { Item, LedgerStore } from '../ledger/store.js';
import { SECOND_MS, type Clock } from '../runtime/clock.js';
import { failed, Failure } from '../runtime/failure.js';
import { awsCaller } from './call.js';

export { DynamoDBClient };

const FORMAT_VERSION = 1;
const UNPROCESSED_PAUSE_MS = 50;

const itemSchema = v.object({
  pk: v.string(),
  sk: v.string(),
  version: v.literal(FORMAT_VERSION),
  revision: v.string(),
  expiresAt: v.number(),
  record: v.looseObject({}),
});

/** An item from a later release fails the read, so that this release neither misreads nor overwrites it. */
function toItem(stored: Record<string, unknown>): Item {
  const parsed = v.safeParse(itemSchema, stored);
  if (!parsed.success) {
    throw new Failure(
      'rejected',
      `the ledger's item ${String(stored.pk)} ${String(stored.sk)} is not in format ${FORMAT_VERSION}`,
    );
  }
  const { pk, sk, revision, expiresAt, record } = parsed.output;
  return { pk, sk, revision, expiresAt: expiresAt * SECOND_MS, value: record };
}

function asConflict(error: unknown): never {
  const isConflict = failed(error) && error.code === 'ConditionalCheckFailedException';
  throw isConflict ? new Failure('conflict', error.message, error) : error;
}

export function dynamoDbStore(client: DynamoDBClient, clock: Clock, TableName: string): LedgerStore {
  const documents = DynamoDBDocumentClient.from(client);
  const call = awsCaller(clock);

  return {
    async get(keys, deadline) {
      const items: Item[] = [];
      for (let Keys: Record<string, unknown>[] = keys.map(({ pk, sk }) => ({ pk, sk })); Keys.length > 0;) {
        const command = () => new BatchGetCommand({ RequestItems: { [TableName]: { Keys, ConsistentRead: true } } });
        const answer = await call('BatchGetItem', deadline, (options) => documents.send(command(), options));
        // The one table asked for is the only key, which also holds when it was named by its ARN.
        items.push(
          ...Object.values(answer.Responses ?? {})
            .flat()
            .map(toItem),
        );
        Keys = Object.values(answer.UnprocessedKeys ?? {})[0]?.Keys ?? [];
        if (Keys.length > 0) await clock.sleep(UNPROCESSED_PAUSE_MS);
      }
      return items;
    },

    async list(pk, after, deadline) {
      const input = {
        TableName,
        ConsistentRead: true,
        KeyConditionExpression: 'pk = :pk',
        ExpressionAttributeValues: { ':pk': pk },
        ExclusiveStartKey: after === undefined ? undefined : { pk, sk: after },
      };
      const page = await call('Query', deadline, (options) => documents.send(new QueryCommand(input), options));
      return { items: (page.Items ?? []).map(toItem), next: page.LastEvaluatedKey?.sk as string | undefined };
    },

    async put({ pk, sk, revision, expiresAt, value }, expected, deadline) {
      const input = {
        TableName,
        Item: { pk, sk, version: FORMAT_VERSION, revision, expiresAt: expiresAt / SECOND_MS, record: value },
        // Accepting its own revision lets a retry succeed after a write whose reply was lost.
        ConditionExpression: `${expected === undefined ? 'attribute_not_exists(pk)' : 'revision = :expected'} OR revision = :own`,
        ExpressionAttributeValues: { ':own': revision, ...(expected !== undefined && { ':expected': expected }) },
      };
      await call('PutItem', deadline, (options) => documents.send(new PutCommand(input), options)).catch(asConflict);
    },

    async delete({ pk, sk }, expected, deadline) {
      const input = {
        TableName,
        Key: { pk, sk },
        ConditionExpression: 'attribute_not_exists(pk) OR revision = :expected',
        ExpressionAttributeValues: { ':expected': expected },
      };
      await call('DeleteItem', deadline, (options) => documents.send(new DeleteCommand(input), options)).catch(
        asConflict,
      );
    },
  };
}
