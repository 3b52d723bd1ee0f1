import { isRetry, type Dispatch } from '../fleet/dispatch.js';
import type { Job, JobRef } from '../fleet/job.js';
import type { Services } from '../fleet/ports.js';
import { instanceIdsIn } from '../fleet/runner.js';
import { SECOND_MS } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import type { ScaleUpSettings } from '../settings/handlers.js';
import { readJobState } from '../observe/job-state.js';
import type { DispatchReason } from './decision.js';

const FRESH_MS = 120 * SECOND_MS;
const MAX_HOPS = 5;

type DemandServices = Services<'jobs' | 'instances'>;

/** Whether a dispatch still stands for a job that needs a runner. */
export interface Demand {
  reason: DispatchReason;
  /** The job that needs it, where that is known. */
  job?: Job;
  /** For a displaced job, the labels of the runner that was launched for it, if its instance records them. */
  stolenRunnerLabels?: string[];
  error?: string;
}

export function hasWaited({ redelivered, message, firstSeenAt }: Dispatch, now: number): boolean {
  return redelivered || isRetry(message) || now - firstSeenAt > FRESH_MS;
}

export const mustCheckJob = (settings: ScaleUpSettings, dispatch: Dispatch, now: number): boolean =>
  settings.checkEveryJob || (settings.checkWaitedJobs && hasWaited(dispatch, now));

/** Asks GitHub about the dispatch's job, and about any job that this one has left without a runner. */
export async function readDemand(
  services: DemandServices,
  settings: ScaleUpSettings,
  dispatch: Dispatch,
  deadline: Deadline,
): Promise<Demand> {
  const state = await readJobState(services, dispatch.job, deadline);
  if (state.reason === 'job-missing' && !hasWaited(dispatch, services.clock.now())) {
    return { reason: 'job-unknown', error: 'the jobs API does not show the job yet' };
  }
  if (state.reason !== 'job-started' && state.reason !== 'job-finished') return state;
  const follow = settings.ephemeral && settings.followDisplacedJobs;
  return (
    (follow ? await findDisplacedJob(services, settings, state.job, deadline) : undefined) ?? { reason: state.reason }
  );
}

/**
 * Any idle runner takes any matching job. If this job took a runner launched for another, that job's message is
 * gone and this one is all it has; and that job may in turn have taken a third's.
 */
async function findDisplacedJob(
  services: DemandServices,
  settings: ScaleUpSettings,
  first: Job,
  deadline: Deadline,
): Promise<Demand | undefined> {
  const visited = new Set([first.id]);
  for (let job = first; ;) {
    const next = await intendedJob(services, settings, job, deadline);
    if (!next || 'reason' in next) return next;
    if (visited.has(next.id)) return undefined;
    if (visited.size > MAX_HOPS) return { reason: 'displaced-unknown', error: `no end after ${MAX_HOPS} hops` };
    visited.add(next.id);

    const state = await readJobState(services, next, deadline);
    if (state.reason === 'job-unknown') return { reason: 'displaced-unknown', error: state.error };
    if (state.reason === 'job-queued')
      return { reason: 'displaced-job', job: state.job, stolenRunnerLabels: next.runnerLabels };
    if (state.reason === 'job-missing' || state.reason === 'run-finished') return undefined;
    job = state.job;
  }
}

/** The job for which this job's runner was launched. Undefined for no runner, another fleet's or the warm pool's. */
async function intendedJob(
  { instances }: DemandServices,
  settings: ScaleUpSettings,
  job: Job,
  deadline: Deadline,
): Promise<(JobRef & { runnerLabels?: string[] }) | Demand | undefined> {
  const unknown = (error: string): Demand => ({ reason: 'displaced-unknown', error });
  const id = instanceIdsIn(job.runnerName).at(-1);
  if (!id) return job.status === 'in_progress' && !job.runnerName ? unknown('the job names no runner yet') : undefined;

  const found = await attempt(instances.describe({ ids: [id] }, deadline));
  if (failed(found)) return unknown(found.message);
  const [instance] = found;
  // EC2 drops a terminated instance's tags some time before it drops the instance.
  if (!instance || Object.keys(instance.tags).length === 0) {
    return job.runnerName === `${settings.runnerNamePrefix}${id}` ? unknown(`${id} has vanished`) : undefined;
  }
  if (instance.environment !== settings.environment) return undefined;
  if (instance.launchedFor) return { ...instance.launchedFor, runnerLabels: instance.runnerLabels };
  return instance.createdBy === 'scaleUp' ? unknown(`${id} does not say which job it was launched for`) : undefined;
}
