// Whether a dispatch still stands for a job that needs a runner: its own job, or one that its job has displaced.
import { isRetry, type Dispatch } from '../fleet/dispatch.js';
import type { Instance } from '../fleet/instance.js';
import type { Job, JobRef } from '../fleet/job.js';
import { isLeased } from '../fleet/lease.js';
import { instanceIdsIn } from '../fleet/runner.js';
import type { Slots } from '../launch/slots.js';
import { isHeld, isKnownToHaveStarted, type JobRecord } from '../ledger/job-record.js';
import type { LedgerServices } from '../ledger/ledger.js';
import { readJobState, type JobState } from '../observe/job-state.js';
import { SECOND_MS } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import type { ScaleUpSettings } from '../settings/handlers.js';
import type { DispatchReason } from './decision.js';

const FRESH_MS = 120 * SECOND_MS;
const MAX_HOPS = 5;

type DemandServices = LedgerServices<'jobs' | 'instances'>;

export interface Demand {
  reason: DispatchReason;
  /** The job that needs the runner, where GitHub has said so. */
  job?: Job;
  /** For a displaced job: the instance that was launched for it, and that another job took. */
  taken?: Pick<Instance, 'id' | 'launchedAt' | 'runnerLabels'>;
  error?: string;
}

/** A job that needs no runner, with the one that it had. */
type JobWithRunner = Pick<JobRecord, 'id' | 'status' | 'runnerName'>;

export function hasWaited({ redelivered, message, firstSeenAt }: Dispatch, now: number): boolean {
  return redelivered || isRetry(message) || now - firstSeenAt > FRESH_MS;
}

export const mustCheckJob = (settings: ScaleUpSettings, dispatch: Dispatch, now: number): boolean =>
  settings.checkEveryJob || (settings.checkWaitedJobs && hasWaited(dispatch, now));

/**
 * A warm runner takes a job within seconds, and the warm pool then replaces it. So beside a warm pool even a fresh
 * dispatch is checked, or it would launch a second replacement. That is safe only while displaced jobs are followed.
 */
export function mayHaveTakenWarmRunner(settings: ScaleUpSettings, { pool, instances }: Slots, now: number): boolean {
  if (!settings.checkWaitedJobs || !settings.ephemeral || !settings.followDisplacedJobs) return false;
  return (pool.warmUntil ?? -Infinity) > now || instances.some((instance) => isLeased(instance, now));
}

/** Asks GitHub only what the ledger cannot answer. `record` is the ledger's for the dispatch's own job. */
export async function readDemand(
  services: DemandServices,
  settings: ScaleUpSettings,
  dispatch: Dispatch,
  record: JobRecord | undefined,
  deadline: Deadline,
): Promise<Demand> {
  const state = await stateOf(services, dispatch.job, record, deadline);
  if (
    state.reason === 'job-missing' &&
    services.clock.now() - dispatch.firstSeenAt <= FRESH_MS &&
    !isRetry(dispatch.message)
  ) {
    return { reason: 'job-unknown', error: 'the jobs API does not show the job yet' };
  }
  if (!('started' in state)) return state;
  const follows = settings.ephemeral && settings.followDisplacedJobs;
  return (follows && (await findDisplacedJob(services, settings, state.started, deadline))) || { reason: state.reason };
}

async function stateOf(
  services: DemandServices,
  job: JobRef,
  record: JobRecord | undefined,
  deadline: Deadline,
): Promise<JobState | { reason: 'job-started' | 'job-finished'; started: JobWithRunner }> {
  // An event can say that a job has started without naming the runner, which GitHub will know by now.
  if (record && isKnownToHaveStarted(record) && (record.runnerName || record.status === 'completed')) {
    return { reason: record.status === 'completed' ? 'job-finished' : 'job-started', started: record };
  }
  const state = await readJobState(services, job, deadline);
  return state.reason === 'job-started' || state.reason === 'job-finished'
    ? { reason: state.reason, started: state.job }
    : state;
}

/**
 * Any idle runner takes any matching job. If this job took a runner launched for another, that job's message is
 * gone and this one is all it has; and that job may in turn have taken a third's.
 */
async function findDisplacedJob(
  services: DemandServices,
  settings: ScaleUpSettings,
  first: JobWithRunner,
  deadline: Deadline,
): Promise<Demand | undefined> {
  const visited = new Set([first.id]);
  for (let job = first; ;) {
    const taken = await instanceThatRan(services, settings, job, deadline);
    if (!taken || 'reason' in taken) return taken;
    const next = taken.launchedFor;
    if (!next || visited.has(next.id)) return undefined;
    if (visited.size > MAX_HOPS) return unknown(`no end after ${MAX_HOPS} hops`);
    visited.add(next.id);

    const record = (await services.ledger.readJobs([next.id], deadline)).get(next.id);
    const state = await stateOf(services, next, record, deadline);
    if (state.reason === 'job-unknown') return unknown(state.error);
    // A runner has since stood idle beside a held job, so it is owed none. The reconciler launches when its turn comes.
    if (state.reason === 'job-queued' && record && isHeld(record)) return undefined;
    if (state.reason === 'job-queued') return { reason: 'displaced-job', job: state.job, taken };
    if (!('started' in state)) return undefined;
    job = state.started;
  }
}

const unknown = (error: string): Demand => ({ reason: 'displaced-unknown', error });

/** Undefined for no runner, or another fleet's. */
async function instanceThatRan(
  { instances, ledger }: DemandServices,
  settings: ScaleUpSettings,
  job: JobWithRunner,
  deadline: Deadline,
): Promise<(NonNullable<Demand['taken']> & { launchedFor?: JobRef }) | Demand | undefined> {
  const id = instanceIdsIn(job.runnerName).at(-1);
  if (!id) return job.status === 'in_progress' && !job.runnerName ? unknown('the job names no runner yet') : undefined;

  const found = await attempt(instances.describe({ ids: [id] }, deadline));
  const described = failed(found) ? undefined : found[0];
  // EC2 drops a terminated instance's tags some time before it drops the instance.
  const hasTags = described && Object.keys(described.tags).length > 0;
  const instance = described?.launchedFor
    ? described
    : ((await ledger.read('instance', id, deadline)) ?? (hasTags ? described : undefined));
  if (!instance) {
    if (failed(found)) return unknown(found.message);
    return job.runnerName === `${settings.runnerNamePrefix}${id}` ? unknown(`${id} has vanished`) : undefined;
  }
  if (instance.environment !== settings.environment) return undefined;
  const { createdBy, standby, launchedFor } = instance;
  // The warm pool launches a standby, but only scale-up starts one, and always for a job.
  if ((createdBy === 'scaleUp' || standby) && !launchedFor)
    return unknown(`${id} does not say which job it was launched for`);
  // The ledger's `launchedAt` is a standby's first launch, whereas EC2's is its start.
  const startedAt = standby && 'startedAt' in standby ? standby.startedAt : undefined;
  return { ...instance, launchedAt: startedAt ?? instance.launchedAt };
}
