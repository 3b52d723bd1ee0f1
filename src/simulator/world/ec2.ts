import { toInstance, type Instance } from '../../fleet/instance.js';
import { parseJobKey } from '../../fleet/job.js';
import type { InstanceQuery } from '../../fleet/ports.js';
import { APPLICATION, TAG, type Tags } from '../../fleet/tags.js';
import { HOUR_MS, MINUTE_MS, SECOND_MS } from '../../runtime/clock.js';
import type { Context } from './context.js';
import type { GitHub } from './github.js';
import { RateLimit } from './rate-limit.js';
import type { Ssm } from './ssm.js';
import {
  environmentOf,
  fits,
  lastStartOf,
  ownerOf,
  type Interval,
  TrueInstance,
  type TrueImage,
  type TrueJob,
  type TrueRunner,
} from './truth.js';

export const DEFAULT_BOOT_MS: Interval = [40 * SECOND_MS, 100 * SECOND_MS];
export const DEFAULT_STANDBY_START_MS: Interval = [15 * SECOND_MS, 30 * SECOND_MS];
export const LONGEST_LAG_MS = 8 * SECOND_MS;
const STOP_MS: Interval = [10 * SECOND_MS, 40 * SECOND_MS];
/** EC2's bucket for StartInstances. */
const START_CALLS = { burst: 5, perSecond: 2 };
/** How soon EC2 gives up an instance that it cannot launch or start after all. */
const GIVE_UP_MS: Interval = [2 * SECOND_MS, 15 * SECOND_MS];
/** So many boots of an image work before it `stops-booting`. */
const BOOTS_BEFORE_BREAKING = 6;
const NO_TAGS: Tags = {};
const SPOT_WARNING_MS = 2 * MINUTE_MS;
const STATE_REASONS: Record<string, string> = {
  itself: 'Client.InstanceInitiatedShutdown',
  spot: 'Server.SpotInstanceTermination',
  ec2: 'Client.InternalError',
};

export interface Ec2Options {
  /** From an instance's launch to the moment that its runner starts. */
  bootMs?: Interval;
  /** From the start of a standby to the moment that its runner starts. */
  standbyStartMs?: Interval;
  /** When the launch template gets a new image, from the start of the run. */
  imageChangesAtMs?: number[];
  /** So many of the first bakes fail to install. */
  failedInstalls?: number;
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
  /** The version of the hooks in the launch template. */
  hooks = 1;
  /** What the launch template puts before an instance's id to name its runner. */
  namePrefix = '';
  onOnline: (instance: TrueInstance) => void = () => {};
  /** Called when an instance is tagged with a request to retire. */
  onRequest: (instance: TrueInstance) => void = () => {};
  onWarning: (instance: TrueInstance) => void = () => {};
  onEnd: (instance: TrueInstance) => void = () => {};
  readonly #foreign = new Map<string, TrueInstance>();
  /** What a listing can show, by environment: the instances that have not ended, and those that have lately. */
  readonly #listed = new Map<string, { live: Set<TrueInstance>; ended: Set<TrueInstance> }>();
  /** How many more boots are to fail for each job whose workload says so. */
  readonly #bootsToFail = new Map<TrueJob, number>();
  readonly #context: Context;
  readonly #github: GitHub;
  readonly #ssm: Ssm;
  readonly #bootMs: Interval;
  readonly #standbyStartMs: Interval;
  readonly #startCalls = new RateLimit(START_CALLS);
  #installsToFail: number;

  constructor(context: Context, github: GitHub, ssm: Ssm, options: Ec2Options) {
    const { bootMs = DEFAULT_BOOT_MS, standbyStartMs = DEFAULT_STANDBY_START_MS, imageChangesAtMs = [] } = options;
    this.#context = context;
    this.#github = github;
    this.#ssm = ssm;
    this.#bootMs = bootMs;
    this.#installsToFail = options.failedInstalls ?? 0;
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
    const instance = this.#newInstance(tags, this.#context.clock.now());
    instance.foreign = true;
    this.#foreign.set(instance.id, instance);
    return instance;
  }

  find(id: string): TrueInstance | undefined {
    return this.instances.get(id) ?? this.#foreign.get(id);
  }

  launch(tags: Tags, image?: TrueImage): TrueInstance {
    const { faults, random } = this.#context;
    const instance = this.create({ [TAG.namePrefix]: this.namePrefix, ...tags });
    if (faults.strikes('ec2Lag')) instance.visibleAt += random.between(0, LONGEST_LAG_MS);
    instance.isBake = TAG.bake in tags;
    instance.image = image;
    instance.hooks = image?.source.hooks ?? this.hooks;
    image?.boots.push(instance);
    if (TAG.standby in tags || instance.isBake) instance.standby = {};
    else if (faults.strikes('spotReclaim')) this.#reclaimAfter(instance, random.between(0, 15 * MINUTE_MS));
    const bootMs = image ? (this.#bootMs.map((ms) => Math.round(ms / 2)) as Interval) : this.#bootMs;
    this.#runBootScript(instance, bootMs, () =>
      instance.standby ? this.#finishInstall(instance) : this.#boot(instance),
    );
    if (faults.incidentStrikes('endedAtLaunch')) {
      instance.bootFails = true;
      this.#context.clock.after(random.between(...GIVE_UP_MS), () => this.end(instance, 'ec2'));
    }
    this.#noteJob(instance, tags);
    return instance;
  }

  /** The next boots that could serve the job fail, as many as its workload says. */
  failBootsFor(job: TrueJob): void {
    if (job.spec.failedBoots) this.#bootsToFail.set(job, job.spec.failedBoots);
  }

  /** Counts a call of StartInstances, and says whether the account's rate allows it. */
  admitsStartCall(): boolean {
    return this.#startCalls.admits(this.#context.clock.now());
  }

  /** Does nothing to an instance that is running. */
  start(instance: TrueInstance): void {
    const { clock, faults, random } = this.#context;
    if (!this.stopped.delete(instance)) return;
    this.running.add(instance);
    const startedAt = clock.now();
    const shownAt = startedAt + (faults.strikes('ec2Lag') ? random.between(0, LONGEST_LAG_MS) : 0);
    Object.assign(instance.standby!, { startedAt, shownStoppedUntil: shownAt, shownClaimedAt: shownAt });
    if (faults.strikes('standbyReverts')) this.#revertSoon(instance);
    else this.#runBootScript(instance, this.#standbyStartMs, () => this.#boot(instance));
  }

  /** Writes tags, and removes those whose value is undefined. */
  retag(instance: TrueInstance, changes: Record<string, string | undefined>): void {
    const { clock, faults, random } = this.#context;
    // Each job's tag has a key of its own. An ordinary object would get a hidden class for each, and be slow to read.
    const tags = Object.assign(Object.create(null), instance.tags, changes) as Tags;
    for (const key in changes) if (changes[key] === undefined) delete tags[key];
    const wasListed = TAG.environment in changes && this.#listingOf(instance).live.delete(instance);
    instance.tags = tags;
    if (wasListed) this.#listingOf(instance).live.add(instance);
    this.#noteJob(instance, changes);
    if (changes[TAG.retire] !== undefined) this.onRequest(instance);
    const lagMs = faults.strikes('ec2Lag') ? random.between(0, LONGEST_LAG_MS) : undefined;
    if (lagMs === undefined) instance.reportedTags = tags;
    else clock.after(lagMs, () => (instance.reportedTags = instance.tags));
    const { standby } = instance;
    if (standby && TAG.standbyClaimedAt in changes)
      standby.shownClaimedAt = Math.max(standby.shownClaimedAt ?? 0, clock.now() + (lagMs ?? 0));
  }

  describe({ ids, states, imageId, tags = {} }: InstanceQuery): Instance[] {
    const described: Instance[] = [];
    const now = this.#context.clock.now();
    // Nearly every listing asks for our application's environments. Their decoded form is far quicker to compare.
    const { [TAG.application]: applications, [TAG.environment]: environments, ...others } = tags;
    const ours = applications?.join() === APPLICATION ? environments : undefined;
    const filters = Object.entries(ours ? others : tags);
    const consider = (instance: TrueInstance | undefined) => {
      if (!instance || !this.isVisible(instance) || (imageId && instance.image?.id !== imageId)) return;
      const state = reportedState(instance, now);
      if (states && !states.includes(state)) return;
      const description = descriptionOf(instance, state, instance.tagsVanished ? NO_TAGS : instance.reportedTags);
      if (ours && !ours.includes(description.environment!)) return;
      for (const [key, values] of filters) if (!values.includes(description.tags[key]!)) return;
      described.push(description);
    };
    if (ids) for (const id of ids) consider(this.find(id));
    else {
      for (const environment of new Set(environments ?? this.#listed.keys())) {
        const listing = this.#listed.get(environment);
        if (states?.some((state) => state !== 'terminated') !== false) listing?.live.forEach(consider);
        if (states?.includes('terminated') !== false) listing?.ended.forEach(consider);
      }
    }
    return described;
  }

  isVisible(instance: TrueInstance): boolean {
    const now = this.#context.clock.now();
    return instance.visibleAt <= now && now < (instance.endedAt ?? now) + HOUR_MS;
  }

  tokenStored(instanceId: string, name: string, value: string): void {
    const instance = this.instances.get(instanceId);
    if (!instance) return;
    const labels = this.#jitRunner(value)?.labels ?? /--labels '?([^ ']+)/.exec(value)?.[1]?.split(',') ?? [];
    instance.token = { name, labels };
    if (this.#context.faults.incidentStrikes('brokenBoots', [...labels, ownerOf(instance)])) instance.bootFails = true;
    for (const [job, left] of this.#bootsToFail) {
      if (left === 0 || job.status !== 'queued' || !fits(ownerOf(instance), labels, job)) continue;
      this.#bootsToFail.set(job, left - 1);
      instance.bootFails = true;
      break;
    }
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
    const { live, ended } = this.#listingOf(instance);
    if (!live.delete(instance)) return;
    this.running.delete(instance);
    this.stopped.delete(instance);
    instance.endedAt = clock.now();
    instance.endedBy = endedBy;
    ended.add(instance);
    clock.after(HOUR_MS, () => ended.delete(instance));
    if (faults.strikes('vanishingTags'))
      clock.after(random.between(0, 10 * MINUTE_MS), () => (instance.tagsVanished = true));
    if (instance.runner)
      this.#github.disconnect(instance.runner, endedBy === 'itself' || endedBy === 'spot' ? 'lost' : 'killed');
    this.#context.observer.instanceEnded?.(instance);
    this.onEnd(instance);
  }

  /** A script that fails either ends its instance or hangs. Someone may then stop a bake's instance. */
  #runBootScript(instance: TrueInstance, takesMs: Interval, then: () => void): void {
    const { clock, faults, random } = this.#context;
    instance.bootFails =
      faults.strikes('failedBoot') || hasBrokenImage(instance) || (!!instance.isBake && this.#installsToFail-- > 0);
    const hangs = instance.bootFails && !random.chance(0.5);
    if (!instance.bootFails) clock.after(random.between(...takesMs), then);
    else if (!hangs) clock.after(takesMs[0], () => this.end(instance, 'itself'));
    else if (instance.isBake && random.chance(0.5)) clock.after(takesMs[0], () => this.#stop(instance));
  }

  #finishInstall(instance: TrueInstance): void {
    if (instance.bootFails || !this.running.has(instance)) return;
    if (instance.isBake) this.retag(instance, { [TAG.sealed]: 'true' });
    this.#stop(instance);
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

  #revertSoon(instance: TrueInstance): void {
    const { clock, random } = this.#context;
    instance.bootFails = true;
    clock.after(random.between(...GIVE_UP_MS), () => {
      if (!this.running.delete(instance)) return;
      this.stopped.add(instance);
      instance.standby!.revertedAt = clock.now();
    });
  }

  #listingOf(instance: TrueInstance) {
    const environment = environmentOf(instance);
    if (!this.#listed.has(environment)) this.#listed.set(environment, { live: new Set(), ended: new Set() });
    return this.#listed.get(environment)!;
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
    const instance = new TrueInstance(id, tags, launchedAt);
    this.#listingOf(instance).live.add(instance);
    return instance;
  }

  /** Links an instance to the job that its tags say it was launched for. */
  #noteJob(instance: TrueInstance, tags: Record<string, string | undefined>): void {
    const job = this.#github.jobs.get(parseJobKey(tags[TAG.launchedFor])?.id ?? 0);
    if (!job || instance.launchedFor) return;
    instance.launchedFor = job;
    job.launches.push(instance);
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

const hasBrokenImage = ({ image }: TrueInstance) =>
  image?.flaw === 'never-boots' || (image?.flaw === 'stops-booting' && image.boots.length > BOOTS_BEFORE_BREAKING);

function reportedState({ endedAt, standby }: TrueInstance, now: number): Instance['state'] {
  if (endedAt !== undefined) return 'terminated';
  if (standby?.revertedAt !== undefined) return 'stopped';
  if (standby?.stoppingAt === undefined || (standby.shownStoppedUntil ?? Infinity) <= now) return 'running';
  return standby.stoppedAt === undefined ? 'stopping' : 'stopped';
}

/** Decoding the tags at every listing would be the simulator's largest cost, so it is done again only after a change. */
function descriptionOf(instance: TrueInstance, state: Instance['state'], tags: Tags): Instance {
  const { id, endedBy, description: last } = instance;
  const isSame = last?.state === state && last.tags === tags;
  if (isSame && !instance.standby) return last;
  const isStopped = state === 'stopping' || state === 'stopped';
  const launchedAt = isStopped && !instance.standby!.revertedAt ? instance.launchedAt : lastStartOf(instance);
  const endedAt = isStopped ? (instance.standby!.revertedAt ?? instance.standby!.stoppingAt) : instance.endedAt;
  if (isSame && last.launchedAt === launchedAt) return last;
  const stateReason = endedBy && (STATE_REASONS[endedBy] ?? 'Client.UserInitiatedShutdown');
  return (instance.description = toInstance({ id, state, launchedAt, stateReason, endedAt, tags }));
}
