import type { ObservedInstance } from '../fleet/reading.js';
import type { Failure } from '../runtime/failure.js';

export const SWEEP_CATEGORIES = [
  'busy',
  'idle-deferred',
  'terminated',
  'would-terminate',
  'kept',
  'booting',
  'suspect',
  'postponed',
  'unknown',
  'failed',
] as const;

export type SweepCategory = (typeof SWEEP_CATEGORIES)[number];

/** Reason code to census category and meaning. The codes are promised for good. */
export const SWEEP_REASONS = {
  busy: ['busy', 'GitHub reports the runner busy'],
  'presumed-busy': ['busy', 'busy at the last listing or given a job since, so it is read at the next listing'],
  'busy-on-deregister': ['busy', 'GitHub refused to deregister the runner because it is busy'],
  'job-running': ['busy', 'a job in progress names the runner'],
  'retirement-refused': ['busy', 'the agent refused to end the instance: it holds a job, or is in doubt'],
  'window-started': ['idle-deferred', 'first not-busy reading; the window starts'],
  'window-open': ['idle-deferred', 'not busy, but the readings do not span the window yet'],
  idle: ['terminated', 'online and not busy for as long as the window asks'],
  offline: ['terminated', 'offline and not busy for as long as the window asks'],
  'max-age': ['terminated', 'past the maximum age, and not busy for as long as the window asks'],
  drained: ['terminated', 'being drained, and not busy for as long as the window asks'],
  'spot-warned': ['terminated', 'EC2 is about to take it back, and it has no job'],
  orphan: ['terminated', 'no runner, by direct look-ups in two sweeps'],
  hung: ['terminated', 'offline and busy for the whole grace period, and no job names the runner'],
  'standby-released': ['terminated', 'a standby that is drained, or whose lease has been ended or has lapsed'],
  'standby-stuck': ['terminated', 'a standby that has not stopped, five minutes after the boot time'],
  'standby-never-started': [
    'terminated',
    'a standby that was started for a job, and stopped again before it came online',
  ],
  bypassed: ['kept', 'tagged ghr:bypass-removal'],
  'no-owner': ['kept', 'no usable ghr:Owner and ghr:Type tags'],
  stopped: ['kept', 'stopped by someone else; its disk is billed until it is started or terminated'],
  'shutting-down': ['kept', 'its job has just ended and its runner is gone, so it should end itself'],
  'minimum-running-time': ['kept', 'within the minimum running time'],
  'too-young': ['kept', 'within its boot time or minimum running time, so it is not read between listings'],
  'idle-reserve': ['kept', 'one of the idle runners that SCALE_DOWN_CONFIG keeps'],
  'warm-reserve': ['kept', 'an idle runner on which the warm pool has a lease'],
  'standby-ready': ['kept', 'a stopped standby on which the warm pool has a lease'],
  'standby-preparing': ['booting', 'a standby that has not stopped yet'],
  booting: ['booting', 'not online yet, and within the boot time'],
  'orphan-suspected': ['suspect', 'a direct look-up found no runner; a later sweep looks again'],
  'orphan-pending': ['suspect', 'still no runner, but suspected less than a minute ago'],
  'hung-suspected': ['suspect', 'offline and busy; the grace period starts'],
  'hung-pending': ['suspect', 'offline and busy, within the grace period'],
  'retirement-requested': ['postponed', 'it is due for removal, so its agent is asked to end it'],
  'retirement-pending': ['postponed', 'its agent was asked less than 15 minutes ago, and has not answered'],
  'retirement-withdrawn': ['postponed', 'it has no agent now, so the request is withdrawn before it is removed'],
  'job-arriving': ['postponed', 'a job that the runner could take has just been queued'],
  'termination-cap': ['postponed', 'this sweep has reached SCALE_DOWN_MAX_TERMINATIONS'],
  'out-of-time': ['postponed', 'no time or request budget was left in this sweep'],
  'changed-meanwhile': ['postponed', 'the instance or its runner changed during the sweep'],
  'standby-claimed': ['postponed', 'a standby that is due for removal, but that scale-up has claimed'],
  'standby-claims-unknown': ['unknown', 'a standby that is due for removal, but the ledger could not be used'],
  'reading-failed': ['unknown', 'the runner or the instance could not be read'],
  'job-check-failed': ['unknown', 'the jobs API could not be read'],
  'tagging-failed': ['failed', 'a tag could not be written or cleared'],
  'deregistration-failed': ['failed', 'the runner could not be deregistered, so the instance stays'],
  'termination-failed': ['failed', 'EC2 did not terminate the instance'],
} as const satisfies Record<string, readonly [SweepCategory, string]>;

export type SweepReason = keyof typeof SWEEP_REASONS;

/** What a sweep decides about one instance, with the evidence. */
export interface InstanceDecision extends ObservedInstance {
  reason: SweepReason;
  /** The first reading of the span that the decision rests on. */
  since?: number;
  /** The start of its unbroken idle span, if a tag holds one. With the window at 0, `since` does not say. */
  idleSince?: number;
  /** Its owner is too large to scan in full, so its span must be a long one. */
  longWindow?: boolean;
  /** The earliest time at which it could go, if the readings stay as they are. */
  removableAt?: number;
  /** `window-alone`: the owner is too large to scan in full, and no job tagged on the instance is running. */
  jobCheck?: 'off' | 'no-job' | 'window-alone';
  /** The job that names the runner, as `owner/repo#id`. */
  job?: string;
  deregistered?: boolean;
  /** The removal that its agent is asked to carry out. */
  retiringAs?: SweepReason;
  /** Its agent has left a request unanswered, so it is treated as an instance without one. */
  agentSilent?: boolean;
  /** It has refused to retire when that can protect no job, so it is treated as an instance without an agent. */
  overruled?: boolean;
  failure?: Failure;
}

export const isRemoval = ({ reason }: InstanceDecision): boolean => SWEEP_REASONS[reason][0] === 'terminated';

export const stays = (decision: InstanceDecision): boolean => !isRemoval(decision);

export const withFailure = (decision: InstanceDecision, reason: SweepReason, failure: Failure): InstanceDecision => ({
  ...decision,
  reason,
  failure,
});

export function afterTermination(decision: InstanceDecision, failure: Failure | undefined): InstanceDecision {
  if (!failure) return decision;
  return withFailure(decision, failure.kind === 'not-found' ? 'changed-meanwhile' : 'termination-failed', failure);
}

export const categoryOf = ({ reason }: InstanceDecision): SweepCategory => SWEEP_REASONS[reason][0];
