// Decides a batch: a dispatch launches if the job that it stands for has no runner coming, and nothing limits the launch.
// A job is checked with GitHub only when nothing else stands between it and a launch, so waiting costs no request.
import { countDemand, type Demand, type Standing } from '../demand/demand.js';
import { classOfJob } from '../demand/holds.js';
import type { PoolView } from '../demand/view.js';
import { dispatchKey, isLaterDispatch } from '../fleet/dispatch.js';
import { isLive, type Instance } from '../fleet/instance.js';
import { needsRunner } from '../fleet/job.js';
import { isLeased } from '../fleet/lease.js';
import { hasBootTrouble } from '../launch/breakers.js';
import type { JobRecord } from '../ledger/job-record.js';
import { reasonOf } from '../observe/job-state.js';
import type { Customisation } from '../routing/customisation.js';
import { MINUTE_MS } from '../runtime/clock.js';
import type { ScaleUpSettings } from '../settings/handlers.js';
import { mustCheckJob, type Candidate } from './batch.js';
import { decisionFor, type DispatchDecision, type DispatchReason } from './decision.js';
import { readJobsLabels } from './labels.js';
import { Limits } from './limits.js';
import type { Question, Snapshot } from './snapshot.js';
import { fromLedger, fromTags } from './subject.js';

/** A job is queued anew after an approval. A webhook's message sent this long after a launch is a new request, not a copy. */
const COPY_LAG_MS = 5 * MINUTE_MS;

export interface Admission {
  candidate: Candidate;
  /** The job that the instance is for. */
  job: JobRecord;
  customisation: Customisation;
  reason: DispatchReason;
  error?: string;
  isTrial: boolean;
}

export interface Plan {
  admitted: Admission[];
  /** The dispatches that get no instance now. */
  decided: DispatchDecision[];
  /** Until this is empty, find these out and plan again. */
  questions: Question[];
}

/** The job that a dispatch stands for. If that job cannot be named, `job` is the dispatch's own, and `whyUnnamed` says why. */
interface Subject {
  candidate: Candidate;
  job: JobRecord;
  whyUnnamed?: string;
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
  for (const candidate of candidates.filter((one) => !needingRunner.includes(one))) {
    const found = otherSubject(candidate, { snapshot, settings, demand, taken, now });
    if (Array.isArray(found)) plan.questions.push(...found);
    else if ('reason' in found) plan.decided.push(found);
    else {
      subjects.push(found);
      taken.add(found.job.id);
    }
  }

  const limits = new Limits(snapshot, demand.supply, settings, now);
  // Otherwise a job that EC2 keeps refusing would take the only slot at every delivery.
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
          ? admit(subject, { snapshot, settings, limits, now })
          : decide(subject, 'duplicate');
    if (Array.isArray(result)) plan.questions.push(...result);
    else if ('candidate' in result) plan.admitted.push(result);
    else plan.decided.push(result);
  }
  return plan;
}

const isOwn = ({ candidate, job }: Subject) => job.id === candidate.job.id;

const decide = (subject: Subject, reason: DispatchReason, detail: Partial<DispatchDecision> = {}) =>
  decisionFor(subject.candidate, reason, { standsFor: isOwn(subject) ? undefined : subject.job, ...detail });

interface Context {
  snapshot: Snapshot;
  settings: ScaleUpSettings;
  now: number;
}

/** For a dispatch whose own job needs no runner. */
function otherSubject(
  candidate: Candidate,
  { snapshot, settings, demand, taken, now }: Context & { demand: Demand; taken: Set<number> },
): Subject | DispatchDecision | Question[] {
  const { view } = snapshot.observed;
  const own = view.jobs.get(candidate.job.id)!;
  const check = snapshot.checks.get(own.id);
  const dropped = decisionFor(candidate, typeof check === 'object' ? check.reason : reasonOf(own));
  // A job that never ran has taken nobody's runner, and a persistent runner will be free again.
  const hasRun = own.status === 'in_progress' || own.runnerName !== undefined;
  if (!hasRun || !settings.ephemeral || !settings.followDisplacedJobs) return dropped;
  if (view.knowsEveryJob) {
    const job = fromLedger(candidate, own, demand, taken, now);
    if (job) return { candidate, job };
    const unread = doubtfulRunners(demand, view).filter((id) => !snapshot.instancesRead.has(id));
    return unread.length > 0 ? unread.map((id) => ({ about: 'instance', id })) : dropped;
  }

  const earlier = launchByCopy(candidate, view);
  if (earlier) return decisionFor(candidate, 'duplicate', { instanceId: earlier.id });
  if (snapshot.isShutOut.get(own.repository)) return dropped;
  if (!own.runnerName && !check) return [{ about: 'job', job: own, candidate }];
  const found = fromTags(own, snapshot, settings);
  if (!found) return dropped;
  return 'question' in found ? [found.question] : { candidate, job: own, ...found };
}

/** Runners that cover a job, but may have run another: those that EC2 does not list, and those whose own job has started. */
function doubtfulRunners({ standings }: Demand, { fleet }: PoolView): string[] {
  return [...standings].flatMap(([jobId, standing]) => {
    const { instanceId, launchedFor } = standing.is === 'covered' ? standing.by : {};
    return instanceId && (launchedFor !== String(jobId) || !fleet.has(instanceId)) ? instanceId : [];
  });
}

/** The live instance that a copy of this dispatch has launched, if there is one. */
function launchByCopy({ message, sentAt }: Candidate, { fleet }: PoolView): Instance | undefined {
  const key = dispatchKey(message);
  for (const { instance } of fleet.values()) {
    if (
      instance.dispatch === key &&
      isLive(instance) &&
      (isLaterDispatch(message) || sentAt < instance.launchedAt + COPY_LAG_MS)
    )
      return instance;
  }
  return undefined;
}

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
    // A retry stands for the case that this launch fails, so it waits to see.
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
  { snapshot, settings, limits, now }: Context & { limits: Limits },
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
    (isOwn(subject) && job.launches.length > 0);
  if ((isSuspect || limits.hasTrouble(classKey)) && !snapshot.bootsRead.has(classKey))
    return [{ about: 'boots', classKey }];
  const allowance = limits.allowanceFor(classKey);
  if (allowance?.count === 0) {
    const { reason, error, stage } = allowance;
    return decide(subject, reason as DispatchReason, { error, waitsForTrial: stage === 'launches' });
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
  if (whyUnnamed) return { ...admission, reason: 'displaced-unknown' };
  if (isOwn(subject)) return { ...admission, reason: check?.reason ?? 'unchecked' };
  if (view.knowsEveryJob) return { ...admission, reason: 'class-short' };
  return { ...admission, reason: check?.error ? 'displaced-unknown' : 'displaced-job' };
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
