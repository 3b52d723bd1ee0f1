import QuickLRU from 'quick-lru';
import { dispatchKey, type DispatchMessage } from '../fleet/dispatch.js';
import type { Services } from '../fleet/ports.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, type Failure } from '../runtime/failure.js';
import { toIsoTime } from '../runtime/iso-time.js';
import type { ScaleUpSettings } from '../settings/handlers.js';
import type { Candidate } from './batch.js';

const LONGEST_DELAY_SECONDS = 900;

/** The retry message that follows a launch. Nothing else raises the count, and no clock lowers it. */
function followUpFor(
  { message, messageId, launches, firstSeenAt }: Candidate,
  retry: ScaleUpSettings['jobRetry'],
): { message: DispatchMessage; delaySeconds: number } | undefined {
  const retryCounter = (message.retryCounter ?? -1) + 1;
  // The reconciler follows up its own dispatches, from an allowance of its own.
  if (!retry.enable || retryCounter >= retry.maxAttempts || message.reconcileAttempt !== undefined) return undefined;
  return {
    message: { ...message, messageId, retryCounter, launches: launches + 1, firstSeenAt: toIsoTime(firstSeenAt) },
    delaySeconds: Math.min(LONGEST_DELAY_SECONDS, Math.ceil(retry.delayInSeconds * retry.delayBackoff ** retryCounter)),
  };
}

/** The function that it returns sends a launch's follow-up, once as far as this container knows. */
export function createFollowUp(
  { queues }: Services<'queues'>,
  { jobRetry }: ScaleUpSettings,
): (candidate: Candidate, instanceId: string, deadline: Deadline) => Promise<Failure | undefined> {
  const sent = new QuickLRU<string, true>({ maxSize: 5000 });
  return async (candidate, instanceId, deadline) => {
    const followUp = followUpFor(candidate, jobRetry);
    const key = `${dispatchKey(candidate.message)} ${instanceId}`;
    if (!followUp || sent.has(key)) return undefined;
    const result = await attempt(
      queues.send(jobRetry.queueUrl!, JSON.stringify(followUp.message), followUp.delaySeconds, deadline),
    );
    if (failed(result)) return result;
    sent.set(key, true);
    return undefined;
  };
}
