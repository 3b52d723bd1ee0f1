// Once the jobs and the faults are over, no instance, standby, registration or token of ours is left.
import { HOUR_MS, MINUTE_MS } from '../../runtime/clock.js';
import type { TrueInstance, TrueRunner } from '../world/truth.js';
import type { Simulation } from './simulation.js';
import type { Slots } from './slots.js';

/** EC2 shows a terminated instance for this long. */
const REMEMBERED_MS = HOUR_MS;
/** A registration can be removed in this time, once the services answer. */
const CLEAN_UP_MS = 10 * MINUTE_MS;

export function checkLeftovers(simulation: Simulation, slots: Slots): void {
  const { world, findings } = simulation;
  const whyInstanceIsLeft = (instance: TrueInstance) => (slots.mayHideJob(instance) ? 'may-hide-a-job' : undefined);

  /** Only its instance's tags show that a registration is ours. */
  function whyRunnerIsLeft({ instanceId = '' }: TrueRunner): string | undefined {
    const instance = world.ec2.find(instanceId);
    if (!instance) return undefined;
    if (instance.endedAt === undefined) return whyInstanceIsLeft(instance);
    if (instance.tagsVanished) return 'tags-vanished';
    const forgottenMs = instance.endedAt + REMEMBERED_MS - world.startAt;
    const wasDown = world.faults.plan.outages?.some(
      ({ service, fromMs, toMs }) =>
        (service === 'github' || service === 'ec2') && fromMs < forgottenMs && toMs > forgottenMs - CLEAN_UP_MS,
    );
    return wasDown ? 'forgotten-during-outage' : undefined;
  }

  const left = {
    'instance(s)': [...world.ec2.running].map(whyInstanceIsLeft),
    'standby(s)': Array.from(world.ec2.stopped, () => undefined),
    'registration(s)': [...world.github.runners.values()].filter((one) => !one.instance?.foreign).map(whyRunnerIsLeft),
    'token(s)': Array.from(world.parameters, () => undefined),
  };
  for (const [what, causes] of Object.entries(left)) {
    for (const cause of causes) if (cause) findings.excuse('not-drained', cause);
    const unexplained = causes.filter((cause) => !cause).length;
    if (unexplained > 0) findings.violate('not-drained', `${unexplained} ${what} left`);
  }
}
