import type { Instance } from '../fleet/instance.js';
import { isStuck, isWanted } from '../fleet/standby.js';
import type { WarmPoolSettings } from '../settings/handlers.js';

/** Reason code to action and meaning. The codes are promised for good. */
export const STANDBY_REASONS = {
  'standby-ready': ['keep', 'it has stopped, and can be started for a job'],
  'standby-preparing': ['keep', 'it has not stopped yet'],
  'standby-short': ['launch', 'there are fewer standbys than the schedule asks for'],
  'standby-surplus': ['release', 'there are more standbys than the schedule asks for, or the pool is paused'],
  'standby-outdated': ['release', 'the image, the template, the release, the types or the subnets have changed'],
  'standby-too-old': ['release', 'it is older than STANDBY_MAX_AGE_MINUTES'],
  'standby-stuck': ['release', 'it has not stopped, five minutes after the boot time'],
  'standby-launches-paused': ['fail', 'the last standbys all failed, so they are paused or launched a few at a time'],
  'standby-launch-failed': ['fail', 'EC2 gave no instance, or what to launch could not be read'],
} as const;

export type StandbyReason = keyof typeof STANDBY_REASONS;

export interface StandbyDecision {
  reason: StandbyReason;
  instanceId?: string;
  error?: string;
}

export interface StandbySnapshot {
  /** Those that nobody has claimed. */
  standbys: Instance[];
  /** The ids of those that have just been launched, and are not in EC2's listing yet. */
  unlisted: string[];
  /** What a standby launched now would be stamped with, if that could be read. */
  stamp: string | undefined;
}

/** One decision for each standby that has a lease, and one for each that is missing. */
export function planStandbys(
  { standbys, unlisted, stamp }: StandbySnapshot,
  size: number,
  { bootTimeMs, standbyMaxAgeMs }: Pick<WarmPoolSettings, 'bootTimeMs' | 'standbyMaxAgeMs'>,
  now: number,
): StandbyDecision[] {
  function flawOf(instance: Instance): StandbyReason | undefined {
    if (isStuck(instance, bootTimeMs, now)) return 'standby-stuck';
    if (stamp !== undefined && instance.standby!.stamp !== stamp) return 'standby-outdated';
    return now - instance.launchedAt >= standbyMaxAgeMs ? 'standby-too-old' : undefined;
  }
  const isReady = ({ state }: Instance) => state === 'stopped';

  // A lease that has ended is never renewed, because a sweep may be removing the instance.
  const bestFirst = standbys
    .filter((instance) => isWanted(instance, now))
    .sort((a, b) => Number(isReady(b)) - Number(isReady(a)) || b.launchedAt - a.launchedAt);
  const flawed = bestFirst.flatMap((instance) => {
    const reason = flawOf(instance);
    return reason ? { reason, instanceId: instance.id } : [];
  });
  const sound = bestFirst
    .filter((instance) => !flawOf(instance))
    .map((instance, place): StandbyDecision => {
      const reason = isReady(instance) ? 'standby-ready' : 'standby-preparing';
      return { reason: place < size ? reason : 'standby-surplus', instanceId: instance.id };
    });
  const open = Array.from({ length: size - sound.length }, (_, place): StandbyDecision => {
    const instanceId = unlisted[place];
    return instanceId ? { reason: 'standby-preparing', instanceId } : { reason: 'standby-short' };
  });
  return [...flawed, ...sound, ...open];
}
