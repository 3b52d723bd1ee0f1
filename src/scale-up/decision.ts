import type { Dispatch } from '../fleet/dispatch.js';
import type { JobRef } from '../fleet/job.js';
import { LAUNCH_FAILURES } from '../launch/result.js';

export const DISPATCH_CATEGORIES = [
  'launched',
  'would-launch',
  'dropped',
  'duplicate',
  'invalid',
  'parked',
  'failed',
] as const;

export type DispatchCategory = (typeof DISPATCH_CATEGORIES)[number];

/** Reason code to census category and meaning. The codes are promised for good. */
export const DISPATCH_REASONS = {
  unchecked: ['launched', 'the dispatch is fresh, or the checks are off'],
  'job-queued': ['launched', 'the job still needs a runner'],
  'job-unknown': ['launched', 'the state of the job could not be read'],
  'displaced-job': ['launched', 'the job took the runner of another job, which still needs one'],
  'displaced-unknown': ['launched', 'the job has started, and may have taken the runner of another job'],
  'class-short': ['launched', 'the job has started, and another job of its owner has no runner coming'],
  'set-short': ['launched', 'a job of the scale set has no runner coming'],
  'boot-test': ['launched', 'an operator has asked for one instance that no job can use'],
  'job-finished': ['dropped', 'the job has ended'],
  'job-started': ['dropped', 'the job has started, and has left no other job without a runner'],
  'job-missing': ['dropped', 'the job no longer exists'],
  'run-finished': ['dropped', 'the job is still queued, but its run has ended'],
  // A retry is dropped, so that it uses up no launches. Any other dispatch for such a job waits, as `held-by-github`.
  'job-held': ['dropped', 'a retry for a job that GitHub holds back, which the reconciler looks after'],
  // The cap counts a chain of retries, in their messages. The limit counts the unused runners in the job's record.
  'launch-cap': ['dropped', 'the job has had SCALE_UP_MAX_LAUNCHES_PER_JOB launches'],
  'launch-limit': ['dropped', 'the job has had ten launches, whose runners stood idle beside it'],
  'set-served': ['dropped', 'every job that waits for the scale set has a runner coming'],
  'set-count-doubted': ['dropped', 'a runner stayed idle beside the scale set’s count, so it gets only trials'],
  'set-outdated': ['dropped', 'the listener has sent a later dispatch since, or the scale set has vanished'],
  'scale-set-job': ['dropped', 'the job is a scale set’s, which asks for its own runners'],
  duplicate: ['duplicate', 'another copy of this dispatch stands for it'],
  malformed: ['invalid', 'the message cannot be read'],
  'unsupported-event': ['invalid', 'ephemeral runners need workflow_job events'],
  'user-repository': ['invalid', 'organisation runners cannot serve a repository that a user owns'],
  'invalid-label': ['invalid', 'a dynamic label cannot be used'],
  'at-maximum': ['parked', LAUNCH_FAILURES['at-maximum']],
  overdue: ['parked', 'at the maximum and past the wait bound, but not known to be gone'],
  'runner-coming': ['parked', 'a runner that can take the job is idle or booting'],
  'held-by-github': ['parked', 'the job stayed queued beside an idle runner, so GitHub is holding it back'],
  'pool-paused': ['parked', 'an operator has paused the pool'],
  'repository-not-in-group': ['parked', 'the runner group does not let the job’s repository use its runners'],
  'registration-limited': ['parked', LAUNCH_FAILURES['registration-limited']],
  'token-writes-limited': ['parked', LAUNCH_FAILURES['token-writes-limited']],
  'launch-in-progress': ['parked', LAUNCH_FAILURES['launch-in-progress']],
  'slots-unknown': ['failed', LAUNCH_FAILURES['slots-unknown']],
  'follow-up-failed': ['failed', 'the runner is launched, but the retry message could not be sent'],
  'no-capacity': ['failed', LAUNCH_FAILURES['no-capacity']],
  'launch-failed': ['failed', LAUNCH_FAILURES['launch-failed']],
  'github-unavailable': ['failed', LAUNCH_FAILURES['github-unavailable']],
  'registration-failed': ['failed', LAUNCH_FAILURES['registration-failed']],
  'launches-paused': ['failed', LAUNCH_FAILURES['launches-paused']],
  'out-of-time': ['failed', LAUNCH_FAILURES['out-of-time']],
} as const satisfies Record<string, readonly [DispatchCategory, string]>;

export type DispatchReason = keyof typeof DISPATCH_REASONS;

export interface DispatchDecision {
  messageId: string;
  /** Absent if the message could not be read, or is a scale set's. */
  dispatch?: Dispatch;
  /** The set's name and owner. Its dispatch gets a decision for each launch, and for each cause of a wait. */
  scaleSet?: string;
  reason: DispatchReason;
  /** The job that the decision is about, if that is not the message's own. */
  standsFor?: JobRef;
  /** The instance that was launched, or that makes a launch needless. */
  instanceId?: string;
  /** The retry message that follows a launch has been sent. */
  retrySent?: boolean;
  /** It has launched, and stays on the queue for a job that has no other dispatch. */
  isNeededAgain?: boolean;
  /** It may go as soon as a trial launch has worked. */
  waitsForTrial?: boolean;
  /** The job was re-checked, and still waits. */
  rechecked?: boolean;
  /** Since the job was first seen. */
  waitedMs?: number;
  error?: string;
}

export const decisionFor = (
  dispatch: Dispatch,
  reason: DispatchReason,
  detail: Partial<DispatchDecision> = {},
): DispatchDecision => ({ messageId: dispatch.messageId, dispatch, reason, ...detail });

export const categoryOf = (reason: DispatchReason): DispatchCategory => DISPATCH_REASONS[reason][0];

export const keepsMessage = ({ reason }: DispatchDecision): boolean =>
  categoryOf(reason) === 'parked' || categoryOf(reason) === 'failed';
