// An instance with an agent is not removed from outside. It is asked to end itself, because only it can know that its
// runner holds no job.
import { lastStartOf, type Instance } from '../fleet/instance.js';
import { LONGEST_JOB_MS } from '../fleet/job.js';
import { mayStillRetire, requestState } from '../fleet/retirement.js';
import { startOfSpan } from '../idle-confirmation/window.js';
import { categoryOf, isRemoval, type InstanceDecision } from './decision.js';

export const isRequest = ({ reason }: InstanceDecision): boolean => reason === 'retirement-requested';

export const isRetiring = (decision: InstanceDecision): boolean =>
  isRequest(decision) || decision.reason === 'retirement-pending';

/** It has got out of a request to retire, by refusing it or by taking back its agent's tag. */
export const isRefusal = ({ reason }: InstanceDecision): boolean =>
  reason === 'retirement-refused' || reason === 'retirement-withdrawn';

/** When its present series of refusals began. A job's start ends a series. */
export const refusingSince = (instance: Instance, now: number): number | undefined =>
  startOfSpan({ tag: instance.refusingMark, brokenAt: lastStartOf(instance, now), now });

export const hasOutlastedAnyJob = (instance: Instance, now: number): boolean =>
  now - (refusingSince(instance, now) ?? now) >= LONGEST_JOB_MS;

/** Adapts a decision to the instance's agent: a removal becomes a request to retire, and the agent's answer is heeded. */
export function withRetirement(decision: InstanceDecision, now: number): InstanceDecision {
  const { instance, reading } = decision;
  const request = requestState(instance, now);
  const isWithdrawn = !instance.hasAgent && mayStillRetire(instance, now);
  // A job can write the agent's tags, so a refusal counts only while there can be a job. The job check has the last word.
  const protectsNothing = reading.state === 'absent' || hasOutlastedAnyJob(instance, now);
  if (isRemoval(decision) && protectsNothing && (request === 'refused' || isWithdrawn))
    return { ...decision, overruled: true };
  // A refusal counts even from an agent that has lost its proof since.
  if (request === 'refused' && (isRemoval(decision) || categoryOf(decision) === 'idle-deferred'))
    return { instance, reading, reason: 'retirement-refused' };
  if (!isRemoval(decision)) return decision;

  if (!instance.hasAgent) return isWithdrawn ? { ...decision, reason: 'retirement-withdrawn' } : decision;
  // The request is left standing. It is the evidence of the silence, and an agent that wakes up now can only refuse it.
  if (request === 'unanswered') return { ...decision, agentSilent: true };
  const reason = request === 'open' ? 'retirement-pending' : 'retirement-requested';
  return { ...decision, reason, retiringAs: decision.reason };
}

/** A request counts against the cap in the sweep that makes it. A cap of 0 also takes back the requests that stand. */
export function withRequestsCapped(decisions: InstanceDecision[], cap: number): InstanceDecision[] {
  const leaving = decisions.filter((decision) => isRemoval(decision) || isRequest(decision));
  const overCap = new Set(cap === 0 ? decisions.filter(isRetiring) : leaving.slice(cap).filter(isRequest));
  return decisions.map((decision) =>
    overCap.has(decision) ? { ...decision, reason: 'termination-cap', retiringAs: undefined } : decision,
  );
}

/** Whether the instance has a request on it although it is to stay. */
export function needsWithdrawal(decision: InstanceDecision): boolean {
  const { instance, reading, agentSilent, overruled } = decision;
  if (!instance.retireRequest || isRetiring(decision) || reading.state === 'unread') return false;
  // An instance that is only waiting for its removal must not be asked all over again.
  return !(agentSilent || overruled) || categoryOf(decision) === 'busy';
}
