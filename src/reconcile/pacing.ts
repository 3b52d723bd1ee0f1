// How many launches the reconciler makes for one job, and how long it pauses between them.
import { parseDispatchKey } from '../fleet/dispatch.js';
import { MAX_LAUNCHES_PER_JOB, ownLaunches, type JobRecord } from '../ledger/job-record.js';
import { HOUR_MS } from '../runtime/clock.js';
import type { ReconcileSettings } from '../settings/handlers.js';

const LONGEST_PAUSE_MS = HOUR_MS;
/** EC2 shows an ended instance for about this long, which is all the memory that a cold container without a table has. */
const TAG_MEMORY_MS = HOUR_MS;
const QUICK_ATTEMPTS_FROM_TAGS = 2;
/**
 * A launch comes some seconds after the run that asked for it, so a pause of whole periods would end just after a later
 * run, and cost the job another period. Pauses therefore end early, by this share of the first one.
 */
const EARLY_SHARE = 0.1;

type Pacing = Pick<ReconcileSettings, 'minQueuedMs' | 'launchesPerJob'>;

/** The attempt numbers of the reconciler's dispatches that led to a launch. */
const launchedAttempts = (job: JobRecord): number[] =>
  ownLaunches(job).flatMap(({ dispatch }) => parseDispatchKey(dispatch)?.attempt ?? []);

/** How many dispatches the reconciler has sent. A launch's tag can tell of some that this ledger has not seen. */
export const attemptsMade = (job: JobRecord): number =>
  Math.max(job.reconciledAt?.length ?? 0, ...launchedAttempts(job));

export function launchesLeft(job: JobRecord, { launchesPerJob }: Pacing): number {
  const left = MAX_LAUNCHES_PER_JOB - ownLaunches(job).length;
  // Where only tags tell of launches, some may never have been seen, so the reconciler keeps to its own share.
  return isKnownOnlyFromTags(job) ? Math.min(left, launchesPerJob - attemptsMade(job)) : left;
}

/** The time of the last thing that was done to get the job a runner, if anything was. */
export function lastEffortAt(job: JobRecord): number | undefined {
  const times = [...job.launches.map(({ at }) => at), ...(job.reconciledAt ?? [])];
  return times.length > 0 ? Math.max(...times) : undefined;
}

/** The pause starts at RECONCILE_MIN_QUEUED_SECONDS, and doubles with each attempt after the job's first launch. */
export function pauseMs(job: JobRecord, { minQueuedMs }: Pacing, now: number): number {
  // A hold explains the launches before it was lifted, so they do not lengthen the pause.
  const { releasedAt, reconciledAt = [] } = job;
  const attempts = releasedAt === undefined ? attemptsMade(job) : reconciledAt.filter((at) => at > releasedAt).length;
  // If the job's first dispatch was lost or late, the reconciler's first attempt only took its place.
  const [firstAttemptAt = Infinity] = reconciledAt;
  const earlier = { ...job, launches: job.launches.filter(({ at }) => at < firstAttemptAt) };
  const hadOtherLaunch = earlier.launches.length > launchedAttempts(earlier).length;
  const doublings = hadOtherLaunch ? attempts : Math.max(0, attempts - 1);
  const growing = Math.min(LONGEST_PAUSE_MS, minQueuedMs * 2 ** doublings);
  return Math.max(growing - minQueuedMs * EARLY_SHARE, shortestPauseMs(job, now));
}

/** Without a table, a cold start forgets a job's launches, so a stuck job gets one an hour whatever the count says. */
export function shortestPauseMs(job: JobRecord, now: number): number {
  const attempts = attemptsMade(job);
  const isStuck = attempts >= QUICK_ATTEMPTS_FROM_TAGS || (attempts > 0 && now - job.createdAt > TAG_MEMORY_MS);
  return isStuck && isKnownOnlyFromTags(job) ? TAG_MEMORY_MS : 0;
}

/** Scale-up has never written to this record, so the two do not share a ledger. */
const isKnownOnlyFromTags = (job: JobRecord) =>
  job.lastDecision === undefined && job.launches.some(({ fromTags }) => fromTags);
