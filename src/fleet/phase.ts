import { endedItself, hasEnded, isLive, isUnclaimedStandby, type Instance } from './instance.js';
import { wasRead, type ObservedInstance } from './reading.js';
import { hasRetired } from './retirement.js';

export type Phase =
  /** Its runner is not online yet, and is still expected. */
  | 'booting'
  | 'idle'
  | 'working'
  /** EC2 is about to take it back, and it has no job. It must get none, so it is no longer supply. */
  | 'warned'
  /** Its runner is offline and busy. */
  | 'hung'
  /** It is running, and its runner has been online but is now offline or gone. */
  | 'offline'
  /** A failed boot, whether or not the instance is still running. */
  | 'never-online'
  /** It was launched as a standby, and has not stopped yet. */
  | 'preparing'
  /** A standby that has stopped, and is ready to be claimed. */
  | 'standby'
  | 'stopped'
  | 'ended'
  /** Its runners could not be read. */
  | 'unknown';

/** Whether EC2 is about to take it back. A warning from before its latest start no longer counts. */
export const isWarned = ({ spotWarnedAt = -Infinity, launchedAt }: Instance): boolean => spotWarnedAt >= launchedAt;

/** The one answer to what an instance is doing, for every handler and the CLI. */
export function phaseOf(observed: ObservedInstance, bootTimeMs: number, now: number): Phase {
  const { instance, reading } = observed;
  // EC2 can be slow to show the tag of a claim. A runner or a job shows that there was one.
  if (isUnclaimedStandby(instance) && reading.runners.length === 0 && instance.startedJobs.length === 0) {
    if (hasEnded(instance)) return 'ended';
    return instance.state === 'stopped' ? 'standby' : 'preparing';
  }
  if (hasEnded(instance)) {
    const isFailedBoot =
      wasRead(reading) && !hasRetired(instance, now) && (!cameOnline(observed) || quitWithoutJob(observed));
    return isFailedBoot ? 'never-online' : 'ended';
  }
  if (!isLive(instance)) return 'stopped';
  if (!wasRead(reading)) return 'unknown';
  if (reading.state === 'busy') return 'working';
  if (reading.state === 'hung') return 'hung';
  if (isWarned(instance)) return 'warned';
  if (reading.state === 'idle') return 'idle';

  const isExpected = now - instance.launchedAt < bootTimeMs && !instance.orphan && instance.startedJobs.length === 0;
  if (isExpected) return 'booting';
  return cameOnline(observed) ? 'offline' : 'never-online';
}

/**
 * GitHub removes an ephemeral runner after its job, and keeps one that never connected. So an instance that was given
 * a runner, and no longer has it, has worked, even if no job event says so.
 */
export function cameOnline({ instance, reading: { runners } }: ObservedInstance): boolean {
  if (instance.startedJobs.length > 0) return true;
  return runners.length > 0 ? runners.some((runner) => !runner.neverConnected) : instance.runnerId !== undefined;
}

/**
 * An ephemeral runner that connects and then quits, as one does whose release GitHub refuses, has served no better than
 * one that never connected. Had it run a job, GitHub would have removed it.
 */
export const quitWithoutJob = ({ instance, reading: { runners } }: ObservedInstance): boolean =>
  endedItself(instance) &&
  instance.startedJobs.length === 0 &&
  runners.length > 0 &&
  runners.every(({ ephemeral, busy }) => ephemeral && !busy);
