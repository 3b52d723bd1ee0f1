import {
  CreateTagsCommand,
  DeleteTagsCommand,
  DescribeInstancesCommand,
  DescribeLaunchTemplateVersionsCommand,
  StartInstancesCommand,
  TerminateInstancesCommand,
  type DescribeLaunchTemplateVersionsRequest,
  type EC2Client,
  type Filter,
  type Instance as SdkInstance,
} from '@aws-sdk/client-ec2';
import { toInstance, type Instance } from '../fleet/instance.js';
import type { InstancePort, InstanceRequest } from '../fleet/ports.js';
import type { TagFilter, Tags } from '../fleet/tags.js';
import { MINUTE_MS, type Clock } from '../runtime/clock.js';
import { chunk } from '../runtime/collections.js';
import type { Deadline } from '../runtime/deadline.js';
import { parseIsoTime } from '../runtime/iso-time.js';
import { Failure } from '../runtime/failure.js';
import { awsCaller } from './call.js';
import { tagList, type LabelOverrides } from './launch-request.js';
import { ec2Launch } from './launch.js';
import { slimListing } from './slim-listing.js';

const INSTANCES_PER_PAGE = 1000;
const MAX_IDS_PER_FILTER = 150;

/** EC2 reads `*` and `?` in a filter as wildcards, so they are escaped. */
const filter = (Name: string, values: string[]): Filter => ({
  Name,
  Values: values.map((value) => value.replace(/[*?\\]/g, '\\$&')),
});

export const tagFilters = (tags: TagFilter): Filter[] =>
  Object.entries(tags).map(([key, values]) => filter(`tag:${key}`, values));

export function ec2Instances(client: EC2Client, clock: Clock): InstancePort {
  const call = awsCaller(clock);
  const launch = ec2Launch(client, call);

  function fromSdk(described: SdkInstance): Instance {
    const { InstanceId, State, LaunchTime, Tags = [], NetworkInterfaces = [] } = described;
    const tags: Tags = {};
    for (const { Key, Value = '' } of Tags) if (Key?.startsWith('ghr:')) tags[Key] = Value;
    const launchedAt = LaunchTime?.getTime() ?? clock.now();
    // The primary interface is attached at the first launch, and stays attached through a stop.
    const primary = NetworkInterfaces.find(({ Attachment }) => Attachment?.DeviceIndex === 0)?.Attachment;
    const restarted = launchedAt - (primary?.AttachTime?.getTime() ?? Infinity) > MINUTE_MS;
    return toInstance({
      id: InstanceId!,
      state: State?.Name ?? 'pending',
      launchedAt,
      type: described.InstanceType,
      market: described.InstanceLifecycle === 'spot' ? 'spot' : 'on-demand',
      zone: described.Placement?.AvailabilityZone,
      stateReason: described.StateReason?.Code,
      endedAt: timeOfTransition(described.StateTransitionReason),
      tags,
      ...(restarted && { restarted }),
    });
  }

  async function describeAll(Filters: Filter[], detail: 'slim' | 'full', deadline: Deadline): Promise<Instance[]> {
    const found = new Map<string, Instance>();
    let NextToken: string | undefined;
    do {
      const input = { Filters, MaxResults: INSTANCES_PER_PAGE, NextToken };
      const command = detail === 'slim' ? slimListing(input) : new DescribeInstancesCommand(input);
      const page = await call('DescribeInstances', deadline, (options) => client.send(command, options));
      for (const { Instances = [] } of page.Reservations ?? []) {
        for (const instance of Instances.map(fromSdk)) found.set(instance.id, instance);
      }
      NextToken = page.NextToken;
    } while (NextToken);
    return [...found.values()];
  }

  async function defaultVersion(input: DescribeLaunchTemplateVersionsRequest, deadline: Deadline) {
    const command = new DescribeLaunchTemplateVersionsCommand({ ...input, Versions: ['$Default'] });
    const response = await call('DescribeLaunchTemplateVersions', deadline, (options) => client.send(command, options));
    return response.LaunchTemplateVersions?.[0];
  }

  async function withDeviceName(request: InstanceRequest, deadline: Deadline): Promise<InstanceRequest> {
    const { BlockDevice } = request.overrides as LabelOverrides;
    if (!BlockDevice || BlockDevice.DeviceName) return request;
    const template = await defaultVersion({ LaunchTemplateName: request.launchTemplate }, deadline);
    const devices = template?.LaunchTemplateData?.BlockDeviceMappings ?? [];
    const DeviceName = (devices.find((device) => device.Ebs) ?? devices[0])?.DeviceName;
    if (!DeviceName) {
      throw new Failure(
        'rejected',
        `${request.launchTemplate} names no block device; add a ghr-ec2-block-device-name label`,
      );
    }
    return { ...request, overrides: { ...request.overrides, BlockDevice: { ...BlockDevice, DeviceName } } };
  }

  return {
    async describe({ ids, states, imageId, tags = {} }, deadline) {
      if ([states, ...Object.values(tags)].some((values) => values?.length === 0)) return [];
      const filters = tagFilters(tags);
      if (imageId) filters.push(filter('image-id', [imageId]));
      if (states) filters.push(filter('instance-state-name', states));
      if (!ids) return describeAll(filters, 'slim', deadline);
      // The ids go in a filter, because one unknown id in `InstanceIds` would fail the whole call.
      const parts = chunk(ids, MAX_IDS_PER_FILTER).map((batch) =>
        describeAll([...filters, filter('instance-id', batch)], 'full', deadline),
      );
      // A mocked client ignores filters, and the caller must not be given another instance than it asked for.
      const wanted = new Set(ids);
      return (await Promise.all(parts)).flat().filter(({ id }) => wanted.has(id));
    },

    launch: async (request, deadline) => launch(await withDeviceName(request, deadline), deadline),

    async describeTemplate(name, deadline) {
      // A template may name an SSM parameter in place of an image, and the image then changes with no new version.
      const template = await defaultVersion({ LaunchTemplateName: name, ResolveAlias: true }, deadline);
      if (!template) throw new Failure('not-found', `the launch template ${name} has no default version`);
      const { ImageId, BlockDeviceMappings = [] } = template.LaunchTemplateData ?? {};
      const diskGb = BlockDeviceMappings.reduce((sum, { Ebs }) => sum + (Ebs?.VolumeSize ?? 0), 0);
      return { version: template.VersionNumber ?? 0, imageId: ImageId, diskGb: diskGb || undefined };
    },

    async start(InstanceIds, deadline) {
      const command = new StartInstancesCommand({ InstanceIds });
      await call('StartInstances', deadline, (options) => client.send(command, options));
    },

    async tag(Resources, tags, deadline) {
      const command = new CreateTagsCommand({ Resources, Tags: tagList(tags) });
      await call('CreateTags', deadline, (options) => client.send(command, options));
    },

    async untag(Resources, keys, deadline) {
      // With no keys, EC2 deletes every tag.
      if (keys.length === 0) return;
      const command = new DeleteTagsCommand({ Resources, Tags: keys.map((Key) => ({ Key })) });
      await call('DeleteTags', deadline, (options) => client.send(command, options));
    },

    async terminate(InstanceIds, deadline) {
      const command = new TerminateInstancesCommand({ InstanceIds });
      await call('TerminateInstances', deadline, (options) => client.send(command, options));
    },
  };
}

/** EC2 gives the time only within a text, such as `Service initiated (2027-01-13 10:05:20 GMT)`. */
function timeOfTransition(reason: string | undefined): number | undefined {
  const match = reason && /\((\S+) (\S+) (?:GMT|UTC)\)/.exec(reason);
  return match ? parseIsoTime(`${match[1]}T${match[2]}Z`) : undefined;
}
