import {
  inEnvironment,
  LIVE_STATES,
  ownerOf,
  startedJobs,
  startedJobTag,
  startedJobTagKey,
} from '../fleet/instance.js';
import { serves } from '../fleet/owner.js';
import type { Services } from '../fleet/ports.js';
import { instanceIdOf } from '../fleet/runner.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, tolerate } from '../runtime/failure.js';
import type { JobEvent } from './payload.js';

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
  const id = instanceIdOf(event.runnerName);
  if (!id) return 'not-our-runner';
  const [instance] = await instances.describe(
    { ids: [id], states: LIVE_STATES, tags: inEnvironment(...fleet.environments) },
    deadline,
  );
  const owner = instance && ownerOf(instance);
  if (!owner || !serves(owner, event.job.repository)) return 'not-our-runner';

  const job = { ...event.job, startedAt: event.startedAt ?? event.createdAt ?? clock.now() };
  const recorded = startedJobs(instance);
  if (recorded.some((other) => other.id === job.id)) return 'already-recorded';
  if (recorded.some((other) => other.startedAt > job.startedAt)) return 'newer-job-recorded';
  if (fleet.dryRun) return 'would-record';

  await instances.tag([id], startedJobTag(job), deadline).catch(tolerate('not-found'));
  const older = recorded.filter((other) => other.startedAt < job.startedAt).map(startedJobTagKey);
  const pruned = older.length > 0 ? await attempt(instances.untag([id], older, deadline)) : undefined;
  if (failed(pruned)) log.warn(`could not remove old job tags from ${id}`, { instanceId: id, error: pruned.message });
  return 'recorded';
}
