// What invokes a deployment's functions. It is read on demand, because most commands need only a part of it.
import { listQueueMappings, type QueueMapping } from '../../aws/lambda.js';
import { deadLetterQueueOf, queueWithArn, type Queue } from '../../aws/queue-details.js';
import { listSchedules, type Schedule } from '../../aws/schedules.js';
import type { AwsSession } from '../../aws/session.js';
import { mapConcurrently } from '../../runtime/collections.js';
import type { ConfiguredHandler } from './deployment.js';

export interface ConsumedQueue extends Queue {
  mapping: QueueMapping;
  deadLetters: Queue | undefined;
}

/**
 * The queues that feed a handler: the build queue for `scaleUpHandler`, and the retry queue for `jobRetryCheck`.
 * Returns undefined for local settings, which name no function.
 */
export async function queuesOf(
  { source: { deployed } }: ConfiguredHandler,
  session: AwsSession,
): Promise<ConsumedQueue[] | undefined> {
  if (!deployed) return undefined;
  return mapConcurrently(await listQueueMappings(session, deployed.name), async (mapping) => {
    const queue = await queueWithArn(session, mapping.queueArn);
    return { ...queue, mapping, deadLetters: await deadLetterQueueOf(session, queue) };
  });
}

/** The schedules that invoke a handler, also those that are off. Returns undefined for local settings. */
export async function schedulesOf(
  { source: { deployed } }: ConfiguredHandler,
  session: AwsSession,
): Promise<Schedule[] | undefined> {
  return deployed && listSchedules(session, deployed.arn);
}
