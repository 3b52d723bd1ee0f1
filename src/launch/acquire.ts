import type { CapacityType, InstanceGrant, InstanceRequest, LaunchOverrides } from '../fleet/ports.js';
import { launchIdTag, type Tags } from '../fleet/tags.js';
import type { LedgerServices } from '../ledger/ledger.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, type Failure } from '../runtime/failure.js';
import { randomId } from '../runtime/random-id.js';
import { LAUNCH_TIME } from '../runtime/time-budgets.js';
import type { MachineSettings } from '../settings/handlers.js';
import type { LaunchFailure } from './result.js';
import { searchUnanswered } from './unanswered.js';

export const configuredRequest = (
  settings: MachineSettings,
): Omit<InstanceRequest, 'count' | 'overrides' | 'tags'> => ({
  capacityType: settings.capacityType,
  launchTemplate: settings.launchTemplate,
  subnetIds: settings.subnetIds,
  instanceTypes: settings.instanceTypes,
  priorities: settings.instanceTypePriorities,
  allocationStrategy: settings.allocationStrategy,
  maxSpotPrice: settings.maxSpotPrice?.toString(),
  dedicatedHost: settings.dedicatedHost,
});

export interface Wanted {
  count: number;
  overrides: LaunchOverrides;
  tags: Tags;
  onDemand?: boolean;
}

/**
 * Asks EC2 for instances, and for the rest on demand if spot falls short with a listed error. With `onDemand`, a spot pool
 * asks in the other order, because a runner that may be reclaimed is better than none.
 */
export async function acquireInstances(
  services: LedgerServices<'instances' | 'parameters'>,
  settings: MachineSettings,
  { onDemand, ...wanted }: Wanted,
  deadline: Deadline,
): Promise<InstanceGrant> {
  const { instances, parameters } = services;
  const { amiParameter } = settings;
  const image =
    amiParameter && !wanted.overrides.ImageId ? await attempt(parameters.read([amiParameter], deadline)) : [];
  if (failed(image)) return { instanceIds: [], errors: [errorOf(image)] };

  const request = async (capacityType: CapacityType, count: number): Promise<InstanceGrant> => {
    const launchId = randomId(services) + randomId(services);
    const tags = Object.assign({}, wanted.tags, launchIdTag(launchId));
    const given = Object.assign(configuredRequest(settings), wanted, { count, capacityType, tags, imageId: image[0] });
    const grant = await attempt(instances.launch(given, LAUNCH_TIME.fleetRequest(deadline)));
    const answer = failed(grant) ? { instanceIds: [], errors: [errorOf(grant)], inDoubt: grant.inDoubt } : grant;
    if (!answer.inDoubt) return answer;
    const unanswered = { launchId, count, known: answer.instanceIds };
    return { ...answer, instanceIds: await searchUnanswered(services, settings.environment, unanswered, deadline) };
  };

  const first = await request(onDemand ? 'on-demand' : settings.capacityType, wanted.count);
  const missing = wanted.count - first.instanceIds.length;
  const mayFailOver = onDemand || first.errors.some(({ code }) => settings.onDemandFailoverErrors.includes(code));
  // While the first request is in doubt, the missing instances may exist already.
  if (missing <= 0 || first.inDoubt || settings.capacityType !== 'spot' || !mayFailOver) return first;

  const second = await request(onDemand ? 'spot' : 'on-demand', missing);
  return mergeGrants([first, second]);
}

export const mergeGrants = (grants: InstanceGrant[]): InstanceGrant => ({
  instanceIds: grants.flatMap(({ instanceIds }) => instanceIds),
  details: Object.assign({}, ...grants.map(({ details }) => details)),
  errors: grants.flatMap(({ errors }) => errors),
  inDoubt: grants.some(({ inDoubt }) => inDoubt),
});

const errorOf = ({ code, kind, message }: Failure) => ({ code: code ?? kind, message });

/** Why a grant has too few instances. The reason tells an operator whether to wait or to fix something. */
export function refusalOf({ errors }: InstanceGrant, settings: MachineSettings): LaunchFailure {
  const isCapacity = (code: string) =>
    settings.capacityErrors.includes(code) || /Capacity|Exceeded|PriceTooLow/.test(code);
  const distinct = new Map(
    errors.map(({ code, message }) => [code, message.includes(code) ? message : `${code}: ${message}`]),
  );
  return {
    reason: errors.length === 0 || errors.some(({ code }) => isCapacity(code)) ? 'no-capacity' : 'launch-failed',
    error: [...distinct.values()].join('; ') || undefined,
  };
}
