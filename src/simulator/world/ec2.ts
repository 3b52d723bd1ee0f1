import { toInstance, type Instance } from '../../fleet/instance.js';
import type { InstanceQuery } from '../../fleet/ports.js';
import { TAG, type Tags } from '../../fleet/tags.js';
import { HOUR_MS, MINUTE_MS, SECOND_MS } from '../../runtime/clock.js';
import type { Context } from './context.js';
import type { GitHub } from './github.js';
import type { Ssm } from './ssm.js';
import type { Interval, TrueInstance, TrueRunner } from './truth.js';

export const DEFAULT_BOOT_MS: Interval = [40 * SECOND_MS, 100 * SECOND_MS];
const LONGEST_LAG_MS = 8 * SECOND_MS;

export interface Ec2Options {
  /** From an instance's launch to the moment that its runner starts. */
  bootMs?: Interval;
}

/** Instances, and what their boot script does. */
export class Ec2 {
  readonly instances = new Map<string, TrueInstance>();
  readonly running = new Set<TrueInstance>();
  /** What the launch template puts before an instance's id to name its runner. */
  namePrefix = '';
  readonly #recentlyEnded = new Set<TrueInstance>();
  readonly #context: Context;
  readonly #github: GitHub;
  readonly #ssm: Ssm;
  readonly #bootMs: Interval;

  constructor(context: Context, github: GitHub, ssm: Ssm, { bootMs = DEFAULT_BOOT_MS }: Ec2Options) {
    this.#context = context;
    this.#github = github;
    this.#ssm = ssm;
    this.#bootMs = bootMs;
  }

  /** Adds a running instance that has no boot script. */
  create(tags: Tags, launchedAt = this.#context.clock.now()): TrueInstance {
    const id = `i-${this.#context.nextId().toString(16).padStart(17, '0')}`;
    const instance = { id, launchedAt, visibleAt: launchedAt, tags, reportedTags: tags, jobs: [] };
    this.instances.set(id, instance);
    this.running.add(instance);
    return instance;
  }

  launch(tags: Tags): TrueInstance {
    const { clock, faults, random } = this.#context;
    const instance = this.create({ [TAG.namePrefix]: this.namePrefix, ...tags });
    if (faults.strikes('ec2Lag')) instance.visibleAt += random.between(0, LONGEST_LAG_MS);
    if (faults.strikes('spotReclaim')) clock.after(random.between(0, 15 * MINUTE_MS), () => this.end(instance, 'spot'));
    if (!faults.strikes('failedBoot')) clock.after(random.between(...this.#bootMs), () => this.#boot(instance));
    else if (random.chance(0.5)) clock.after(this.#bootMs[0], () => this.end(instance, 'itself'));
    return instance;
  }

  /** Writes tags, and removes those whose value is undefined. */
  retag(instance: TrueInstance, changes: Record<string, string | undefined>): void {
    const { clock, faults, random } = this.#context;
    const merged = Object.entries({ ...instance.tags, ...changes });
    const tags = Object.fromEntries(merged.filter((entry): entry is [string, string] => entry[1] !== undefined));
    instance.tags = tags;
    if (!faults.strikes('ec2Lag')) instance.reportedTags = tags;
    else clock.after(random.between(0, LONGEST_LAG_MS), () => (instance.reportedTags = instance.tags));
  }

  describe({ ids, states, tags = {} }: InstanceQuery): Instance[] {
    const wanted = Object.entries(tags);
    const candidates = ids?.flatMap((id) => this.instances.get(id) ?? []) ?? [
      ...(states?.includes('running') === false ? [] : this.running),
      ...(states?.includes('terminated') === false ? [] : this.#recentlyEnded),
    ];
    const described: Instance[] = [];
    for (const instance of candidates) {
      const { id, launchedAt, reportedTags } = instance;
      const state = instance.endedAt === undefined ? 'running' : 'terminated';
      const matches =
        states?.includes(state) !== false && wanted.every(([key, values]) => values.includes(reportedTags[key]!));
      if (matches && this.isVisible(instance))
        described.push(toInstance({ id, state, launchedAt, tags: reportedTags }));
    }
    return described;
  }

  isVisible(instance: TrueInstance): boolean {
    return (
      instance.visibleAt <= this.#context.clock.now() &&
      (this.running.has(instance) || this.#recentlyEnded.has(instance))
    );
  }

  tokenStored(instanceId: string): void {
    const instance = this.instances.get(instanceId);
    if (instance?.awaitsToken) this.#context.clock.after(SECOND_MS, () => this.#boot(instance));
  }

  bringOnline(instance: TrueInstance, runner: TrueRunner): void {
    Object.assign(instance, { runner, onlineAt: this.#context.clock.now() });
    runner.instance = instance;
    this.#github.connect(runner);
  }

  shutDownSoon(instance: TrueInstance): void {
    this.#context.clock.after(10 * SECOND_MS, () => this.end(instance, 'itself'));
  }

  end(instance: TrueInstance, endedBy: NonNullable<TrueInstance['endedBy']>): void {
    const { clock } = this.#context;
    if (!this.running.delete(instance)) return;
    Object.assign(instance, { endedAt: clock.now(), endedBy });
    this.#recentlyEnded.add(instance);
    clock.after(HOUR_MS, () => this.#recentlyEnded.delete(instance));
    if (instance.runner)
      this.#github.disconnect(instance.runner, endedBy === 'itself' || endedBy === 'spot' ? 'lost' : 'killed');
  }

  #boot(instance: TrueInstance): void {
    const github = this.#github;
    const { parameters } = this.#ssm;
    if (!this.running.has(instance)) return;
    const token = [...parameters].find(([name]) => name.endsWith(`/${instance.id}`));
    instance.awaitsToken = !token;
    if (!token) return;
    const [name, { value }] = token;
    parameters.delete(name);

    if (value.startsWith('jit:')) {
      const runner = github.runners.get(Number(value.slice('jit:'.length)));
      return runner ? this.bringOnline(instance, runner) : this.end(instance, 'itself');
    }
    const labels = /--labels '?([^ ']+)/.exec(value)?.[1]?.split(',') ?? [];
    const runner = github.register(
      instance.tags[TAG.owner]!,
      `${this.namePrefix}${instance.id}`,
      labels,
      value.includes('--ephemeral'),
    );
    this.retag(instance, { [TAG.runnerId]: String(runner.id) });
    this.bringOnline(instance, runner);
  }
}
