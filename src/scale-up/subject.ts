// A dispatch is a reason to look, and not an order. If its own job needs nothing, it may stand for a job whose runner has
// been taken or lost, because that job's own dispatch was deleted at its launch. The two sources find such a job differently.
import { labelSetOf } from '../demand/class.js';
import type { Demand } from '../demand/demand.js';
import { dispatchKey } from '../fleet/dispatch.js';
import { needsRunner } from '../fleet/job.js';
import { serves } from '../fleet/owner.js';
import { instanceIdsIn } from '../fleet/runner.js';
import { dispatchStateOf, type JobRecord } from '../ledger/job-record.js';
import type { ScaleUpSettings } from '../settings/handlers.js';
import type { Candidate } from './batch.js';
import type { Question, Snapshot } from './snapshot.js';

/** The ledger knows every job that waits, so any that has no runner coming and no dispatch will do. */
export function fromLedger(
  candidate: Candidate,
  own: JobRecord,
  { uncovered }: Demand,
  taken: ReadonlySet<number>,
  now: number,
): JobRecord | undefined {
  // A launch from this queue shows that a webhook has passed the job's labels. The reconciler sees to any other job.
  const labelsWereVetted = ({ launches, labels }: JobRecord) =>
    launches.length > 0 && (!labels || (launches.at(-1)!.labelSet ?? labelSetOf()) === labelSetOf(labels));
  const open = uncovered.filter(
    (job) => !taken.has(job.id) && serves(candidate.owner, job.repository) && labelsWereVetted(job),
  );
  // The class that lost a runner to this dispatch's job comes first. Another class may be short because its boots fail.
  const runnerId = instanceIdsIn(own.runnerName).at(-1);
  const victim = open.find(({ launches }) => launches.at(-1)!.instanceId === runnerId) ?? own;
  const isOtherClass = ({ labels }: JobRecord) => Number(labelSetOf(labels) !== labelSetOf(victim.labels));
  open.sort((a, b) => isOtherClass(a) - isOtherClass(b));
  const key = dispatchKey(candidate.message);
  return (
    open.find(({ lastDecision }) => lastDecision?.waiting && lastDecision.dispatch === key) ??
    open.find((job) => dispatchStateOf(job, now) !== 'on-queue') ??
    // Another dispatch stood for this one, but may have moved on to a third job since.
    open.find(({ lastDecision }) => lastDecision?.dispatch !== undefined)
  );
}

/**
 * Without the ledger, only a tag tells of such a job: the one that names whom the runner was launched for. If that job has
 * started too, the same goes for its runner.
 */
export function fromTags(
  own: JobRecord,
  { observed: { view }, instancesRead }: Snapshot,
  { environment, runnerNamePrefix }: ScaleUpSettings,
): { job: JobRecord } | { question: Question } | { whyUnnamed: string } | undefined {
  const seen = new Set<number>();
  let job = own;
  while (!needsRunner(job)) {
    seen.add(job.id);
    const id = instanceIdsIn(job.runnerName).at(-1);
    if (!id)
      return job.status === 'in_progress' && !job.runnerName
        ? { whyUnnamed: 'the job names no runner yet' }
        : undefined;
    if (!instancesRead.has(id)) return { question: { about: 'instance', id } };

    const described = view.fleet.get(id)?.instance;
    const instance = described?.launchedFor ? described : (view.instanceRecords.get(id) ?? described);
    // EC2 drops a terminated instance's tags some time before it drops the instance.
    if (!instance || (instance === described && Object.keys(described.tags).length === 0)) {
      const failure = instancesRead.get(id);
      const isOurs = failure || job.runnerName === `${runnerNamePrefix}${id}`;
      return isOurs ? { whyUnnamed: failure?.message ?? `${id} has vanished` } : undefined;
    }
    if (instance.environment !== environment) return undefined;
    const { launchedFor, createdBy, standby } = instance;
    if (!launchedFor) {
      // The warm pool launches a standby, but only scale-up starts one, and always for a job.
      return createdBy === 'scaleUp' || standby
        ? { whyUnnamed: `${id} does not say which job it was launched for` }
        : undefined;
    }
    if (seen.has(launchedFor.id)) return undefined;
    job = view.jobs.get(launchedFor.id)!;
  }
  return { job };
}
