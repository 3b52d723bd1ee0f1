import { DeleteItemCommand, DynamoDBClient, ScanCommand } from '@aws-sdk/client-dynamodb';
import { DeleteTagsCommand, DescribeInstancesCommand, TerminateInstancesCommand } from '@aws-sdk/client-ec2';
import { ListQueuesCommand, PurgeQueueCommand } from '@aws-sdk/client-sqs';
import { DeleteParameterCommand, paginateGetParametersByPath, PutParameterCommand } from '@aws-sdk/client-ssm';
import { REGION } from './tools.js';

/** Removes what the handlers of the deployment `ci` have made, and leaves what Terraform made. */
export async function clearAccount({ url, ec2, sqs, ssm }) {
  const { Reservations } = await ec2.send(new DescribeInstancesCommand({}));
  for (const { InstanceId, Tags } of Reservations.flatMap(({ Instances }) => Instances)) {
    await ec2.send(new TerminateInstancesCommand({ InstanceIds: [InstanceId] }));
    // moto never forgets an instance, but without its tags it belongs to no pool.
    await ec2.send(new DeleteTagsCommand({ Resources: [InstanceId], Tags }));
  }

  const { QueueUrls } = await sqs.send(new ListQueuesCommand({}));
  for (const QueueUrl of QueueUrls) await sqs.send(new PurgeQueueCommand({ QueueUrl }));

  const names = [];
  for await (const page of paginateGetParametersByPath({ client: ssm }, { Path: '/ci', Recursive: true })) {
    names.push(...page.Parameters.map(({ Name }) => Name));
  }
  for (const Name of names.filter((name) => name.includes('/tokens/')))
    await ssm.send(new DeleteParameterCommand({ Name }));
  await ssm.send(new PutParameterCommand({ Name: '/ci/runner-release', Value: '{}', Type: 'String', Overwrite: true }));

  const dynamoDb = new DynamoDBClient({ endpoint: url, region: REGION });
  const TableName = 'ci-ledger';
  const { Items } = await dynamoDb.send(new ScanCommand({ TableName }));
  for (const { pk, sk } of Items) await dynamoDb.send(new DeleteItemCommand({ TableName, Key: { pk, sk } }));
}
