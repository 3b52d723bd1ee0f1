// What EC2 alone says of a standby that nobody has claimed. docs/warm-pool.md describes its life.
import { MINUTE_MS } from '../runtime/clock.js';
import { isUnclaimedStandby, type Instance } from './instance.js';
import { isLeased } from './lease.js';

/** How long after the boot time a standby that has not stopped counts as stuck. */
const TIME_TO_STOP_MS = 5 * MINUTE_MS;

/** Whether the warm pool still wants it, and nobody has marked it for removal. */
export const isWanted = (instance: Instance, now: number): boolean =>
  isLeased(instance, now) && instance.drainedAt === undefined && !instance.orphan;

export const stuckAt = ({ launchedAt }: Instance, bootTimeMs: number): number =>
  launchedAt + bootTimeMs + TIME_TO_STOP_MS;

export const isStuck = (instance: Instance, bootTimeMs: number, now: number): boolean =>
  instance.state !== 'stopped' && now >= stuckAt(instance, bootTimeMs);

export const canBeStarted = (instance: Instance, now: number): boolean =>
  isUnclaimedStandby(instance) && instance.state === 'stopped' && isWanted(instance, now);
