import { LIVE_STATES } from '../fleet/instance.js';
import { serves } from '../fleet/owner.js';
import type { Services } from '../fleet/ports.js';
import { instanceIdsIn } from '../fleet/runner.js';
import { inEnvironment, startedJobTag, startedJobTagKey } from '../fleet/tags.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, tolerate } from '../runtime/failure.js';
import type { JobEvent } from './payload.js';

const JOBS_KEPT_FOR_SEVERAL_RUNNERS = 8;

export type RecordReason =
  'recorded' | 'would-record' | 'already-recorded' | 'newer-job-recorded' | 'not-our-runner' | 'other-action';

/** Tags the instance with the job that has started on it. Throws if EC2 fails, so that the event comes again. */
export async function recordJobStart(
  { instances, clock, log }: Services<'instances'>,
  fleet: { environments: string[]; dryRun: boolean },
  event: JobEvent,
  deadline: Deadline,
): Promise<RecordReason> {
  // The end of a job is not recorded: scale-down asks the jobs API, which cannot be late or out of order.
  if (event.action !== 'in_progress') return 'other-action';
  const ids = instanceIdsIn(event.runnerName);
  if (ids.length === 0) return 'not-our-runner';
  const [instance] = await instances.describe(
    { ids, states: LIVE_STATES, tags: inEnvironment(...fleet.environments) },
    deadline,
  );
  if (!instance?.owner || !serves(instance.owner, event.job.repository)) return 'not-our-runner';

  const { id } = instance;
  const job = { ...event.job, startedAt: event.startedAt ?? event.createdAt ?? clock.now() };
  const recorded = instance.startedJobs;
  if (recorded.some((other) => other.id === job.id)) return 'already-recorded';
  // A name that goes on after the id is how an instance tells several runners apart, and each can hold a job.
  const jobsToKeep = event.runnerName!.endsWith(id) ? 1 : JOBS_KEPT_FOR_SEVERAL_RUNNERS;
  if (recorded.filter((other) => other.startedAt > job.startedAt).length >= jobsToKeep) return 'newer-job-recorded';
  if (fleet.dryRun) return 'would-record';

  await instances.tag([id], startedJobTag(job), deadline).catch(tolerate('not-found'));
  const older = recorded
    .slice(jobsToKeep - 1)
    .filter((other) => other.startedAt < job.startedAt)
    .map(startedJobTagKey);
  const pruned = older.length > 0 ? await attempt(instances.untag([id], older, deadline)) : undefined;
  if (failed(pruned)) log.warn(`could not remove old job tags from ${id}`, { instanceId: id, error: pruned.message });
  return 'recorded';
}
