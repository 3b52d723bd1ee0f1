import { expect, it } from 'vitest';
import { refusal } from '../support/fake-aws.js';
import { setUp } from './connect.js';

const QUEUE = 'http://127.0.0.1:9/123456789012/builds';

it('sends with a delay, or leaves the delay to the queue', async () => {
  const { aws, queues, within } = await setUp();
  await queues.send(QUEUE, '{"label":"é"}', 300, within());
  await queues.send(QUEUE, '{}', undefined, within());
  expect(aws.calls.map(({ input }) => input)).toEqual([
    { QueueUrl: QUEUE, MessageBody: '{"label":"é"}', DelaySeconds: 300 },
    { QueueUrl: QUEUE, MessageBody: '{}' },
  ]);
});

it('brings messages back in calls of ten', async () => {
  const { aws, queues, within } = await setUp();
  const messages = Array.from({ length: 11 }, (_, index) => ({ receiptHandle: `handle-${index}`, seconds: index }));
  await queues.returnAfter(QUEUE, messages, within());
  const entries = aws.calls.map(({ input }) => input.Entries).sort((a, b) => b.length - a.length);
  expect(entries.map(({ length }) => length)).toEqual([10, 1]);
  expect(entries[1]).toEqual([{ Id: '0', ReceiptHandle: 'handle-10', VisibilityTimeout: 10 }]);
});

it('fails if SQS refuses to bring back one message of a call', async () => {
  const { aws, queues, within } = await setUp();
  aws.fault('ChangeMessageVisibilityBatch', { json: { Failed: [{ Id: '0', Code: 'ReceiptHandleIsInvalid' }] } });
  await expect(queues.returnAfter(QUEUE, [{ receiptHandle: 'old', seconds: 10 }], within())).rejects.toMatchObject({
    code: 'ReceiptHandleIsInvalid',
  });
});

it('adds up visible, in-flight and delayed messages', async () => {
  const { aws, queues, within } = await setUp();
  const counts = {
    ApproximateNumberOfMessages: '1',
    ApproximateNumberOfMessagesNotVisible: '20',
    ApproximateNumberOfMessagesDelayed: '300',
  };
  aws.fault('GetQueueAttributes', ({ input }) => ({
    json: { Attributes: Object.fromEntries(input.AttributeNames.map((name) => [name, counts[name]])) },
  }));
  expect(await queues.depth(QUEUE, within())).toBe(321);
});

it.each([
  [refusal('QueueDoesNotExist'), 'not-found'],
  [refusal('RequestThrottled'), 'rate-limited'],
  [refusal('KmsAccessDenied'), 'denied'],
  [{ json: { MD5OfMessageBody: 'of-another-body' } }, 'unavailable'],
])('takes %j as %s', async (fault, kind) => {
  const { aws, queues, within } = await setUp();
  aws.fault('SendMessage', fault);
  await expect(queues.send(QUEUE, '{}', undefined, within())).rejects.toMatchObject({ kind });
});
