// Which faults have harmed which jobs, and for how long that excuses a wait.
import { HOUR_MS } from '../../runtime/clock.js';
import { HOURLY_QUOTA } from '../world/github-limits.js';
import type { Invocation, TrueInstance, TrueJob } from '../world/truth.js';
import type { RunnerClass } from './classes.js';
import { accountOf, hasHadTable, type Simulation } from './simulation.js';

/** A recovery begins with a pause about as long as the fault lasted, and an hour at most. */
const LONGEST_PAUSE_MS = HOUR_MS;
const ABOUT = 1.25;
/** A search for jobs that no event has told of lists four statuses of runs in each repository, on a small share of the quota. */
const SEARCH_REQUESTS_PER_REPOSITORY = 4;
const SEARCH_REQUESTS_PER_HOUR = HOURLY_QUOTA / 20;

/** GitHub expects a webhook to have been answered within this time. */
const PROMPT_EVENT_MS = 10_000;

/** One fault, or several with no success between them. */
interface Harm {
  fault: string;
  from: number;
  to: number;
  /** A runner of the class has taken a job since. */
  isOver?: boolean;
  /** The most jobs that have waited in the class since the fault began. */
  backlog: number;
}

/** A fault harms one job, or the class whose launch it spoilt. It never excuses a job of another class. */
export class Harms {
  readonly #simulation: Simulation;
  readonly #harms = new Map<TrueJob | RunnerClass, Harm>();
  /** The jobs that may have no dispatch and no runner left. Only the reconciler can make that good. */
  readonly #lostJobs = new Set<TrueJob>();
  /** How many runners each class has lost, each of which can leave one of its jobs without. */
  readonly #lostRunners = new Map<RunnerClass, number>();

  constructor(simulation: Simulation) {
    this.#simulation = simulation;
  }

  harm(victim: TrueJob | RunnerClass, fault: string, to = this.#now, from = this.#now): void {
    const last = this.#harms.get(victim);
    const goesOn = last && (!last.isOver || from <= this.#recoveredAt(last));
    const harm = goesOn
      ? { from: last.from, to: Math.max(last.to, to), backlog: last.backlog }
      : { from, to, backlog: 1 };
    this.#harms.set(victim, { fault, ...harm });
  }

  loseJob(job: TrueJob, fault: string, from?: number): void {
    // A late event can be lost after its job has started. Its dispatch would have served the job whose runner it took.
    const { instance } = job;
    if (!this.#lostJobs.has(job) && instance && instance.launchedFor !== job) this.#noteRunnerTaken(job, instance);
    this.#lostJobs.add(job);
    this.harm(job, fault, this.#now, from);
  }

  #noteRunnerTaken(job: TrueJob, instance: TrueInstance): void {
    const { classes, configuration } = this.#simulation;
    const giver = classes.ofInstance(instance);
    if (giver && (!this.#isKnown(job) || !configuration.reconciler)) this.loseRunner(giver, 'runner-taken');
  }

  invocationHarmed({ handler, environment, jobs = [] }: Invocation, fault: string): void {
    const { classes, configuration } = this.#simulation;
    // A scale set's dispatch names no job, so a fault on its way harms the set's class.
    for (const pool of configuration.pools) {
      const isOnItsWay =
        handler === 'scaleSetHandler' || (handler === 'scaleUpHandler' && environment === pool.environment);
      if (pool.scaleSet && isOnItsWay) this.harm(classes.of(pool, pool.scaleSet.owner, []), fault);
    }
    if (handler === 'webhookHandler') for (const job of jobs) this.loseJob(job, fault);
    else if (handler === 'scaleUpHandler') {
      for (const job of jobs) {
        // A launch that EC2 refuses leaves its dispatch on the queue. Any other can be left half made.
        if (fault !== 'no-capacity') this.#lostJobs.add(job);
        const victim = classes.ofJob(job);
        if (victim) this.harm(victim, fault);
      }
    } else if (handler === 'adjustPool') {
      this.harm(classes.of(configuration.pools[0]!, configuration.warmOwner, []), fault);
    } else if (handler === 'reconcileHandler') {
      // The jobs that depend on the reconciler are those that an earlier fault has harmed.
      for (const one of classes.all.values()) {
        if (this.#lostRunners.has(one)) this.harm(one, fault);
        else for (const job of one.queued) if (this.#lostJobs.has(job)) this.harm(job, fault);
      }
    }
  }

  instanceEnded(instance: TrueInstance): void {
    const { jobs, token, bootFails, warned, runner } = instance;
    const victim = this.#simulation.classes.ofInstance(instance);
    if (!victim || !token || jobs.length > 0) return;
    if (warned) this.loseRunner(victim, 'spot-reclaim');
    else if (runner?.wedged) this.loseRunner(victim, 'wedged-runner', instance.onlineAt);
    // One that hangs is dealt with as it boots, since its end can be as late as we like.
    else if (bootFails && (instance.endedBy === 'itself' || instance.endedBy === 'ec2'))
      this.loseRunner(victim, 'failed-boot');
  }

  loseRunner(victim: RunnerClass, fault: string, from?: number, to?: number): void {
    this.#lostRunners.set(victim, (this.#lostRunners.get(victim) ?? 0) + 1);
    this.harm(victim, fault, to, from);
  }

  /** A job that had no runner of its own coming has taken one that another job was counting on. */
  jobStarted(job: TrueJob, instance: TrueInstance): void {
    const { classes, configuration, world } = this.#simulation;
    const giver = classes.ofInstance(instance);
    if (!giver) return;
    const last = this.#harms.get(giver);
    if (last) last.isOver = true;
    if (configuration.ledger && !configuration.reconciler) {
      // Until a table is told of the start, this runner looks free, and another job may be left to count on it.
      world.clock.after(PROMPT_EVENT_MS, () => {
        if (job.acceptedAt.in_progress === undefined) this.loseRunner(giver, 'start-unannounced');
      });
    }
    if (giver !== classes.ofJob(job) || this.#lostJobs.has(job)) this.#noteRunnerTaken(job, instance);
  }

  isLost(job: TrueJob): boolean {
    return this.#lostJobs.has(job);
  }

  /** The fault that excuses the job's wait now, if any. The class's lost runners go first to the `ahead` older jobs. */
  excuse(job: TrueJob, own: RunnerClass, ahead: number): string | undefined {
    // A scale set goes on counting a job until it starts, so it can lose none.
    const isLost = !own.pool.scaleSet && (this.#lostJobs.has(job) || ahead < (this.#lostRunners.get(own) ?? 0));
    const searchMs = isLost && !this.#isKnown(job) ? this.#searchMs(job) : 0;
    for (const harm of [this.#harms.get(job), this.#harms.get(own)]) {
      if (!harm || this.#now > this.#recoveredAt(harm) + searchMs) continue;
      harm.backlog = Math.max(harm.backlog, own.queued.size);
      return harm.fault;
    }
    return isLost && !this.#simulation.configuration.reconciler ? 'lost-without-reconciler' : undefined;
  }

  /** After the pause come a few boots: one, and another each time that the backlog doubles. */
  #recoveredAt({ from, to, backlog }: Harm): number {
    const bootsMs = (1 + Math.log2(backlog)) * this.#simulation.configuration.removal.bootTimeMs;
    return to + ABOUT * Math.min(to - from, LONGEST_PAUSE_MS) + bootsMs;
  }

  /** Whether a table has been told of the job, and has worked since. */
  #isKnown(job: TrueJob): boolean {
    return job.acceptedAt.queued !== undefined && hasHadTable(this.#simulation, job.createdAt);
  }

  #searchMs({ spec }: TrueJob): number {
    const repositories = this.#simulation.world.github.repositories.ofAccount(accountOf(spec.repository)).length;
    return ((repositories * SEARCH_REQUESTS_PER_REPOSITORY) / SEARCH_REQUESTS_PER_HOUR) * HOUR_MS;
  }

  get #now(): number {
    return this.#simulation.world.clock.now();
  }
}
