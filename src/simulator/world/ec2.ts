import type { Instance } from '../../fleet/instance.js';
import type { InstanceQuery } from '../../fleet/ports.js';
import { TAG, type Tags } from '../../fleet/tags.js';
import { HOUR_MS, MINUTE_MS, SECOND_MS } from '../../runtime/clock.js';
import type { Machine, TrueRunner } from './truth.js';
import type { World } from './world.js';

const LONGEST_LAG_MS = 8 * SECOND_MS;

/** Instances, and what their boot script does. */
export class Ec2 {
  readonly machines = new Map<string, Machine>();
  readonly running = new Set<Machine>();
  readonly #recentlyEnded = new Set<Machine>();
  readonly #world: World;

  constructor(world: World) {
    this.#world = world;
  }

  /** An instance that does nothing by itself. */
  create(tags: Tags, launchedAt = this.#world.clock.now()): Machine {
    const id = `i-${this.#world.nextId().toString(16).padStart(17, '0')}`;
    const machine = { id, launchedAt, visibleAt: launchedAt, tags, shownTags: tags, jobs: [] };
    this.machines.set(id, machine);
    this.running.add(machine);
    return machine;
  }

  launch(tags: Tags): Machine {
    const { clock, faults, random, bootMs, namePrefix } = this.#world;
    const machine = this.create({ [TAG.namePrefix]: namePrefix, ...tags });
    if (faults.strikes('ec2Lag')) machine.visibleAt += random.between(0, LONGEST_LAG_MS);
    if (faults.strikes('spotReclaim')) clock.after(random.between(0, 15 * MINUTE_MS), () => this.end(machine, 'spot'));
    if (!faults.strikes('failedBoot')) clock.after(random.between(...bootMs), () => this.#boot(machine));
    else if (random.chance(0.5)) clock.after(bootMs[0], () => this.end(machine, 'itself'));
    return machine;
  }

  /** Writes tags, and removes those whose value is undefined. */
  retag(machine: Machine, changes: Record<string, string | undefined>): void {
    const { clock, faults, random } = this.#world;
    const merged = Object.entries({ ...machine.tags, ...changes });
    const tags = Object.fromEntries(merged.filter((entry): entry is [string, string] => entry[1] !== undefined));
    machine.tags = tags;
    if (!faults.strikes('ec2Lag')) machine.shownTags = tags;
    else clock.after(random.between(0, LONGEST_LAG_MS), () => (machine.shownTags = machine.tags));
  }

  describe({ ids, states, tags = {} }: InstanceQuery): Instance[] {
    const wanted = Object.entries(tags);
    const candidates = ids?.flatMap((id) => this.machines.get(id) ?? []) ?? [
      ...(states?.includes('running') === false ? [] : this.running),
      ...(states?.includes('terminated') === false ? [] : this.#recentlyEnded),
    ];
    const instances: Instance[] = [];
    for (const machine of candidates) {
      const { id, launchedAt, shownTags } = machine;
      const state = machine.endedAt === undefined ? 'running' : 'terminated';
      const matches =
        states?.includes(state) !== false && wanted.every(([key, values]) => values.includes(shownTags[key]!));
      if (matches && this.isVisible(machine)) instances.push({ id, state, launchedAt, tags: shownTags });
    }
    return instances;
  }

  isVisible(machine: Machine): boolean {
    return (
      machine.visibleAt <= this.#world.clock.now() && (this.running.has(machine) || this.#recentlyEnded.has(machine))
    );
  }

  tokenStored(instanceId: string): void {
    const machine = this.machines.get(instanceId);
    if (machine?.awaitsToken) this.#world.clock.after(SECOND_MS, () => this.#boot(machine));
  }

  bringOnline(machine: Machine, runner: TrueRunner): void {
    Object.assign(machine, { runner, onlineAt: this.#world.clock.now() });
    runner.machine = machine;
    this.#world.github.connect(runner);
  }

  shutDownSoon(machine: Machine): void {
    this.#world.clock.after(10 * SECOND_MS, () => this.end(machine, 'itself'));
  }

  end(machine: Machine, endedBy: NonNullable<Machine['endedBy']>): void {
    const { clock, github } = this.#world;
    if (!this.running.delete(machine)) return;
    Object.assign(machine, { endedAt: clock.now(), endedBy });
    this.#recentlyEnded.add(machine);
    clock.after(HOUR_MS, () => this.#recentlyEnded.delete(machine));
    if (machine.runner)
      github.disconnect(machine.runner, endedBy === 'itself' || endedBy === 'spot' ? 'lost' : 'killed');
  }

  #boot(machine: Machine): void {
    const { github, parameters, namePrefix } = this.#world;
    if (!this.running.has(machine)) return;
    const token = [...parameters].find(([name]) => name.endsWith(`/${machine.id}`));
    machine.awaitsToken = !token;
    if (!token) return;
    const [name, { value }] = token;
    parameters.delete(name);

    if (value.startsWith('jit:')) {
      const runner = github.runners.get(Number(value.slice('jit:'.length)));
      return runner ? this.bringOnline(machine, runner) : this.end(machine, 'itself');
    }
    const labels = /--labels '?([^ ']+)/.exec(value)?.[1]?.split(',') ?? [];
    const runner = github.register(
      machine.tags[TAG.owner]!,
      `${namePrefix}${machine.id}`,
      labels,
      value.includes('--ephemeral'),
    );
    this.retag(machine, { [TAG.runnerId]: String(runner.id) });
    this.bringOnline(machine, runner);
  }
}
