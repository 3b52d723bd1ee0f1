import { GetQueueAttributesCommand, SendMessageCommand, type SQSClient } from '@aws-sdk/client-sqs';
import type { QueuePort } from '../fleet/ports.js';
import type { Clock } from '../runtime/clock.js';
import { awsCaller } from './call.js';

const DEPTH_ATTRIBUTES = [
  'ApproximateNumberOfMessages',
  'ApproximateNumberOfMessagesNotVisible',
  'ApproximateNumberOfMessagesDelayed',
] as const;

export function sqsQueues(client: SQSClient, clock: Clock): QueuePort {
  const call = awsCaller(clock);
  return {
    async send(QueueUrl, MessageBody, DelaySeconds, deadline) {
      const command = new SendMessageCommand({ QueueUrl, MessageBody, DelaySeconds });
      await call('SendMessage', deadline, (options) => client.send(command, options));
    },

    async depth(QueueUrl, deadline) {
      const command = new GetQueueAttributesCommand({ QueueUrl, AttributeNames: [...DEPTH_ATTRIBUTES] });
      const { Attributes = {} } = await call('GetQueueAttributes', deadline, (options) =>
        client.send(command, options),
      );
      return DEPTH_ATTRIBUTES.reduce((sum, name) => sum + Number(Attributes[name] ?? 0), 0);
    },
  };
}
