// An instance with an agent is not removed from outside. It is asked to end itself, because only it can know that its
// runner holds no job.
import { mayStillRetire, requestState } from '../fleet/retirement.js';
import { categoryOf, isRemoval, type InstanceDecision } from './decision.js';

export const isRequest = ({ reason }: InstanceDecision): boolean => reason === 'retirement-requested';

export const isRetiring = (decision: InstanceDecision): boolean =>
  isRequest(decision) || decision.reason === 'retirement-pending';

/** Takes the decision that would hold for an instance without an agent, and gives the one that holds for this one. */
export function withRetirement(decision: InstanceDecision, now: number): InstanceDecision {
  const { instance, reading } = decision;
  const request = requestState(instance, now);
  // A refusal counts even from an agent that has lost its proof since.
  if (request === 'refused' && (isRemoval(decision) || categoryOf(decision) === 'idle-deferred'))
    return { instance, reading, reason: 'retirement-refused' };
  if (!isRemoval(decision)) return decision;

  if (!instance.hasAgent)
    return mayStillRetire(instance, now) ? { ...decision, reason: 'retirement-withdrawn' } : decision;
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
  const { instance, reading, agentSilent } = decision;
  if (!instance.retireRequest || isRetiring(decision) || reading.state === 'unread') return false;
  // A silent agent's instance that is only waiting for its removal must not start its 15 minutes again.
  return !agentSilent || categoryOf(decision) === 'busy';
}
