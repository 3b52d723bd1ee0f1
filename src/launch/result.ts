import { BOOT_TEST, labelSetOf, labelSetOfScaleSet } from '../demand/class.js';
import type { JobRef } from '../fleet/job.js';
import type { Owner } from '../fleet/owner.js';
import type { ScaleSet } from '../fleet/scale-set.js';
import type { Customisation } from '../routing/customisation.js';

/** Why an order got no instance: reason code to meaning. */
export const LAUNCH_FAILURES = {
  'no-capacity': 'EC2 had no capacity, or a quota was reached',
  'launch-failed': 'EC2 refused the launch, or the AMI parameter could not be read',
  'github-unavailable': 'GitHub auth or the runner group failed, so nothing was launched',
  'registration-failed': 'the registration or the token failed, so the launch was undone',
  'registration-limited': 'GitHub allows no more registrations for the moment',
  'token-writes-limited': 'other launches have taken SSM’s quota for storing tokens for the moment',
  'launches-paused': 'the last launches were all wasted, so they are paused or made a few at a time',
  'launch-in-progress': 'another invocation is launching for this job',
  'at-maximum': 'the owner is at RUNNERS_MAXIMUM_COUNT',
  'slots-unknown': 'the instances could not be counted',
  'out-of-time': 'the launch could not be finished before the deadline',
} as const;

/** What a launcher reports about instances, besides the result of each order. */
export type LauncherReason = 'launch-undone' | 'standby-started' | 'standby-start-failed' | 'standby-unavailable';

export interface LaunchFailure {
  reason: keyof typeof LAUNCH_FAILURES;
  error?: string;
}

export type LaunchResult = { instanceId: string } | LaunchFailure;

/** What the orders that share a fleet request have in common. */
export interface LaunchKind {
  owner: Owner;
  customisation: Customisation;
  /** The runner is registered in this set, and has no labels of its own. */
  scaleSet?: ScaleSet;
  /** Ask for on-demand capacity first, even in a spot pool. */
  onDemand?: boolean;
  /** Launch a new instance, even if there is a standby. */
  avoidsStandbys?: boolean;
  /** It is a boot test. Its runner has this label and no other, and its instance is drained from the start. */
  bootTestLabel?: string;
}

export interface LaunchOrder extends LaunchKind {
  /** Both are absent for the warm pool, and a scale set's order has no job. */
  job?: JobRef;
  dispatchKey?: string;
  /** The class's breaker has tripped, and allows this launch as a trial. */
  isTrial?: boolean;
}

export type LaunchResults = Map<LaunchOrder, LaunchResult>;

export const allGet = (orders: LaunchOrder[], result: LaunchResult): LaunchResults =>
  new Map(orders.map((order) => [order, result]));

export function labelSetOfKind({ scaleSet, customisation, bootTestLabel }: LaunchKind): string {
  if (bootTestLabel) return BOOT_TEST;
  return scaleSet ? labelSetOfScaleSet(scaleSet) : labelSetOf(customisation.labels);
}
