// One decision for each job that waits. The reconciler launches nothing itself. It sends a dispatch for a job that has
// neither a runner coming nor a dispatch, and scale-up counts again before it launches.
import { countDemand, type Standing } from '../demand/demand.js';
import { classOfJob, findHolds, withHold, withJobHeld } from '../demand/holds.js';
import type { PoolView } from '../demand/view.js';
import { needsRunner } from '../fleet/job.js';
import { ownerFor, ownerKey } from '../fleet/owner.js';
import { dispatchStateOf, MAX_UNUSED_LAUNCHES, runKey, type JobRecord } from '../ledger/job-record.js';
import { freeSlots } from '../observe/pool.js';
import { attemptsMade } from '../routing/dispatch-again.js';
import { HOUR_MS } from '../runtime/clock.js';
import { groupBy } from '../runtime/collections.js';
import { failed } from '../runtime/failure.js';
import type { ReconcileSettings } from '../settings/handlers.js';
import { isDispatch, type JobDecision, type PoolFacts } from './decision.js';
import type { PoolJobs, PoolSnapshot } from './observe.js';

/** A dispatch that scale-up has refused would be refused again, until somebody changes the pool. */
const RESEND_REFUSED_AFTER_MS = HOUR_MS;

type Settings = Pick<ReconcileSettings, 'minQueuedMs' | 'launchesPerJob' | 'ledgerTable'>;
type Conclusion = Pick<JobDecision, 'reason' | 'instanceId' | 'error'>;

const byAge = (a: JobRecord, b: JobRecord) => a.createdAt - b.createdAt || a.id - b.id;

export function plan<Its extends PoolFacts>(
  { pool, jobs, snapshot }: PoolJobs<Its>,
  settings: Settings,
  now: number,
): JobDecision<Its>[] {
  const read = typeof snapshot === 'string' || failed(snapshot) ? undefined : snapshot;
  const oldestFirst = jobs.map((job) => read?.view.jobs.get(job.id) ?? job).sort(byAge);

  function withoutCounting(job: JobRecord): Conclusion | undefined {
    if (!needsRunner(job)) return { reason: 'no-longer-queued' };
    if (job.status !== 'queued') return { reason: 'not-ready' };
    if (snapshot === 'paused') return { reason: 'pool-paused' };
    const failure = failed(snapshot)
      ? snapshot
      : read?.unreadOwners.get(ownerKey(ownerFor(job.repository, pool.scope)));
    if (failure) return { reason: 'supply-unknown', error: failure.message };
    return read?.view.jobs.has(job.id) ? undefined : { reason: 'too-recent' };
  }
  const counted = oldestFirst.filter((job) => !withoutCounting(job));
  const decided = new Map(read && planCounted(counted, pool, read, settings, now).map((one) => [one.job.id, one]));
  return oldestFirst.map((job) => decided.get(job.id) ?? { job, pool, ...withoutCounting(job)! });
}

function planCounted<Its extends PoolFacts>(
  jobs: JobRecord[],
  pool: Its,
  snapshot: PoolSnapshot,
  settings: Settings,
  now: number,
): JobDecision<Its>[] {
  const view: PoolView = {
    ...snapshot.view,
    jobs: new Map(snapshot.view.jobs),
    heldRuns: new Map(snapshot.view.heldRuns),
  };
  const holds = findHolds(jobs, snapshot.view, now);
  for (const [job, hold] of holds) {
    view.jobs.set(job.id, withJobHeld(job, hold));
    view.heldRuns.set(runKey(job), withHold(view.heldRuns.get(runKey(job)), hold.at));
  }
  // Without a table a cold start forgets a job's launches, and only the number in its latest instance's tag remains.
  for (const job of settings.ledgerTable ? [] : jobs.map(({ id }) => view.jobs.get(id)!).filter(({ held }) => held))
    view.jobs.set(job.id, { ...job, unusedLaunches: 1 + attemptsMade(job) });
  const maxUnusedLaunches = settings.ledgerTable ? MAX_UNUSED_LAUNCHES : 1 + settings.launchesPerJob;

  const { standings } = countDemand(view, now, { maxUnusedLaunches });
  const onQueue = withDispatchOnQueue(jobs, standings, pool, snapshot, now);
  return jobs.map((job) => {
    const conclusion = conclude(job, standings.get(job.id)!, onQueue.has(job), settings, now);
    const decision: JobDecision<Its> = { job, pool, hold: holds.get(job), ...conclusion };
    return isDispatch(decision) ? { ...decision, attempt: attemptsMade(job) + 1 } : decision;
  });
}

function conclude(
  job: JobRecord,
  standing: Standing,
  hasDispatch: boolean,
  { minQueuedMs }: Settings,
  now: number,
): Conclusion {
  if (standing.is === 'covered') return { reason: 'runner-coming', instanceId: standing.by.instanceId };
  if (standing.is === 'held') return { reason: standing.isSpent ? 'launch-limit' : 'held-by-github' };
  if (hasDispatch) return { reason: 'dispatch-waiting' };
  if (now - job.createdAt < minQueuedMs) return { reason: 'too-recent' };
  if (job.lastDecision?.refused && now - job.lastDecision.at < RESEND_REFUSED_AFTER_MS) return { reason: 'pausing' };
  if (standing.trial) return { reason: standing.trial === 'job-ended' ? 'turn-came' : 'hold-probe' };
  return { reason: 'stranded' };
}

/**
 * The jobs that are taken to have a dispatch on the queue. SQS says only how many messages it holds. Recent records
 * account for some of them, and the rest are shared out among the jobs whose dispatches may still be parked.
 */
function withDispatchOnQueue(
  oldestFirst: JobRecord[],
  standings: Map<number, Standing>,
  pool: PoolFacts,
  snapshot: PoolSnapshot,
  now: number,
): Set<JobRecord> {
  const stateOf = (job: JobRecord) =>
    (job.environment ?? pool.environment) === pool.environment ? dispatchStateOf(job, now) : 'consumed';
  if (snapshot.queueDepth === 0) return new Set();
  const known = oldestFirst.filter((job) => stateOf(job) === 'on-queue');

  const classOf = (job: JobRecord) => classOfJob(job, snapshot.view);
  const uncovered = oldestFirst.filter((job) => standings.get(job.id)!.is === 'uncovered');
  const classesHeardOf = new Set(known.map(classOf));
  const maximum = pool.maximumCount ?? snapshot.largestFleet;
  // With several classes, parked messages do not show that the pool is full: one class's launches may be failing.
  const mayHaveRoom = pool.maximumCount === undefined && new Set(oldestFirst.map(classOf)).size > 1;

  const mayBeParked = [...groupBy(uncovered, classOf)].flatMap(([key, ofClass]) => {
    // The messages could all be other classes'. So unless a class is known to have one, its oldest job is sent again.
    const toSend = classesHeardOf.has(key) ? 0 : 1;
    // Scale-up has not written of these lately, but their dispatches may lie deep in a long queue.
    const silent = ofClass.filter((job) => stateOf(job) === 'silent').slice(toSend);
    // With no record to go by, a job's dispatch can be parked only if the job has had no launch and no slot is free for it.
    const unknown = ofClass.filter((job) => stateOf(job) === 'unknown' && job.launches.length === 0);
    const free = freeSlots(snapshot, ownerFor(ofClass[0].repository, pool.scope), maximum);
    return [...silent, ...unknown.slice(Math.max(free, mayHaveRoom ? toSend : 0))];
  });
  // The spare messages are credited to the newest jobs, so that it is the oldest that are sent again.
  const credited = mayBeParked.sort((a, b) => byAge(b, a)).slice(0, Math.max(0, snapshot.queueDepth - known.length));
  return new Set([...known, ...credited]);
}
