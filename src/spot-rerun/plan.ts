import { endedBefore, type Job, type WorkflowRun } from '../fleet/job.js';
import { namesInstance } from '../fleet/runner.js';
import type { ReclaimRecord } from '../ledger/records.js';
import { MINUTE_MS, SECOND_MS } from '../runtime/clock.js';

/** The reconciler looks every five minutes, so an end whose time nobody gave may be this much older than it seems. */
const LONGEST_UNSEEN_MS = 6 * MINUTE_MS;
/** EC2 gives two minutes' notice, and its event can be some seconds late. */
const SHORTEST_NOTICE_MS = 100 * SECOND_MS;
/** A cancellation that the loss causes comes within this time of it. A later one is somebody's decision. */
const CANCELS_WITHIN_MS = 2 * MINUTE_MS;

/** Reason code to meaning. The codes are promised for good. */
export const RERUN_REASONS = {
  'rerun-requested': 'it lost its spot instance and its run has ended, so it is run again',
  'rerun-waiting': 'it lost its spot instance, and GitHub allows a re-run only once its run has ended',
  'rerun-used': 'it lost its spot instance, but its run has been run again already',
  'rerun-needless': 'it did not fail after all, or somebody cancelled its run',
  'rerun-overtaken': 'it lost its spot instance, but its workflow has a newer run on the same branch',
  'rerun-left-out': 'it lost its spot instance, but running it again would also repeat a job that failed by itself',
  'rerun-not-permitted': 'it lost its spot instance, but the App needs "Actions: write" to run it again',
  'rerun-refused': 'it lost its spot instance, but GitHub will not run it again',
  'rerun-failed': 'GitHub could not be asked, or refused for now; the next run of the reconciler tries again',
} as const;

export type RerunReason = keyof typeof RERUN_REASONS;

const hasFailed = ({ conclusion }: Job) => conclusion === 'failure' || conclusion === 'timed_out';
const wasCancelled = ({ conclusion }: Job) => conclusion === 'cancelled';
const endedSoonAfter = (job: Job, earliest: number, latest: number) =>
  !endedBefore(job, earliest) && (job.completedAt ?? latest) <= latest + CANCELS_WITHIN_MS;

/**
 * Whether the job was still running on the instance when EC2 took it. In mid-step such a job fails, which can take
 * GitHub ten minutes. During its set-up, the runner reports it as cancelled while the instance shuts down.
 */
export function wasLost(job: Job, { instanceId, warnedAt, endedAt, seenLate }: ReclaimRecord): boolean {
  if (endedAt === undefined || !namesInstance(job.runnerName, instanceId)) return false;
  if (job.status !== 'completed') return true;
  const guessedEnd = warnedAt === undefined ? endedAt - LONGEST_UNSEEN_MS : warnedAt + SHORTEST_NOTICE_MS;
  const earliestEnd = seenLate ? Math.min(guessedEnd, endedAt) : endedAt;
  if (wasCancelled(job)) return endedSoonAfter(job, earliestEnd, endedAt);
  return job.conclusion === 'failure' && !endedBefore(job, earliestEnd);
}

/** The reason not to run anything of this run again now. Only a first attempt is, which needs no memory to be once. */
export function obstacleIn(run: WorkflowRun): RerunReason | undefined {
  if ((run.attempt ?? 1) > 1) return 'rerun-used';
  return run.status === 'completed' ? undefined : 'rerun-waiting';
}

/** To run an overtaken run again would cancel the newer one in their concurrency group, or ship the older commit last. */
export function overtakes(other: WorkflowRun, run: WorkflowRun): boolean {
  const isForPullRequest = ({ event }: WorkflowRun) => event?.startsWith('pull_request');
  // One push can start a workflow twice, for the branch and for its pull request, and neither run replaces the other.
  const isTwin = other.commit === run.commit && isForPullRequest(other) !== isForPullRequest(run);
  return other.id > run.id && other.branch === run.branch && other.headRepository === run.headRepository && !isTwin;
}

export interface Rerun {
  /** The jobs that ended because they lost their instances. */
  lost: Job[];
  /** Those of them that it runs again. */
  jobs: Job[];
  /** GitHub runs again either one job or all that failed, and takes no second request while the first is under way. */
  scope: 'one-job' | 'failed-jobs';
}

/** What to ask for, once the run has ended. Undefined if nothing needs to run again. */
export function planRerun(run: WorkflowRun, jobsOfRun: Job[], reclaims: ReclaimRecord[]): Rerun | undefined {
  const lost = jobsOfRun.filter((job) => reclaims.some((reclaim) => wasLost(job, reclaim)));
  if (lost.length === 0) return undefined;
  const others = jobsOfRun.filter((job) => !lost.includes(job));
  const lossTimes = lost.map(({ completedAt = Infinity }) => completedAt);

  // A lost job that reads as cancelled makes its run read so too. Any other cancellation of the run was meant.
  const followsLoss = (job: Job) => lossTimes.some((at) => endedSoonAfter(job, at, at));
  const lossExplainsCancellations = lost.some(wasCancelled) && others.filter(wasCancelled).every(followsLoss);
  if (run.conclusion === 'cancelled' && !lossExplainsCancellations) return undefined;

  // GitHub does not show what a job needs, but creates it only once those jobs have ended. So a job that was created
  // after a loss and failed is taken for a gate, which failed because of the loss.
  const failedByItself = (job: Job) => hasFailed(job) && lossTimes.every((at) => job.createdAt < at);
  // Only the wider request brings back the other legs of a matrix that failed fast.
  return others.some(failedByItself)
    ? { lost, jobs: lost.slice(0, 1), scope: 'one-job' }
    : { lost, jobs: lost, scope: 'failed-jobs' };
}
