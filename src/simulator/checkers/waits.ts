import { hasAllLabels } from '../../fleet/labels.js';
import { ownerFor, parseOwner, serves } from '../../fleet/owner.js';
import { TAG } from '../../fleet/tags.js';
import { MINUTE_MS } from '../../runtime/clock.js';
import { groupBy } from '../../runtime/collections.js';
import type { DeployedPool } from '../deployment.js';
import { SERVICES, type Fault } from '../world/faults.js';
import { holdsSlot, isStranded, lastStartOf, type TrueInstance, type TrueJob } from '../world/truth.js';
import { slotKey, slotKeyOf, type Simulation } from './simulation.js';
import { allowancesFor } from './wait-allowances.js';

/** The reconciler acts on a job of five minutes, it runs every five, and its dispatch can be delayed and throttled. */
const BOUND_MS = 15 * MINUTE_MS;
const SERVICE_FAULTS: Fault[] = ['serverError', 'lostReply', 'rateLimit', 'crash', 'capacityError', 'lostMessage'];

interface Wait {
  /** When the clock last started. */
  since: number;
  /** The last reason for which the job could wait. */
  cause?: string;
  excused?: boolean;
  violated?: boolean;
}

/**
 * Promise 2. A job's clock runs while the job can run, its pool has a free slot, the services work and no runner that
 * fits is on its way. It starts again from zero after any of these has failed to hold.
 */
export class WaitChecker {
  readonly #simulation: Simulation;
  readonly #waits = new Map<TrueJob, Wait>();

  constructor(simulation: Simulation) {
    this.#simulation = simulation;
  }

  /** Reads every waiting job's clock. To be called once a minute. */
  sample(): void {
    const { github, ec2, clock } = this.#simulation.world;
    if (github.queued.size === 0) return;
    const now = clock.now();
    const jobs = [...github.queued].filter(({ spec, offeredAt }) => !spec.servedBy && !spec.zombie && offeredAt <= now);
    if (jobs.length === 0) return;

    const covered = this.#jobsWithRunnerComing(jobs);
    const live = covered.size < jobs.length ? groupBy([...ec2.running].filter(holdsSlot), slotKeyOf) : undefined;
    const servicesFailedAt = this.#servicesFailedAt();
    for (const job of jobs) {
      const wait = this.#waits.get(job) ?? { since: job.runnableAt! };
      this.#waits.set(job, wait);
      const pool = this.#poolOf(job);
      const owner = ownerFor(job.spec.repository, pool.organizationRunners);
      const instances = live?.get(slotKey(pool.environment, owner.name)) ?? [];

      // A runner can boot and be taken by another job between two readings.
      const cameAt = job.launches.findLast((one) => one.onlineAt !== undefined && fits(one, job))?.onlineAt;
      wait.since = Math.max(wait.since, cameAt ?? -Infinity);

      if (covered.has(job)) Object.assign(wait, { since: now, cause: 'runner-coming' });
      else if (instances.length >= pool.maximumCount) Object.assign(wait, { since: now, cause: 'no-free-slot' });
      else if (instances.some((one) => one.bootFails && this.#isComing(one)))
        Object.assign(wait, { since: now, cause: 'boots-failing' });
      else if (servicesFailedAt > wait.since)
        Object.assign(wait, { since: servicesFailedAt, cause: 'services-failing' });
      else if (now - wait.since > BOUND_MS && !wait.violated) this.#judge(job, pool, wait);
    }
  }

  /** A job that never got a runner is stranded, unless its clock stayed within the bound until GitHub gave it up. */
  checkOutcome(): void {
    const { world, findings } = this.#simulation;
    for (const job of world.github.jobs.values()) {
      if (!isStranded(job)) continue;
      const { cause = 'held-job', violated } = this.#waits.get(job) ?? {};
      if (violated) findings.violate('job-stranded', `job ${job.id} never got a runner`);
      else findings.excuse('job-stranded', cause);
    }
  }

  #judge(job: TrueJob, pool: DeployedPool, wait: Wait): void {
    const { world, findings } = this.#simulation;
    const allowances = allowancesFor(this.#simulation, job, pool, wait.since);
    const allowedMs = allowances.reduce((sum, { ms }) => sum + ms, BOUND_MS);
    const waitedMs = world.clock.now() - wait.since;
    if (waitedMs <= allowedMs) {
      wait.cause = allowances.reduce((longest, one) => (one.ms > longest.ms ? one : longest)).cause;
      if (!wait.excused) findings.excuse('wait-too-long', wait.cause);
      wait.excused = true;
      return;
    }
    wait.violated = true;
    const granted = allowances.map(({ cause, ms }) => `, ${minutes(ms)} for ${cause}`).join('');
    findings.violate(
      'wait-too-long',
      `job ${job.id} has had a free slot and no runner on its way for ${minutes(waitedMs)} (allowed: ${minutes(BOUND_MS)}${granted})`,
    );
  }

  /** Each idle or booting runner covers one job: the one that it was launched for, or else the oldest that it fits. */
  #jobsWithRunnerComing(jobs: TrueJob[]): Set<TrueJob> {
    const uncovered = new Set(jobs);
    const spares = [...this.#simulation.world.ec2.running]
      .filter((instance) => this.#isComing(instance))
      .filter(
        (instance) =>
          !(instance.launchedFor && fits(instance, instance.launchedFor) && uncovered.delete(instance.launchedFor)),
      );
    for (const instance of spares) {
      const job = jobs.find((one) => uncovered.has(one) && fits(instance, one));
      if (job) uncovered.delete(job);
    }
    return new Set(jobs.filter((job) => !uncovered.has(job)));
  }

  /** Until its boot time is over, nobody can tell an instance that will fail from one that will not. */
  #isComing(instance: TrueInstance): boolean {
    const { runner } = instance;
    if (runner) return runner.online && !runner.job;
    return (
      this.#simulation.world.clock.now() - lastStartOf(instance) <
      this.#simulation.configuration.scaleDownSettings.bootTimeMs
    );
  }

  /** Jobs must launch while the ledger is down, so its outage stops no clock. */
  #servicesFailedAt(): number {
    const { faults, clock } = this.#simulation.world;
    if (SERVICES.some((service) => service !== 'dynamodb' && faults.isDown(service))) return clock.now();
    return Math.max(...SERVICE_FAULTS.map((fault) => faults.lastStruckAt[fault] ?? -Infinity));
  }

  #poolOf({ spec }: TrueJob): DeployedPool {
    const { pools } = this.#simulation.configuration;
    const { runsOn } = spec;
    return (runsOn && pools.find(({ labels }) => hasAllLabels(labels, runsOn))) ?? pools[0]!;
  }
}

const fits = ({ runner, token, tags }: TrueInstance, job: TrueJob) =>
  serves(parseOwner(tags[TAG.owner]!)!, job.spec.repository) &&
  hasAllLabels((runner ?? token)?.labels ?? [], job.labels);

const minutes = (ms: number) => `${Math.round(ms / MINUTE_MS)} min`;
