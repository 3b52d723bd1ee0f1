import { hasAllLabels } from '../../fleet/labels.js';
import { parseOwner, serves } from '../../fleet/owner.js';
import { DAY_MS, MINUTE_MS, SECOND_MS } from '../../runtime/clock.js';
import { rotate } from '../../runtime/collections.js';
import { Random } from '../random.js';
import type { Context } from './context.js';
import { DEFAULT_LONGEST_STALE_FLAG_MS, FLAG_LAG_SECONDS } from './faults.js';
import type { Interval, JobSpec, TrueInstance, TrueJob, TrueRunner } from './truth.js';

export const FLEET_LABELS = ['self-hosted', 'linux', 'x64'];
/** How long GitHub goes on reporting a runner busy after it has vanished in the middle of a job. */
const LOST_RUNNER_MS = 10 * MINUTE_MS;

const within = (intervals: Interval[], now: number) => intervals.some(([from, to]) => from <= now && now < to);

export interface GitHubOptions {
  /** From a job's creation to the moment that an idle runner starts it. */
  pickUpMs?: Interval;
  /** How often a runner is given another job than the oldest that it could take. */
  outOfTurn?: number;
}

/** Jobs and runners, and how GitHub brings them together. */
export class GitHub {
  readonly jobs = new Map<number, TrueJob>();
  readonly runners = new Map<number, TrueRunner>();
  readonly repositories = new Set<string>();
  readonly runs = new Map<number, TrueJob[]>();
  readonly unfinishedRuns = new Set<number>();
  /** Called when a job is queued or starts. */
  announce: (job: TrueJob) => void = () => {};
  /** Called when an ephemeral runner has finished its job and exits. */
  onRunnerExit: (instance: TrueInstance) => void = () => {};
  runnerGroups = ['Default'];
  readonly #context: Context;
  readonly #pickUpMs: Interval;
  readonly #outOfTurn: number;
  readonly #queued = new Set<TrueJob>();
  readonly #flagSeed: number;

  constructor(context: Context, { pickUpMs = [2 * SECOND_MS, 6 * SECOND_MS], outOfTurn = 0.3 }: GitHubOptions) {
    this.#context = context;
    this.#pickUpMs = pickUpMs;
    this.#outOfTurn = outOfTurn;
    this.#flagSeed = context.random.between(0, 2 ** 31);
  }

  queue(spec: JobSpec): TrueJob {
    const { clock, startAt, random } = this.#context;
    const id = this.jobs.size + 1;
    const job: TrueJob = {
      id,
      runId: spec.run === undefined ? 2 * id : 2 * spec.run + 1,
      spec,
      labels: [...FLEET_LABELS, ...(spec.labels ?? [])],
      createdAt: startAt + spec.atMs,
      offeredAt: clock.now() + random.between(...this.#pickUpMs),
      status: 'queued',
      reportedNotBusy: [],
      reportedOffline: [],
    };
    this.jobs.set(id, job);
    this.repositories.add(spec.repository);
    this.runs.set(job.runId, [...(this.runs.get(job.runId) ?? []), job]);
    this.unfinishedRuns.add(job.runId);
    this.#queued.add(job);
    this.announce(job);

    const ageMs = clock.now() - job.createdAt;
    const { cancelAfterMs = Infinity } = spec;
    if (cancelAfterMs <= ageMs) this.end(job, 'cancelled', job.createdAt + cancelAfterMs);
    else if (cancelAfterMs < Infinity) clock.after(cancelAfterMs - ageMs, () => this.end(job, 'cancelled'));
    clock.after(DAY_MS - ageMs, () => job.status === 'queued' && this.end(job, 'expired'));

    clock.after(job.offeredAt - clock.now(), () => {
      const idle = [...this.runners.values()].filter((runner) => this.#canTake(runner, job));
      if (idle.length > 0) this.start(job, random.pick(idle));
    });
    return job;
  }

  register(owner: string, name: string, labels: string[], ephemeral: boolean): TrueRunner {
    const id = this.#context.nextId();
    const runner = { id, name, owner, labels, ephemeral, online: false, everConnected: false, stuckBusyUntil: 0 };
    this.runners.set(id, runner);
    return runner;
  }

  connect(runner: TrueRunner): void {
    runner.online = runner.everConnected = true;
    this.#offerWork(runner);
  }

  /** The runner's instance has stopped. GitHub takes some minutes to notice that it was working. */
  disconnect(runner: TrueRunner, ending: 'lost' | 'killed'): void {
    runner.online = false;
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
    const { clock, faults } = this.#context;
    const now = clock.now();
    const { durationMs, flagFalseMs } = job.spec;
    this.#queued.delete(job);
    Object.assign(job, { status: 'in_progress', startedAt: now, instance: runner.instance, runnerName: runner.name });
    runner.job = job;
    runner.instance?.jobs.push(job);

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
    clock.after(durationMs, () => this.end(job, 'success'));
    this.announce(job);
  }

  end(job: TrueJob, ending: NonNullable<TrueJob['ending']>, endedAt = this.#context.clock.now()): void {
    if (job.status === 'completed') return;
    this.#queued.delete(job);
    Object.assign(job, { status: 'completed', ending, endedAt });
    if (this.runs.get(job.runId)!.every(({ status }) => status === 'completed')) this.unfinishedRuns.delete(job.runId);

    const runner = job.instance?.runner;
    if (runner?.job !== job) return;
    runner.job = undefined;
    if (!runner.online) return;
    if (!runner.ephemeral) return this.#offerWork(runner);
    this.deregister(runner);
    this.onRunnerExit(job.instance!);
  }

  #hang(runner: TrueRunner): void {
    this.disconnect(runner, 'lost');
    runner.stuckBusyUntil = Infinity;
    runner.instance!.hungAt = this.#context.clock.now();
  }

  #canTake(runner: TrueRunner, job: TrueJob): boolean {
    const offered = job.status === 'queued' && !job.spec.zombie && job.offeredAt <= this.#context.clock.now();
    const free = offered && runner.online && !runner.job;
    return free && serves(parseOwner(runner.owner)!, job.spec.repository) && hasAllLabels(runner.labels, job.labels);
  }

  #offerWork(runner: TrueRunner): void {
    const { random } = this.#context;
    const canTake = (job: TrueJob) => this.#canTake(runner, job);
    const queued = [...this.#queued];
    const job = (random.chance(this.#outOfTurn) ? rotate(queued, random.next) : queued).find(canTake);
    if (job) this.start(job, runner);
  }
}
