// A dispatch is a reason to look, and not an order. If its own job needs nothing, it may stand for a job whose runner has
// been taken or lost, because that job's own dispatch was deleted at its launch. The two sources find such a job differently.
import { labelSetOf } from '../demand/class.js';
import type { Demand } from '../demand/demand.js';
import { classOfJob } from '../demand/holds.js';
import type { PoolView } from '../demand/view.js';
import { dispatchKey, isLaterDispatch } from '../fleet/dispatch.js';
import { isLive, type Instance } from '../fleet/instance.js';
import { needsRunner } from '../fleet/job.js';
import { serves } from '../fleet/owner.js';
import { instanceIdsIn } from '../fleet/runner.js';
import { dispatchStateOf, type JobRecord } from '../ledger/job-record.js';
import { reasonOf } from '../observe/job-state.js';
import { MINUTE_MS } from '../runtime/clock.js';
import type { ScaleUpSettings } from '../settings/handlers.js';
import type { Candidate } from './batch.js';
import { decisionFor, type DispatchDecision } from './decision.js';
import type { Limits } from './limits.js';
import type { Question, Snapshot } from './snapshot.js';

/** A job is queued anew after an approval. A webhook's message sent this long after a launch is a new request, not a copy. */
const COPY_LAG_MS = 5 * MINUTE_MS;

/** The job that a dispatch stands for. If that job cannot be named, `job` is the dispatch's own, and `whyUnnamed` says why. */
export interface Subject {
  candidate: Candidate;
  job: JobRecord;
  whyUnnamed?: string;
}

export const isOwn = ({ candidate, job }: Subject): boolean => job.id === candidate.job.id;

export interface Search {
  snapshot: Snapshot;
  settings: ScaleUpSettings;
  demand: Demand;
  limits: Limits;
  /** The jobs that a dispatch of this batch stands for. */
  taken: ReadonlySet<number>;
  now: number;
}

/** For a dispatch whose own job needs no runner. */
export function otherSubject(candidate: Candidate, search: Search): Subject | DispatchDecision | Question[] {
  const { snapshot, settings, demand } = search;
  const { view } = snapshot.observed;
  const own = view.jobs.get(candidate.job.id)!;
  const check = snapshot.checks.get(own.id);
  const dropped = decisionFor(candidate, typeof check === 'object' ? check.reason : reasonOf(own));
  // A job that never ran has taken nobody's runner, and a persistent runner will be free again.
  const hasRun = own.status === 'in_progress' || own.runnerName !== undefined;
  if (!hasRun || !settings.ephemeral || !settings.followDisplacedJobs) return dropped;
  if (view.knowsEveryJob) {
    const job = fromLedger(candidate, search);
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

/** Whether a job would be left with neither a runner nor a dispatch, if this dispatch were deleted now that it has launched. */
export function isNeededAgain(subject: Subject, search: Search): boolean {
  const { snapshot, settings } = search;
  if (!snapshot.observed.view.knowsEveryJob || !settings.ephemeral || !settings.followDisplacedJobs) return false;
  // Otherwise every dispatch of a backlog would come round twice. The last one on the queue stays for them all.
  if (isOwn(subject) && hasOtherDispatch(subject.candidate, search)) return false;
  return jobsLeftBehind(subject.candidate, search).some(({ standIn }) => standIn !== 'another');
}

const hasOtherDispatch = ({ owner }: Candidate, { demand, taken, now }: Search) =>
  demand.uncovered.some(
    (job) => !taken.has(job.id) && serves(owner, job.repository) && dispatchStateOf(job, now) === 'on-queue',
  );

/**
 * Which dispatch last stood for a job, in order of preference. A dispatch stays with the job that it stood for last
 * time, so that two do not wait for one job.
 */
const STAND_INS = ['this', 'none', 'another'] as const;

/** The ledger knows every job that waits, so any will do. A class whose launches fail must not hold up one that works. */
function fromLedger(candidate: Candidate, search: Search): JobRecord | undefined {
  const hasTrouble = (job: JobRecord) =>
    Number(search.limits.hasTrouble(classOfJob(job, search.snapshot.observed.view)));
  return jobsLeftBehind(candidate, search).sort(
    (a, b) => hasTrouble(a.job) - hasTrouble(b.job) || STAND_INS.indexOf(a.standIn) - STAND_INS.indexOf(b.standIn),
  )[0]?.job;
}

/** The owner's jobs that have no runner coming and no dispatch of their own, each with the dispatch that last stood for it. */
function jobsLeftBehind(
  { owner, message }: Candidate,
  { demand, taken, now }: Search,
): { job: JobRecord; standIn: (typeof STAND_INS)[number] }[] {
  return demand.uncovered.flatMap((job) => {
    if (taken.has(job.id) || !serves(owner, job.repository) || !labelsWereVetted(job)) return [];
    const last = job.lastDecision;
    if (last?.waiting && last.dispatch === dispatchKey(message)) return { job, standIn: 'this' };
    if (dispatchStateOf(job, now) !== 'on-queue') return { job, standIn: 'none' };
    return last?.dispatch === undefined ? [] : { job, standIn: 'another' };
  });
}

/** A launch from this queue shows that a webhook has passed the job's labels. The reconciler sees to any other job. */
const labelsWereVetted = ({ launches, labels }: JobRecord) =>
  launches.length > 0 && (!labels || (launches.at(-1)!.labelSet ?? labelSetOf()) === labelSetOf(labels));

/** Runners that cover a job, but may have run another: those that EC2 does not list, and those whose own job has started. */
function doubtfulRunners({ standings }: Demand, { fleet }: PoolView): string[] {
  return [...standings].flatMap(([jobId, standing]) => {
    const { instanceId, launchedFor } = standing.is === 'covered' ? standing.by : {};
    return instanceId && (launchedFor !== String(jobId) || !fleet.has(instanceId)) ? instanceId : [];
  });
}

/**
 * Without the ledger, only a tag tells of such a job: the one that names whom the runner was launched for. If that job has
 * started too, the same goes for its runner.
 */
function fromTags(
  own: JobRecord,
  { observed: { view }, instancesRead }: Snapshot,
  { environment, runnerNamePrefix }: ScaleUpSettings,
): { job: JobRecord } | { question: Question } | { whyUnnamed: string } | undefined {
  const seen = new Set<number>();
  let job = own;
  while (!needsRunner(job)) {
    seen.add(job.id);
    const id = instanceIdsIn(job.runnerName).at(-1);
    if (!id)
      return job.status === 'in_progress' && !job.runnerName
        ? { whyUnnamed: 'the job names no runner yet' }
        : undefined;
    if (!instancesRead.has(id)) return { question: { about: 'instance', id } };

    const described = view.fleet.get(id)?.instance;
    const instance = described?.launchedFor ? described : (view.instanceRecords.get(id) ?? described);
    // EC2 drops a terminated instance's tags some time before it drops the instance.
    if (!instance || (instance === described && Object.keys(described.tags).length === 0)) {
      const failure = instancesRead.get(id);
      const isOurs = failure || job.runnerName === `${runnerNamePrefix}${id}`;
      return isOurs ? { whyUnnamed: failure?.message ?? `${id} has vanished` } : undefined;
    }
    if (instance.environment !== environment) return undefined;
    const { launchedFor, createdBy, standby } = instance;
    if (!launchedFor) {
      // The warm pool launches a standby, but only scale-up starts one, and always for a job.
      return createdBy === 'scaleUp' || standby
        ? { whyUnnamed: `${id} does not say which job it was launched for` }
        : undefined;
    }
    if (seen.has(launchedFor.id)) return undefined;
    job = view.jobs.get(launchedFor.id)!;
  }
  return { job };
}

/** The live instance that a copy of this dispatch has launched, if there is one. */
export function launchByCopy({ message, sentAt }: Candidate, { fleet }: PoolView): Instance | undefined {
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
