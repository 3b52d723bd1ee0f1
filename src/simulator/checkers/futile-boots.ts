// Launches that keep coming to nothing must slow down, although their class is still short of runners.
import { HOUR_MS } from '../../runtime/clock.js';
import { groupBy } from '../../runtime/collections.js';
import { isNeedless, lastStartOf, type TrueInstance, type TrueJob } from '../world/truth.js';
import { PHANTOM_JOBS } from '../world/scale-sets.js';
import type { RunnerClass } from './classes.js';
import { hasHadTable, type Simulation } from './simulation.js';

/** So many times may all of a class's launches fail, one time after another, before it must have noticed. */
const ROUNDS_TO_NOTICE = 5;
/** From then on it may make so many trials, and a few more for each hour. */
const FIRST_TRIALS = 12;
const TRIALS_PER_HOUR = 2;
/** A job that GitHub holds may cost a boot when it is queued, and a trial or two when the job before it ends. */
const BOOTS_PER_HELD_JOB = 3;

const trialsIn = (ms: number) => FIRST_TRIALS + (TRIALS_PER_HOUR * ms) / HOUR_MS;

/** Without a table nothing remembers the failures, so nothing is promised. */
export function checkFutileBoots(simulation: Simulation): void {
  const { world, classes } = simulation;
  const launched = [...world.ec2.instances.values()].filter(({ token, standby }) => token && !standby);
  const jobs = groupBy(world.github.jobs.values(), (job) => classes.ofJob(job));
  for (const [own, instances] of groupBy(launched, (one) => classes.ofInstance(one)!)) {
    const remembered = instances.filter((one) => hasHadTable(simulation, lastStartOf(one)));
    checkFailedBoots(simulation, own, remembered);
    // A scale set does not count a job that GitHub holds.
    const checkIdleRunners = own.pool.scaleSet ? checkBootsForStuckCount : checkBootsForHeldJobs;
    checkIdleRunners(simulation, own, remembered, jobs.get(own) ?? []);
  }
}

function checkFailedBoots({ configuration, findings }: Simulation, own: RunnerClass, instances: TrueInstance[]): void {
  const { bootTimeMs, sweepEveryMs } = configuration.removal;
  let [rounds, roundAt, trials, noticedAt] = [0, -Infinity, 0, 0];
  for (const { bootFails, launchedAt } of instances) {
    if (!bootFails) [rounds, trials] = [0, 0];
    else if (launchedAt - roundAt > bootTimeMs + sweepEveryMs) [rounds, roundAt] = [rounds + 1, launchedAt];
    if (rounds <= ROUNDS_TO_NOTICE) noticedAt = launchedAt;
    else if (++trials > trialsIn(launchedAt - noticedAt))
      return findings.violate('needless-boots', `${own.name} goes on launching, and every boot fails`, launchedAt);
  }
}

/** Counts the runners that idled while GitHub held a job, less one for each job that left without needing its own. */
function checkBootsForHeldJobs(simulation: Simulation, own: RunnerClass, instances: TrueInstance[], jobs: TrueJob[]) {
  const held = jobs.filter(
    ({ spec, createdAt, runnableAt }) => spec.zombie || (spec.maxParallel && runnableAt !== createdAt),
  );
  if (held.length === 0) return;
  const from = held[0]!.createdAt;
  const heldUntil = ({ spec, runnableAt, endedAt = simulation.world.clock.now() }: TrueJob) =>
    spec.zombie ? endedAt : (runnableAt ?? endedAt);
  const to = held.reduce((last, job) => Math.max(last, heldUntil(job)), from);
  const idled = instances.filter(
    (one) => isNeedless(one) && !one.warned && !one.runner?.wedged && from <= one.launchedAt && one.launchedAt < to,
  );
  if (idled.length === 0) return;
  const others = jobs.filter((job) => !held.includes(job) && job.createdAt < to).length;
  const runs = new Set(held.map(({ runId }) => runId)).size;
  if (idled.length <= others + BOOTS_PER_HELD_JOB * held.length + runs * trialsIn(to - from))
    return simulation.findings.excuse('needless-boots', 'held-job');
  simulation.findings.violate('needless-boots', `${idled.length} runners of ${own.name} idled beside held jobs`, to);
  simulation.findings.avoidableBoots += idled.length;
}

/** Once the set's real jobs are over, a count that is stuck high may cost one round of runners, and then trials. */
function checkBootsForStuckCount(simulation: Simulation, own: RunnerClass, instances: TrueInstance[], jobs: TrueJob[]) {
  const { world, findings } = simulation;
  const from = jobs.reduce((last, { startedAt, endedAt = 0 }) => Math.max(last, startedAt ?? endedAt), world.startAt);
  const idled = instances.filter((one) => isNeedless(one) && one.launchedAt > from);
  const to = idled.at(-1)?.launchedAt ?? from;
  if (idled.length <= PHANTOM_JOBS + trialsIn(to - from)) return;
  findings.avoidableBoots += idled.length;
  findings.violate('needless-boots', `${idled.length} runners of ${own.name} idled beside a stuck count`, to);
}
