import { accountOf } from '../../fleet/owner.js';
import { DAY_MS, MINUTE_MS, SECOND_MS } from '../../runtime/clock.js';
import { Random } from '../random.js';
import type { Context } from './context.js';
import { DEFAULT_LONGEST_STALE_FLAG_MS, FLAG_LAG_SECONDS } from './faults.js';
import { Installation } from './github-limits.js';
import { Repositories } from './repositories.js';
import { Runners } from './runners.js';
import {
  fits,
  hasLabels,
  type Interval,
  type JobSpec,
  type TrueInstance,
  type TrueJob,
  type TrueRunner,
} from './truth.js';

export const FLEET_LABELS = ['self-hosted', 'linux', 'x64'];
/** How long GitHub goes on reporting a runner busy after it has vanished in the middle of a job. */
const LOST_RUNNER_MS = 10 * MINUTE_MS;

/** GitHub documents this wait before it offers again a job that no runner has acquired. */
const REOFFER_MS = MINUTE_MS;

/** A runner that is served out of turn gets one of so many of the oldest jobs. */
const OUT_OF_TURN_DEPTH = 30;

/** Jobs with the same key can run on the same runners of an organisation. */
const lineKey = ({ spec, labels }: TrueJob) => `${accountOf(spec.repository)} ${labels.join()}`;

const within = (intervals: Interval[], now: number) => intervals.some(([from, to]) => from <= now && now < to);

export interface GitHubOptions {
  /** Multiplies GitHub's limits on a minute's requests, as that many Apps would. The hourly quota stays. */
  rateLimitScale?: number;
  /** From a job's creation to the moment that an idle runner starts it. */
  pickUpMs?: Interval;
  /** How often a runner is given another job than the oldest that it could take. */
  outOfTurn?: number;
}

/** Jobs and runners, and how GitHub brings them together. */
export class GitHub {
  readonly jobs = new Map<number, TrueJob>();
  readonly runners = new Runners();
  readonly repositories = new Repositories();
  readonly runs = new Map<number, TrueJob[]>();
  /** The ids of all runs, oldest first, by repository. */
  readonly runsByRepository = new Map<string, number[]>();
  /** The ids of each repository's unfinished runs, oldest first. */
  readonly unfinishedRuns = new Map<string, Set<number>>();
  /** The App's installations, by account. */
  readonly installations = new Map<string, Installation>();
  jobsEnded = 0;
  /** How often a job was sent to a listener that had just been killed. */
  jobsOfferedAgain = 0;
  /** Called when a job is queued, starts or ends. */
  announce: (job: TrueJob) => void = () => {};
  /** Called when an ephemeral runner has finished its job and exits. */
  onRunnerExit: (instance: TrueInstance) => void = () => {};
  onQueued: (job: TrueJob) => void = () => {};
  /** A scale set hands its jobs out itself, and is told when one starts or ends. */
  scaleSets: { takes(job: TrueJob): boolean; changed(job: TrueJob): void } | undefined;
  runnerGroups = ['Default'];
  /** The jobs that wait and whose turn has come, oldest first, by `lineKey`. */
  readonly #lines = new Map<string, Set<TrueJob>>();
  readonly #idle = new Set<TrueRunner>();
  readonly #context: Context;
  readonly #pickUpMs: Interval;
  readonly #rateLimitScale: number;
  readonly #outOfTurn: number;
  readonly #flagSeed: number;

  constructor(
    context: Context,
    { pickUpMs = [2 * SECOND_MS, 6 * SECOND_MS], outOfTurn = 0.3, rateLimitScale = 1 }: GitHubOptions,
  ) {
    this.#rateLimitScale = rateLimitScale;
    this.#context = context;
    this.#pickUpMs = pickUpMs;
    this.#outOfTurn = outOfTurn;
    this.#flagSeed = context.random.between(0, 2 ** 31);
    context.faults.afterEach('noAssignments', () => this.#idle.forEach((runner) => this.#offerWork(runner)));
  }

  installation(account: string): Installation {
    if (!this.installations.has(account))
      this.installations.set(account, new Installation(account, this.#context.clock, this.#rateLimitScale));
    return this.installations.get(account)!;
  }

  queue(spec: JobSpec): TrueJob {
    const { clock, startAt } = this.#context;
    const id = this.jobs.size + 1;
    const job: TrueJob = {
      id,
      runId: spec.run === undefined ? 2 * id : 2 * spec.run + 1,
      spec,
      labels: [...(spec.runsOn ?? FLEET_LABELS), ...(spec.labels ?? [])],
      createdAt: startAt + spec.atMs,
      offeredAt: Infinity,
      acceptedAt: {},
      launches: [],
      status: 'queued',
      reportedNotBusy: [],
      reportedOffline: [],
    };
    this.jobs.set(id, job);
    this.repositories.add(spec.repository);
    if (spec.pushed) this.repositories.get(spec.repository)!.pushedAt = job.createdAt;
    if (!this.runsByRepository.has(spec.repository)) this.runsByRepository.set(spec.repository, []);
    if (!this.runs.has(job.runId)) this.runsByRepository.get(spec.repository)!.push(job.runId);
    if (!this.runs.get(job.runId)?.push(job)) this.runs.set(job.runId, [job]);
    this.unfinishedRuns.set(
      spec.repository,
      (this.unfinishedRuns.get(spec.repository) ?? new Set<number>()).add(job.runId),
    );
    this.#context.observer.jobQueued?.(job);
    this.announce(job);

    const ageMs = clock.now() - job.createdAt;
    const { cancelAfterMs = Infinity } = spec;
    if (cancelAfterMs <= ageMs) this.end(job, 'cancelled', job.createdAt + cancelAfterMs);
    else if (cancelAfterMs < Infinity) clock.after(cancelAfterMs - ageMs, () => this.end(job, 'cancelled'));
    clock.after(DAY_MS - ageMs, () => job.status === 'queued' && this.end(job, 'expired'));

    if (spec.maxParallel === undefined) this.#offer(job);
    else this.#releaseHeldJob(job.runId);
    this.onQueued(job);
    return job;
  }

  register(owner: string, name: string, labels: string[], ephemeral: boolean): TrueRunner {
    const id = this.#context.nextId();
    const instanceId = /i-[0-9a-f]{17}/.exec(name)?.[0];
    const runner: TrueRunner = {
      id,
      name,
      instanceId,
      owner,
      labels,
      ephemeral,
      online: false,
      everConnected: false,
      stuckBusyUntil: 0,
      // These are set now so that all runners have one shape, which makes a listing faster.
      instance: undefined,
      job: undefined,
    };
    this.runners.set(id, runner);
    return runner;
  }

  connect(runner: TrueRunner): void {
    runner.online = runner.everConnected = true;
    if (!runner.instance?.foreign && this.#context.faults.strikes('wedgedRunner')) runner.wedged = true;
    this.#offerWork(runner);
  }

  /** The runner's instance has stopped. GitHub takes some minutes to notice that it was working. */
  disconnect(runner: TrueRunner, ending: 'lost' | 'killed'): void {
    runner.online = false;
    this.#idle.delete(runner);
    if (runner.job || runner.stuckBusyUntil > 0) runner.stuckBusyUntil = this.#context.clock.now() + LOST_RUNNER_MS;
    if (runner.job) this.end(runner.job, ending);
  }

  deregister(runner: TrueRunner): void {
    this.runners.delete(runner.id);
    this.disconnect(runner, 'killed');
  }

  reportedBusy({ job, stuckBusyUntil }: TrueRunner): boolean {
    const now = this.#context.clock.now();
    return job ? !within(job.reportedNotBusy, now) : now < stuckBusyUntil;
  }

  reportedOnline({ job, online }: TrueRunner): boolean {
    return online && !(job && within(job.reportedOffline, this.#context.clock.now()));
  }

  start(job: TrueJob, runner: TrueRunner): void {
    const { clock } = this.#context;
    this.#idle.delete(runner);
    Object.assign(job, {
      status: 'in_progress',
      startedAt: clock.now(),
      instance: runner.instance,
      runnerName: runner.name,
    });
    runner.job = job;
    runner.instance?.jobs.push(job);
    this.#leaveQueue(job);

    this.scaleSets?.changed(job);
    if (!job.spec.servedBy) this.#injectFaults(job, runner);
    clock.after(job.spec.durationMs, () => this.end(job, 'success'));
    this.announce(job);
  }

  startOnHostedRunner(job: TrueJob): void {
    const { clock } = this.#context;
    if (job.status !== 'queued') return;
    Object.assign(job, { status: 'in_progress', startedAt: clock.now(), runnerName: `GitHub Actions ${job.id}` });
    this.#leaveQueue(job);
    clock.after(job.spec.durationMs, () => this.end(job, 'success'));
    this.announce(job);
  }

  end(job: TrueJob, ending: NonNullable<TrueJob['ending']>, endedAt = this.#context.clock.now()): void {
    if (job.status === 'completed') return;
    Object.assign(job, { status: 'completed', ending, endedAt });
    if (job.startedAt === undefined) this.#leaveQueue(job);
    this.jobsEnded += 1;
    this.scaleSets?.changed(job);
    if (this.runs.get(job.runId)!.every(({ status }) => status === 'completed'))
      this.unfinishedRuns.get(job.spec.repository)?.delete(job.runId);
    if (job.spec.maxParallel !== undefined) this.#releaseHeldJob(job.runId, job);
    this.announce(job);

    const runner = job.instance?.runner;
    if (runner?.job !== job) return;
    runner.job = undefined;
    if (!runner.online) return;
    if (!runner.ephemeral) return this.#offerWork(runner);
    this.deregister(runner);
    this.onRunnerExit(job.instance!);
  }

  #leaveQueue(job: TrueJob): void {
    const key = lineKey(job);
    const line = this.#lines.get(key);
    if (line?.delete(job) && line.size === 0) this.#lines.delete(key);
    this.#context.observer.jobLeftQueue?.(job);
  }

  #offer(job: TrueJob): void {
    job.runnableAt = this.#context.clock.now();
    if (!this.scaleSets?.takes(job)) this.handOut(job);
  }

  /** Lets a job run. An idle runner that fits picks it up after a moment. */
  handOut(job: TrueJob): void {
    const { clock, random } = this.#context;
    const pickUpMs = random.between(...this.#pickUpMs);
    job.offeredAt = clock.now() + pickUpMs;
    if (job.status !== 'queued' || job.spec.zombie) return;
    const key = lineKey(job);
    this.#lines.set(key, (this.#lines.get(key) ?? new Set<TrueJob>()).add(job));
    clock.after(pickUpMs, () => this.#sendToIdleRunner(job));
  }

  #sendToIdleRunner(job: TrueJob): void {
    const { clock, faults, random } = this.#context;
    if (job.status !== 'queued' || faults.incidentStrikes('noAssignments')) return;
    const idle = [...this.#idle].filter((runner) => this.#canTake(runner, job));
    if (idle.length === 0) return;
    const runner = random.pick(idle);
    if (!runner.listenerKilled) return this.start(job, runner);
    this.jobsOfferedAgain += 1;
    job.offeredAt = clock.now() + REOFFER_MS;
    clock.after(REOFFER_MS, () => this.#sendToIdleRunner(job));
  }

  /** Gives the next leg of a `max-parallel` matrix its turn, if there is room. No event marks this. */
  #releaseHeldJob(runId: number, releasedBy?: TrueJob): void {
    const legs = this.runs.get(runId)!.filter(({ spec, status }) => spec.maxParallel && status !== 'completed');
    const next = legs.find(({ runnableAt }) => runnableAt === undefined);
    if (!next || legs.filter(({ runnableAt }) => runnableAt !== undefined).length >= next.spec.maxParallel!) return;
    next.releasedBy = releasedBy;
    this.#offer(next);
  }

  #injectFaults(job: TrueJob, runner: TrueRunner): void {
    const { clock, faults } = this.#context;
    const now = clock.now();
    const { durationMs, flagFalseMs } = job.spec;
    // Each job has its own generator, so that runs with different settings meet the same wrong reports.
    const jobRandom = new Random(this.#flagSeed + Math.imul(job.id, 0x632be5ab));
    const randomInterval = (longestMs: number): Interval => {
      const from = now + jobRandom.between(0, durationMs);
      return [from, from + jobRandom.between(20 * SECOND_MS, longestMs)];
    };
    if (flagFalseMs) job.reportedNotBusy = flagFalseMs.map(([from, to]) => [now + from, now + to]);
    else {
      if (faults.strikes('flagLag', jobRandom))
        job.reportedNotBusy.push([now, now + jobRandom.between(...FLAG_LAG_SECONDS) * SECOND_MS]);
      if (faults.strikes('staleFlag', jobRandom))
        job.reportedNotBusy.push(randomInterval(faults.plan.longestStaleFlagMs ?? DEFAULT_LONGEST_STALE_FLAG_MS));
    }
    if (faults.strikes('shownOffline', jobRandom)) job.reportedOffline.push(randomInterval(5 * 60 * MINUTE_MS));
    if (faults.strikes('hungRunner', jobRandom))
      clock.after(jobRandom.between(0, durationMs - 1), () => runner.job === job && this.#hang(runner));
  }

  #hang(runner: TrueRunner): void {
    this.disconnect(runner, 'lost');
    runner.stuckBusyUntil = Infinity;
    runner.instance!.hungAt = this.#context.clock.now();
  }

  #canTake(runner: TrueRunner, job: TrueJob): boolean {
    const offered = job.status === 'queued' && !job.spec.zombie && job.offeredAt <= this.#context.clock.now();
    const free = offered && runner.online && !runner.job && !runner.wedged;
    return free && fits(runner.owner, runner.labels, job) && this.runners.has(runner.id);
  }

  #offerWork(runner: TrueRunner): void {
    const { faults, random } = this.#context;
    this.#idle.add(runner);
    if (runner.listenerKilled || faults.incidentStrikes('noAssignments')) return;
    const depth = random.chance(this.#outOfTurn) ? OUT_OF_TURN_DEPTH : 1;
    const candidates: TrueJob[] = [];
    for (const line of this.#lines.values()) {
      let wanted = depth;
      for (const job of line) {
        if (!hasLabels(runner.labels, job.labels)) break;
        if (this.#canTake(runner, job) && candidates.push(job) && --wanted === 0) break;
      }
    }
    if (candidates.length === 0) return;
    this.start(depth > 1 ? random.pick(candidates) : candidates.reduce((a, b) => (a.id < b.id ? a : b)), runner);
  }
}
