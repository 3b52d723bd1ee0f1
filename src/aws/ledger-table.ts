// Describes the ledger's table for `runnerctl doctor`.
import { DescribeTableCommand, DescribeTimeToLiveCommand, DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { callAws, clientFor, type AwsSession } from './session.js';

/** The table's keys with their DynamoDB types, such as `pk (S)`. The partition key is first. */
export async function tableKeys(session: AwsSession, TableName: string): Promise<string[]> {
  const { Table } = await callAws('DescribeTable', (options) =>
    clientFor(session, DynamoDBClient).send(new DescribeTableCommand({ TableName }), options),
  );
  return ['HASH', 'RANGE'].flatMap((keyType) => {
    const name = Table?.KeySchema?.find(({ KeyType }) => KeyType === keyType)?.AttributeName;
    const type = Table?.AttributeDefinitions?.find(({ AttributeName }) => AttributeName === name)?.AttributeType;
    return name ? `${name} (${type})` : [];
  });
}

/** The attribute by which items expire, or undefined if they never do. */
export async function expiryAttribute(session: AwsSession, TableName: string): Promise<string | undefined> {
  const { TimeToLiveDescription: ttl } = await callAws('DescribeTimeToLive', (options) =>
    clientFor(session, DynamoDBClient).send(new DescribeTimeToLiveCommand({ TableName }), options),
  );
  return ttl?.TimeToLiveStatus === 'ENABLED' || ttl?.TimeToLiveStatus === 'ENABLING' ? ttl.AttributeName : undefined;
}
