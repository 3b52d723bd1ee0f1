// Which of a pool's runners are free for a job, now or once they have booted.
import { isLive, wasEnrolled, type Instance } from '../fleet/instance.js';
import { isLeased } from '../fleet/lease.js';
import { needsRunner, PICK_UP_MS } from '../fleet/job.js';
import { ownerFor } from '../fleet/owner.js';
import { isWarned, phaseOf } from '../fleet/phase.js';
import type { ObservedInstance } from '../fleet/reading.js';
import { mayStillRetire } from '../fleet/retirement.js';
import { instanceIdsIn } from '../fleet/runner.js';
import { queuedAt, type JobRecord, type Launch } from '../ledger/job-record.js';
import type { Claim } from '../ledger/records.js';
import { MINUTE_MS, SECOND_MS } from '../runtime/clock.js';
import { parseIsoTime } from '../runtime/iso-time.js';
import { classKey, labelSetOfInstance, PLAIN } from './class.js';
import type { Supply } from './shortfall.js';
import { UNTIL_LISTED_MS } from './slots.js';
import type { PoolView } from './view.js';

/** GitHub hands a job to an idle runner within seconds. A runner that has left one waiting this long will not take it. */
export const PASSED_OVER_AFTER_MS = 2 * MINUTE_MS;

// The two extremes of `Supply.coversJobsQueuedAfter`.
const FOR_ANY_JOB = -Infinity;
const FOR_NO_OTHER_JOB = Infinity;

interface KnownJob {
  id: number;
  startedAt?: number;
}

/** Returns a function that gives the job that last started on an instance, by its tags, its record or the job's own. */
export function lastJobs({ jobs, instanceRecords }: PoolView): (instance: Instance) => KnownJob | undefined {
  const named = new Map<string, JobRecord>();
  for (const job of jobs.values()) for (const id of instanceIdsIn(job.runnerName)) named.set(id, job);
  return ({ id, startedJobs }) => later(later(startedJobs[0], instanceRecords.get(id)?.jobs[0]), named.get(id));
}

/** The job that started later, or `a` if neither did. */
const later = (a: KnownJob | undefined, b: KnownJob | undefined) =>
  !a || (b && (b.startedAt ?? 0) > (a.startedAt ?? 0)) ? b : a;

/**
 * The time from which a runner that reads idle has surely been able to take a job. Undefined if it has a job after all,
 * since GitHub's busy flag can be wrong.
 */
export function idleSince(
  { instance, reading }: ObservedInstance,
  lastJob: KnownJob | undefined,
  { jobs, bootTimeMs }: PoolView,
): number | undefined {
  // Nobody knows when it connected. By the end of its boot time it has had long enough to take a job.
  const bootedAt = instance.launchedAt + bootTimeMs - PASSED_OVER_AFTER_MS;
  if (!lastJob) return bootedAt;
  const record = jobs.get(lastJob.id);
  if (record?.status === 'in_progress' || reading.runners.some(({ ephemeral }) => ephemeral)) return undefined;
  return Math.max(bootedAt, record?.completedAt ?? lastJob.startedAt ?? bootedAt);
}

type LatestLaunch = Pick<Launch, 'instanceId' | 'at' | 'labelSet'>;

/** By job id. A job is launched for again only once its earlier runner is lost to it, so only its latest launch counts. */
function latestLaunches({ fleet, jobs, environment }: PoolView): Map<number, LatestLaunch> {
  const latest = new Map<number, LatestLaunch>();
  const noteLaunch = (jobId: number, launch: LatestLaunch) => {
    if (launch.at >= (latest.get(jobId)?.at ?? -Infinity)) latest.set(jobId, launch);
  };
  for (const { instance } of fleet.values()) {
    if (instance.launchedFor) noteLaunch(instance.launchedFor.id, { instanceId: instance.id, at: instance.launchedAt });
  }
  for (const job of jobs.values()) {
    const launch = needsRunner(job) && job.launches.findLast((one) => (one.environment ?? environment) === environment);
    if (launch) noteLaunch(job.id, launch);
  }
  return latest;
}

/**
 * `unlisted` is the supply that only claims show. `claimed` has the claims by instance id, and `beingLaunched` the keys of
 * the jobs that they are for.
 */
function readClaims({ fleet, claims }: PoolView, latest: Map<number, LatestLaunch>) {
  const unlisted: Supply[] = [];
  const claimed = new Map<string, Pick<Claim, 'job' | 'labelSet'>>();
  const beingLaunched = new Set<string | undefined>();
  for (const [owner, ofOwner] of claims) {
    for (const { job, labelSet, instanceId, at = Infinity } of ofOwner) {
      // A batch's claims are all settled at its end, so this one's instance may be listed, and even at work, already.
      // EC2 gives the time of a launch in whole seconds.
      const launch = latest.get(Number(job));
      if (launch && launch.at > at - SECOND_MS && fleet.has(launch.instanceId)) continue;
      if (instanceId) claimed.set(instanceId, { job, labelSet });
      if (job) beingLaunched.add(job);
      if (instanceId && fleet.has(instanceId)) continue;
      unlisted.push({
        classKey: `${owner} ${labelSet}`,
        state: instanceId ? 'booting' : 'claimed',
        instanceId,
        launchedFor: job,
        coversJobsQueuedAfter: FOR_NO_OTHER_JOB,
        isWarm: job === undefined,
      });
    }
  }
  return { unlisted, claimed, beingLaunched };
}

/**
 * An instance shows first in a claim, then in its job's record, and then in EC2's listing. It is counted once, from the
 * best of these. `inHand` has the ids of the jobs whose dispatches are being decided.
 */
export function supplyOf(view: PoolView, inHand: ReadonlySet<number>, now: number): Supply[] {
  const { fleet, jobs } = view;
  const lastJobOn = lastJobs(view);
  const latest = latestLaunches(view);
  const { unlisted: supply, claimed, beingLaunched } = readClaims(view, latest);

  const launchedFor = new Map<string, number>();
  for (const [jobId, { instanceId, at, labelSet = PLAIN }] of latest) {
    launchedFor.set(instanceId, jobId);
    const isUnlisted = !fleet.has(instanceId) && !claimed.has(instanceId) && now - at < UNTIL_LISTED_MS;
    const record = view.instanceRecords.get(instanceId);
    if (!isUnlisted || record?.end || record?.jobs.length) continue;
    supply.push({
      classKey: classKey(ownerFor(jobs.get(jobId)!.repository, view.scope), labelSet),
      state: 'booting',
      instanceId,
      launchedFor: String(jobId),
      coversJobsQueuedAfter: FOR_NO_OTHER_JOB,
      isWarm: false,
    });
  }

  for (const observed of fleet.values()) {
    const { instance, reading } = observed;
    if (!instance.owner || !isLive(instance) || isLeaving(instance, now)) continue;
    const judge = reading.state === 'unread' ? judgeByTags : judgeByReading;
    const lastJob = lastJobOn(instance);
    const found = judge(observed, lastJob, view, now);
    const jobId = launchedFor.get(instance.id);
    const claim = claimed.get(instance.id);
    const job = claim?.job ?? jobId?.toString();
    const mayLackToken = !wasEnrolled(instance) && reading.runners.length === 0;
    if (!found || (mayLackToken && job === undefined)) continue;

    // With no events, a job that we have not heard of may have taken it.
    const mayBeTaken = reading.state === 'unread' && !view.knowsEveryJob;
    const coversJobsQueuedAfter = mayBeTaken ? FOR_NO_OTHER_JOB : found.coversJobsQueuedAfter;
    // It is no longer on its way to its job once it has idled, has taken another, or has let a dispatch come round again.
    const isNoLongerOnItsWay =
      lastJob !== undefined || found.state === 'idle' || (found.state === 'unconfirmed' && inHand.has(jobId ?? NaN));
    supply.push({
      // A standby is tagged with its class only after its start, and EC2 can be slow to show that.
      classKey: classKey(instance.owner, claim?.labelSet ?? labelSetOfInstance(instance)),
      state: found.state,
      instanceId: instance.id,
      launchedFor: isNoLongerOnItsWay && !wouldCover(jobs.get(jobId ?? NaN), coversJobsQueuedAfter) ? undefined : job,
      coversJobsQueuedAfter: beingLaunched.has(job) ? FOR_NO_OTHER_JOB : coversJobsQueuedAfter,
      isWarm: isLeased(instance, now),
    });
  }
  return supply;
}

const wouldCover = (job: JobRecord | undefined, coversJobsQueuedAfter: number) =>
  job !== undefined && queuedAt(job) > coversJobsQueuedAfter;

const isLeaving = (instance: Instance, now: number): boolean =>
  instance.drainedAt !== undefined ||
  instance.orphan !== undefined ||
  isWarned(instance) ||
  mayStillRetire(instance, now);

type Judge = (
  observed: ObservedInstance,
  lastJob: KnownJob | undefined,
  view: PoolView,
  now: number,
) => Pick<Supply, 'state' | 'coversJobsQueuedAfter'> | undefined;

const judgeByReading: Judge = (observed, lastJob, view, now) => {
  const phase = phaseOf(observed, view.bootTimeMs, now);
  if (phase === 'booting' && !lastJob) return { state: 'booting', coversJobsQueuedAfter: FOR_ANY_JOB };
  const since = phase === 'idle' ? idleSince(observed, lastJob, view) : undefined;
  if (since === undefined) return undefined;
  const hasHadTime = now - since >= PASSED_OVER_AFTER_MS;
  return { state: 'idle', coversJobsQueuedAfter: hasHadTime ? now - PASSED_OVER_AFTER_MS : FOR_ANY_JOB };
};

const judgeByTags: Judge = ({ instance }, lastJob, { bootTimeMs, ephemeral, instanceRecords }, now) => {
  if (lastJob && ephemeral) return undefined;
  const lastStartAt = lastJob ? (lastJob.startedAt ?? now) : instance.launchedAt;
  const isMarkedIdle = (parseIsoTime(instance.idleMark) ?? -Infinity) > lastStartAt;
  if (lastJob && !isMarkedIdle) return undefined;
  // The sweep also tags a runner that stays offline. The record, once it has been read, tells the two apart.
  const record = instanceRecords.get(instance.id);
  const wasNeverOnline = record !== undefined && record.onlineAt === undefined && !lastJob;
  const mayBeBooting = now - instance.launchedAt < bootTimeMs && (wasNeverOnline || !isMarkedIdle);
  if (mayBeBooting) return { state: 'booting', coversJobsQueuedAfter: FOR_ANY_JOB };
  // It should be idle, but nobody has asked. So it counts only for a job that it could still be picking up.
  return { state: 'unconfirmed', coversJobsQueuedAfter: wasNeverOnline ? FOR_NO_OTHER_JOB : now - PICK_UP_MS };
};
