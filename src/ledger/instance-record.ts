import { endedItself, isReclaimCode, isUnclaimedStandby, type Instance } from '../fleet/instance.js';
import { phaseOf, quitWithoutJob } from '../fleet/phase.js';
import type { ObservedInstance } from '../fleet/reading.js';
import { hasRetired } from '../fleet/retirement.js';
import type { StartedJob } from '../fleet/tags.js';
import type { Usage } from '../fleet/usage.js';
import type { InstanceEnd, InstanceRecord } from './records.js';

/** A persistent runner can run thousands. Each job's own record names its runner, so no history is lost. */
const JOBS_KEPT = 20;

const ENDED_BY: Record<string, InstanceEnd['by']> = {
  'Client.InstanceInitiatedShutdown': 'itself',
  'Client.UserInitiatedShutdown': 'someone-else',
};

/** Adds what EC2 and the tags say. What the record holds already stands, because tags vanish from ended instances. */
export function withInstance(record: InstanceRecord | undefined, instance: Instance): InstanceRecord {
  const { id, environment = '', owner, createdBy, launchedFor, launchedAt, type, market, zone } = instance;
  const described = {
    id,
    environment,
    owner: owner?.name,
    createdBy,
    launchedFor,
    launchedAt,
    type,
    market,
    zone,
    jobs: [],
  };
  const standby = instance.standby && { standby: standbyTimes(record?.standby, instance) };
  const usage = instance.usage?.length ? { usage: mergeUsage(record?.usage, instance.usage) } : undefined;
  return instance.startedJobs.reduce(withStartedJob, Object.assign(described, record, standby, usage));
}

/** A job in trouble is reported before its end as well, and EC2 can show an older tag after a newer one. */
function mergeUsage(known: Usage[] = [], reported: Usage[]): Usage[] {
  const newestFirst = [...reported, ...known].sort((a, b) => b.from - a.from || b.to - a.to);
  return newestFirst.filter(({ from }, index) => from !== newestFirst[index - 1]?.from).slice(0, JOBS_KEPT);
}

function standbyTimes(known: InstanceRecord['standby'], instance: Instance): InstanceRecord['standby'] {
  const isWaiting = isUnclaimedStandby(instance) && instance.state === 'stopped';
  return {
    ...known,
    stoppedAt: known?.stoppedAt ?? (isWaiting ? instance.endedAt : undefined),
    startedAt: known?.startedAt ?? instance.standby?.claim?.at,
  };
}

export function withStartedJob(record: InstanceRecord, { repository, id, startedAt }: StartedJob): InstanceRecord {
  if (record.jobs.some((job) => job.id === id)) return record;
  const jobs = [...record.jobs, { repository, id, startedAt }].sort((a, b) => b.startedAt - a.startedAt);
  const onlineAt = Math.min(record.onlineAt ?? Infinity, startedAt);
  return Object.assign({}, record, { onlineAt, jobs: jobs.slice(0, JOBS_KEPT) });
}

/** The end of an instance that we did not terminate, as far as EC2, its tags and its record explain it. */
export function endSeenInEc2(record: InstanceRecord, instance: Instance, now: number): InstanceEnd {
  const { stateReason, endedAt } = instance;
  const request = requestThatEnded(record, instance, now);
  if (request) return { ...request, at: endedAt ?? request.at, by: 'scale-down', retired: true };
  const by = stateReason?.startsWith('Server.') ? 'ec2' : (ENDED_BY[stateReason ?? ''] ?? 'unknown');
  return { at: endedAt ?? now, by, reason: stateReason };
}

export const isSpotReclaim = ({ by, reason }: Pick<InstanceEnd, 'by' | 'reason'>): boolean =>
  by === 'ec2' && isReclaimCode(reason);

/** The tags are more recent than the record, but they can vanish from an ended instance. */
function requestThatEnded({ retirement, jobs }: InstanceRecord, instance: Instance, now: number) {
  if (hasRetired(instance, now)) return retirement ?? { at: instance.retireRequest!.at! };
  if (!retirement || !endedItself(instance) || instance.retireRequest?.refused) return undefined;
  return jobs.some(({ startedAt }) => startedAt > retirement.at) ? undefined : retirement;
}

/** Adds the end, and whether it was that of a failed boot. */
export function withEnd(
  record: InstanceRecord,
  observed: ObservedInstance,
  end: InstanceEnd,
  bootTimeMs: number,
  now: number,
): InstanceRecord {
  const neverServed = record.onlineAt === undefined || (record.jobs.length === 0 && quitWithoutJob(observed));
  // A standby that was never started has failed only if it shut itself down where it should have stopped.
  // The record shows that it was one even after the tags have vanished.
  const wasOnlyStandby = record.standby !== undefined && record.standby.startedAt === undefined;
  const neverOnline = wasOnlyStandby
    ? end.by === 'itself'
    : !end.retired && neverServed && phaseOf(observed, bootTimeMs, now) === 'never-online';
  return Object.assign({}, record, { retirement: undefined, end: Object.assign({}, end, { neverOnline }) });
}
