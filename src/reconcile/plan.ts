import { needsRunner } from '../fleet/job.js';
import { ownerFor, ownerKey } from '../fleet/owner.js';
import type { Pool } from '../fleet/pools.js';
import type { HeldRunRecord, InstanceRecord } from '../ledger/records.js';
import { groupBy } from '../runtime/collections.js';
import { failed, type Failure } from '../runtime/failure.js';
import type { ReconcileSettings } from '../settings/handlers.js';
import type { JobDecision, WaitingJob } from './decision.js';
import { findHold, hasWorked, planReleases, type Release } from './holds.js';
import { attemptsMade, lastEffortAt, launchesLeft, pauseMs } from './pacing.js';
import {
  canTake,
  freeInstances,
  hasDispatchOut,
  isFailing,
  slotsKnownToBeFree,
  type FreeInstance,
  type PoolSnapshot,
} from './supply.js';

export interface Snapshot {
  waiting: WaitingJob[];
  /** A pool is left out if all of its jobs are too recent for anything to be done about them. */
  pools: Map<Pool, PoolSnapshot | Failure>;
  instanceRecords: Map<string, InstanceRecord>;
  /** By `runKey`. */
  heldRuns: Map<string, HeldRunRecord>;
  /** The jobs that have not been heard to end, although their runners read idle. */
  runningJobIds: Set<number>;
}

/** What is left of a pool's supply as the jobs take their shares. */
interface Supply {
  free: FreeInstance[];
  queueDepth: number;
  /** Messages on the queue that no job's record accounts for. */
  unknownDispatches: number;
  failing: boolean;
  /** Something is already on its way, and will show whether launches work again. */
  probeIsOut: boolean;
}

type Conclusion = Omit<JobDecision, keyof WaitingJob>;

/** A job whose run is not known is a run by itself. */
export const runKey = ({ job }: WaitingJob): string => String(job.runId ?? `job-${job.id}`);

/** One decision for each waiting job, oldest first. A job is dispatched if nothing that can serve it is on its way. */
export function plan(snapshot: Snapshot, settings: ReconcileSettings, now: number): JobDecision[] {
  const oldestFirst = snapshot.waiting.toSorted((a, b) => a.job.createdAt - b.job.createdAt || a.job.id - b.job.id);
  const supplies = suppliesOf(snapshot, settings, now);
  const conclusions = new Map<WaitingJob, Conclusion>();
  const decideEach = (jobs: WaitingJob[], decide: (waiting: WaitingJob) => Conclusion | undefined) => {
    for (const waiting of jobs) {
      const conclusion = conclusions.has(waiting) ? undefined : decide(waiting);
      if (conclusion) conclusions.set(waiting, conclusion);
    }
  };
  const supplyOf = ({ pools }: WaitingJob) => pools.map((pool) => supplies.get(pool)!);

  decideEach(oldestFirst, (waiting) => decideBeforeMatching(waiting, snapshot));
  decideEach(oldestFirst, (waiting) => ownDispatch(waiting, supplyOf(waiting), now));
  const { releases, newHolds } = decideHolds(
    oldestFirst.filter((one) => !conclusions.has(one)),
    { snapshot, supplies, conclusions },
    settings,
    now,
  );
  decideEach(oldestFirst, (waiting) =>
    takeInstance(waiting, supplyOf(waiting), ({ instance }) => instance.launchedFor?.id === waiting.job.id),
  );
  // What any job could use goes to the youngest first, so that a shortfall is charged to those that have waited longest.
  decideEach(oldestFirst.toReversed(), (waiting) => takeInstance(waiting, supplyOf(waiting), () => true));
  const mayBeParked = withoutFreeSlot(
    oldestFirst.filter((one) => !conclusions.has(one)),
    snapshot,
  );
  decideEach(mayBeParked.toReversed(), (waiting) =>
    takeUnknownDispatch(waiting, chosenAmong(supplyOf(waiting), settings)),
  );
  decideEach(oldestFirst, (waiting) => {
    const release = releases.get(waiting);
    if (release) return { ...release, dispatch: { pool: waiting.pools[0]!, attempt: attemptsMade(waiting.job) + 1 } };
    return uncovered(waiting, supplyOf(waiting), settings, now);
  });
  // A new hold is recorded even if it is lifted at once. Otherwise an idle runner could cover the job, and the hold be lost.
  return oldestFirst.map((waiting) => ({ ...waiting, ...conclusions.get(waiting)!, newHold: newHolds.get(waiting) }));
}

function suppliesOf(
  { waiting, pools, instanceRecords }: Snapshot,
  { bootTimeMs }: ReconcileSettings,
  now: number,
): Map<Pool, Supply> {
  const supplies = new Map<Pool, Supply>();
  for (const [pool, snapshot] of pools) {
    if (failed(snapshot)) continue;
    const free = freeInstances(snapshot, bootTimeMs, now);
    const dispatched = waiting.filter(({ job, pools: its }) => its.includes(pool) && hasDispatchOut(job, now));
    const isRecentProbe = ({ job }: WaitingJob) => now - (job.reconciledAt?.at(-1) ?? -Infinity) < bootTimeMs;
    supplies.set(pool, {
      free,
      queueDepth: snapshot.queueDepth,
      unknownDispatches: snapshot.queueDepth - dispatched.length,
      failing: isFailing(snapshot, instanceRecords, bootTimeMs, now),
      probeIsOut: free.some(({ booting }) => booting) || (snapshot.queueDepth > 0 && dispatched.some(isRecentProbe)),
    });
  }
  return supplies;
}

/** The decisions for which no pool's supply is needed, or none is known. */
function decideBeforeMatching({ job, pools, paused }: WaitingJob, snapshot: Snapshot): Conclusion | undefined {
  if (!needsRunner(job)) return { reason: 'no-longer-queued' };
  if (job.status !== 'queued') return { reason: 'not-ready' };
  if (paused) return { reason: 'pool-paused' };
  for (const pool of pools) {
    const read = snapshot.pools.get(pool);
    if (!read) return { reason: 'too-recent' };
    const failure = failed(read)
      ? read
      : read.unreadOwners.get(ownerKey(ownerFor(job.repository, pool.organizationRunners)));
    if (failure) return { reason: 'supply-unknown', error: failure.message };
  }
  return undefined;
}

function ownDispatch({ job }: WaitingJob, supplies: Supply[], now: number): Conclusion | undefined {
  const isOnAQueue = hasDispatchOut(job, now) && supplies.some(({ queueDepth }) => queueDepth > 0);
  return isOnAQueue ? { reason: 'dispatch-waiting' } : undefined;
}

/** Concludes the jobs that stay held, and returns those whose hold is lifted, which then need a runner like any other. */
function decideHolds(
  jobs: WaitingJob[],
  {
    snapshot,
    supplies,
    conclusions,
  }: { snapshot: Snapshot; supplies: Map<Pool, Supply>; conclusions: Map<WaitingJob, Conclusion> },
  settings: ReconcileSettings,
  now: number,
): { releases: Map<WaitingJob, Release>; newHolds: Map<WaitingJob, JobDecision['newHold']> } {
  const fleet = [...snapshot.pools.values()].flatMap((pool) => (failed(pool) ? [] : pool.fleet));
  const tagged = new Map(fleet.map(({ instance }) => [instance.id, instance.startedJobs]));
  const records = snapshot.instanceRecords;
  const jobsOn = (id: string) => [...(tagged.get(id) ?? []), ...(records.get(id)?.jobs ?? [])];

  const worked = new Set(fleet.filter((observed) => hasWorked(observed, now)).map(({ instance }) => instance.id));
  const hasRunningJob = ({ instance }: FreeInstance) =>
    instance.startedJobs.some(({ id }) => snapshot.runningJobIds.has(id));
  const hasVanished = (id: string) => !tagged.has(id) && !records.get(id)?.end;
  const newHolds = new Map<WaitingJob, JobDecision['newHold']>();
  const held = jobs.filter((waiting) => {
    const free = waiting.pools.flatMap((pool) => supplies.get(pool)!.free).filter((one) => !hasRunningJob(one));
    const hold = findHold(waiting, free, { records, jobsOn, worked, hasVanished }, now);
    const isNew = hold !== waiting.job.held || !snapshot.heldRuns.has(runKey(waiting));
    if (isNew) newHolds.set(waiting, hold);
    if (hold) conclusions.set(waiting, { reason: 'held-by-github' });
    return hold;
  });

  const releases = new Map<WaitingJob, Release>();
  for (const [key, ofRun] of groupBy(held, runKey)) {
    const run = snapshot.heldRuns.get(key);
    for (const [waiting, release] of run ? planReleases(ofRun, run, settings, now) : []) {
      conclusions.delete(waiting);
      releases.set(waiting, release);
    }
  }
  return { releases, newHolds };
}

function takeInstance(
  waiting: WaitingJob,
  supplies: Supply[],
  accept: (free: FreeInstance) => boolean,
): Conclusion | undefined {
  for (const { free } of supplies) {
    const index = free.findIndex((one) => accept(one) && canTake(one, waiting));
    if (index < 0) continue;
    free.splice(index, 1);
    return { reason: 'runner-coming' };
  }
  return undefined;
}

/** Leaves out each owner's oldest jobs, one for each free slot. Had they a dispatch on the queue, it would have launched. */
function withoutFreeSlot(oldestFirst: WaitingJob[], snapshot: Snapshot): WaitingJob[] {
  const seen = new Map<string, number>();
  return oldestFirst.filter(({ job, pools }) => {
    const pool = pools[0]!;
    const owner = ownerKey(ownerFor(job.repository, pool.organizationRunners));
    const key = `${pool.key} ${owner}`;
    const older = seen.get(key) ?? 0;
    seen.set(key, older + 1);
    return older >= slotsKnownToBeFree(snapshot.pools.get(pool) as PoolSnapshot, owner);
  });
}

/** If neither the webhook nor scale-up has written of a job, as without a table, its dispatch may be any of the unknown. */
function takeUnknownDispatch({ job }: WaitingJob, supplies: Supply[]): Conclusion | undefined {
  const isTracked = job.dispatchedAt !== undefined || job.lastDecision !== undefined;
  const supply = isTracked ? undefined : supplies.find(({ unknownDispatches }) => unknownDispatches > 0);
  if (!supply) return undefined;
  supply.unknownDispatches -= 1;
  return { reason: 'dispatch-waiting' };
}

/** Under `first`, a later pool is not meant for the job: it may be a costly one that happens to have its labels too. */
const chosenAmong = (supplies: Supply[], { selectionStrategy }: ReconcileSettings) =>
  selectionStrategy === 'first' ? supplies.slice(0, 1) : supplies;

function uncovered(
  { job, pools }: WaitingJob,
  supplies: Supply[],
  settings: ReconcileSettings,
  now: number,
): Conclusion {
  if (now - job.createdAt < settings.minQueuedMs) return { reason: 'too-recent' };
  if (launchesLeft(job, settings) <= 0) return { reason: 'launch-limit' };
  if (now - (lastEffortAt(job) ?? -Infinity) < pauseMs(job, settings, now)) return { reason: 'pausing' };

  const index = Math.max(
    0,
    chosenAmong(supplies, settings).findIndex(({ failing }) => !failing),
  );
  const supply = supplies[index]!;
  if (supply.failing && supply.probeIsOut) return { reason: 'launches-failing' };
  supply.probeIsOut = true;
  return {
    reason: supply.failing ? 'probe' : 'stranded',
    dispatch: { pool: pools[index]!, attempt: attemptsMade(job) + 1 },
  };
}
