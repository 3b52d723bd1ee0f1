import type {
  _InstanceType,
  CreateFleetRequest,
  FleetBlockDeviceMappingRequest,
  FleetLaunchTemplateOverridesRequest,
  InstanceRequirementsRequest,
  ResourceType,
  RunInstancesRequest,
  SpotAllocationStrategy,
  Tag,
  TagSpecification,
} from '@aws-sdk/client-ec2';
import type { InstanceRequest } from '../fleet/ports.js';
import type { Tags } from '../fleet/tags.js';

export type LabelOverrides = FleetLaunchTemplateOverridesRequest & { BlockDevice?: FleetBlockDeviceMappingRequest };

export const tagList = (tags: Tags): Required<Tag>[] => Object.entries(tags).map(([Key, Value]) => ({ Key, Value }));

export const tagSpecifications = (tags: Tags, ...types: ResourceType[]): TagSpecification[] =>
  types.map((ResourceType) => ({ ResourceType, Tags: tagList(tags) }));

const template = (request: InstanceRequest) => ({ LaunchTemplateName: request.launchTemplate, Version: '$Default' });

/** A label's list replaces the configured one. EC2 refuses a whole fleet in which a type or a subnet is repeated. */
const listOf = (label: string | undefined, configured: string[]) => [
  ...new Set(label?.split(';').filter(Boolean) ?? configured),
];

/** Returns the instance types and subnets to use, and the other fields that the job's labels set. */
function applyLabels(request: InstanceRequest) {
  const { InstanceType, SubnetId, BlockDevice, ...fields } = request.overrides as LabelOverrides;
  return {
    types: listOf(InstanceType, request.instanceTypes) as _InstanceType[],
    subnets: listOf(SubnetId, request.subnetIds),
    fields: { ImageId: request.imageId, ...fields, BlockDeviceMappings: BlockDevice && [BlockDevice] },
  };
}

const withOverrides = (request: InstanceRequest, fields: LabelOverrides): InstanceRequest => ({
  ...request,
  overrides: { ...request.overrides, ...fields },
});

export const forEachSubnet = (request: InstanceRequest): InstanceRequest[] =>
  applyLabels(request).subnets.map((SubnetId) => withOverrides(request, { SubnetId }));

/** Returns requests for the first type in every subnet, then for the second type, and so on. */
export const forEachTypeAndSubnet = (request: InstanceRequest): InstanceRequest[] =>
  applyLabels(request).types.flatMap((InstanceType) => forEachSubnet(withOverrides(request, { InstanceType })));

function strategyOf({ capacityType, allocationStrategy }: InstanceRequest): string {
  const isForOnDemand = allocationStrategy === 'prioritized';
  return isForOnDemand === (capacityType === 'on-demand') ? allocationStrategy : 'lowest-price';
}

/** EC2 requires a minimum for the vCPU count and for the memory. */
const withMinimums = (given: InstanceRequirementsRequest): InstanceRequirementsRequest => ({
  ...given,
  VCpuCount: { Min: 0, ...given.VCpuCount },
  MemoryMiB: { Min: 0, ...given.MemoryMiB },
});

export function fleetRequest(request: InstanceRequest): CreateFleetRequest {
  const { types, subnets, fields } = applyLabels(request);
  const strategy = strategyOf(request);
  const spot = request.capacityType === 'spot';
  // EC2 takes either a type or requirements, never both.
  const typeChoices: FleetLaunchTemplateOverridesRequest[] = fields.InstanceRequirements
    ? [{ InstanceRequirements: withMinimums(fields.InstanceRequirements) }]
    : types.map((InstanceType, position) => ({
        InstanceType,
        Priority:
          fields.Priority ??
          (strategy.endsWith('prioritized') ? (request.priorities[InstanceType] ?? position) : undefined),
      }));
  // The price is set on each override, because the fleet's `MaxTotalPrice` would be shared by the whole batch.
  const MaxPrice = spot ? (fields.MaxPrice ?? request.maxSpotPrice) : undefined;
  const Overrides = subnets.flatMap((SubnetId) =>
    typeChoices.map((choice) => ({ ...fields, ...choice, SubnetId, MaxPrice })),
  );

  return {
    Type: 'instant',
    LaunchTemplateConfigs: [{ LaunchTemplateSpecification: template(request), Overrides }],
    TargetCapacitySpecification: {
      // The target is in whole weighted units, and EC2 rounds the number of instances up.
      TotalTargetCapacity: Math.floor(request.count * (fields.WeightedCapacity ?? 1)),
      DefaultTargetCapacityType: request.capacityType,
    },
    ...(spot
      ? { SpotOptions: { AllocationStrategy: strategy as SpotAllocationStrategy } }
      : { OnDemandOptions: { AllocationStrategy: strategy as 'lowest-price' | 'prioritized' } }),
    TagSpecifications: tagSpecifications(request.tags, 'instance', 'volume', 'fleet'),
  };
}

/** Fleets cannot launch on dedicated hosts. This request takes one type and one subnet: the first of each. */
export function dedicatedHostRequest(request: InstanceRequest): RunInstancesRequest {
  const { types, subnets, fields } = applyLabels(request);
  const { AvailabilityZone, AvailabilityZoneId } = fields;
  const hasPlacement = AvailabilityZone ?? AvailabilityZoneId ?? fields.Placement;
  return {
    LaunchTemplate: template(request),
    MinCount: 1,
    MaxCount: request.count,
    InstanceType: types[0],
    SubnetId: subnets[0],
    ImageId: fields.ImageId,
    Placement: hasPlacement ? { AvailabilityZone, AvailabilityZoneId, ...fields.Placement } : undefined,
    BlockDeviceMappings: fields.BlockDeviceMappings,
    TagSpecifications: tagSpecifications(request.tags, 'instance', 'volume'),
  };
}
