// Decides a batch: a dispatch launches if the job that it stands for has no runner coming, and nothing limits the launch.
// A job is checked with GitHub only when nothing else stands between it and a launch, so waiting costs no request.
import { countDemand, type Standing } from '../demand/demand.js';
import { classOfJob } from '../demand/holds.js';
import type { Supply } from '../demand/shortfall.js';
import type { PoolView } from '../demand/view.js';
import { isLaterDispatch } from '../fleet/dispatch.js';
import { needsRunner } from '../fleet/job.js';
import { isLeased } from '../fleet/lease.js';
import { hasBootTrouble } from '../launch/breakers.js';
import type { JobRecord } from '../ledger/job-record.js';
import type { Customisation } from '../routing/customisation.js';
import type { ScaleUpSettings } from '../settings/handlers.js';
import { mustCheckJob, type Candidate } from './batch.js';
import { decisionFor, type DispatchDecision, type DispatchReason } from './decision.js';
import { readJobsLabels } from './labels.js';
import { Limits } from './limits.js';
import type { Question, Snapshot } from './snapshot.js';
import { isNeededAgain, isOwn, launchByCopy, otherSubject, type Search, type Subject } from './subject.js';

export interface Admission {
  candidate: Candidate;
  /** The job that the instance is for. */
  job: JobRecord;
  customisation: Customisation;
  reason: DispatchReason;
  error?: string;
  isTrial: boolean;
  /** The dispatch stays on the queue after this launch, for a job that has no other. */
  isNeededAgain?: boolean;
}

export interface Plan {
  admitted: Admission[];
  /** The dispatches that get no instance now. */
  decided: DispatchDecision[];
  /** Until this is empty, find these out and plan again. */
  questions: Question[];
}

export function planBatch(candidates: Candidate[], snapshot: Snapshot, settings: ScaleUpSettings, now: number): Plan {
  const { view } = snapshot.observed;
  const plan: Plan = { admitted: [], decided: [], questions: [] };
  const ownJob = ({ job }: Candidate) => view.jobs.get(job.id)!;
  const needingRunner = candidates.filter((candidate) => needsRunner(ownJob(candidate)));
  const demand = countDemand(view, now, { inHand: new Set(needingRunner.map(({ job }) => job.id)) });

  // These come first, because a job's own dispatch carries its retries.
  const subjects: Subject[] = needingRunner.map((candidate) => ({ candidate, job: ownJob(candidate) }));
  const taken = new Set(subjects.map(({ job }) => job.id));
  const limits = new Limits(snapshot, demand.supply, settings, now);
  const search = { snapshot, settings, demand, limits, taken, now };
  for (const candidate of candidates.filter((one) => !needingRunner.includes(one))) {
    const found = otherSubject(candidate, search);
    if (Array.isArray(found)) plan.questions.push(...found);
    else if ('reason' in found) plan.decided.push(found);
    else {
      subjects.push(found);
      taken.add(found.job.id);
    }
  }

  // Classes whose launches fail go last. Otherwise a job that EC2 keeps refusing would take the only slot at every delivery.
  const hasTrouble = ({ job }: Subject) => Number(limits.hasTrouble(classOfJob(job, view)));
  const age = ({ candidate }: Subject) => candidate.firstSeenAt;
  const served = new Map<number, Candidate>();
  for (const { candidate, job } of subjects) if (!served.has(job.id)) served.set(job.id, candidate);

  for (const subject of subjects.sort((a, b) => hasTrouble(a) - hasTrouble(b) || age(a) - age(b))) {
    const { candidate, job, whyUnnamed } = subject;
    const standing: Standing = whyUnnamed ? { is: 'uncovered' } : demand.standings.get(job.id)!;
    const result =
      standing.is !== 'uncovered'
        ? withoutLaunch(subject, standing, snapshot)
        : served.get(job.id) === candidate
          ? admit(subject, search)
          : decide(subject, 'duplicate');
    if (Array.isArray(result)) plan.questions.push(...result);
    else if ('candidate' in result) plan.admitted.push({ isNeededAgain: isNeededAgain(subject, search), ...result });
    // A dispatch that stayed after its launch comes back as a duplicate, and stays again for as long as it is needed.
    else if (result.reason === 'duplicate' && result.instanceId && candidate.redelivered)
      plan.decided.push({ isNeededAgain: isNeededAgain(subject, search), ...result });
    else plan.decided.push(result);
  }
  return plan;
}

const decide = (subject: Subject, reason: DispatchReason, detail: Partial<DispatchDecision> = {}) =>
  decisionFor(subject.candidate, reason, { standsFor: isOwn(subject) ? undefined : subject.job, ...detail });

function withoutLaunch(
  subject: Subject,
  standing: Exclude<Standing, { is: 'uncovered' }>,
  { instancesRead, observed }: Snapshot,
): DispatchDecision | Question[] {
  const { candidate, job } = subject;
  const { message, sentAt } = candidate;
  if (standing.is === 'held') {
    if (standing.isSpent) return decide(subject, 'launch-limit');
    // Retries would use up the job's launches. Any other dispatch stays, ready for when GitHub lets the job go.
    return decide(subject, message.retryCounter === undefined ? 'held-by-github' : 'job-held');
  }

  const { state, instanceId, launchedFor } = standing.by;
  if (state === 'claimed') return decide(subject, 'launch-in-progress');
  if (launchedFor === String(job.id)) {
    const launch = job.launches.find((one) => one.instanceId === instanceId);
    // A retry is there in case this launch fails, so it is not a duplicate, and waits to see.
    const isAnswered = !isOwn(subject) || !isLaterDispatch(message) || !launch || launch.at >= sentAt;
    if (isAnswered) return decide(subject, 'duplicate', { instanceId });
  } else if (!instancesRead.has(instanceId!) && !observed.view.instanceRecords.has(instanceId!)) {
    // EC2 is slow to show the tag of a job that has just started, and the instance's record is not.
    return [{ about: 'instance', id: instanceId! }];
  }
  return decide(subject, 'runner-coming', { instanceId });
}

function admit(
  subject: Subject,
  { snapshot, settings, demand, limits, now }: Search,
): Admission | DispatchDecision | Question[] {
  const { candidate, job, whyUnnamed } = subject;
  const { view } = snapshot.observed;
  const classKey = classOfJob(job, view);
  const check = snapshot.checks.get(job.id);
  const earlier = job.launches.length > 0 && isOwn(subject) ? launchByCopy(candidate, view) : undefined;
  if (earlier?.startedJobs.length === 0) return decide(subject, 'duplicate', { instanceId: earlier.id });
  if (snapshot.isShutOut.get(job.repository)) return decide(subject, 'repository-not-in-group');
  if (check === 'out-of-time') return decide(subject, 'out-of-time');
  const shared = limits.reachedFor(candidate.owner);
  if (shared) return decide(subject, shared.reason, { error: shared.error });

  // A job that has had a launch, and has no runner, is how scale-up first hears of a failed boot.
  const record = snapshot.breakers.get(classKey);
  const isSuspect =
    !record ||
    hasBootTrouble(record) ||
    isLaterDispatch(candidate.message) ||
    (isOwn(subject) && job.launches.length > 0) ||
    demand.supply.some((runner) => runner.classKey === classKey && isPastBootTime(runner, view));
  const allowance = limits.allowanceFor(classKey);
  // While launches themselves are paused, no news of boots could let this one go, and asking costs quota.
  const isPaused = allowance?.count === 0 && allowance.stage === 'launches';
  if ((isSuspect || limits.hasTrouble(classKey)) && !isPaused && !snapshot.bootsRead.has(classKey))
    return [{ about: 'boots', classKey }];
  if (allowance?.count === 0) {
    const { reason, error } = allowance;
    return decide(subject, reason as DispatchReason, { error, waitsForTrial: isPaused });
  }

  const questions: Question[] = [];
  if (!snapshot.isShutOut.has(job.repository))
    questions.push({ about: 'access', repository: job.repository, candidate });
  if (!check && !whyUnnamed && needsCheck(subject, snapshot, settings, now))
    questions.push({ about: 'job', job, candidate });
  const customisation = questions.length > 0 ? undefined : readJobsLabels(candidate, job, check, view, settings);
  if (customisation && 'problem' in customisation)
    return decide(subject, 'invalid-label', { error: customisation.problem });

  // Its slot is kept while its questions are open, so that the jobs behind it are not looked up in vain.
  limits.take(candidate.owner, classKey);
  if (!customisation) return questions;
  const admission = {
    candidate,
    job,
    customisation,
    error: whyUnnamed ?? check?.error,
    isTrial: allowance !== undefined,
  };
  if (whyUnnamed) return { reason: 'displaced-unknown', ...admission };
  if (isOwn(subject)) return { reason: check?.reason ?? 'unchecked', ...admission };
  if (view.knowsEveryJob) return { reason: 'class-short', ...admission };
  return { reason: check?.error ? 'displaced-unknown' : 'displaced-job', ...admission };
}

/** Its boot time is over and nobody has seen it online. Only GitHub can say whether it has failed or could take the job. */
function isPastBootTime({ state, instanceId = '' }: Supply, { instanceRecords }: PoolView): boolean {
  const record = instanceRecords.get(instanceId);
  return state === 'unconfirmed' && record !== undefined && record.onlineAt === undefined;
}

function needsCheck(subject: Subject, { observed }: Snapshot, settings: ScaleUpSettings, now: number): boolean {
  if (!isOwn(subject) || mustCheckJob(settings, subject.candidate, now)) return true;
  if (!settings.checkWaitedJobs) return false;
  if (subject.job.launches.length > 0) return true;
  // An idle runner takes a job within seconds, which is often sooner than the job's event arrives.
  const isBesideIdleRunners = [...observed.view.fleet.values()].some(
    ({ instance }) => isLeased(instance, now) || (instance.idleMark !== undefined && instance.startedJobs.length === 0),
  );
  return isBesideIdleRunners && settings.ephemeral && settings.followDisplacedJobs;
}
