// The one answer to whether a job still needs a runner.
import { needsRunner, type Job, type JobRef } from '../fleet/job.js';
import { accountOf } from '../fleet/owner.js';
import type { Services } from '../fleet/ports.js';
import { withFacts, type JobRecord } from '../ledger/job-record.js';
import type { LedgerServices } from '../ledger/ledger.js';
import { HOUR_MS } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import { lookUpJob } from './job-lookup.js';
import { hasQuota } from './quota.js';

export type JobState =
  | { reason: 'job-queued' | 'job-started' | 'job-finished' | 'run-finished'; job: Job }
  | { reason: 'job-missing' }
  | { reason: 'job-unknown'; error: string };

export const reasonOf = (job: Pick<Job, 'status'>): 'job-queued' | 'job-started' | 'job-finished' =>
  needsRunner(job) ? 'job-queued' : job.status === 'completed' ? 'job-finished' : 'job-started';

export async function readJobState(services: Services<'jobs'>, ref: JobRef, deadline: Deadline): Promise<JobState> {
  const { jobs, clock } = services;
  if (!hasQuota(services, accountOf(ref.repository)))
    return { reason: 'job-unknown', error: 'the rest of GitHub’s hourly quota is kept for launches' };
  const job = await lookUpJob(jobs, ref, deadline);
  if (failed(job)) return { reason: 'job-unknown', error: job.message };
  if (job === 'missing') return { reason: 'job-missing' };

  // GitHub sometimes leaves a job queued for ever in a run that has ended.
  if (job.status === 'queued' && clock.now() - job.createdAt > HOUR_MS) {
    const run = await attempt(jobs.getRun(ref.repository, job.runId, deadline));
    if (!failed(run) && run.status === 'completed') return { reason: 'run-finished', job };
  }
  return { reason: reasonOf(job), job };
}

export interface JobCheck {
  reason: JobState['reason'];
  /** The record with the answer added. A job that is missing, or whose run has ended, is given as completed. */
  job: JobRecord;
  /** The job's labels as GitHub shows them. No policy has seen these, so they are kept apart from the record's. */
  labelsAtGitHub?: string[];
  error?: string;
}

/** Whether the record alone answers the question. An event can say that a job has started without naming the runner. */
const needsNoLookUp = (job: JobRecord): boolean =>
  job.status === 'completed' || (job.status === 'in_progress' && job.runnerName !== undefined);

/** Asks the ledger, which may have newer news than `known`, and then GitHub. It writes nothing. */
export async function checkJob(
  services: LedgerServices<'jobs'>,
  known: JobRecord,
  deadline: Deadline,
): Promise<JobCheck> {
  const stored = (await services.ledger.readJobs([known.id], deadline)).get(known.id);
  if (stored && needsNoLookUp(stored)) return { reason: reasonOf(stored), job: stored };
  return askGitHub(services, known, deadline);
}

export async function askGitHub(services: Services<'jobs'>, known: JobRecord, deadline: Deadline): Promise<JobCheck> {
  const state = await readJobState(services, known, deadline);
  if (state.reason === 'job-unknown') return { ...state, job: known };
  if (state.reason === 'job-missing' || state.reason === 'run-finished')
    return { reason: state.reason, job: { ...known, status: 'completed' } };
  const { labels, ...facts } = state.job;
  return { reason: state.reason, job: withFacts(known, facts, services.clock.now()), labelsAtGitHub: labels };
}
