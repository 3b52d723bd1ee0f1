import type { DispatchMessage } from '../fleet/dispatch.js';
import type { Services } from '../fleet/ports.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, type Failure } from '../runtime/failure.js';
import { toIsoTime } from '../runtime/iso-time.js';
import type { ScaleUpSettings } from '../settings/handlers.js';
import type { Candidate } from './batch.js';

const LONGEST_DELAY_SECONDS = 900;

/** The retry message that follows a launch, if one is due. It carries the job's count of launches, which only this raises. */
function followUpFor(
  { message, messageId, launches, firstSeenAt }: Candidate,
  retry: ScaleUpSettings['jobRetry'],
): { message: DispatchMessage; delaySeconds: number } | undefined {
  const retryCounter = (message.retryCounter ?? -1) + 1;
  // The reconciler follows up its own dispatches.
  if (!retry.enable || retryCounter >= retry.maxAttempts || message.reconcileAttempt !== undefined) return undefined;
  return {
    message: { ...message, messageId, retryCounter, launches: launches + 1, firstSeenAt: toIsoTime(firstSeenAt) },
    delaySeconds: Math.min(LONGEST_DELAY_SECONDS, Math.ceil(retry.delayInSeconds * retry.delayBackoff ** retryCounter)),
  };
}

/** Returns whether there was one to send, or the failure to send it. */
export async function sendRetryMessage(
  { queues }: Services<'queues'>,
  { jobRetry }: ScaleUpSettings,
  candidate: Candidate,
  deadline: Deadline,
): Promise<boolean | Failure> {
  const followUp = followUpFor(candidate, jobRetry);
  if (!followUp) return false;
  const sent = await attempt(
    queues.send(jobRetry.queueUrl!, JSON.stringify(followUp.message), followUp.delaySeconds, deadline),
  );
  return failed(sent) ? sent : true;
}
