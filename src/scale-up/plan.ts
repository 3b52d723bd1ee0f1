import { dispatchKey, isRetry } from '../fleet/dispatch.js';
import type { Instance } from '../fleet/instance.js';
import type { JobRef } from '../fleet/job.js';
import { accountOf, ownerKey } from '../fleet/owner.js';
import { hasFailedLately, limitAfterRefusal, limitAfterWaste, type RecentFailures } from '../launch/backoff.js';
import type { Customisation } from '../routing/customisation.js';
import { MINUTE_MS } from '../runtime/clock.js';
import { failed, type Failure } from '../runtime/failure.js';
import type { ScaleUpSettings } from '../settings/handlers.js';
import type { Candidate } from './batch.js';
import { categoryOf, decisionFor, type DispatchDecision, type DispatchReason } from './decision.js';
import { hasWaited, type Demand } from './demand.js';
import { readDemandedLabels } from './labels.js';

/** A job is queued anew after an approval. A message sent this long after a launch is not a copy of its cause. */
const COPY_LAG_MS = 5 * MINUTE_MS;

export interface Snapshot {
  /** The environment's live instances. With no maximum, only those that were launched by these dispatches. */
  instances: Instance[] | Failure;
  recentFailures: RecentFailures;
  /** How many runners can be registered in time, by account in lower case. */
  registrable: Map<string, number>;
  /** What is known so far of whether each candidate's job needs a runner. */
  demands: Map<Candidate, Demand>;
}

export interface Admission {
  candidate: Candidate;
  demand: Demand;
  /** The job that the instance is for. */
  target: JobRef;
  customisation: Customisation;
}

export interface Plan {
  admitted: Admission[];
  /** Copies of a dispatch that has its instance. */
  copies: { candidate: Candidate; instance: Instance }[];
  /** Those that stay on the queue, and why. `afterTrial`: it may go as soon as a trial launch has worked. */
  waiting: { candidate: Candidate; reason: DispatchReason; error?: string; afterTrial?: boolean }[];
  /** Those that get no instance, and leave the queue. */
  refused: DispatchDecision[];
  /** These would be admitted if their jobs need runners. Until it is empty, find that out and plan again. */
  toCheck: Candidate[];
}

/** Something of which only so many launches can have a share. */
interface Limit {
  key: string;
  count: number;
  reason: DispatchReason;
  error?: string;
}

/**
 * Gives the free slots to the oldest candidates that still need a runner. A job is checked only when nothing else
 * stands between it and a launch, so a dispatch costs no request to GitHub for waiting.
 */
export function planAdmission(
  candidates: Candidate[],
  snapshot: Snapshot,
  settings: ScaleUpSettings,
  now: number,
): Plan {
  const plan: Plan = { admitted: [], copies: [], waiting: [], refused: [], toCheck: [] };
  const live = failed(snapshot.instances) ? [] : snapshot.instances;
  const used = new Map<string, number>();
  const use = (key: string) => used.set(key, (used.get(key) ?? 0) + 1);
  for (const owner of live.flatMap((instance) => instance.owner ?? [])) use(`slots ${ownerKey(owner)}`);

  // Otherwise a job that EC2 keeps refusing would take the only slot at every delivery.
  const isFailing = (candidate: Candidate) => Number(hasFailedLately(snapshot.recentFailures, candidate, now));
  for (const candidate of candidates.toSorted((a, b) => isFailing(a) - isFailing(b))) {
    const instance = live.find((one) => wasLaunchedBy(candidate, one));
    const demand = snapshot.demands.get(candidate);
    const limits = limitsOn(candidate, snapshot, settings, now);
    const reached = limits.find(({ key, count }) => (used.get(key) ?? 0) >= count);

    if (instance) plan.copies.push({ candidate, instance });
    else if (demand && categoryOf(demand.reason) === 'dropped')
      plan.refused.push(decisionFor(candidate, demand.reason));
    else if (demand && categoryOf(demand.reason) !== 'launched')
      plan.waiting.push({ candidate, reason: demand.reason });
    else if (reached) {
      const afterTrial = reached.count === 1 && categoryOf(reached.reason) === 'failed';
      plan.waiting.push({ candidate, reason: reached.reason, error: reached.error, afterTrial });
    } else if (demand ? admit(plan, candidate, demand, settings) : plan.toCheck.push(candidate)) {
      for (const { key } of limits) use(key);
    }
  }
  return plan;
}

function limitsOn(candidate: Candidate, snapshot: Snapshot, settings: ScaleUpSettings, now: number): Limit[] {
  const { instances, recentFailures, registrable } = snapshot;
  const key = `slots ${ownerKey(candidate.owner)}`;
  const account = accountOf(ownerKey(candidate.owner));
  const limits: (Limit | undefined)[] = [
    failed(instances) && settings.maximumCount < Infinity
      ? { key, count: 0, reason: 'slots-unknown', error: instances.message }
      : { key, count: settings.maximumCount, reason: 'at-maximum' },
    { key: `registrations ${account}`, count: registrable.get(account) ?? Infinity, reason: 'registration-limited' },
    limitAfterWaste(recentFailures, candidate, now),
    hasWaited(candidate, now) ? limitAfterRefusal(recentFailures, candidate, now) : undefined,
  ];
  return limits.filter((limit) => limit !== undefined);
}

function wasLaunchedBy({ message, sentAt }: Candidate, { dispatch, launchedAt }: Instance): boolean {
  return dispatch === dispatchKey(message) && (isRetry(message) || sentAt < launchedAt + COPY_LAG_MS);
}

/** Adds the candidate to the plan, and says whether that takes one more instance. */
function admit({ admitted, refused }: Plan, candidate: Candidate, demand: Demand, settings: ScaleUpSettings): boolean {
  const target = demand.job ?? candidate.job;
  const customisation = readDemandedLabels(candidate, demand, settings);
  if ('problem' in customisation) {
    refused.push(decisionFor(candidate, 'invalid-label', { target, error: customisation.problem }));
    return false;
  }

  const admission = { candidate, demand, target, customisation };
  const rival = admitted.find((other) => other.target.id === target.id);
  if (!rival) {
    admitted.push(admission);
    return true;
  }
  // Of two dispatches for one job, the job's own stays, because that one carries its retries.
  const replacesRival = demand.reason !== 'displaced-job' && rival.demand.reason === 'displaced-job';
  if (replacesRival) admitted[admitted.indexOf(rival)] = admission;
  refused.push(decisionFor((replacesRival ? rival : admission).candidate, 'duplicate', { target }));
  return false;
}
