import { lookUpJob } from './job-lookup.js';
import { needsRunner, type Job, type JobRef } from '../fleet/job.js';
import type { Services } from '../fleet/ports.js';
import { HOUR_MS } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';

export type JobState =
  | { reason: 'job-queued' | 'job-started' | 'job-finished' | 'run-finished'; job: Job }
  | { reason: 'job-missing' }
  | { reason: 'job-unknown'; error: string };

export async function readJobState(
  { jobs, clock }: Services<'jobs'>,
  ref: JobRef,
  deadline: Deadline,
): Promise<JobState> {
  const job = await lookUpJob(jobs, ref, deadline);
  if (failed(job)) return { reason: 'job-unknown', error: job.message };
  if (job === 'missing') return { reason: 'job-missing' };
  if (!needsRunner(job)) return { reason: job.status === 'completed' ? 'job-finished' : 'job-started', job };

  // GitHub sometimes leaves a job queued for ever in a run that has ended.
  if (job.status === 'queued' && clock.now() - job.createdAt > HOUR_MS) {
    const run = await attempt(jobs.getRun(ref.repository, job.runId, deadline));
    if (!failed(run) && run.status === 'completed') return { reason: 'run-finished', job };
  }
  return { reason: 'job-queued', job };
}
