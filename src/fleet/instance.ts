import { parseIsoTime, toIsoTime } from '../runtime/iso-time.js';
import { jobKey, parseJobKey, type JobRef } from './job.js';
import { isOwnerName, ownerKey, ownerNamed, type Owner } from './owner.js';
import { APPLICATION, TAG, type Tags } from './tags.js';

export type InstanceState = 'pending' | 'running' | 'stopping' | 'stopped' | 'shutting-down' | 'terminated';

export interface Instance {
  id: string;
  state: InstanceState;
  /** The latest start. */
  launchedAt: number;
  /** It has been stopped and started. Known only for an instance that was asked for by its id. */
  restarted?: boolean;
  tags: Tags;
}

export const LIVE_STATES: InstanceState[] = ['pending', 'running'];

export const STOPPED_STATES: InstanceState[] = ['stopping', 'stopped'];

export const isLive = (instance: Instance): boolean => LIVE_STATES.includes(instance.state);

/** Tag filters for one fleet. IAM does not separate environments, so this is all that does. */
export const inEnvironment = (...environments: string[]): Record<string, string[]> => ({
  [TAG.application]: [APPLICATION],
  [TAG.environment]: environments,
});

export const isFlagged = (instance: Instance, key: string): boolean =>
  instance.tags[key]?.trim().toLowerCase() === 'true';

export function ownerOf({ tags }: Instance): Owner | undefined {
  const name = tags[TAG.owner];
  if (!name || !isOwnerName(name)) return undefined;
  const owner = ownerNamed(name);
  return owner.type === tags[TAG.ownerType] ? owner : undefined;
}

export function belongsTo(instance: Instance, owner: Owner): boolean {
  const actual = ownerOf(instance);
  return actual !== undefined && ownerKey(actual) === ownerKey(owner);
}

export const launchedFor = (instance: Instance): JobRef | undefined => parseJobKey(instance.tags[TAG.launchedFor]);

export interface StartedJob extends JobRef {
  startedAt: number;
}

export const startedJobTagKey = (job: JobRef): string => `${TAG.startedJobPrefix}${job.id}`;

export const startedJobTag = (job: StartedJob): Tags => ({
  [startedJobTagKey(job)]: `${jobKey(job)}@${toIsoTime(job.startedAt)}`,
});

/** The jobs that job events have placed on this instance, newest first. */
export function startedJobs({ tags }: Instance): StartedJob[] {
  const jobs: StartedJob[] = [];
  for (const key in tags) {
    if (!key.startsWith(TAG.startedJobPrefix)) continue;
    const [name, time] = tags[key]!.split('@');
    const job = parseJobKey(name);
    const startedAt = parseIsoTime(time);
    if (job && startedAt !== undefined) jobs.push({ ...job, startedAt });
  }
  return jobs.sort((a, b) => b.startedAt - a.startedAt);
}
