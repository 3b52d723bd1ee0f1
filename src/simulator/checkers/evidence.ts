import { environmentOf, lastStartOf, type Invocation, type TrueInstance, type TrueRunner } from '../world/truth.js';
import type { Simulation } from './simulation.js';

/** Checks that each removal had its evidence, whether or not a job was harmed. */
export class EvidenceChecker {
  readonly #simulation: Simulation;
  /** When sweeps were told that a runner is not busy, since the last busy report that one could act on. */
  readonly #notBusyAt = new WeakMap<TrueRunner, number[]>();
  readonly #firstShownHungAt = new WeakMap<TrueRunner, number>();
  readonly #busyReports = new WeakMap<Invocation, [TrueRunner, number][]>();

  constructor(simulation: Simulation) {
    this.#simulation = simulation;
  }

  reported(runner: TrueRunner, busy: boolean, to: Invocation): void {
    const { clock, github } = this.#simulation.world;
    // A sweep also sees the runners of other pools, and does nothing with what it learns of them.
    if (to.handler !== 'scaleDownHandler' || isOfAnotherPool(runner.instance, to)) return;
    const now = clock.now();
    const shownHung = busy && !github.reportedOnline(runner);
    if (shownHung && !this.#firstShownHungAt.has(runner)) this.#firstShownHungAt.set(runner, now);
    if (!busy) append(this.#notBusyAt, runner, now);
    else if (this.#notBusyAt.has(runner)) append(this.#busyReports, to, [runner, now]);
  }

  /** A sweep that crashed, failed or overlapped another may not have been able to record a busy report. */
  sweepEnded(sweep: Invocation, succeeded: boolean): void {
    if (!succeeded || sweep.overlapped) return;
    for (const [runner, busyAt] of this.#busyReports.get(sweep) ?? []) {
      const later = this.#notBusyAt.get(runner)!.filter((at) => at > busyAt);
      this.#notBusyAt.set(runner, later);
    }
  }

  deregistering(runner: TrueRunner, by: Invocation): void {
    const { world, configuration, findings } = this.#simulation;
    const instance = world.ec2.find(runner.instanceId ?? '');
    if (isOfAnotherPool(instance, by))
      return findings.violate('no-evidence', `${by.handler} deregistered ${runner.name}, which is not its own`);
    const instanceIsUp =
      instance && instance.endedAt === undefined && !instance.warned && !instance.standby?.revertedAt;
    const spanMs = world.clock.now() - (this.#notBusyAt.get(runner)?.[0] ?? Infinity);
    if (by.handler === 'scaleDownHandler' && instanceIsUp && spanMs < configuration.removal.windowMs)
      findings.violate('no-evidence', `${runner.name} was deregistered after not-busy reports that span ${spanMs} ms`);
  }

  terminating(instance: TrueInstance, by: Invocation): void {
    const flaw = this.#flawInTerminating(instance, by);
    if (flaw) this.#simulation.findings.violate('no-evidence', `${by.handler} terminated ${instance.id} ${flaw}`);
  }

  #flawInTerminating(instance: TrueInstance, by: Invocation): string | undefined {
    const { github, clock } = this.#simulation.world;
    const { bootTimeMs, hungGraceMs } = this.#simulation.configuration.removal;
    const cameOnline = instance.onlineAt !== undefined;
    if (instance.isBake) return undefined;
    if (isOfAnotherPool(instance, by)) return 'although it is not its own';
    const isLauncher = by.handler === 'scaleUpHandler' || by.handler === 'adjustPool';
    if (isLauncher || (by.handler !== 'scaleDownHandler' && !instance.warned))
      return cameOnline ? 'after it had come online' : undefined;

    // A standby that has gone back to `stopped` runs nothing, whatever is registered for it.
    if (instance.standby?.revertedAt) return undefined;
    if (github.runners.ofInstance(instance.id).length > 0) {
      const hungSince = (instance.hungAt !== undefined && this.#firstShownHungAt.get(instance.runner!)) || Infinity;
      const hadGrace = clock.now() - hungSince >= hungGraceMs;
      return hadGrace ? undefined : 'with its runner registered, and not hung for the grace period';
    }
    // No job can count on an instance that EC2 is about to take, nor on a standby that is not started.
    const { warned, standby } = instance;
    if (warned || (standby && standby.startedAt === undefined)) return undefined;
    return !cameOnline && clock.now() - lastStartOf(instance) < bootTimeMs ? 'within its boot time' : undefined;
  }
}

function isOfAnotherPool(instance: TrueInstance | undefined, { environment }: Invocation): boolean {
  if (!instance) return false;
  return !!instance.foreign || (environment !== undefined && environmentOf(instance) !== environment);
}

function append<Key extends object, Item>(lists: WeakMap<Key, Item[]>, key: Key, item: Item): void {
  if (!lists.get(key)?.push(item)) lists.set(key, [item]);
}
