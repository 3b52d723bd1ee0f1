import { jobKey } from '../../fleet/job.js';
import type { Phase } from '../../fleet/phase.js';
import { holdsSlot } from '../../observe/slots.js';
import { toIsoTime } from '../../runtime/iso-time.js';
import { isRemoval, SWEEP_REASONS, type SweepCategory, type InstanceDecision } from '../../scale-down/decision.js';
import { SCALE_DOWN_REPORT } from '../../scale-down/report.js';
import { isRetiring } from '../../scale-down/retirement.js';
import type { Style } from '../terminal.js';

export const timeOrNull = (ms: number | undefined) => (ms === undefined ? null : toIsoTime(ms));

type JobLookup = 'found' | 'none' | 'incomplete' | 'failed' | 'not-asked';

function jobLookupOf({ reason, jobCheck }: InstanceDecision): JobLookup {
  if (reason === 'job-running') return 'found';
  if (reason === 'job-check-failed') return 'failed';
  return jobCheck === 'no-job' ? 'none' : jobCheck === 'window-alone' ? 'incomplete' : 'not-asked';
}

/** An instance with an agent is not terminated when it is due. It retires: the sweep asks it to end itself. */
function verdictOf(decision: InstanceDecision): 'terminate' | 'retire' | 'keep' {
  if (isRemoval(decision)) return 'terminate';
  return isRetiring(decision) ? 'retire' : 'keep';
}

/** One instance as `--json` prints it. `afterJobCheck` is the same decision once its job has been looked for. */
export function viewOf(decision: InstanceDecision, afterJobCheck: InstanceDecision, phase: Phase) {
  const { instance, reading, reason } = decision;
  const [lastStarted] = instance.startedJobs;
  const launchJob = instance.launchedFor;
  return {
    instanceId: instance.id,
    state: instance.state,
    phase,
    holdsSlot: holdsSlot(instance),
    draining: instance.drainedAt !== undefined,
    launchedAt: toIsoTime(instance.launchedAt),
    owner: instance.owner?.name ?? null,
    reading: reading.state,
    runners: reading.runners.map(({ id, name, online, busy, labels }) => ({ id, name, online, busy, labels })),
    job: afterJobCheck.job ?? null,
    jobLookup: jobLookupOf(afterJobCheck),
    lastStartedJob: lastStarted ? jobKey(lastStarted) : null,
    launchedFor: launchJob ? jobKey(launchJob) : null,
    verdict: verdictOf(decision),
    category: SCALE_DOWN_REPORT.describe(decision, false).category as SweepCategory,
    reason,
    meaning: SWEEP_REASONS[reason][1],
    since: timeOrNull(decision.since),
    removableAt: timeOrNull(decision.removableAt),
    error: (decision.failure ?? afterJobCheck.failure)?.message ?? null,
    tags: instance.tags,
  };
}

export type InstanceView = ReturnType<typeof viewOf>;

/** A warning, if the settings in force would let the next sweep kill the instance's job. */
export const dangerTo = ({ verdict, job, instanceId }: InstanceView): string | undefined =>
  verdict === 'terminate' && job
    ? `the next sweep would kill ${job} on ${instanceId}; leave SCALE_DOWN_JOB_CHECK on, and SCALE_DOWN_IDLE_CONFIRMATION_SECONDS above 0`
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
