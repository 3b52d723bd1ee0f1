// Promise 2. With a free slot and working services, a job that can run has a runner on its way within minutes.
import { MINUTE_MS } from '../../runtime/clock.js';
import { groupBy } from '../../runtime/collections.js';
import { fits, isStranded, lastStartOf, ownerOf, type TrueInstance, type TrueJob } from '../world/truth.js';
import { isHeld, type RunnerClass } from './classes.js';
import type { Harms } from './harms.js';
import { hasHadTable, type Simulation } from './simulation.js';
import type { Slots } from './slots.js';

const BOUND_MINUTES = 15;
/** SSM and GitHub each allow 180 launches a minute. At half of that pace, a backlog is being worked off. */
const FULL_PACE_PER_MINUTE = 90;
const NEEDED_TO_LAUNCH = ['github', 'ec2', 'ssm', 'sqs'] as const;

interface Wait {
  /** The minutes without excuse, since the job last had a runner on its way or no slot to wait for. */
  minutes: number;
  /** Those minutes, and the ones that a fault excused. */
  allMinutes: number;
  /** The last reason for which the job could wait. */
  cause?: string;
  excused?: boolean;
  violated?: boolean;
}

/** Each waiting job has a clock. A fault that harms the job stops its clock, and never sets it back. */
export class WaitChecker {
  readonly #simulation: Simulation;
  readonly #slots: Slots;
  readonly #harms: Harms;
  readonly #waits = new Map<TrueJob, Wait>();
  /** Since the last reading: the instances that were given a token, and the jobs that each class has started. */
  #launches: TrueInstance[] = [];
  readonly #starts = new Map<RunnerClass, number>();

  constructor(simulation: Simulation, slots: Slots, harms: Harms) {
    this.#simulation = simulation;
    this.#slots = slots;
    this.#harms = harms;
  }

  /** Until its boot time is over, nobody can tell an instance that will fail from one that will not. */
  tokenGiven(instance: TrueInstance): void {
    const { classes, configuration } = this.#simulation;
    this.#launches.push(instance);
    if (!instance.bootFails) return;
    const from = lastStartOf(instance);
    this.#harms.loseRunner(classes.ofInstance(instance)!, 'failed-boot', from, from + configuration.removal.bootTimeMs);
  }

  jobStarted(own: RunnerClass): void {
    this.#starts.set(own, (this.#starts.get(own) ?? 0) + 1);
  }

  /** Reads every waiting job's clock. To be called once a minute. */
  sample(): void {
    const waiting = [...this.#simulation.classes.all.values()].filter(({ queued }) => queued.size > 0);
    for (const sharing of groupBy(waiting, ({ pool, owner }) => `${pool.environment} ${owner}`).values())
      this.#readClocks(sharing);
    this.#launches = [];
    this.#starts.clear();
  }

  /** A job that never got a runner is stranded, unless its clock stayed within the bound until GitHub gave it up. */
  checkOutcome(): void {
    const { world, findings } = this.#simulation;
    for (const job of world.github.jobs.values()) {
      if (job.spec.servedBy || !isStranded(job)) continue;
      const { cause, violated } = this.#waits.get(job) ?? {};
      // A leg whose turn never came waited for a leg that is judged itself.
      if (job.runnableAt === undefined || job.releasedBy?.ending === 'expired') continue;
      if (violated || !cause) findings.violate('job-stranded', `job ${job.id} never got a runner`);
      else findings.excuse('job-stranded', cause);
    }
  }

  /** The classes share their slots. Runners on their way, and then free slots, go to the jobs that are oldest. */
  #readClocks(sharing: [RunnerClass, ...RunnerClass[]]): void {
    const { classes } = this.#simulation;
    const { pool, owner } = sharing[0];
    const jobs = sharing.flatMap(({ queued }) => [...queued].filter((job) => !isHeld(job))).sort(byTurn);
    if (jobs.length === 0) return;
    const holders = [...this.#slots.holders(pool.environment, owner)];
    const inUse = holders.filter((one) => !this.#slots.isLeaked(one, jobs[0]!.runnableAt!));
    const spares = inUse.filter(({ runner }) => !runner?.job);
    const coming = groupBy(spares.filter(isComing), (one) => classes.ofInstance(one));
    const wedged = spares.filter(({ runner }) => runner?.wedged);
    const served = new Map(sharing.map((one) => [one, (coming.get(one)?.length ?? 0) + (this.#starts.get(one) ?? 0)]));
    const unserved = new Map<RunnerClass, number>();
    let freeSlots = pool.maximumCount - inUse.length;

    for (const job of jobs) {
      const own = classes.ofJob(job)!;
      const wait = this.#waits.get(job) ?? this.#begin(job);
      this.#noteLastingFaults(job, own, wedged);
      const isServed = served.set(own, served.get(own)! - 1).get(own)! >= 0;
      if (isServed || freeSlots <= 0) {
        Object.assign(wait, { minutes: 0, allMinutes: 0, cause: isServed ? 'runner-coming' : 'no-free-slot' });
        continue;
      }
      const ahead = unserved.get(own) ?? 0;
      if (!this.#harms.isLost(job)) unserved.set(own, ahead + 1);
      const excuse =
        this.#launches.length >= FULL_PACE_PER_MINUTE ? 'launch-rate' : this.#harms.excuse(job, own, ahead);
      // A job that a fault holds up leaves its slot to the jobs of other classes.
      if (!excuse) freeSlots -= 1;
      this.#tick(job, wait, excuse, holders.length - inUse.length);
    }
  }

  /** Only the end of the leg before it shows that a held leg's turn has come. If no table learns of that, it is a fault. */
  #begin(job: TrueJob): Wait {
    const { releasedBy, createdAt } = job;
    const { reconciler } = this.#simulation.configuration;
    const isTold = releasedBy?.acceptedAt.completed !== undefined && hasHadTable(this.#simulation, createdAt);
    if (releasedBy && !(isTold && reconciler)) this.#harms.loseJob(job, 'turn-unannounced', createdAt);
    const wait = { minutes: 0, allMinutes: 0 };
    this.#waits.set(job, wait);
    return wait;
  }

  /** Jobs must launch while the table is out of reach, so that is not among these. */
  #noteLastingFaults(job: TrueJob, own: RunnerClass, wedged: TrueInstance[]): void {
    const { faults } = this.#simulation.world;
    const down = NEEDED_TO_LAUNCH.find((service) => faults.isDown(service));
    if (down) this.#harms.harm(own, `outage-of-${down}`);
    if (faults.incident('noCapacity', own.dynamicLabels)) this.#harms.harm(own, 'no-capacity');
    if (faults.incident('unreadQueues')) this.#harms.harm(job, 'unread-queue');
    // Then only a message tells of the job, and only a table remembers that.
    const isUncounted = own.pool.scaleSet && faults.incident('zeroCount');
    if (isUncounted && (job.isUnnamed || !hasHadTable(this.#simulation, job.createdAt)))
      this.#harms.harm(job, 'zero-count');
    if (faults.incident('noAssignments')) {
      this.#harms.loseJob(job, 'no-assignments');
      this.#harms.harm(own, 'no-assignments');
    }
    if (wedged.some((one) => fits(ownerOf(one), one.runner!.labels, job))) this.#harms.loseJob(job, 'wedged-runner');
  }

  #tick(job: TrueJob, wait: Wait, excuse: string | undefined, leaked: number): void {
    const { findings } = this.#simulation;
    wait.allMinutes += 1;
    if (excuse) wait.cause = excuse;
    else wait.minutes += 1;

    if (wait.violated) return;
    if (wait.minutes > BOUND_MINUTES) {
      wait.violated = true;
      const waited = Math.round((this.#simulation.world.clock.now() - job.runnableAt!) / MINUTE_MS);
      const detail = [
        `job ${job.id} has had a slot and no runner on its way for ${wait.minutes} of its ${waited} min`,
        wait.cause && `last excused by ${wait.cause}`,
        leaked > 0 && `${leaked} instance(s) hold a slot and should have gone`,
      ];
      findings.violate('wait-too-long', detail.filter(Boolean).join('; '));
    } else if (wait.allMinutes > BOUND_MINUTES && !wait.excused) {
      wait.excused = true;
      findings.excuse('wait-too-long', wait.cause!);
    }
  }
}

const byTurn = (a: TrueJob, b: TrueJob) => a.runnableAt! - b.runnableAt! || a.id - b.id;

const isComing = ({ runner, token, bootFails }: TrueInstance) =>
  runner ? runner.online && !runner.wedged && !runner.listenerKilled : !!token && !bootFails;
