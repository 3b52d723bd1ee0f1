// Promise 3. No boot is for a dead job, and each boot that runs no job has a named cause.
import { TAG } from '../../fleet/tags.js';
import { HOUR_MS, MINUTE_MS } from '../../runtime/clock.js';
import { groupBy } from '../../runtime/collections.js';
import type { Fault } from '../world/faults.js';
import { isNeedless, lastStartOf, type Invocation, type TrueInstance, type TrueJob } from '../world/truth.js';
import { ledgerKnows, ledgerWorked, MAX_LAUNCHES_PER_JOB, type Simulation } from './simulation.js';

/** A dispatch is not checked for two minutes, after a webhook that counts as on time for one. */
const FRESH_MS = 3 * MINUTE_MS;
/** A job that GitHub holds may have so many probes at first, and then one more an hour. */
const FIRST_PROBES = 3;
const LOOK_UPS = ['GetJob', 'GetRun'];
/** These can give a job a second dispatch. */
const DUPLICATING_FAULTS: Partial<Record<Fault, string>> = {
  duplicateWebhook: 'duplicate-webhook',
  lateWebhook: 'late-webhook',
  lostWebhook: 'redelivered-webhook',
  duplicateMessage: 'duplicate-message',
  lostAcknowledgement: 'lost-acknowledgement',
};

export function checkBoots(simulation: Simulation): void {
  const { world, findings } = simulation;
  // A standby that was never started was launched for no job, and is meant to run none.
  const instances = [...world.ec2.instances.values()]
    .filter(({ launchedBy, standby }) => launchedBy && (!standby || standby.startedAt !== undefined))
    .sort((a, b) => lastStartOf(a) - lastStartOf(b));
  for (const instance of instances) {
    const { id, launchedFor: job } = instance;
    const launchedAt = lastStartOf(instance);
    const violate = (what: string) => findings.violate('needless-boots', `${id} ${what}`, launchedAt);
    if (job && wasDeadAtLaunch(job, instance) && !whyLaunchedForDeadJob(simulation, job, instance)) {
      violate(
        `was launched for job ${job.id}, ${Math.round((launchedAt - job.endedAt!) / 1000)} s after it was cancelled`,
      );
    } else if (isNeedless(instance) || instance.onlineAt === undefined) {
      const cause =
        instance.onlineAt === undefined ? whyNeverOnline(simulation, instance) : whyNeedless(simulation, instance);
      if (cause) findings.excuse('needless-boots', cause);
      else violate(`ran no job, and no fault explains it${job ? ` (launched for job ${job.id})` : ''}`);
    }
  }
  for (const [jobId, launches] of groupBy(instances, ({ tags }) => tags[TAG.dispatch]?.split(':')[0]))
    if (jobId) checkLaunchCount(simulation, jobId, launches);
}

function checkLaunchCount(simulation: Simulation, jobId: string, launches: TrueInstance[]): void {
  if (launches.length <= MAX_LAUNCHES_PER_JOB) return;
  const [from, to] = [lastStartOf(launches[0]!), lastStartOf(launches.at(-1)!)];
  const uncounted = launches.filter(({ launchedBy }) => launchedBy!.crashed).length;
  const excess = launches.length - MAX_LAUNCHES_PER_JOB;
  if (excess <= uncounted) simulation.findings.excuse('needless-boots', 'launch-uncounted-after-crash');
  else if (!ledgerWorked(simulation, from, to) && excess <= (to - from) / HOUR_MS)
    simulation.findings.excuse('needless-boots', 'hourly-launch-without-ledger');
  else simulation.findings.violate('needless-boots', `job ${jobId} cost ${launches.length} launches`, to);
}

const wasDeadAtLaunch = ({ ending, startedAt, endedAt }: TrueJob, { launchedBy }: TrueInstance) =>
  ending === 'cancelled' && startedAt === undefined && endedAt! < launchedBy!.startedAt;

function whyLaunchedForDeadJob(simulation: Simulation, job: TrueJob, instance: TrueInstance): string | undefined {
  const { startedAt, unanswered } = instance.launchedBy!;
  if (
    ledgerKnows(simulation, job, 'completed', startedAt) &&
    ledgerWorked(simulation, startedAt, lastStartOf(instance))
  )
    return undefined;
  if (startedAt - job.createdAt <= FRESH_MS) return 'cancelled-while-fresh';
  return LOOK_UPS.some((call) => unanswered?.has(call)) ? 'failed-look-up' : undefined;
}

function whyNeverOnline(simulation: Simulation, instance: TrueInstance): string | undefined {
  const { bootFails, endedBy, launchedBy, standby } = instance;
  if (bootFails) return 'failed-boot';
  if (standby?.startFailed) return 'failed-start';
  const { overlapped, unanswered, startedAt } = launchedBy!;
  if (overlapped && unanswered?.has('RegisterJit') && !ledgerWorked(simulation, startedAt, lastStartOf(instance)))
    return 'side-by-side-without-ledger';
  return endedBy === 'spot' || instance.warned ? 'spot-reclaim' : faultOf(launchedBy!);
}

const faultOf = ({ crashed, faulted }: Invocation) => (crashed ? 'crash' : faulted ? 'failed-call' : undefined);

/**
 * Runners are interchangeable, so the one that stays idle need not be the one that was too many. This follows the
 * instance's job to the runner that took it, and that runner to the job that it was launched for, until it finds why.
 */
function whyNeedless(simulation: Simulation, idle: TrueInstance): string | undefined {
  if (idle.endedBy === 'spot' || idle.warned) return 'spot-reclaim';
  const chain = new Map<TrueJob, TrueInstance>();
  for (let instance = idle; ;) {
    const job = instance.launchedFor;
    if (!job) return instance.launchedBy?.handler === 'scaleUpHandler' ? faultOf(instance.launchedBy) : 'warm-runner';
    if (wasHeldAtLaunch(job, instance)) return isSparingProbe(job, instance) ? 'held-job' : undefined;
    const other = chain.get(job);
    if (other) return whyLaunchedTwice(simulation, job, other, instance);
    chain.set(job, instance);

    if (!job.instance) {
      // A runner that idles while its own job waits out its day was not one that the job could use.
      if (job.ending !== 'cancelled')
        return instance === idle && job.endedAt! > idle.endedAt! ? undefined : 'job-expired';
      return wasDeadAtLaunch(job, instance)
        ? whyLaunchedForDeadJob(simulation, job, instance)
        : 'cancelled-while-booting';
    }
    if (job.instance.jobs[0] !== job) return 'runner-reused';
    instance = job.instance;
  }
}

const wasHeldAtLaunch = ({ spec, runnableAt = Infinity }: TrueJob, instance: TrueInstance) =>
  spec.zombie || lastStartOf(instance) < runnableAt;

/** Job retry launches again for as long as its settings say, so its launches are not counted as probes. */
function isSparingProbe(job: TrueJob, instance: TrueInstance): boolean {
  const earlier = job.launches.filter(
    (one) => lastStartOf(one) < lastStartOf(instance) && isNeedless(one) && !isJobRetry(one),
  );
  return isJobRetry(instance) || earlier.length < FIRST_PROBES + (lastStartOf(instance) - job.createdAt) / HOUR_MS;
}

const isJobRetry = ({ tags }: TrueInstance) => /:\d+$/.test(tags[TAG.dispatch] ?? '');

function whyLaunchedTwice(simulation: Simulation, job: TrueJob, a: TrueInstance, b: TrueInstance): string | undefined {
  const { world } = simulation;
  const [first, second] = lastStartOf(a) <= lastStartOf(b) ? [a, b] : [b, a];
  if (isJobRetry(first) || isJobRetry(second)) return 'job-retry';
  const firstWasGoneAt = Math.min(first.jobs[0]?.startedAt ?? Infinity, first.endedAt ?? Infinity);
  if (firstWasGoneAt <= lastStartOf(second)) return 'runner-replaced';
  const beganUnaware = first.launchedBy !== second.launchedBy && second.launchedBy!.startedAt <= lastStartOf(first);
  if (beganUnaware && !ledgerWorked(simulation, first.launchedBy!.startedAt, lastStartOf(second)))
    return 'side-by-side-without-ledger';

  // A dispatch can launch for another job than its own, when its own job has taken that job's runner.
  const jobIds = [job.id, ...[first, second].map(({ tags }) => Number.parseInt(tags[TAG.dispatch] ?? ''))];
  const struck = jobIds.flatMap((id) => world.faults.byJob.get(id) ?? []);
  const duplicated = struck.map((fault) => DUPLICATING_FAULTS[fault]).find(Boolean);
  return duplicated ?? faultOf(first.launchedBy!) ?? faultOf(second.launchedBy!);
}
