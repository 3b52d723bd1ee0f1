import type { Owner } from '../fleet/owner.js';
import type { Customisation } from '../routing/customisation.js';

/** Why an order got no instance: reason code to meaning. */
export const LAUNCH_FAILURES = {
  'no-capacity': 'EC2 had no capacity, or a quota was reached',
  'launch-failed': 'EC2 refused the launch, or the AMI parameter could not be read',
  'github-unavailable': 'GitHub auth or the runner group failed, so nothing was launched',
  'registration-failed': 'the registration or the token failed, so the launch was undone',
  'registration-limited': 'GitHub allows no more registrations for the moment',
  'launches-paused': 'the last three launches were all wasted, so they are paused or made one at a time',
  'out-of-time': 'the launch could not be finished before the deadline',
} as const;

export interface LaunchFailure {
  reason: keyof typeof LAUNCH_FAILURES;
  error?: string;
}

export type LaunchResult = { instanceId: string } | LaunchFailure;

/** Orders of one kind share a fleet request. */
export interface LaunchKind {
  owner: Owner;
  customisation: Customisation;
}
