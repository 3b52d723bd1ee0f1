import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, Failure } from '../runtime/failure.js';
import type { Job, JobRef } from '../fleet/job.js';
import type { JobPort } from '../fleet/ports.js';

/** `missing` is a 404 from a repository that the token can see. Any other 404 can mean lost access. */
export async function lookUpJob(jobs: JobPort, ref: JobRef, deadline: Deadline): Promise<Job | 'missing' | Failure> {
  const job = await attempt(jobs.get(ref, deadline));
  if (!failed(job) || job.kind !== 'not-found') return job;
  const repository = await attempt(jobs.getRepository(ref.repository, deadline));
  if (!failed(repository)) return 'missing';
  return new Failure(repository.kind, `cannot see ${ref.repository}: ${repository.message}`);
}
