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
