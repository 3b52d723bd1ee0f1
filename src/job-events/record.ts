import { LIVE_STATES, type Instance } from '../fleet/instance.js';
import { serves } from '../fleet/owner.js';
import { instanceIdsIn, isOnlyRunnerOf, MOST_RUNNERS_PER_INSTANCE } from '../fleet/runner.js';
import { inEnvironment, startedJobTag, startedJobTagKey, type StartedJob } from '../fleet/tags.js';
import { withInstance, withStartedJob } from '../ledger/instance-record.js';
import type { JobFacts } from '../ledger/job-record.js';
import type { LedgerServices } from '../ledger/ledger.js';
import { recordJob } from '../ledger/record-job.js';
import type { InstanceRecord } from '../ledger/records.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, tolerate } from '../runtime/failure.js';
import type { JobWait } from './wait-metric.js';

const RECORDED_ACTIONS = ['queued', 'in_progress', 'completed'];

/** What became of the tag that places the job on its instance. The ledger records the event in every case. */
export type RecordReason =
  'recorded' | 'would-record' | 'already-recorded' | 'newer-job-recorded' | 'not-our-runner' | 'other-action';

export interface RecordOptions {
  environments: string[];
  /** Whether a pool would take the job. */
  ours: boolean;
  dryRun: boolean;
}

/**
 * Puts a job event in the ledger, and a start on its instance too. Throws if either fails, so that the event comes again.
 * Only the first event to record a start returns the job's wait.
 */
export async function recordJobEvent(
  services: LedgerServices<'instances'>,
  { environments, ours, dryRun }: RecordOptions,
  { action, job }: { action: string; job: JobFacts },
  deadline: Deadline,
): Promise<{ reason: RecordReason; wait?: JobWait }> {
  const found =
    action === 'in_progress' ? await attempt(findInstance(services, environments, job, deadline)) : undefined;
  const instance = failed(found) ? undefined : found;
  const started = {
    repository: job.repository,
    id: job.id,
    startedAt: job.startedAt ?? job.createdAt ?? services.clock.now(),
  };
  const tagging = instance && planTags(instance, started, job.runnerName!);

  let wait: JobWait | undefined;
  if (!dryRun && RECORDED_ACTIONS.includes(action)) {
    const remembered = Promise.all([
      recordJob(services, job, { ours: ours || instance !== undefined }, deadline),
      instance && recordStart(services, instance, started, deadline),
    ]);
    const tagged =
      tagging?.reason === 'recorded' && attempt(writeTags(services, instance!.id, started, tagging.obsolete, deadline));
    const [result, [unstored, isFirst]] = await Promise.all([tagged, remembered]);
    const failure = failed(result) ? result : (unstored ?? services.ledger.outage);
    if (failure) throw failure;
    if (isFirst && job.createdAt !== undefined && job.startedAt !== undefined) {
      wait = { environment: instance!.environment!, ms: Math.max(0, job.startedAt - job.createdAt) };
    }
  }
  if (failed(found)) throw found;
  if (!tagging) return { reason: action === 'in_progress' ? 'not-our-runner' : 'other-action' };
  return { reason: dryRun && tagging.reason === 'recorded' ? 'would-record' : tagging.reason, wait };
}

/** Returns whether this call added the job to the instance's record. Of several that race, only one does. */
async function recordStart(
  { ledger }: LedgerServices<never>,
  instance: Instance,
  job: StartedJob,
  deadline: Deadline,
): Promise<boolean> {
  const hasJob = ({ jobs }: InstanceRecord) => jobs.some(({ id }) => id === job.id);
  let isAdded = false;
  const add = (record: InstanceRecord | undefined) => {
    const before = withInstance(record, instance);
    const after = withStartedJob(before, job);
    isAdded = !hasJob(before) && hasJob(after);
    return after;
  };
  return !failed(await ledger.update('instance', instance.id, add, deadline)) && isAdded;
}

async function findInstance(
  { instances }: LedgerServices<'instances'>,
  environments: string[],
  job: JobFacts,
  deadline: Deadline,
): Promise<Instance | undefined> {
  const ids = instanceIdsIn(job.runnerName);
  if (ids.length === 0) return undefined;
  const found = await instances.describe({ ids, states: LIVE_STATES, tags: inEnvironment(...environments) }, deadline);
  return found.find(({ owner }) => owner && serves(owner, job.repository));
}

function planTags(
  { id, startedJobs }: Instance,
  job: StartedJob,
  runnerName: string,
): { reason: RecordReason; obsolete: StartedJob[] } {
  if (startedJobs.some((other) => other.id === job.id)) return { reason: 'already-recorded', obsolete: [] };
  const jobsToKeep = isOnlyRunnerOf(runnerName, id) ? 1 : MOST_RUNNERS_PER_INSTANCE;
  const newer = startedJobs.filter((other) => other.startedAt > job.startedAt);
  if (newer.length >= jobsToKeep) return { reason: 'newer-job-recorded', obsolete: [] };
  return {
    reason: 'recorded',
    obsolete: startedJobs.slice(jobsToKeep - 1).filter((other) => other.startedAt < job.startedAt),
  };
}

async function writeTags(
  { instances, log }: LedgerServices<'instances'>,
  instanceId: string,
  job: StartedJob,
  obsolete: StartedJob[],
  deadline: Deadline,
): Promise<void> {
  await instances.tag([instanceId], startedJobTag(job), deadline).catch(tolerate('not-found'));
  if (obsolete.length === 0) return;
  const pruned = await attempt(instances.untag([instanceId], obsolete.map(startedJobTagKey), deadline));
  if (failed(pruned))
    log.warn(`could not remove old job tags from ${instanceId}`, { instanceId, error: pruned.message });
}
