// GitHub shows some jobs as queued that it will not hand out yet, such as the later legs of a `max-parallel` matrix, and
// no event marks their turn. Such a job gives itself away by staying queued beside an idle runner that could take it.
import { endedItself } from '../fleet/instance.js';
import type { ObservedInstance } from '../fleet/reading.js';
import { hasRetired } from '../fleet/retirement.js';
import type { StartedJob } from '../fleet/tags.js';
import type { JobRecord } from '../ledger/job-record.js';
import type { HeldRunRecord, InstanceRecord } from '../ledger/records.js';
import { HOUR_MS, MINUTE_MS, SECOND_MS } from '../runtime/clock.js';
import { groupBy } from '../runtime/collections.js';
import type { ReconcileSettings } from '../settings/handlers.js';
import type { WaitingJob } from './decision.js';
import { lastEffortAt, launchesLeft, shortestPauseMs } from './pacing.js';
import { canTake, type FreeInstance } from './supply.js';

/** GitHub gives a job that can run to an idle runner within seconds. */
export const HELD_AFTER_MS = 2 * MINUTE_MS;
/** The busy flag has been seen wrong for this long, so a runner that started a job since may only seem idle. */
const LONGEST_WRONG_FLAG_MS = 15 * MINUTE_MS;
/** A runner that has only just connected reads idle while it picks up its first job. */
const FIRST_JOB_GRACE_MS = 30 * SECOND_MS;
const FIRST_PROBE_MS = 15 * MINUTE_MS;
const LONGEST_PROBE_PAUSE_MS = HOUR_MS;
/** Probes leave a job this many launches, for when its turn does come. */
const LAUNCHES_KEPT_FOR_TURN = 2;
/** Nothing says whose turn it is, so legs with different labels each get a launch, up to this many. */
const LABEL_SETS_PER_TURN = 3;

type Hold = NonNullable<JobRecord['held']>;

const wasFreeAt = (at: number, jobs: StartedJob[]) =>
  !jobs.some(({ startedAt }) => startedAt > at - LONGEST_WRONG_FLAG_MS && startedAt <= at + FIRST_JOB_GRACE_MS);

/** It has a job, or has ended itself as an ephemeral runner does after one. */
export const hasWorked = ({ instance, reading }: ObservedInstance, now: number): boolean =>
  reading.state === 'busy' || (endedItself(instance) && !hasRetired(instance, now));

interface KnownInstances {
  records: Map<string, InstanceRecord>;
  /** The jobs that events say have started on an instance. */
  jobsOn: (instanceId: string) => StartedJob[];
  /** The ids of those that `hasWorked` holds for. */
  worked: Set<string>;
  /** Whether EC2 no longer lists it among ours, and no record says how it ended. */
  hasVanished: (instanceId: string) => boolean;
}

/** The hold that the job is under, from its record or from what is seen now. */
export function findHold(
  waiting: WaitingJob,
  free: FreeInstance[],
  instances: KnownInstances,
  now: number,
): Hold | undefined {
  const { job } = waiting;
  const offeredAt = Math.max(job.createdAt, job.releasedAt ?? -Infinity, job.dispatchedAt ?? -Infinity);
  const stands = ({ at, instanceId }: Hold) => {
    const jobs = instances.jobsOn(instanceId);
    // If it has worked since, and no event says that a job began since, it had that job already when it read idle.
    const onlySeemedIdle =
      !jobs.some(({ startedAt }) => startedAt > at) &&
      (instances.worked.has(instanceId) || instances.records.get(instanceId)?.end?.by === 'itself');
    // One that vanishes this soon may have ended itself after a job. Later, vanishing is what every ended instance does.
    const isInDoubt = instances.hasVanished(instanceId) && now - at < FIRST_PROBE_MS;
    return at - offeredAt >= HELD_AFTER_MS && wasFreeAt(at, jobs) && !onlySeemedIdle && !isInDoubt;
  };

  const seenNow = free
    .filter((one) => !one.booting && canTake(one, waiting))
    .map(({ instance }) => ({ at: now, instanceId: instance.id }));
  // Between two runs of the reconciler, a runner can come online, stay idle and be removed.
  const removedIdle = job.launches.flatMap(({ instanceId }) => {
    const { end, jobs } = instances.records.get(instanceId) ?? {};
    return end?.evidence?.reading === 'idle' && jobs?.length === 0 ? { at: end.at, instanceId } : [];
  });
  return [job.held ?? [], removedIdle, seenNow].flat().find(stands);
}

export interface Release {
  reason: 'turn-came' | 'hold-probe';
  afterJobId?: number;
}

/** Which of one run's held jobs get a launch now. GitHub takes a matrix's legs in order, so the lowest ids go first. */
export function planReleases(
  held: WaitingJob[],
  run: HeldRunRecord,
  settings: ReconcileSettings,
  now: number,
): Map<WaitingJob, Release> {
  const turns = run.endedJobIds.filter((id) => !run.servedJobIds.includes(id));
  const probePauseMs = Math.min(LONGEST_PROBE_PAUSE_MS, FIRST_PROBE_MS * 2 ** run.probes);
  const releases: Release[] = turns.map((afterJobId) => ({ reason: 'turn-came', afterJobId }));
  if (turns.length === 0 && now - run.lastReleaseAt >= probePauseMs) releases.push({ reason: 'hold-probe' });

  const mayProbe = (job: JobRecord) =>
    launchesLeft(job, settings) > LAUNCHES_KEPT_FOR_TURN &&
    now - (lastEffortAt(job) ?? -Infinity) >= shortestPauseMs(job, now);
  const eligible = held
    .filter(({ job }) => (turns.length > 0 ? launchesLeft(job, settings) > 0 : mayProbe(job)))
    .sort((a, b) => a.job.id - b.job.id);
  const byLabels = groupBy(eligible, ({ job }) =>
    job.labels
      .map((label) => label.toLowerCase())
      .sort()
      .join(),
  );
  const labelSets = [...byLabels.values()].slice(0, Math.max(LABEL_SETS_PER_TURN, releases.length));
  return new Map(
    labelSets.flatMap((jobs) => jobs.slice(0, releases.length).map((one, index) => [one, releases[index]!] as const)),
  );
}
