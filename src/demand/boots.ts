// What an instance shows of its class: that boots work, that they fail, or neither.
import { endedItself, hasEnded, wasReclaimed, type Instance } from '../fleet/instance.js';
import { cameOnline, isWarned, phaseOf } from '../fleet/phase.js';
import type { ObservedInstance } from '../fleet/reading.js';
import { isStuck, stuckAt } from '../fleet/standby.js';
import type { InstanceRecord, Outcome } from '../ledger/records.js';
import { MINUTE_MS } from '../runtime/clock.js';

/** EC2 can go on showing a standby as stopped for a moment after its start. */
const START_SHOWS_WITHIN_MS = MINUTE_MS;

const succeeded = ({ id, launchedAt }: Instance): Outcome => ({ id, launchedAt });

function failedAt(at: number, { id, launchedAt, stateReason }: Instance, what: string): Outcome {
  const error = `${id} ${what}${stateReason ? ` (${stateReason})` : ''}`;
  return { id, launchedAt, failure: { at: Math.max(at, launchedAt + 1), reason: 'launches-paused', error } };
}

/** Undefined if the boot shows nothing, or not yet. It is `ask-github` if that depends on a runner that nobody has read. */
export function bootOutcome(
  observed: ObservedInstance,
  record: InstanceRecord | undefined,
  { bootTimeMs, hasTable }: { bootTimeMs: number; hasTable: boolean },
  now: number,
): Outcome | 'ask-github' | undefined {
  const { instance, reading } = observed;
  if (instance.startedJobs.length > 0 || record?.jobs.length) return succeeded(instance);

  const bootedBy = instance.launchedAt + bootTimeMs;
  const endedAt = hasEnded(instance) ? (record?.end?.at ?? instance.endedAt ?? now) : undefined;
  // It was not given its whole boot time. If its launch was undone, that has been counted as a failed launch.
  const wasCutShort =
    wasReclaimed(instance) ||
    isWarned(instance) ||
    instance.drainedAt !== undefined ||
    record?.end?.by === 'launcher' ||
    (instance.stateReason === 'Client.UserInitiatedShutdown' && (endedAt ?? Infinity) < bootedBy);
  const failure = wasCutShort
    ? undefined
    : failedAt(Math.min(endedAt ?? now, bootedBy), instance, 'never had a runner that could take a job');

  if (record?.end?.neverOnline) return failure;
  if (record?.onlineAt !== undefined) return succeeded(instance);
  if (record?.end || wasCutShort) return undefined;
  // EC2 gave it up, as it does when it cannot attach the disk. Its runner may have been tidied away since, as if after a job.
  if ((endedAt ?? Infinity) < bootedBy && instance.stateReason?.endsWith('.InternalError')) return failure;
  if (reading.state === 'unread') return 'ask-github';
  // A runner that has gone has usually run a job, unless we removed it. With a window of 0 no tag says that we did, and
  // the record comes a moment late. With a table there is no need to guess, because it would have heard of the job.
  // A runner that registers itself has no id until it does, and one that never had an id has not gone.
  const hadRunner = instance.runnerId !== undefined;
  const mayBeRemoved =
    instance.idleMark !== undefined || !!instance.retireRequest || (hasTable && hadRunner && !endedItself(instance));
  const isUnexplained = reading.runners.length === 0 && (!instance.environment || mayBeRemoved);
  if (reading.state === 'unknown' || isUnexplained) return undefined;

  switch (phaseOf(observed, bootTimeMs, now)) {
    case 'booting':
      return undefined;
    case 'never-online':
      return failure;
    case 'stopped':
      if (cameOnline(observed)) return succeeded(instance);
      return instance.standby && now - instance.launchedAt >= START_SHOWS_WITHIN_MS ? failure : undefined;
    default:
      return succeeded(instance);
  }
}

/** A standby that nobody has started has succeeded once it has stopped. */
export function preparationOutcome(
  instance: Instance,
  record: InstanceRecord | undefined,
  bootTimeMs: number,
  now: number,
): Outcome | undefined {
  if (instance.state === 'stopped' || record?.standby?.stoppedAt !== undefined) return succeeded(instance);
  const neverStopped = hasEnded(instance)
    ? record?.end?.reason === 'standby-stuck'
    : isStuck(instance, bootTimeMs, now);
  if (neverStopped) return failedAt(stuckAt(instance, bootTimeMs), instance, 'never stopped');
  if (!hasEnded(instance) || instance.stateReason === 'Client.UserInitiatedShutdown') return undefined;
  return failedAt(record?.end?.at ?? instance.endedAt ?? now, instance, 'ended where it should have stopped');
}
