// What a pool has on its way to jobs: instances that are free to take one, and dispatches on its queue.
import type { Instance } from '../fleet/instance.js';
import { hasAllLabels } from '../fleet/labels.js';
import { serves } from '../fleet/owner.js';
import { phaseOf } from '../fleet/phase.js';
import type { ObservedInstance } from '../fleet/reading.js';
import { DISPATCH_SILENCE_MS, type JobRecord } from '../ledger/job-record.js';
import type { InstanceRecord } from '../ledger/records.js';
import { dynamicLabelsOf } from '../routing/labels.js';
import { MINUTE_MS } from '../runtime/clock.js';
import type { Failure } from '../runtime/failure.js';
import type { WaitingJob } from './decision.js';

const FAILED_BOOTS_TO_PROBE = 3;
export const BOOT_HISTORY_MS = 50 * MINUTE_MS;

export interface PoolSnapshot {
  /** Its instances, the ended ones too, for the owners that have waiting jobs. */
  fleet: ObservedInstance[];
  /** The messages on its queue, the parked ones too. */
  queueDepth: number;
  /** By owner key: how many live instances each owner has, whether or not it has waiting jobs. */
  liveByOwner: Map<string, number>;
  /** By owner key: why that owner's runners could not be read. */
  unreadOwners: Map<string, Failure>;
}

/** An instance that is free to take a job, now or once it has booted. */
export interface FreeInstance extends ObservedInstance {
  booting: boolean;
}

export function freeInstances({ fleet }: PoolSnapshot, bootTimeMs: number, now: number): FreeInstance[] {
  return fleet.flatMap((observed) => {
    const phase = phaseOf(observed, bootTimeMs, now);
    return phase === 'booting' || phase === 'idle' ? { ...observed, booting: phase === 'booting' } : [];
  });
}

export function canTake({ instance, reading, booting }: FreeInstance, { job }: WaitingJob): boolean {
  if (!instance.owner || !serves(instance.owner, job.repository)) return false;
  // A runner gains its default labels when it connects, so until then only the dynamic ones can be compared.
  const wanted = booting ? dynamicLabelsOf(job.labels) : job.labels;
  const offered =
    reading.runners.length > 0 ? reading.runners.map(({ labels }) => labels) : [instance.runnerLabels ?? []];
  return offered.some((labels) => hasAllLabels(labels, wanted)) || (booting && instance.launchedFor?.id === job.id);
}

/** Whether the pool's last few boots all failed. */
export function isFailing(
  { fleet }: PoolSnapshot,
  records: Map<string, InstanceRecord>,
  bootTimeMs: number,
  now: number,
): boolean {
  const failedToBoot = (observed: ObservedInstance) =>
    records.get(observed.instance.id)?.end?.neverOnline ?? phaseOf(observed, bootTimeMs, now) === 'never-online';
  const isRecent = ({ launchedAt }: Instance) => now - launchedAt < BOOT_HISTORY_MS;
  const latest = fleet
    .filter((observed) => isRecent(observed.instance) && phaseOf(observed, bootTimeMs, now) !== 'booting')
    .sort((a, b) => b.instance.launchedAt - a.instance.launchedAt)
    .slice(0, FAILED_BOOTS_TO_PROBE);
  return latest.length === FAILED_BOOTS_TO_PROBE && latest.every(failedToBoot);
}

/** Whether the job's own dispatch was lately sent or seen, and has not been settled since. */
export function hasDispatchOut(job: JobRecord, now: number): boolean {
  const { lastDecision: decided } = job;
  const sentAt = Math.max(job.dispatchedAt ?? -Infinity, ...(job.reconciledAt ?? []));
  const settledAt = Math.max(decided?.waiting === false ? decided.at : -Infinity, ...job.launches.map(({ at }) => at));
  const heardAt = Math.max(sentAt, decided?.waiting ? decided.at : -Infinity);
  return heardAt > settledAt && now - heardAt < DISPATCH_SILENCE_MS;
}

/** The reconciler does not know the pool's maximum, but it is at least the number of instances that any one owner has. */
export const slotsKnownToBeFree = ({ liveByOwner }: PoolSnapshot, owner: string): number =>
  Math.max(0, ...liveByOwner.values()) - (liveByOwner.get(owner) ?? 0);
