import {
  ChangeMessageVisibilityBatchCommand,
  GetQueueAttributesCommand,
  SendMessageCommand,
  type SQSClient,
} from '@aws-sdk/client-sqs';
import type { QueuePort } from '../fleet/ports.js';
import type { Clock } from '../runtime/clock.js';
import { chunk } from '../runtime/collections.js';
import { Failure } from '../runtime/failure.js';
import { awsCaller } from './call.js';

const MAX_MESSAGES_PER_CALL = 10;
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

    async returnAfter(QueueUrl, messages, deadline) {
      const answers = await Promise.all(
        chunk(messages, MAX_MESSAGES_PER_CALL).map((some) => {
          const Entries = some.map(({ receiptHandle, seconds }, index) => ({
            Id: String(index),
            ReceiptHandle: receiptHandle,
            VisibilityTimeout: seconds,
          }));
          const command = new ChangeMessageVisibilityBatchCommand({ QueueUrl, Entries });
          return call('ChangeMessageVisibilityBatch', deadline, (options) => client.send(command, options));
        }),
      );
      // SQS reports an entry's failure within a successful answer.
      const [refused] = answers.flatMap(({ Failed = [] }) => Failed);
      if (refused)
        throw new Failure('rejected', `ChangeMessageVisibilityBatch: ${refused.Code}`, { code: refused.Code });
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
