import { parseJobKey } from '../fleet/job.js';
import { TAG } from '../fleet/tags.js';
import { MINUTE_MS, SECOND_MS } from '../runtime/clock.js';
import { groupBy } from '../runtime/collections.js';
import { toIsoTime } from '../runtime/iso-time.js';
import type { Deployment } from './deployment.js';
import type { Invocation, TrueInstance, TrueJob, TrueRunner } from './world/truth.js';
import type { World } from './world/world.js';

const MAX_LAUNCHES_PER_JOB = 10;
const JOB_CHECK_TO_DELETE_MS = 10 * SECOND_MS;
/** A dispatch is fresh for two minutes, after a webhook that is on time for one. */
const FRESH_ENOUGH_MS = 4 * MINUTE_MS;

export interface Violation {
  checker: 'job-killed' | 'no-evidence' | 'job-stranded' | 'not-drained' | 'needless-boots';
  detail: string;
}

export const isStranded = ({ status, ending, spec }: TrueJob): boolean =>
  !spec.zombie && (status === 'queued' || ending === 'expired');

export const isNeedless = ({ jobs, onlineAt, tags }: TrueInstance): boolean =>
  jobs.length === 0 && onlineAt !== undefined && TAG.dispatch in tags;

/** Judges a run by the truth and by what the world has answered, never by what the control plane says of itself. */
export class Checkers {
  readonly violations: Violation[] = [];
  /** Jobs killed in the race that no reading can close. */
  racesLost = 0;
  readonly #world: World;
  readonly #deployment: Deployment;
  readonly #blindMs: number;
  /** When sweeps were told that a runner is not busy, since the last busy report that one could act on. */
  readonly #notBusyAt = new Map<TrueRunner, number[]>();
  readonly #firstShownHungAt = new Map<TrueRunner, number>();
  readonly #busyReports = new Map<Invocation, [TrueRunner, number][]>();

  constructor(world: World, deployment: Deployment, blindMs = JOB_CHECK_TO_DELETE_MS) {
    this.#world = world;
    this.#deployment = deployment;
    this.#blindMs = blindMs;
    world.observer.reported = (runner, busy, to) => this.#reported(runner, busy, to);
    world.observer.deregistering = (runner, by) => this.#deregistering(runner, by);
    world.observer.terminating = (instance, by) => this.#terminating(instance, by);
    deployment.scaleDown.onEnd = (invocation, report) => this.#sweepEnded(invocation, !!report && !report.failure);
  }

  /** For the end of a run whose faults have stopped. */
  checkOutcome(): void {
    const { github, ec2, parameters } = this.#world;
    for (const job of github.jobs.values())
      if (isStranded(job)) this.#violate('job-stranded', `job ${job.id} never got a runner`);
    const left = {
      'instance(s)': ec2.running.size,
      'registration(s)': github.runners.size,
      'token(s)': parameters.size,
    };
    for (const [what, count] of Object.entries(left))
      if (count > 0) this.#violate('not-drained', `${count} ${what} left`);
    this.#checkBoots();
  }

  #checkBoots(): void {
    const { github, ec2, network } = this.#world;
    const instances = [...ec2.instances.values()];
    // Failing open buys a boot for each call that failed.
    const excused = network.failedCalls.scaleUpHandler ?? 0;
    const forDeadJobs = instances.filter(({ tags, launchedAt }) => {
      const job = github.jobs.get(parseJobKey(tags[TAG.launchedFor])?.id ?? 0);
      return job?.ending === 'cancelled' && !job.instance && launchedAt - job.endedAt! > FRESH_ENOUGH_MS;
    });
    if (forDeadJobs.length > excused)
      this.#violate('needless-boots', `${forDeadJobs.length} boot(s) for jobs cancelled long before`);

    const needless = instances.filter(isNeedless).length;
    const zombies = [...github.jobs.values()].filter((job) => job.spec.zombie).length;
    if (needless > 2 * github.jobs.size + zombies * MAX_LAUNCHES_PER_JOB) {
      this.#violate('needless-boots', `${needless} boots ran no job, for ${github.jobs.size} jobs`);
    }
    for (const [jobId, launched] of groupBy(instances, ({ tags }) => tags[TAG.dispatch]?.split(':')[0])) {
      if (jobId && launched.length > MAX_LAUNCHES_PER_JOB)
        this.#violate('needless-boots', `job ${jobId} cost ${launched.length} launches`);
    }
  }

  #reported(runner: TrueRunner, busy: boolean, to: Invocation): void {
    if (to.handler !== 'scaleDownHandler') return;
    const now = this.#world.clock.now();
    const shownHung = busy && !this.#world.github.reportedOnline(runner);
    if (shownHung && !this.#firstShownHungAt.has(runner)) this.#firstShownHungAt.set(runner, now);
    if (!busy) append(this.#notBusyAt, runner, now);
    else if (this.#notBusyAt.has(runner)) append(this.#busyReports, to, [runner, now]);
  }

  /** A sweep that crashed, failed or overlapped another may not have been able to record a busy report. */
  #sweepEnded(invocation: Invocation, succeeded: boolean): void {
    const reports = this.#busyReports.get(invocation) ?? [];
    this.#busyReports.delete(invocation);
    if (!succeeded || invocation.overlapped) return;
    for (const [runner, busyAt] of reports)
      this.#notBusyAt.set(
        runner,
        this.#notBusyAt.get(runner)!.filter((at) => at > busyAt),
      );
  }

  #deregistering(runner: TrueRunner, by: Invocation): void {
    this.#checkKill(runner.job, by);
    const { ec2, clock } = this.#world;
    const instanceIsUp = [...ec2.running].some(({ id }) => runner.name.endsWith(id));
    const spanMs = clock.now() - (this.#notBusyAt.get(runner)?.[0] ?? Infinity);
    if (by.handler === 'scaleDownHandler' && instanceIsUp && spanMs < this.#deployment.scaleDownSettings.windowMs) {
      this.#violate('no-evidence', `${runner.name} was deregistered after not-busy reports that span ${spanMs} ms`);
    }
  }

  #terminating(instance: TrueInstance, by: Invocation): void {
    const { github, clock } = this.#world;
    const { bootTimeMs, hungGraceMs } = this.#deployment.scaleDownSettings;
    this.#checkKill(instance.runner?.job, by);
    const registered = [...github.runners.values()].some(({ name }) => name.endsWith(instance.id));
    const lacking = (what: string) => this.#violate('no-evidence', `${by.handler} terminated ${instance.id} ${what}`);

    if (by.handler !== 'scaleDownHandler') {
      if (instance.onlineAt !== undefined) lacking('after it had come online');
    } else if (registered) {
      const hungSince = (instance.hungAt !== undefined && this.#firstShownHungAt.get(instance.runner!)) || Infinity;
      if (clock.now() - hungSince < hungGraceMs)
        lacking('with its runner registered, and not hung for the grace period');
    } else if (instance.onlineAt === undefined && clock.now() - instance.launchedAt < bootTimeMs)
      lacking('within its boot time');
  }

  #checkKill(job: TrueJob | undefined, by: Invocation): void {
    if (!job) return;
    const ranMs = this.#world.clock.now() - job.startedAt!;
    if (ranMs < this.#blindMs) this.racesLost += 1;
    else
      this.#violate(
        'job-killed',
        `${by.handler} killed job ${job.id}, ${Math.round(ranMs / SECOND_MS)} s after its start`,
      );
  }

  #violate(checker: Violation['checker'], detail: string): void {
    this.violations.push({ checker, detail: `${toIsoTime(this.#world.clock.now())} ${detail}` });
  }
}

function append<Key, Item>(lists: Map<Key, Item[]>, key: Key, item: Item): void {
  if (!lists.get(key)?.push(item)) lists.set(key, [item]);
}
