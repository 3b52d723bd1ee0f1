import { jobKey } from '../../fleet/job.js';
import { toIsoTime } from '../../runtime/iso-time.js';
import {
  categoryOf,
  isRemoval,
  SWEEP_REASONS,
  type SweepCategory,
  type InstanceDecision,
} from '../../scale-down/decision.js';
import type { Style } from '../terminal.js';

const timeOrNull = (ms: number | undefined) => (ms === undefined ? null : toIsoTime(ms));

type JobLookup = 'found' | 'none' | 'incomplete' | 'failed' | 'not-asked';

function jobLookupOf({ reason, jobCheck }: InstanceDecision): JobLookup {
  if (reason === 'job-running') return 'found';
  if (reason === 'job-check-failed') return 'failed';
  return jobCheck === 'no-job' ? 'none' : jobCheck === 'window-alone' ? 'incomplete' : 'not-asked';
}

/** One instance as `--json` prints it. `jobAnswer` is the same verdict after a job check. */
export function viewOf(verdict: InstanceDecision, jobAnswer: InstanceDecision) {
  const { instance, reading, reason } = verdict;
  const [lastStarted] = instance.startedJobs;
  const launchJob = instance.launchedFor;
  return {
    instanceId: instance.id,
    state: instance.state,
    launchedAt: toIsoTime(instance.launchedAt),
    owner: instance.owner?.name ?? null,
    reading: reading.state,
    runners: reading.runners.map(({ id, name, online, busy, labels }) => ({ id, name, online, busy, labels })),
    job: jobAnswer.job ?? null,
    jobLookup: jobLookupOf(jobAnswer),
    lastStartedJob: lastStarted ? jobKey(lastStarted) : null,
    launchedFor: launchJob ? jobKey(launchJob) : null,
    verdict: isRemoval(verdict) ? 'terminate' : 'keep',
    category: isRemoval(verdict) ? 'would-terminate' : categoryOf(verdict),
    reason,
    meaning: SWEEP_REASONS[reason][1],
    since: timeOrNull(verdict.since),
    removableAt: timeOrNull(verdict.removableAt),
    error: (verdict.failure ?? jobAnswer.failure)?.message ?? null,
    tags: instance.tags,
  };
}

export type InstanceView = ReturnType<typeof viewOf>;

/** The incident that the window and the job check exist to prevent. */
export const dangerTo = ({ verdict, job, instanceId }: InstanceView): string | undefined =>
  verdict === 'terminate' && job
    ? `the next sweep would kill ${job} on ${instanceId}; set SCALE_DOWN_IDLE_CONFIRMATION_SECONDS=300 and leave SCALE_DOWN_JOB_CHECK on`
    : undefined;

export const CATEGORY_STYLES: Partial<Record<SweepCategory, Style>> = {
  busy: 'green',
  'idle-deferred': 'yellow',
  suspect: 'yellow',
  postponed: 'yellow',
  booting: 'cyan',
  'would-terminate': 'red',
  unknown: 'red',
};
