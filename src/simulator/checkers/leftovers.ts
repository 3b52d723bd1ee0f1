import { instanceIdsIn } from '../../fleet/runner.js';
import { HOUR_MS } from '../../runtime/clock.js';
import type { TrueInstance, TrueRunner } from '../world/truth.js';
import { isBeyondScan, type Simulation } from './simulation.js';

/** A running job can be in a run that is `waiting`, `queued` or `in_progress`. */
const STATUSES_OF_A_COMPLETE_SCAN = 3;

/** Checks, at the end of a run, that no instance, standby, registration or token of ours is left. */
export function checkLeftovers(simulation: Simulation): void {
  const { world, findings } = simulation;
  const runners = [...world.github.runners.values()].filter(({ instance }) => !instance?.foreign);
  const left = {
    'instance(s)': [...world.ec2.running].map((instance) => whyInstanceIsLeft(simulation, instance)),
    'standby(s)': Array.from(world.ec2.stopped, () => undefined),
    'registration(s)': runners.map((runner) => whyRunnerIsLeft(simulation, runner)),
    'token(s)': Array.from(world.parameters, () => undefined),
  };
  for (const [what, causes] of Object.entries(left)) {
    for (const cause of causes) if (cause) findings.excuse('not-drained', cause);
    const unexplained = causes.filter((cause) => !cause).length;
    if (unexplained > 0) findings.violate('not-drained', `${unexplained} ${what} left`);
  }
}

/** Where nothing can rule out a job on a runner that says it is busy, it is kept for as long as a job can last. */
function whyInstanceIsLeft(simulation: Simulation, instance: TrueInstance): string | undefined {
  const hasJobEvent = instance.jobs.some(({ acceptedAt }) => acceptedAt.in_progress !== undefined);
  return instance.hungAt !== undefined &&
    !hasJobEvent &&
    isBeyondScan(simulation, instance, STATUSES_OF_A_COMPLETE_SCAN)
    ? 'hung-beyond-scan'
    : undefined;
}

/** A sweep knows a registration for its own by the tags of its instance, which EC2 shows for an hour at most. */
function whyRunnerIsLeft(simulation: Simulation, { name }: TrueRunner): string | undefined {
  const { ec2, network } = simulation.world;
  const instance = ec2.find(instanceIdsIn(name)[0] ?? '');
  if (!instance) return undefined;
  if (instance.endedAt === undefined) return whyInstanceIsLeft(simulation, instance);
  if (instance.tagsVanished) return 'tags-vanished';
  const forgottenAt = instance.endedAt + HOUR_MS;
  const failedAt = Math.max(network.lastFailureAt('github', forgottenAt), network.lastFailureAt('ec2', forgottenAt));
  return failedAt > forgottenAt - HOUR_MS / 6 ? 'forgotten-during-outage' : undefined;
}
