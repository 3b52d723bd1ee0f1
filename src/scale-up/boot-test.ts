// Launches the one instance of `runnerctl doctor --boot`. It is drained from its launch, so it is never counted as supply,
// and scale-down removes it like any other drained instance, whatever becomes of the command that asked for it.
import { BOOT_TEST } from '../demand/class.js';
import { isSameOwner, ownerFor, parseOwner } from '../fleet/owner.js';
import type { Launcher } from '../launch/launcher.js';
import type { LaunchOrder } from '../launch/result.js';
import { UNCUSTOMISED } from '../routing/customisation.js';
import type { Deadline } from '../runtime/deadline.js';
import { randomId } from '../runtime/random-id.js';
import type { Runtime } from '../runtime/runtime.js';
import { SCALE_UP_TIME } from '../runtime/time-budgets.js';
import type { ScaleUpSettings } from '../settings/handlers.js';
import type { DispatchDecision } from './decision.js';

export interface BootTestRequest {
  owner: string;
}

export type BootTestResult = Pick<DispatchDecision, 'reason' | 'instanceId' | 'error'>;

export async function launchBootTest(
  runtime: Runtime,
  settings: ScaleUpSettings,
  launcher: Launcher,
  request: BootTestRequest,
  deadline: Deadline,
): Promise<BootTestResult> {
  const owner = typeof request.owner === 'string' ? parseOwner(request.owner) : undefined;
  if (owner?.type !== settings.scope.type || !isSameOwner(owner, ownerFor(owner.name, settings.scope)))
    return { reason: 'malformed', error: 'the pool cannot register a runner with that owner' };

  const observed = await launcher.observer.observeFleet(owner, SCALE_UP_TIME.plan(deadline));
  if (observed.pool.pause) return { reason: 'pool-paused' };
  if (observed.failure) return { reason: 'slots-unknown', error: observed.failure.message };
  if (settings.dryRun) return { reason: 'boot-test' };

  // Even in a scale set's pool it names no set, because a set gives its jobs to any of its runners.
  const order: LaunchOrder = {
    owner,
    customisation: UNCUSTOMISED,
    avoidsStandbys: true,
    dispatchKey: BOOT_TEST,
    bootTestLabel: `${BOOT_TEST}-${randomId(runtime)}`,
  };
  const results = await launcher.launch([order], { observed, breakers: new Map() }, SCALE_UP_TIME.launch(deadline));
  return { reason: 'boot-test', ...results.get(order) };
}
