// Asks the jobs API about the jobs that a scale set has named.
import { needsRunner, type Job } from '../fleet/job.js';
import type { Services } from '../fleet/ports.js';
import { takesJob, type AssignedJob, type ScaleSetName } from '../fleet/scale-set.js';
import { MINUTE_MS } from '../runtime/clock.js';
import { groupBy, mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, type Failure } from '../runtime/failure.js';
import { readAllPages } from './paging.js';

/** A job can be assigned before the jobs API shows it. */
const SHOWS_WITHIN_MS = 2 * MINUTE_MS;

type Run = Pick<AssignedJob, 'repository' | 'runId'>;

/** The protocol gives a job's run and not its id, so that is how the jobs API is asked about it. */
export async function readRun({ jobs }: Services<'jobs'>, run: Run, deadline: Deadline): Promise<Job[] | Failure> {
  const listed = await attempt(readAllPages((page) => jobs.listJobs(run.repository, run.runId, page, deadline)));
  return failed(listed) ? listed : listed.items;
}

/** Leaves out the jobs that no longer wait, according to the jobs API. A run that cannot be read keeps all its jobs. */
export async function stillWaiting(
  services: Services<'jobs'>,
  set: ScaleSetName,
  assigned: AssignedJob[],
  deadline: Deadline,
): Promise<AssignedJob[]> {
  const kept = await mapConcurrently([...groupBy(assigned, ({ runId }) => runId).values()], async (ofRun) => {
    const read = await readRun(services, ofRun[0], deadline);
    if (failed(read)) return ofRun;
    const own = read.filter((job) => takesJob(set, job));
    if (own.length === 0) return ofRun.filter(({ assignedAt }) => services.clock.now() - assignedAt < SHOWS_WITHIN_MS);
    return ofRun.slice(Math.max(0, ofRun.length - own.filter(needsRunner).length));
  });
  return kept.flat().sort((a, b) => a.assignedAt - b.assignedAt);
}
