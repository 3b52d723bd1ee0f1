// The causes for which a job may wait longer than the bound, although its clock runs.
import { hasAllLabels } from '../../fleet/labels.js';
import { accountOf } from '../../fleet/owner.js';
import { PAGE_SIZE } from '../../fleet/ports.js';
import { HOUR_MS, MINUTE_MS } from '../../runtime/clock.js';
import type { DeployedPool } from '../deployment.js';
import { LOSSES } from '../world/faults.js';
import { holdsSlot, lastStartOf, type TrueJob } from '../world/truth.js';
import { SCAN_REQUESTS_PER_HOUR } from './quota.js';
import { ledgerKnows, MAX_LAUNCHES_PER_JOB, type Simulation } from './simulation.js';

/** The pause after a job's first launch. It doubles with each further one. */
const FIRST_PAUSE_MS = 5 * MINUTE_MS;
const LONGEST_PAUSE_MS = HOUR_MS;
const HELD_JOB_PROBE_MS = HOUR_MS;
/** Scale-up stops launching for up to this long after it has had to undo several launches. */
const UNDONE_LAUNCHES_PAUSE_MS = 20 * MINUTE_MS;
/** A scan lists a repository's `queued`, `in_progress`, `waiting` and `pending` runs. */
const SCAN_REQUESTS_PER_REPOSITORY = 4;

export interface Allowance {
  cause: string;
  ms: number;
}

/** The allowances of a job whose clock has run since `since`. They add up. */
export function allowancesFor(simulation: Simulation, job: TrueJob, pool: DeployedPool, since: number): Allowance[] {
  const { world, configuration } = simulation;
  const now = world.clock.now();
  const allowances: Allowance[] = [];
  const allow = (cause: string, ms: number) => allowances.push({ cause, ms });

  const undoneAt = lastUndoneLaunchAt(simulation);
  if (undoneAt + UNDONE_LAUNCHES_PAUSE_MS > since)
    allow('pause-after-undone-launches', undoneAt + UNDONE_LAUNCHES_PAUSE_MS - since);

  // A dispatch that is on the queue needs neither the reconciler nor the ledger.
  const { messages } = world.queues.get(pool.queueUrl)!;
  if ([...messages.values()].some(({ jobId, sentAt }) => jobId === job.id && sentAt <= since)) return allowances;

  if (!configuration.reconciler) {
    if (canLoseJobs(simulation)) allow('no-reconciler', Infinity);
    return allowances;
  }

  // Launches that were made while GitHub held the job must not use up its ten.
  const launches = job.launches.length;
  const launchesInTurn = job.launches.filter((one) => lastStartOf(one) >= job.runnableAt!).length;
  if (launches >= MAX_LAUNCHES_PER_JOB && launchesInTurn > 0) allow('launch-cap', Infinity);
  if (launchesInTurn > 0)
    allow(
      'pause-between-launches',
      Math.min(LONGEST_PAUSE_MS, FIRST_PAUSE_MS * 2 ** (launches + untaggedLaunches(simulation, job) - 1)),
    );
  if (launches > 0 && !configuration.ledger) allow('hourly-launch-without-ledger', HOUR_MS);

  if (job.releasedBy && !ledgerKnows(simulation, job.releasedBy, 'completed', now))
    allow('held-job-probe', HELD_JOB_PROBE_MS);
  if (!ledgerKnows(simulation, job, 'queued', now)) allow('repair-scan', repairScanMs(simulation, job));

  const ledgerFailedAt = world.network.lastFailureAt('dynamodb');
  if (ledgerFailedAt > since) allow('ledger-failing', ledgerFailedAt - since);
  return allowances;
}

/** A launch whose tags could not be written names no job, so it may have been this one's. */
const untaggedLaunches = ({ world }: Simulation, job: TrueJob) =>
  [...world.ec2.instances.values()].filter(
    (one) =>
      one.token && !one.launchedFor && one.launchedBy?.faulted?.has('CreateTags') && lastStartOf(one) >= job.createdAt,
  ).length;

/** Two passes over the account, at the scan's share of the quota, since one may have just gone by. */
function repairScanMs({ world: { github } }: Simulation, job: TrueJob): number {
  const repositories = github.repositories.ofAccount(accountOf(job.spec.repository));
  const runs = [...github.unfinishedRuns.values()].reduce((sum, ids) => sum + ids.size, 0);
  const requests = repositories.length * (SCAN_REQUESTS_PER_REPOSITORY + 1 / PAGE_SIZE) + runs;
  return ((2 * requests) / SCAN_REQUESTS_PER_HOUR) * HOUR_MS;
}

/** When a fault last wasted a launch, or left it in doubt. */
function lastUndoneLaunchAt({ world }: Simulation): number {
  const wasted = [...world.ec2.instances.values()].filter(
    (one) => one.launchedBy?.faulted && !one.launchedFor && (holdsSlot(one) || one.standby?.startedAt !== undefined),
  );
  return Math.max(...wasted.map(lastStartOf), world.network.callLastFailedAt.get('CreateFleet') ?? -Infinity);
}

/** Whether anything has happened that only the reconciler could make good. */
function canLoseJobs({ world, configuration: { pools } }: Simulation): boolean {
  const { struck } = world.faults;
  const poolsOverlap = pools.some((pool) =>
    pools.some((other) => other !== pool && hasAllLabels(pool.labels, other.labels)),
  );
  // The runner of a job that GitHub holds is removed for being idle, and no event asks for another.
  const holdsJobs = [...world.github.jobs.values()].some(({ releasedBy }) => releasedBy);
  const webhookOrTokenFailed = (['ssm', 'sqs'] as const).some(
    (service) => world.network.lastFailureAt(service) > -Infinity,
  );
  return poolsOverlap || holdsJobs || webhookOrTokenFailed || LOSSES.some((fault) => struck[fault]);
}
