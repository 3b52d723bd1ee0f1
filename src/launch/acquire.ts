import type { CapacityType, InstanceGrant, InstanceRequest, LaunchOverrides, Services } from '../fleet/ports.js';
import type { Tags } from '../fleet/tags.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed } from '../runtime/failure.js';
import type { LaunchSettings } from '../settings/handlers.js';

export const configuredRequest = (settings: LaunchSettings): Omit<InstanceRequest, 'count' | 'overrides' | 'tags'> => ({
  capacityType: settings.capacityType,
  launchTemplate: settings.launchTemplate,
  subnetIds: settings.subnetIds,
  instanceTypes: settings.instanceTypes,
  priorities: settings.instanceTypePriorities,
  allocationStrategy: settings.allocationStrategy,
  maxSpotPrice: settings.maxSpotPrice?.toString(),
  dedicatedHost: settings.dedicatedHost,
});

/** Asks EC2 for instances, and for the rest on demand if spot falls short with a listed error. */
export async function acquireInstances(
  { instances, parameters }: Services<'instances' | 'parameters'>,
  settings: LaunchSettings,
  wanted: { count: number; overrides: LaunchOverrides; tags: Tags },
  deadline: Deadline,
): Promise<InstanceGrant> {
  async function request(capacityType: CapacityType, count: number): Promise<InstanceGrant> {
    const { amiParameter } = settings;
    const [imageId] = amiParameter && !wanted.overrides.ImageId ? await parameters.read([amiParameter], deadline) : [];
    return instances.launch({ ...configuredRequest(settings), ...wanted, count, capacityType, imageId }, deadline);
  }
  async function tryRequest(capacityType: CapacityType, count: number): Promise<InstanceGrant> {
    const grant = await attempt(request(capacityType, count));
    return failed(grant)
      ? { instanceIds: [], errors: [{ code: grant.code ?? grant.kind, message: grant.message }] }
      : grant;
  }

  const first = await tryRequest(settings.capacityType, wanted.count);
  const missing = wanted.count - first.instanceIds.length;
  const mayFailOver = first.errors.some(({ code }) => settings.onDemandFailoverErrors.includes(code));
  if (missing <= 0 || settings.capacityType !== 'spot' || !mayFailOver) return first;

  const second = await tryRequest('on-demand', missing);
  return { instanceIds: [...first.instanceIds, ...second.instanceIds], errors: [...first.errors, ...second.errors] };
}
