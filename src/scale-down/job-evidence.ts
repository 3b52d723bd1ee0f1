import type { Instance } from '../fleet/instance.js';
import { LONGEST_JOB_MS, type Job } from '../fleet/job.js';
import type { LedgerServices } from '../ledger/ledger.js';
import type { InstanceRecord } from '../ledger/records.js';
import { lookUpJob } from '../observe/job-lookup.js';
import type { ScanLimits } from '../observe/job-scan.js';
import { idsOf, mapConcurrently } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { failed, type Failure } from '../runtime/failure.js';
import { SCALE_DOWN_TIME } from '../runtime/time-budgets.js';
import { findRunningJobs, runsOn, type JobQuestion, type RunningJobs } from './running-jobs.js';

/** What the jobs API says about one owner's instances. */
export interface JobEvidence {
  /** By instance id: a job that was known to have started there and is still running, or the failure to read it. */
  knownJobs: Map<string, Job | Failure>;
  /** Absent if the known jobs settled every instance. */
  scan?: RunningJobs;
}

/** Reads the jobs that are known to have started on the instances, and scans the owner for any that this leaves open. */
export async function readJobEvidence(
  services: LedgerServices<'app' | 'jobs' | 'runners'>,
  limits: ScanLimits,
  question: JobQuestion,
  deadline: Deadline,
): Promise<JobEvidence> {
  const candidates = question.instances;
  const knownJobs: JobEvidence['knownJobs'] = new Map();
  const knownBy = SCALE_DOWN_TIME.knownJobs(deadline);
  const records = await services.ledger.readMany('instance', idsOf(candidates), knownBy);
  const instances = candidates.map((instance) => withRecordedJob(instance, records.get(instance.id)));
  await mapConcurrently(instances, async (instance) => {
    const found = await readKnownJobs(services, instance, knownBy);
    if (found) knownJobs.set(instance.id, found);
  });
  // Events can be late or lost, so a known job that has ended does not rule out a newer one.
  const open = instances.filter(({ id }) => !knownJobs.has(id));
  if (open.length === 0) return { knownJobs };
  return { knownJobs, scan: await findRunningJobs(services, limits, { ...question, instances: open }, deadline) };
}

/** The ledger can know of a job whose tag was never written. It only says where to look, and clears nothing for removal. */
function withRecordedJob(instance: Instance, record: InstanceRecord | undefined): Instance {
  const latest = record?.jobs[0];
  const isNew = latest && !instance.startedJobs.some(({ id }) => id === latest.id);
  return isNew ? { ...instance, startedJobs: [latest, ...instance.startedJobs] } : instance;
}

async function readKnownJobs(
  { jobs, clock }: LedgerServices<'jobs'>,
  instance: Instance,
  deadline: Deadline,
): Promise<Job | Failure | undefined> {
  for (const started of instance.startedJobs) {
    if (clock.now() - started.startedAt > LONGEST_JOB_MS) continue;
    const job = await lookUpJob(jobs, started, deadline);
    if (failed(job) || (job !== 'missing' && runsOn(job, instance))) return job;
  }
  return undefined;
}
