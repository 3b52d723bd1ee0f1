import { toInstance, type Instance } from '../../fleet/instance.js';
import { parseJobKey } from '../../fleet/job.js';
import type { InstanceQuery } from '../../fleet/ports.js';
import { TAG, type Tags } from '../../fleet/tags.js';
import { refilled } from '../../ledger/budget.js';
import type { BudgetRecord } from '../../ledger/records.js';
import { HOUR_MS, MINUTE_MS, SECOND_MS } from '../../runtime/clock.js';
import type { Context } from './context.js';
import type { GitHub } from './github.js';
import type { Ssm } from './ssm.js';
import { lastStartOf, type Interval, type TrueInstance, type TrueRunner } from './truth.js';

export const DEFAULT_BOOT_MS: Interval = [40 * SECOND_MS, 100 * SECOND_MS];
export const DEFAULT_STANDBY_START_MS: Interval = [15 * SECOND_MS, 30 * SECOND_MS];
export const LONGEST_LAG_MS = 8 * SECOND_MS;
const STOP_MS: Interval = [10 * SECOND_MS, 40 * SECOND_MS];
/** EC2's bucket for StartInstances. */
const START_CALLS = { burst: 5, perHour: 2 * 3600 };
const NO_TAGS: Tags = {};
const SPOT_WARNING_MS = 2 * MINUTE_MS;
const STATE_REASONS: Record<string, string> = {
  itself: 'Client.InstanceInitiatedShutdown',
  spot: 'Server.SpotInstanceTermination',
};

export interface Ec2Options {
  /** From an instance's launch to the moment that its runner starts. */
  bootMs?: Interval;
  /** From the start of a standby to the moment that its runner starts. */
  standbyStartMs?: Interval;
  /** When the launch template gets a new image, from the start of the run. */
  imageChangesAtMs?: number[];
}

/** Instances, and what their boot script does. */
export class Ec2 {
  /** This holds our instances only, as does `running`. */
  readonly instances = new Map<string, TrueInstance>();
  readonly running = new Set<TrueInstance>();
  /** The standbys that are stopping or stopped. */
  readonly stopped = new Set<TrueInstance>();
  /** The version of the launch template. Each has an image of its own. */
  templateVersion = 1;
  /** What the launch template puts before an instance's id to name its runner. */
  namePrefix = '';
  onOnline: (instance: TrueInstance) => void = () => {};
  /** Called when an instance is tagged with a request to retire. */
  onRequest: (instance: TrueInstance) => void = () => {};
  onWarning: (instance: TrueInstance) => void = () => {};
  onEnd: (instance: TrueInstance) => void = () => {};
  readonly #foreign = new Map<string, TrueInstance>();
  readonly #foreignRunning = new Set<TrueInstance>();
  readonly #recentlyEnded = new Set<TrueInstance>();
  readonly #context: Context;
  readonly #github: GitHub;
  readonly #ssm: Ssm;
  readonly #bootMs: Interval;
  readonly #standbyStartMs: Interval;
  #startCalls: BudgetRecord | undefined;

  constructor(context: Context, github: GitHub, ssm: Ssm, options: Ec2Options) {
    const { bootMs = DEFAULT_BOOT_MS, standbyStartMs = DEFAULT_STANDBY_START_MS, imageChangesAtMs = [] } = options;
    this.#context = context;
    this.#github = github;
    this.#ssm = ssm;
    this.#bootMs = bootMs;
    this.#standbyStartMs = standbyStartMs;
    for (const atMs of imageChangesAtMs) context.clock.after(atMs, () => (this.templateVersion += 1));
  }

  /** Adds a running instance that has no boot script. */
  create(tags: Tags, launchedAt = this.#context.clock.now()): TrueInstance {
    const instance = this.#newInstance(tags, launchedAt);
    this.instances.set(instance.id, instance);
    this.running.add(instance);
    return instance;
  }

  /** Adds a running instance of another fleet. */
  createForeign(tags: Tags): TrueInstance {
    const instance = { ...this.#newInstance(tags, this.#context.clock.now()), foreign: true };
    this.#foreign.set(instance.id, instance);
    this.#foreignRunning.add(instance);
    return instance;
  }

  find(id: string): TrueInstance | undefined {
    return this.instances.get(id) ?? this.#foreign.get(id);
  }

  launch(tags: Tags): TrueInstance {
    const { faults, random } = this.#context;
    const instance = this.create({ [TAG.namePrefix]: this.namePrefix, ...tags });
    if (faults.strikes('ec2Lag')) instance.visibleAt += random.between(0, LONGEST_LAG_MS);
    if (TAG.standby in tags) instance.standby = {};
    else if (faults.strikes('spotReclaim')) this.#reclaimAfter(instance, random.between(0, 15 * MINUTE_MS));
    this.#runBootScript(instance, this.#bootMs, () => (instance.standby ? this.#stop(instance) : this.#boot(instance)));
    this.#noteJob(instance, tags);
    return instance;
  }

  /** Counts a call of StartInstances, and says whether the account's rate allows it. */
  admitsStartCall(): boolean {
    const budget = refilled(this.#startCalls, START_CALLS, this.#context.clock.now());
    if (budget.left < 1) return false;
    this.#startCalls = { ...budget, left: budget.left - 1 };
    return true;
  }

  /** Does nothing to an instance that is running. */
  start(instance: TrueInstance): void {
    const { clock, faults, random } = this.#context;
    if (!this.stopped.delete(instance)) return;
    this.running.add(instance);
    const startedAt = clock.now();
    const shownAt = startedAt + (faults.strikes('ec2Lag') ? random.between(0, LONGEST_LAG_MS) : 0);
    Object.assign(instance.standby!, { startedAt, shownStoppedUntil: shownAt, shownClaimedAt: shownAt });
    this.#runBootScript(instance, this.#standbyStartMs, () => this.#boot(instance));
  }

  /** Writes tags, and removes those whose value is undefined. */
  retag(instance: TrueInstance, changes: Record<string, string | undefined>): void {
    const { clock, faults, random } = this.#context;
    const tags: Tags = {};
    for (const key in instance.tags) if (!(key in changes)) tags[key] = instance.tags[key]!;
    for (const key in changes) if (changes[key] !== undefined) tags[key] = changes[key];
    instance.tags = tags;
    this.#noteJob(instance, changes);
    if (changes[TAG.retire] !== undefined) this.onRequest(instance);
    const lagMs = faults.strikes('ec2Lag') ? random.between(0, LONGEST_LAG_MS) : undefined;
    if (lagMs === undefined) instance.reportedTags = tags;
    else clock.after(lagMs, () => (instance.reportedTags = instance.tags));
    const { standby } = instance;
    if (standby && TAG.standbyClaimedAt in changes)
      standby.shownClaimedAt = Math.max(standby.shownClaimedAt ?? 0, clock.now() + (lagMs ?? 0));
  }

  describe({ ids, states, tags = {} }: InstanceQuery): Instance[] {
    const described: Instance[] = [];
    const now = this.#context.clock.now();
    const consider = (instance: TrueInstance | undefined) => {
      if (!instance) return;
      const reportedTags = instance.tagsVanished ? NO_TAGS : instance.reportedTags;
      const state = reportedState(instance, now);
      if (states && !states.includes(state)) return;
      for (const key in tags) if (!tags[key]!.includes(reportedTags[key]!)) return;
      if (this.isVisible(instance)) described.push(descriptionOf(instance, state, reportedTags));
    };
    if (ids) for (const id of ids) consider(this.find(id));
    else {
      this.running.forEach(consider);
      this.stopped.forEach(consider);
      this.#foreignRunning.forEach(consider);
      if (states?.includes('terminated') !== false) this.#recentlyEnded.forEach(consider);
    }
    return described;
  }

  isVisible(instance: TrueInstance): boolean {
    return (
      instance.visibleAt <= this.#context.clock.now() &&
      (instance.endedAt === undefined || this.#recentlyEnded.has(instance))
    );
  }

  tokenStored(instanceId: string, name: string, value: string): void {
    const instance = this.instances.get(instanceId);
    if (!instance) return;
    const labels = this.#jitRunner(value)?.labels ?? /--labels '?([^ ']+)/.exec(value)?.[1]?.split(',') ?? [];
    instance.token = { name, labels };
    if (instance.awaitsToken) this.#context.clock.after(SECOND_MS, () => this.#boot(instance));
  }

  bringOnline(instance: TrueInstance, runner: TrueRunner, onlineAt = this.#context.clock.now()): void {
    Object.assign(instance, { runner, onlineAt });
    runner.instance = instance;
    this.#github.connect(runner);
    this.onOnline(instance);
  }

  shutDownSoon(instance: TrueInstance): void {
    this.#context.clock.after(10 * SECOND_MS, () => this.end(instance, 'itself'));
  }

  end(instance: TrueInstance, endedBy: NonNullable<TrueInstance['endedBy']>): void {
    const { clock, faults, random } = this.#context;
    if (!this.running.delete(instance) && !this.stopped.delete(instance) && !this.#foreignRunning.delete(instance))
      return;
    Object.assign(instance, { endedAt: clock.now(), endedBy });
    this.#recentlyEnded.add(instance);
    clock.after(HOUR_MS, () => this.#recentlyEnded.delete(instance));
    if (faults.strikes('vanishingTags'))
      clock.after(random.between(0, 10 * MINUTE_MS), () => (instance.tagsVanished = true));
    if (instance.runner)
      this.#github.disconnect(instance.runner, endedBy === 'itself' || endedBy === 'spot' ? 'lost' : 'killed');
    this.onEnd(instance);
  }

  /** A script that fails either hangs, or ends its instance. */
  #runBootScript(instance: TrueInstance, takesMs: Interval, then: () => void): void {
    const { clock, faults, random } = this.#context;
    instance.bootFails = faults.strikes('failedBoot');
    if (!instance.bootFails) clock.after(random.between(...takesMs), then);
    else if (random.chance(0.5)) clock.after(takesMs[0], () => this.end(instance, 'itself'));
  }

  #stop(instance: TrueInstance): void {
    const { clock, random } = this.#context;
    if (!this.running.delete(instance)) return;
    this.stopped.add(instance);
    instance.standby!.stoppingAt = clock.now();
    clock.after(random.between(...STOP_MS), () => {
      if (this.stopped.has(instance)) instance.standby!.stoppedAt = clock.now();
    });
  }

  #reclaimAfter(instance: TrueInstance, delayMs: number): void {
    const { clock } = this.#context;
    clock.after(Math.max(0, delayMs - SPOT_WARNING_MS), () => {
      if (!this.running.has(instance)) return;
      instance.warned = true;
      this.onWarning(instance);
    });
    clock.after(delayMs, () => this.end(instance, 'spot'));
  }

  #newInstance(tags: Tags, launchedAt: number): TrueInstance {
    const id = `i-${this.#context.nextId().toString(16).padStart(17, '0')}`;
    return { id, launchedAt, visibleAt: launchedAt, tags, reportedTags: tags, jobs: [] };
  }

  /** Links an instance to the job that its tags say it was launched for. */
  #noteJob(instance: TrueInstance, tags: Record<string, string | undefined>): void {
    const job = this.#github.jobs.get(parseJobKey(tags[TAG.launchedFor])?.id ?? 0);
    if (!job || instance.launchedFor) return;
    instance.launchedFor = job;
    if (job.launches.push(instance) <= (job.spec.failedBoots ?? 0)) instance.bootFails = true;
  }

  #jitRunner(token: string): TrueRunner | undefined {
    return token.startsWith('jit:') ? this.#github.runners.get(Number(token.slice('jit:'.length))) : undefined;
  }

  #boot(instance: TrueInstance): void {
    const github = this.#github;
    const { parameters } = this.#ssm;
    if (!this.running.has(instance) || instance.bootFails) return;
    const { token } = instance;
    const value = token && parameters.get(token.name)?.value;
    instance.awaitsToken = !value;
    if (!value) return;
    parameters.delete(token.name);

    if (value.startsWith('jit:')) {
      const runner = this.#jitRunner(value);
      return runner ? this.bringOnline(instance, runner) : this.end(instance, 'itself');
    }
    const runner = github.register(
      instance.tags[TAG.owner]!,
      `${this.namePrefix}${instance.id}`,
      token.labels,
      value.includes('--ephemeral'),
    );
    this.retag(instance, { [TAG.runnerId]: String(runner.id) });
    this.bringOnline(instance, runner);
  }
}

function reportedState({ endedAt, standby }: TrueInstance, now: number): Instance['state'] {
  if (endedAt !== undefined) return 'terminated';
  if (standby?.stoppingAt === undefined || (standby.shownStoppedUntil ?? Infinity) <= now) return 'running';
  return standby.stoppedAt === undefined ? 'stopping' : 'stopped';
}

/** Decoding the tags at every listing would be the simulator's largest cost, so it is done again only after a change. */
function descriptionOf(instance: TrueInstance, state: Instance['state'], tags: Tags): Instance {
  const { id, endedBy, description: last } = instance;
  const isStopped = state === 'stopping' || state === 'stopped';
  const launchedAt = isStopped ? instance.launchedAt : lastStartOf(instance);
  const endedAt = isStopped ? instance.standby!.stoppingAt : instance.endedAt;
  if (last?.state === state && last.tags === tags && last.launchedAt === launchedAt) return last;
  const stateReason = endedBy && (STATE_REASONS[endedBy] ?? 'Client.UserInitiatedShutdown');
  return (instance.description = toInstance({ id, state, launchedAt, stateReason, endedAt, tags }));
}
