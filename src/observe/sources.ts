// A source says which of a pool's jobs wait. With a table it is the ledger, which webhooks feed and the scan repairs.
// Without one, or while the table is out of reach, a handler has only its own dispatches and the jobs that tags name.
import { labelSetOfInstance } from '../demand/class.js';
import type { PoolView } from '../demand/view.js';
import type { Instance } from '../fleet/instance.js';
import { needsRunner } from '../fleet/job.js';
import { withFacts, withLaunch, type JobRecord } from '../ledger/job-record.js';
import type { LedgerServices } from '../ledger/ledger.js';
import type { Deadline } from '../runtime/deadline.js';

export interface Source {
  jobs: JobRecord[];
  /** The time up to which `jobs` has every job that waits. It is absent if the source cannot know them all. */
  completeAt?: number;
}

export const TAGS_ALONE: Source = { jobs: [] };

/** Every waiting job of every pool, as the ledger has it. */
export async function readWaitingJobs({ ledger }: LedgerServices<never>, deadline: Deadline): Promise<JobRecord[]> {
  const jobs: JobRecord[] = [];
  for await (const job of ledger.listWaitingJobs(deadline)) jobs.push(job);
  return jobs;
}

/** Adds the launches and the starts that the instances' tags show. They can be newer than the records, or all there is. */
export function addTagEvidence(jobs: Map<number, JobRecord>, instances: Iterable<Instance>, now: number): void {
  for (const instance of instances) {
    const { id: instanceId, launchedAt: at, launchedFor, dispatch = '', environment, startedJobs } = instance;
    const intended = launchedFor && jobs.get(launchedFor.id);
    if (intended && !intended.launches.some((launch) => launch.instanceId === instanceId)) {
      const launch = { at, instanceId, dispatch, environment, labelSet: labelSetOfInstance(instance) };
      jobs.set(intended.id, withLaunch(intended, launch));
    }
    for (const started of startedJobs) {
      const job = jobs.get(started.id);
      if (!job || job.runnerName) continue;
      jobs.set(job.id, withFacts(job, { ...started, status: 'in_progress', runnerName: instanceId }, now));
    }
  }
}

/** A job that is known only from an instance's tag is taken to be waiting, until somebody asks GitHub. */
export const namedJob = ({ launchedFor, launchedAt }: Pick<Instance, 'launchedFor' | 'launchedAt'>): JobRecord =>
  withFacts(undefined, launchedFor!, launchedAt);

/** Adds the last job of each runner that reads idle. GitHub's busy flag can be wrong, and that job may still be running. */
export async function addLastJobs(
  { ledger }: LedgerServices<never>,
  view: PoolView,
  deadline: Deadline,
): Promise<void> {
  const ids = [...view.fleet.values()].flatMap(({ instance, reading }) =>
    reading.state === 'idle' ? (instance.startedJobs[0]?.id ?? []) : [],
  );
  for (const [id, job] of await ledger.readJobs(ids, deadline)) if (!needsRunner(job)) view.jobs.set(id, job);
}
