// Describes a queue that is known by its ARN. Only the command line uses this.
import { GetQueueAttributesCommand, GetQueueUrlCommand, SQSClient } from '@aws-sdk/client-sqs';
import * as v from 'valibot';
import { SECOND_MS } from '../runtime/clock.js';
import { callAws, clientFor, type AwsSession } from './session.js';

export interface Queue {
  name: string;
  arn: string;
  url: string;
}

/** Without this option, the host in a queue's URL would override a configured endpoint. */
class QueueClient extends SQSClient {
  constructor(config: AwsSession & { maxAttempts: number }) {
    super({ ...config, useQueueUrlAsEndpoint: false });
  }
}

const redrivePolicy = v.pipe(v.string(), v.parseJson(), v.object({ deadLetterTargetArn: v.string() }));

export async function queueWithArn(session: AwsSession, arn: string): Promise<Queue> {
  const [account, name = ''] = arn.split(':').slice(4);
  const command = new GetQueueUrlCommand({ QueueName: name, QueueOwnerAWSAccountId: account });
  const { QueueUrl } = await callAws('GetQueueUrl', (options) =>
    clientFor(session, QueueClient).send(command, options),
  );
  return { name, arn, url: QueueUrl! };
}

export async function deadLetterQueueOf(session: AwsSession, { url }: Queue): Promise<Queue | undefined> {
  const command = new GetQueueAttributesCommand({ QueueUrl: url, AttributeNames: ['RedrivePolicy'] });
  const { Attributes } = await callAws('GetQueueAttributes', (options) =>
    clientFor(session, QueueClient).send(command, options),
  );
  const policy = v.safeParse(redrivePolicy, Attributes?.RedrivePolicy);
  return policy.success ? queueWithArn(session, policy.output.deadLetterTargetArn) : undefined;
}

/** How long the queue keeps a message that nobody takes. */
export async function retentionMsOf(session: AwsSession, { url }: Queue): Promise<number> {
  const command = new GetQueueAttributesCommand({ QueueUrl: url, AttributeNames: ['MessageRetentionPeriod'] });
  const { Attributes } = await callAws('GetQueueAttributes', (options) =>
    clientFor(session, QueueClient).send(command, options),
  );
  return Number(Attributes?.MessageRetentionPeriod) * SECOND_MS;
}
