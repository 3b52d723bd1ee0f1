import type { Instance } from '../fleet/instance.js';
import type { StartedJob } from '../fleet/tags.js';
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
  const described = { id, environment, owner: owner?.name, createdBy, launchedFor, launchedAt, type, market, zone };
  return instance.startedJobs.reduce(withStartedJob, { ...described, jobs: [], ...record });
}

export function withStartedJob(record: InstanceRecord, { repository, id, startedAt }: StartedJob): InstanceRecord {
  if (record.jobs.some((job) => job.id === id)) return record;
  const jobs = [...record.jobs, { repository, id, startedAt }].sort((a, b) => b.startedAt - a.startedAt);
  return { ...record, onlineAt: Math.min(record.onlineAt ?? Infinity, startedAt), jobs: jobs.slice(0, JOBS_KEPT) };
}

/** The end of an instance that we did not terminate, as far as EC2 explains it. */
export function endSeenInEc2({ stateReason }: Instance, at: number): InstanceEnd {
  const by = stateReason?.startsWith('Server.') ? 'ec2' : (ENDED_BY[stateReason ?? ''] ?? 'unknown');
  return { at, by, reason: stateReason };
}
