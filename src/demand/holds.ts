// GitHub shows some jobs as queued that it will not hand out yet, such as the later legs of a `max-parallel` matrix, and no
// event says when it will. Such a job gives itself away by staying queued beside an idle runner that could take it. That
// trips the breaker of its workflow run, and from then on the job counts as demand only when the breaker allows a trial.
import { endedItself, hasEnded, isLive } from '../fleet/instance.js';
import { ownerFor } from '../fleet/owner.js';
import { cameOnline, isWarned } from '../fleet/phase.js';
import type { ObservedInstance } from '../fleet/reading.js';
import { hasRetired } from '../fleet/retirement.js';
import { isHeld, queuedAt, type JobRecord } from '../ledger/job-record.js';
import type { HeldRunRecord, InstanceRecord } from '../ledger/records.js';
import { groupBy } from '../runtime/collections.js';
import { trialsAllowed } from './breaker.js';
import { classKey, labelSetOf, labelSetOfInstance } from './class.js';
import { idleSince, lastJobs, PASSED_OVER_AFTER_MS } from './supply.js';
import type { PoolView } from './view.js';

/** Nothing says which leg GitHub will let go next, so legs with different labels each get a trial, up to this many. */
const CLASSES_ON_TRIAL = 3;

export const classOfJob = ({ repository, labels, launches }: JobRecord, { scope }: PoolView): string =>
  classKey(ownerFor(repository, scope), (!labels && launches.at(-1)?.labelSet) || labelSetOf(labels));

/** A runner that was free for a class's jobs, from one time to another. */
interface IdleRunner {
  instanceId: string;
  classKey: string;
  from: number;
  to: number;
}

export type Hold = NonNullable<JobRecord['held']>;

/** The waiting jobs that a runner has passed over, each with the latest time at which one did. */
export function findHolds(waiting: JobRecord[], view: PoolView, now: number): Map<JobRecord, Hold> {
  const byClass = groupBy(idleRunners(waiting, view, now), ({ classKey: key }) => key);
  const holds = new Map<JobRecord, Hold>();
  // The runner group already explains why no runner takes such a job.
  for (const job of waiting.filter(({ lastDecision }) => lastDecision?.reason !== 'repository-not-in-group')) {
    for (const { instanceId, from, to } of byClass.get(classOfJob(job, view)) ?? []) {
      // This does not depend on when we look, so a runner that stays idle is one failure, and not one at every look.
      const at = Math.max(from, queuedAt(job)) + PASSED_OVER_AFTER_MS;
      if (at <= Math.min(to, now) && at > (holds.get(job)?.at ?? -Infinity)) holds.set(job, { at, instanceId });
    }
  }
  return holds;
}

export function idleRunners(waiting: JobRecord[], view: PoolView, now: number): IdleRunner[] {
  const lastJobOn = lastJobs(view);
  const found: IdleRunner[] = [];
  const addRemoved = (instanceId: string, key: string, at: number) =>
    found.push({ instanceId, classKey: key, from: at - PASSED_OVER_AFTER_MS, to: at });

  for (const observed of view.fleet.values()) {
    const { instance, reading } = observed;
    if (!instance.owner) continue;
    const key = classKey(instance.owner, labelSetOfInstance(instance));
    const lastJob = lastJobOn(instance);
    const from = isLive(instance) && reading.state === 'idle' ? idleSince(observed, lastJob, view) : undefined;
    const record = view.instanceRecords.get(instance.id);
    if (from !== undefined) found.push({ instanceId: instance.id, classKey: key, from, to: now });
    else if (wasRemovedIdle(record)) addRemoved(instance.id, key, record!.end!.at);
    else if (!lastJob && endedUnused(observed, record, now)) {
      addRemoved(instance.id, key, record?.end?.at ?? instance.endedAt ?? instance.launchedAt + view.bootTimeMs);
    }
  }
  // EC2 can drop the tags of an instance that has ended, and then only the job knows of it.
  for (const job of waiting) {
    const record = view.instanceRecords.get(job.launches.at(-1)?.instanceId ?? '');
    if (record && wasRemovedIdle(record) && !view.fleet.has(record.id))
      addRemoved(record.id, classOfJob(job, view), record.end!.at);
  }
  return found;
}

const wasRemovedIdle = (record: InstanceRecord | undefined) =>
  record?.end?.evidence?.reading === 'idle' && record.end.reason !== 'drained';

/** Whether it came online and ended without a job. This goes by EC2 and GitHub, for when no sweep has recorded why it ended. */
function endedUnused(observed: ObservedInstance, record: InstanceRecord | undefined, now: number): boolean {
  const { instance } = observed;
  if (!hasEnded(instance) || record?.end?.evidence || record?.end?.neverOnline || !cameOnline(observed)) return false;
  const hadAnotherFault =
    instance.orphan ||
    instance.hungMark ||
    isWarned(instance) ||
    instance.drainedAt !== undefined ||
    instance.stateReason?.startsWith('Server.');
  // The idle tag does not show that it came online, because the sweep also puts that on a runner that stays offline.
  const cameOnlineInTime = record?.onlineAt !== undefined || !!observed.reading.runners[0] || hasRetired(instance, now);
  // An ephemeral instance that ends itself, unasked, has run a job.
  return !hadAnotherFault && cameOnlineInTime && (!endedItself(instance) || hasRetired(instance, now));
}

/** Records that a runner passed over one of the run's jobs at the time `at`, unless the record is already that recent. */
export function withHold(run: HeldRunRecord | undefined, at: number): HeldRunRecord {
  // A job that has ended since may have let another go, and that chance must not be forgotten.
  if (run && at <= Math.max(run.failedAt, (run.lastEndAt ?? -Infinity) + PASSED_OVER_AFTER_MS)) return run;
  const hadRecovered = run && run.startedJobIds.length > run.endedJobIds.length;
  return { since: run && !hadRecovered ? run.since : at, failedAt: at, startedJobIds: [], endedJobIds: [] };
}

/** Marks the job as held. If a runner was launched for it since it was last passed over, that launch was of no use. */
export function withJobHeld(job: JobRecord, hold: Hold): JobRecord {
  const since = isHeld(job) ? job.held!.at : -Infinity;
  const wasLaunchedFor = job.launches.some(({ at }) => at > since && at <= hold.at);
  if (isHeld(job) && !wasLaunchedFor) return job;
  return { ...job, held: hold, unusedLaunches: (job.unusedLaunches ?? 0) + Number(wasLaunchedFor) };
}

export type Trial = 'job-ended' | 'pause-over';

/**
 * Which of one run's held jobs count as demand now. Each job of the run that ends makes room for one more. If more have
 * started than have ended, GitHub is handing out more than it was, which the breaker counts as success. `held` is in
 * order of preference. A job that has had all its launches gets a trial only when another job ends.
 */
export function planTrials(
  held: JobRecord[],
  run: HeldRunRecord,
  view: PoolView,
  { isSpent, now }: { isSpent: (job: JobRecord) => boolean; now: number },
): Map<JobRecord, Trial> {
  const earned = run.endedJobIds.length - run.startedJobIds.length;
  const allowed = earned > 0 ? earned : trialsAllowed({ ...run, successes: -earned }, now);
  const trial: Trial = earned > 0 ? 'job-ended' : 'pause-over';
  const eligible = earned > 0 ? held : held.filter((job) => !isSpent(job));
  const lowestId = (jobs: JobRecord[]) => Math.min(...jobs.map(({ id }) => id));
  // GitHub takes a matrix's legs in order.
  const classes = [...groupBy(eligible, (job) => classOfJob(job, view)).values()]
    .sort((a, b) => lowestId(a) - lowestId(b))
    .slice(0, Math.max(CLASSES_ON_TRIAL, allowed));
  return new Map(classes.flatMap((jobs) => jobs.slice(0, allowed).map((job) => [job, trial] as const)));
}
