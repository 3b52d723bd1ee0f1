// Promise 3. A runner is launched only while its class is short of one, as far as anyone could know.
import { HOUR_MS, MINUTE_MS } from '../../runtime/clock.js';
import { isLeaving, lastStartOf, type Invocation, type TrueInstance, type TrueJob } from '../world/truth.js';
import { PHANTOM_JOBS } from '../world/scale-sets.js';
import type { RunnerClass } from './classes.js';
import { hasHadTable, type Simulation } from './simulation.js';
import { isUnseenBy } from './slots.js';

/** A job that is this young may be launched for without asking GitHub. */
const FRESH_MS = 3 * MINUTE_MS;
/** How old an answer may be when a launch relies on it, and how long EC2 or a table may take to show a launch. */
const RECENT_MS = MINUTE_MS;
/** How long a table may go on counting a job whose event has not come. */
const UNREPAIRED_MS = HOUR_MS;
/** How long the warm pool may go on filling a size that it has since lowered. */
const WARM_SIZE_LAG_MINUTES = 10;

interface Count {
  /** The runners that have been launched, and have neither had a job nor ended. */
  spares: Set<TrueInstance>;
  /** The jobs that have left the queue, for as long as that may not be known. */
  gone: Set<TrueJob>;
}

/** Judges each launch as it is made. A job whose leaving could not be known excuses one runner too many. */
export class BootChecker {
  readonly #simulation: Simulation;
  readonly #counts = new Map<RunnerClass, Count>();
  /** The invocation in which each job last excused a boot. */
  readonly #spentBy = new Map<TrueJob, Invocation>();

  constructor(simulation: Simulation) {
    this.#simulation = simulation;
  }

  jobLeftQueue(job: TrueJob, own: RunnerClass): void {
    this.#countOf(own).gone.add(job);
    if (job.instance) this.instanceEnded(job.instance);
  }

  instanceEnded(instance: TrueInstance): void {
    const own = this.#simulation.classes.ofInstance(instance);
    if (own) this.#countOf(own).spares.delete(instance);
  }

  tokenGiven(instance: TrueInstance, by: Invocation): void {
    const { classes, findings } = this.#simulation;
    const own = classes.ofInstance(instance)!;
    const { spares } = this.#countOf(own);
    const wanted = own.queued.size + this.#warmSize(own);
    const supply = spares.size < wanted ? 0 : [...spares].filter((one) => this.#isSupply(one, own, by)).length;
    if (instance.endedAt === undefined) spares.add(instance);
    if (supply < wanted) return;

    const excuse =
      this.#doubts(own, by)[supply - wanted] ??
      this.#stuckCount(own, by, supply - wanted) ??
      this.#withoutOwnRunner(own, by) ??
      this.#lostTrail(own, by) ??
      (by.faulted || by.unanswered ? 'failed-call' : undefined);
    if (excuse) return findings.excuse('needless-boots', excuse);
    const detail = `${by.handler} launched ${instance.id} for ${own.name}, which wanted ${wanted} runner(s) and had ${supply}`;
    findings.violate('needless-boots', detail);
    findings.avoidableBoots++;
  }

  /** Whether the invocation could see this runner, and had no reason to doubt it. */
  #isSupply(spare: TrueInstance, own: RunnerClass, by: Invocation): boolean {
    const { world, configuration } = this.#simulation;
    const { launchedBy, runner, standby } = spare;
    if (isLeaving(spare) || runner?.wedged || runner?.online === false || standby?.revertedAt) return false;
    // The runner of a scale set that has vanished can get no job, whether or not it has booted yet.
    if (world.scaleSets.lostInstanceIds.has(spare.id)) return false;
    if (launchedBy !== by && (launchedBy?.faulted || launchedBy?.crashed)) return false;
    const isLate = (spare.onlineAt ?? world.clock.now()) - lastStartOf(spare) >= configuration.removal.bootTimeMs;
    // GitHub gives an idle runner a job within seconds. One that has left a job waiting may never take any.
    const [oldest] = own.queued;
    const idledBesideJobMs = world.clock.now() - Math.max(spare.onlineAt ?? Infinity, oldest?.createdAt ?? Infinity);
    if (isLate || idledBesideJobMs > RECENT_MS) return false;
    const earlier = { ...by, startedAt: by.startedAt - RECENT_MS };
    return hasHadTable(this.#simulation, earlier.startedAt) || launchedBy === by || !isUnseenBy(earlier, spare);
  }

  /** A cause for each job that the invocation could count although it has left the queue. */
  #doubts(own: RunnerClass, by: Invocation): string[] {
    const { gone } = this.#countOf(own);
    const doubts: string[] = [];
    for (const job of gone) {
      const doubt = this.#whyStillCounted(job, by);
      if (doubt) doubts.push(doubt);
      else if (by.startedAt - Math.min(toldAt(job), leftQueueAt(job) + UNREPAIRED_MS) > FRESH_MS) gone.delete(job);
    }
    return doubts;
  }

  /** Nobody can tell a count that is stuck high from a true one until a runner has idled beside it. */
  #stuckCount(own: RunnerClass, by: Invocation, excess: number): string | undefined {
    const { faults, startAt } = this.#simulation.world;
    const wasStuck = faults.plan.incidents?.some(
      ({ kind, fromMs, toMs }) =>
        kind === 'stuckCount' && startAt + fromMs <= by.startedAt + RECENT_MS && by.startedAt <= startAt + toMs,
    );
    if (!own.pool.scaleSet || !wasStuck) return undefined;
    // As beside a real job, a runner that has stayed idle may be one that never takes any.
    const idle = [...this.#countOf(own).spares].filter(
      ({ onlineAt = Infinity }) => by.startedAt - onlineAt > RECENT_MS,
    );
    return excess - idle.length < PHANTOM_JOBS + this.#doubts(own, by).length ? 'stuck-count' : undefined;
  }

  /** With no table, nothing says whether another job's runner is still free. So a job may get its own beside one that is. */
  #withoutOwnRunner(own: RunnerClass, by: Invocation): string | undefined {
    const spares = [...this.#countOf(own).spares].filter(
      (one) => one.launchedBy !== by && this.#isSupply(one, own, by),
    );
    const job = this.#trailWithoutTable(own, by).find(
      (one) =>
        (own.queued.has(one) || this.#whyStillCounted(one, by)) &&
        this.#spentBy.get(one) !== by &&
        !spares.some(({ launchedFor }) => launchedFor === one),
    );
    return job && this.#spentBy.set(job, by) && 'no-own-runner-without-table';
  }

  /** If EC2 no longer shows whose runner a job of the trail took, a job may be waiting unseen. */
  #lostTrail(own: RunnerClass, by: Invocation): string | undefined {
    const isLost = this.#trailWithoutTable(own, by).some(({ instance }) => {
      if (!instance) return false;
      const { launchedFor, launchedBy, tagsVanished } = instance;
      const wasNeverTagged = !launchedFor && (launchedBy?.faulted || launchedBy?.crashed);
      return wasNeverTagged || tagsVanished || !this.#simulation.world.ec2.isVisible(instance);
    });
    return isLost ? 'trail-lost-without-table' : undefined;
  }

  /** The dispatches' jobs, the jobs whose runners those have taken, and so on down the line. It is empty with a table. */
  #trailWithoutTable(own: RunnerClass, by: Invocation): TrueJob[] {
    if (hasHadTable(this.#simulation, by.startedAt - UNREPAIRED_MS)) return [];
    const trail = new Set(by.jobs?.filter((job) => this.#simulation.classes.ofJob(job) === own));
    for (const { instance } of trail) if (instance?.launchedFor) trail.add(instance.launchedFor);
    return [...trail];
  }

  /** Why the invocation could take a job that has left the queue for one that still waits. */
  #whyStillCounted(job: TrueJob, by: Invocation): string | undefined {
    const leftAt = leftQueueAt(job);
    // A scale set can be asked how many jobs wait, just before each launch.
    if (this.#simulation.classes.ofJob(job)!.pool.scaleSet) return leftAt >= by.startedAt ? 'job-just-left' : undefined;
    // A dispatch's own job is read afresh. Of the others, a recent answer will do.
    const knownAt = by.jobs?.includes(job) ? by.startedAt : by.startedAt - RECENT_MS;
    if (toldAt(job) < knownAt && hasHadTable(this.#simulation, leftAt)) return undefined;
    if (leftAt >= by.startedAt - RECENT_MS) return 'job-just-left';
    if (by.startedAt - job.createdAt <= FRESH_MS) return 'job-left-while-fresh';
    // A dispatch that has waited is checked with GitHub. The table's other jobs are not, each time.
    const isUnchecked = this.#simulation.configuration.ledger && !by.jobs?.includes(job);
    return isUnchecked && by.startedAt - leftAt <= UNREPAIRED_MS ? 'event-missing' : undefined;
  }

  #warmSize({ pool, owner, dynamicLabels }: RunnerClass): number {
    const { world, configuration } = this.#simulation;
    if (pool !== configuration.pools[0] || owner !== configuration.warmOwner || dynamicLabels.length > 0) return 0;
    let size = 0;
    for (let minutes = 0; minutes <= WARM_SIZE_LAG_MINUTES; minutes++)
      size = Math.max(size, configuration.warmSizeAt(world.clock.now() - minutes * MINUTE_MS));
    return size;
  }

  #countOf(own: RunnerClass): Count {
    if (!this.#counts.has(own)) this.#counts.set(own, { spares: new Set(), gone: new Set() });
    return this.#counts.get(own)!;
  }
}

/** When the webhook first accepted an event which says that the job has left the queue. */
const toldAt = ({ acceptedAt }: TrueJob) =>
  Math.min(acceptedAt.in_progress ?? Infinity, acceptedAt.completed ?? Infinity);
const leftQueueAt = ({ startedAt, endedAt }: TrueJob) => startedAt ?? endedAt!;
