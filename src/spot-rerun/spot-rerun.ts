// A step of the reconciler: it runs again the jobs that ended because EC2 took their spot instances back.
import { wasReclaimed, type Instance } from '../fleet/instance.js';
import { jobKey, type JobRef } from '../fleet/job.js';
import { accountOf } from '../fleet/owner.js';
import { withInstance } from '../ledger/instance-record.js';
import type { LedgerServices } from '../ledger/ledger.js';
import { recordReclaim, withReclaim } from '../ledger/reclaims.js';
import type { ReclaimRecord } from '../ledger/records.js';
import { lookUpJob } from '../observe/job-lookup.js';
import { readAllPages } from '../observe/paging.js';
import { hasQuota } from '../observe/quota.js';
import type { Decision } from '../report/decision.js';
import { isAllowed } from '../routing/route.js';
import { groupBy, idsOf, mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, type Failure, type FailureKind } from '../runtime/failure.js';
import type { ReconcileSettings } from '../settings/handlers.js';
import { obstacleIn, overtakes, planRerun, RERUN_REASONS, wasLost, type RerunReason } from './plan.js';

type RerunServices = LedgerServices<'jobs'>;
type LostJob = NonNullable<ReclaimRecord['lost']>[number];

interface Outcome {
  job: JobRef;
  reason: RerunReason;
  failure?: Failure;
}

/** GitHub's answers to a request for a re-run that asking again would not change. */
const FINAL_REFUSALS: Partial<Record<FailureKind, RerunReason>> = {
  denied: 'rerun-not-permitted',
  rejected: 'rerun-refused',
  'not-found': 'rerun-refused',
};

/** `instances` are the pools' instances, with the ended ones that EC2 still shows. */
export async function rerunLostJobs(
  services: RerunServices,
  settings: ReconcileSettings,
  { instances, allowList }: { instances: Instance[]; allowList: string[] },
  deadline: Deadline,
): Promise<Decision<RerunReason>[]> {
  const { ledger } = services;
  const known = await readReclaims(services, settings, instances, deadline);
  const examined = await mapConcurrently(known, async (reclaim) => {
    const lost = reclaim.lost ?? (await findLostJobs(services, reclaim, deadline));
    // A job that is not allowed can take a runner that is there, but its re-run would be launched none.
    return { reclaim, lost: failed(lost) ? lost : lost.filter(({ repository }) => isAllowed(allowList, repository)) };
  });

  const unread = examined.flatMap(({ reclaim, lost }): Outcome[] =>
    failed(lost) ? [{ job: reclaim.candidates[0]!, reason: 'rerun-failed', failure: lost }] : [],
  );
  // A job that could not be read may be of the same run as one that could, and a run is run again only once.
  const isComplete = ({ repository }: JobRef) =>
    !unread.some(({ job, failure }) => job.repository === repository && failure!.kind !== 'not-found');
  const ready = examined
    .flatMap(({ lost }) => (failed(lost) ? [] : lost))
    .filter((job) => isComplete(job) && hasQuota(services, accountOf(job.repository), settings.quotaReserve));
  const outcomes = await mapConcurrently([...groupBy(ready, ({ runId }) => runId).values()], async (ofRun) => {
    const result = await attempt(rerun(services, settings, ofRun, known, deadline));
    if (!failed(result)) return result;
    return ofRun.map((job): Outcome => ({ job, reason: 'rerun-failed', failure: result }));
  });

  const all = [...unread, ...outcomes.flat()];
  const settled = new Set(
    all.filter(({ reason }) => reason !== 'rerun-waiting' && reason !== 'rerun-failed').map(({ job }) => job.id),
  );
  await mapConcurrently(settings.dryRun ? [] : examined, async ({ reclaim, lost }) => {
    if (failed(lost)) return;
    const waiting = lost.filter(({ id }) => !settled.has(id));
    if (waiting.length === reclaim.lost?.length) return;
    await ledger.update('reclaim', reclaim.instanceId, (stored = reclaim) => ({ ...stored, lost: waiting }), deadline);
  });
  return all.map((outcome) => describe(outcome, settings));
}

/** The reclaims that may still need a re-run. EC2's listing supplies those of which no event or sweep has told. */
async function readReclaims(
  services: RerunServices,
  { dryRun }: ReconcileSettings,
  instances: Instance[],
  deadline: Deadline,
): Promise<ReclaimRecord[]> {
  const { ledger, clock } = services;
  const reclaims = new Map<string, ReclaimRecord>();
  for await (const reclaim of ledger.list('reclaim', deadline)) reclaims.set(reclaim.instanceId, reclaim);

  const unrecorded = instances.filter((one) => wasReclaimed(one) && reclaims.get(one.id)?.endedAt === undefined);
  const records = await ledger.readMany('instance', idsOf(unrecorded), deadline);
  await mapConcurrently(unrecorded, async (instance) => {
    const record = withInstance(records.get(instance.id), instance);
    reclaims.set(instance.id, withReclaim(reclaims.get(instance.id), record, instance, clock.now()));
    if (!dryRun) await recordReclaim(services, record, instance, deadline);
  });
  return [...reclaims.values()].filter(({ endedAt, lost }) => endedAt !== undefined && lost?.length !== 0);
}

/** Tags and events only name the candidates. GitHub says which of them ran on the instance. */
async function findLostJobs(
  { jobs }: RerunServices,
  reclaim: ReclaimRecord,
  deadline: Deadline,
): Promise<LostJob[] | Failure> {
  const found = await mapConcurrently(reclaim.candidates, (job) => lookUpJob(jobs, job, deadline));
  const lost = found.flatMap((job) =>
    job !== 'missing' && !failed(job) && wasLost(job, reclaim)
      ? { repository: job.repository, id: job.id, runId: job.runId }
      : [],
  );
  return found.find(failed) ?? lost;
}

async function rerun(
  { jobs, ledger, clock }: RerunServices,
  { dryRun }: ReconcileSettings,
  lost: [LostJob, ...LostJob[]],
  reclaims: ReclaimRecord[],
  deadline: Deadline,
): Promise<Outcome[]> {
  const [{ repository, runId }] = lost;
  const forAll = (reason: RerunReason, failure?: Failure) => lost.map((job) => ({ job, reason, failure }));
  const run = await jobs.getRun(repository, runId, deadline);
  const obstacle = obstacleIn(run);
  if (obstacle) return forAll(obstacle);

  const { items: jobsOfRun } = await readAllPages((page) => jobs.listJobs(repository, runId, page, deadline));
  const plan = planRerun(run, jobsOfRun, reclaims);
  if (!plan) return forAll('rerun-needless');
  // This is read last, to leave a newer run the least time to start unseen.
  const latest = await jobs.listLatestRunsLike(repository, run, deadline);
  if (latest.some((other) => overtakes(other, run))) return forAll('rerun-overtaken');

  const jobIds = idsOf(plan.jobs);
  if (!dryRun) {
    // This is written first, because scale-up looks for it as soon as the new jobs are queued.
    await ledger.update('rerun', String(runId), () => ({ at: clock.now(), jobIds }), deadline);
    const answer = await attempt(
      plan.scope === 'one-job'
        ? jobs.rerunJob(plan.jobs[0]!, deadline)
        : jobs.rerunFailedJobs(repository, runId, deadline),
    );
    if (failed(answer)) return forAll(FINAL_REFUSALS[answer.kind] ?? 'rerun-failed', answer);
  }
  return lost.map((job) => {
    if (jobIds.includes(job.id)) return { job, reason: 'rerun-requested' };
    return { job, reason: plan.lost.some(({ id }) => id === job.id) ? 'rerun-left-out' : 'rerun-needless' };
  });
}

function describe({ job, reason, failure }: Outcome, { dryRun }: ReconcileSettings): Decision<RerunReason> {
  return {
    reason,
    level: failure || reason === 'rerun-left-out' ? 'warn' : 'info',
    message: `${jobKey(job)}: ${RERUN_REASONS[reason]}${dryRun ? ' (dry run)' : ''}`,
    job: jobKey(job),
    error: failure?.message,
  };
}
