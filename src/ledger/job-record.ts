// What the ledger remembers of a job. Events come late, twice and out of order, so every change here merges, and a job
// never goes back from started or ended. Among the statuses of a waiting job, the last one written stands.
import type { Job, JobRef } from '../fleet/job.js';
import { MINUTE_MS } from '../runtime/clock.js';

/** The most runners that are launched for one job only to stand idle beside it. */
export const MAX_UNUSED_LAUNCHES = 10;
/** A dispatch that stays on the queue is recorded again this often, which tells the reconciler that it is not lost. */
export const DISPATCH_HEARTBEAT_MS = 5 * MINUTE_MS;
/** This allows for one missed heartbeat. */
const DISPATCH_SILENCE_MS = 12 * MINUTE_MS;
/** A fault can last all night, and the record must stay small. */
const HISTORY_KEPT = 12;

export interface Launch {
  at: number;
  instanceId: string;
  /** The key of the dispatch that made it, which can be another job's. */
  dispatch: string;
  /** A launch that release 0.1.0 recorded has neither of these. */
  environment?: string;
  labelSet?: string;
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
  /** Scale-up's latest decision about the dispatch that stands for it. */
  lastDecision?: {
    at: number;
    reason: string;
    error?: string;
    /** The dispatch stayed on the queue. */
    waiting: boolean;
    /** The dispatch was deleted because no runner of the pool could serve it. */
    refused?: boolean;
    /** The dispatch's key, if it was sent for another job. */
    dispatch?: string;
  };
  firstParkedAt?: number;
  launches: Launch[];
  /** When each dispatch after the webhook's was sent, by the reconciler or after an instance's end. */
  reconciledAt?: number[];
  /** It stayed queued beside this idle instance, which could have taken it. */
  held?: { at: number; instanceId: string };
  unusedLaunches?: number;
  /** When GitHub was last asked about it while it could not be launched. */
  recheckedAt?: number;
}

/** What an event, a look-up or a dispatch says about a job. */
export type JobFacts = JobRef & Partial<Job> & Pick<JobRecord, 'ownerType' | 'announced'>;

/** What GitHub has said of the job, without what we have done about it. */
export function factsOf(record: JobRecord): JobFacts {
  const { repository, id, installationId, ownerType, runId, runAttempt, name, workflow } = record;
  const { status, createdAt, runnerName, startedAt, completedAt, conclusion } = record;
  return {
    repository,
    id,
    installationId,
    ownerType,
    runId,
    runAttempt,
    name,
    workflow,
    status,
    createdAt,
    runnerName,
    startedAt,
    completedAt,
    conclusion,
  };
}

const progressOf = (status: string) => (status === 'completed' ? 2 : status === 'in_progress' ? 1 : 0);

/** A job never goes back to an earlier status, and older news only fills in what is missing. */
export function withFacts(record: JobRecord | undefined, facts: JobFacts, now: number): JobRecord {
  const known: Partial<JobFacts> & Record<string, unknown> = {};
  for (const name in facts)
    if (facts[name as keyof JobFacts] !== undefined) known[name] = facts[name as keyof JobFacts];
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
  const others = record.launches.filter(({ instanceId }) => instanceId !== launch.instanceId);
  return { ...record, launches: [...others, launch].sort((a, b) => a.at - b.at).slice(-HISTORY_KEPT) };
}

export const withLaterDispatch = (record: JobRecord, environment: string, at: number): JobRecord => ({
  ...record,
  environment,
  reconciledAt: [...new Set([...(record.reconciledAt ?? []), at])].slice(-HISTORY_KEPT),
});

/** A job is queued anew after an approval, and the webhook then sends a new dispatch. */
export const queuedAt = ({ createdAt, dispatchedAt = createdAt }: JobRecord): number =>
  Math.max(createdAt, dispatchedAt);

export const isHeld = (job: JobRecord): boolean => job.held !== undefined && job.held.at > queuedAt(job);

/** A job whose run is not known is a run by itself. */
export const runKey = ({ runId, id }: Pick<JobRecord, 'runId' | 'id'>): string => String(runId ?? `job-${id}`);

/**
 * - `on-queue`: a dispatch was lately sent for it, or parked.
 * - `silent`: the same, but so long ago that the dispatch may be lost.
 * - `consumed`: its last dispatch has launched, or was dropped.
 * - `unknown`: neither the webhook nor scale-up has written of it, as when there is no table.
 */
export function dispatchStateOf(job: JobRecord, now: number): 'on-queue' | 'silent' | 'consumed' | 'unknown' {
  const { lastDecision: decided, dispatchedAt = -Infinity, reconciledAt, launches } = job;
  const sentAt = Math.max(dispatchedAt, reconciledAt?.at(-1) ?? -Infinity);
  const heardAt = Math.max(sentAt, decided?.waiting ? decided.at : -Infinity);
  const consumedAt = Math.max(launches.at(-1)?.at ?? -Infinity, decided?.waiting === false ? decided.at : -Infinity);
  if (heardAt > consumedAt) return now - heardAt < DISPATCH_SILENCE_MS ? 'on-queue' : 'silent';
  return job.dispatchedAt === undefined && !decided ? 'unknown' : 'consumed';
}
