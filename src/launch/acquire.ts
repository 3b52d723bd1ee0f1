import { LIVE_STATES } from '../fleet/instance.js';
import type { CapacityType, InstanceGrant, InstanceRequest, LaunchOverrides, Services } from '../fleet/ports.js';
import { TAG, type Tags } from '../fleet/tags.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, type Failure } from '../runtime/failure.js';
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

export interface Acquired extends InstanceGrant {
  /** A request got no answer, so there may be instances that could not be found. */
  inDoubt: boolean;
}

/** Asks EC2 for instances, and for the rest on demand if spot falls short with a listed error. */
export async function acquireInstances(
  { instances, parameters, random }: Services<'instances' | 'parameters'>,
  settings: LaunchSettings,
  wanted: { count: number; overrides: LaunchOverrides; tags: Tags },
  deadline: Deadline,
): Promise<Acquired> {
  const { amiParameter } = settings;
  const image =
    amiParameter && !wanted.overrides.ImageId ? await attempt(parameters.read([amiParameter], deadline)) : [];
  if (failed(image)) return { instanceIds: [], errors: [errorOf(image)], inDoubt: false };

  const request = async (capacityType: CapacityType, count: number): Promise<Acquired> => {
    const launchId = [random(), random()].map((part) => part.toString(36).slice(2)).join('');
    const tags = { ...wanted.tags, [TAG.launchId]: launchId };
    const given = { ...configuredRequest(settings), ...wanted, count, capacityType, tags, imageId: image[0] };
    const grant = await attempt(instances.launch(given, deadline.share(3 / 4)));
    if (!failed(grant)) return { ...grant, inDoubt: false };
    // Left alone, what an unanswered request launched would hold slots, without tokens, until it counts as orphaned.
    const inDoubt = grant.kind === 'unavailable';
    const query = { states: LIVE_STATES, tags: { [TAG.launchId]: [launchId] } };
    const found = inDoubt ? await attempt(instances.describe(query, deadline)) : [];
    return { instanceIds: failed(found) ? [] : found.map(({ id }) => id), errors: [errorOf(grant)], inDoubt };
  };

  const first = await request(settings.capacityType, wanted.count);
  const missing = wanted.count - first.instanceIds.length;
  const mayFailOver = first.errors.some(({ code }) => settings.onDemandFailoverErrors.includes(code));
  if (missing <= 0 || settings.capacityType !== 'spot' || !mayFailOver) return first;

  const second = await request('on-demand', missing);
  return {
    instanceIds: [...first.instanceIds, ...second.instanceIds],
    errors: [...first.errors, ...second.errors],
    inDoubt: first.inDoubt || second.inDoubt,
  };
}

const errorOf = ({ code, kind, message }: Failure) => ({ code: code ?? kind, message });
