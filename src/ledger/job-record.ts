// What the ledger remembers of a job. Events come late, twice and out of order, so every change here merges, and a job
// never goes back from started or ended. Among the statuses of a waiting job, the last one written stands.
import { parseDispatchKey } from '../fleet/dispatch.js';
import { needsRunner, type Job, type JobRef } from '../fleet/job.js';
import { MINUTE_MS } from '../runtime/clock.js';

/** The most launches that a job's own dispatches may make, whoever sends them. */
export const MAX_LAUNCHES_PER_JOB = 10;
/** Scale-up records a parked dispatch every five minutes. One that has missed that twice is taken for lost. */
export const DISPATCH_SILENCE_MS = 12 * MINUTE_MS;

export interface Launch {
  at: number;
  instanceId: string;
  /** The key of the dispatch that paid for it, which is another job's if that job took this one's runner. */
  dispatch: string;
  /** It was read from the instance's tags, so earlier launches may have been forgotten. */
  fromTags?: boolean;
  retrySent?: boolean;
}

/** Stored data: a later release must still read every field. Times are milliseconds since the epoch. */
export interface JobRecord extends JobRef, Partial<Omit<Job, keyof JobRef>> {
  status: string;
  createdAt: number;
  ownerType?: string;
  /** An event has told of it, and not only a scan or a dispatch. */
  announced?: boolean;
  /** The `ghr:environment` of the pool that it was last sent to. */
  environment?: string;
  /** When the webhook last sent a dispatch. */
  dispatchedAt?: number;
  /** Scale-up's latest decision about its dispatch, and whether that left the dispatch on the queue. */
  lastDecision?: { at: number; reason: string; error?: string; waiting: boolean };
  firstParkedAt?: number;
  launches: Launch[];
  /** When the reconciler sent each of its dispatches. */
  reconciledAt?: number[];
  /** It stayed queued beside this idle instance, which could have taken it. */
  held?: { at: number; instanceId: string };
  /** When a hold was last lifted, for its turn or for a probe. */
  releasedAt?: number;
  /** When GitHub was last asked about it while it could not be launched. */
  recheckedAt?: number;
}

/** What an event, a look-up or a dispatch says about a job. */
export type JobFacts = JobRef & Partial<Job> & Pick<JobRecord, 'ownerType' | 'announced'>;

const progressOf = (status: string) => (status === 'completed' ? 2 : status === 'in_progress' ? 1 : 0);

/** A job never goes back to an earlier status, and older news only fills in what is missing. */
export function withFacts(record: JobRecord | undefined, facts: JobFacts, now: number): JobRecord {
  const known: Partial<JobFacts> & Record<string, unknown> = {};
  for (const [name, value] of Object.entries(facts)) if (value !== undefined) known[name] = value;
  // GitHub sets the time of the start as soon as a job is queued.
  if (!facts.runnerName) delete known.startedAt;
  const before = record ?? {
    repository: facts.repository,
    id: facts.id,
    status: 'queued',
    createdAt: now,
    launches: [],
  };
  const isOlder = progressOf(facts.status ?? 'queued') < progressOf(before.status);
  const merged = isOlder ? Object.assign(known, before) : Object.assign({}, before, known);
  merged.createdAt = Math.min(before.createdAt, facts.createdAt ?? Infinity);
  return merged;
}

export function withLaunch(record: JobRecord, launch: Launch): JobRecord {
  if (record.launches.some(({ instanceId }) => instanceId === launch.instanceId) && launch.fromTags) return record;
  const others = record.launches.filter(({ instanceId }) => instanceId !== launch.instanceId);
  return { ...record, launches: [...others, launch].sort((a, b) => a.at - b.at) };
}

/** The launches that count against the job's limit. One that another job's dispatch paid for replaces a runner that it took. */
export const ownLaunches = (record: JobRecord | undefined): Launch[] =>
  record?.launches.filter(({ dispatch }) => parseDispatchKey(dispatch)?.jobId === record.id) ?? [];

/** Whether the record alone shows that the job needs no runner. A record that says "queued" may only be out of date. */
export const isKnownToHaveStarted = (record: JobRecord | undefined): boolean =>
  record !== undefined && !needsRunner(record);

/** Whether the reconciler has seen GitHub hold the job back, and has not let it go since. */
export const isHeld = ({ held, releasedAt = -Infinity }: JobRecord): boolean =>
  held !== undefined && held.at > releasedAt;
