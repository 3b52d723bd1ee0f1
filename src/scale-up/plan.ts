import { dispatchKey } from '../fleet/dispatch.js';
import type { JobRef } from '../fleet/job.js';
import { accountOf, ownerKey } from '../fleet/owner.js';
import { hasFailedLately, limitAfterRefusal, limitAfterWaste } from '../launch/backoff.js';
import { slotsTaken, standingClaims, type Slots } from '../launch/slots.js';
import type { NoTurn } from '../launch/turns.js';
import { isHeld, MAX_LAUNCHES_PER_JOB, ownLaunches, type JobRecord } from '../ledger/job-record.js';
import type { Customisation } from '../routing/customisation.js';
import type { ScaleUpSettings } from '../settings/handlers.js';
import type { Candidate } from './batch.js';
import { launchFor, replacementFor, standingLaunches } from './copies.js';
import { categoryOf, decisionFor, type DispatchDecision, type DispatchReason } from './decision.js';
import { hasWaited, type Demand } from './demand.js';
import { readDemandedLabels } from './labels.js';

export interface Snapshot {
  slots: Slots;
  /** The ledger's records of the candidates' jobs, by job id. */
  records: Map<number, JobRecord>;
  /** For each account, in lower case, whose candidates cannot all get a turn in time: how many can, and why no more. */
  turnLimits: Map<string, { count: number; reason: NoTurn }>;
  /** What has been found out so far about whether each candidate's job needs a runner. */
  demands: Map<Candidate, Demand>;
}

/** A dispatch that has its instance already. */
export interface Copy {
  candidate: Candidate;
  instanceId: string;
  /** The instance was launched by this very dispatch, for its own job. */
  isOwnLaunch: boolean;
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
  copies: Copy[];
  /** Those that stay on the queue, and why. `afterTrial`: it may go as soon as a trial launch has worked. */
  waiting: { candidate: Candidate; reason: DispatchReason; error?: string; afterTrial?: boolean }[];
  /** Those that get no instance, and leave the queue. */
  refused: DispatchDecision[];
  /** These would be admitted if their jobs need runners. Until it is empty, find that out and plan again. */
  toCheck: Candidate[];
}

/** At most `count` launches may share this key. The rest wait, with this reason. */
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
  const launches = standingLaunches(snapshot.slots, now);
  const used = new Map<string, number>();

  // Otherwise a job that EC2 keeps refusing would take the only slot at every delivery.
  const failedLately = (candidate: Candidate) =>
    Number(hasFailedLately(snapshot.slots.pool.failures ?? {}, candidate, now));
  for (const candidate of candidates.toSorted((a, b) => failedLately(a) - failedLately(b))) {
    const demand =
      settledByRecord(candidate, snapshot.records.get(candidate.job.id)) ?? snapshot.demands.get(candidate);
    const launch = launchFor(candidate, launches) ?? (demand && replacementFor(demand, launches));
    const limits = limitsOn(candidate, snapshot, settings, now);
    const reached = limits.find(({ key, count }) => (used.get(key) ?? 0) >= count);

    if (launch) {
      const isOwnLaunch = launch.key === dispatchKey(candidate.message) && launch.jobId === candidate.job.id;
      plan.copies.push({ candidate, instanceId: launch.instanceId, isOwnLaunch });
    } else if (demand && categoryOf(demand.reason) === 'dropped') {
      plan.refused.push(decisionFor(candidate, demand.reason));
    } else if (demand && categoryOf(demand.reason) !== 'launched') {
      plan.waiting.push({ candidate, reason: demand.reason });
    } else if (reached) {
      // After a failure, a limit of one is the trial launch.
      const afterTrial = reached.count === 1 && categoryOf(reached.reason) === 'failed';
      plan.waiting.push({ candidate, reason: reached.reason, error: reached.error, afterTrial });
    } else {
      if (!demand) plan.toCheck.push(candidate);
      const takesAnInstance = !demand || admit(plan, candidate, demand, settings);
      if (takesAnInstance) for (const { key } of limits) used.set(key, (used.get(key) ?? 0) + 1);
    }
  }
  return plan;
}

/** A job that ended on a runner is not settled by this, because it may have displaced another. */
function settledByRecord({ message }: Candidate, record: JobRecord | undefined): Demand | undefined {
  if (record?.status === 'completed' && !record.runnerName) return { reason: 'job-finished' };
  // Retries would use up the launches that the job needs when its turn comes.
  if (message.retryCounter !== undefined && record?.status === 'queued' && isHeld(record))
    return { reason: 'job-held' };
  return ownLaunches(record).length >= MAX_LAUNCHES_PER_JOB ? { reason: 'launch-limit' } : undefined;
}

function limitsOn(
  candidate: Candidate,
  { slots, turnLimits }: Snapshot,
  settings: ScaleUpSettings,
  now: number,
): Limit[] {
  const { owner } = candidate;
  const account = accountOf(ownerKey(owner));
  const turnLimit = turnLimits.get(account);
  const failures = slots.pool.failures ?? {};
  const claim = standingClaims(slots, now).get(dispatchKey(candidate.message));
  const limits: (Limit | undefined)[] = [
    slots.pool.pause && { key: 'paused', count: 0, reason: 'pool-paused' },
    claim && { key: 'claimed', count: 0, reason: 'launch-in-progress' },
    slots.failure && settings.maximumCount < Infinity
      ? { key: 'slots', count: 0, reason: 'slots-unknown', error: slots.failure.message }
      : {
          key: `slots ${ownerKey(owner)}`,
          count: settings.maximumCount - slotsTaken(slots, owner, now),
          reason: 'at-maximum',
        },
    turnLimit && { key: `turns ${account}`, ...turnLimit },
    limitAfterWaste(failures, candidate, now),
    hasWaited(candidate, now) ? limitAfterRefusal(failures, candidate, now) : undefined,
  ];
  return limits.filter((limit) => limit !== undefined);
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
