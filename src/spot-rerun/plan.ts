import { endedBefore, type Job, type WorkflowRun } from '../fleet/job.js';
import { namesInstance } from '../fleet/runner.js';
import type { ReclaimRecord } from '../ledger/records.js';
import { MINUTE_MS } from '../runtime/clock.js';

/** The reconciler looks every five minutes, so an end whose time nobody gave may be this much older than it seems. */
const LONGEST_UNSEEN_MS = 6 * MINUTE_MS;

/** Reason code to meaning. The codes are promised for good. */
export const RERUN_REASONS = {
  'rerun-requested': 'it lost its spot instance and its run has ended, so it is run again',
  'rerun-waiting': 'it lost its spot instance, and GitHub allows a re-run only once its run has ended',
  'rerun-used': 'it lost its spot instance, but its run has been run again already',
  'rerun-needless': 'it did not fail after all, or its run was cancelled',
  'rerun-left-out': 'it lost its spot instance, but running it again would also repeat a job that failed by itself',
  'rerun-failed': 'GitHub could not be asked, or refused; the next run of the reconciler tries again',
} as const;

export type RerunReason = keyof typeof RERUN_REASONS;

const hasFailed = ({ conclusion }: Job) => conclusion === 'failure' || conclusion === 'timed_out';

/** Whether the job was still running on the instance when EC2 took it. GitHub can take ten minutes to fail such a job. */
export function wasLost(job: Job, { instanceId, endedAt, seenLate }: ReclaimRecord): boolean {
  if (endedAt === undefined || !namesInstance(job.runnerName, instanceId)) return false;
  if (job.status !== 'completed') return true;
  return job.conclusion === 'failure' && !endedBefore(job, seenLate ? endedAt - LONGEST_UNSEEN_MS : endedAt);
}

/** The reason not to run anything of this run again now. Only a first attempt is, which needs no memory to be once. */
export function obstacleIn(run: WorkflowRun): RerunReason | undefined {
  if ((run.attempt ?? 1) > 1) return 'rerun-used';
  if (run.status !== 'completed') return 'rerun-waiting';
  return run.conclusion === 'cancelled' ? 'rerun-needless' : undefined;
}

export interface Rerun {
  /** The lost jobs that it runs again. */
  jobs: Job[];
  /** GitHub runs again either one job or all that failed, and takes no second request while the first is under way. */
  scope: 'one-job' | 'failed-jobs';
}

export function planRerun(jobsOfRun: Job[], lostIds: number[]): Rerun {
  const lost = jobsOfRun.filter((job) => lostIds.includes(job.id) && hasFailed(job));
  const others = jobsOfRun.filter((job) => !lost.includes(job));
  // A matrix that fails fast cancels its other legs, and only the wider request brings those back.
  const needsMore = lost.length > 1 || others.some(({ conclusion }) => conclusion === 'cancelled');
  if (needsMore && !others.some(hasFailed)) return { jobs: lost, scope: 'failed-jobs' };
  return { jobs: lost.slice(0, 1), scope: 'one-job' };
}
