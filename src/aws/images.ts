import {
  CreateImageCommand,
  DeleteSnapshotCommand,
  DeregisterImageCommand,
  DescribeImagesCommand,
  DescribeSnapshotsCommand,
  type EC2Client,
  type Tag,
} from '@aws-sdk/client-ec2';
import type { Image, Snapshot } from '../fleet/image.js';
import type { ImagePort } from '../fleet/ports.js';
import { decodeBakeMark } from '../fleet/tags.js';
import type { Clock } from '../runtime/clock.js';
import { Failure } from '../runtime/failure.js';
import { parseIsoTime } from '../runtime/iso-time.js';
import { awsCaller } from './call.js';
import { tagFilters } from './ec2.js';
import { tagSpecifications } from './launch-request.js';

const BYTES_PER_GB = 2 ** 30;

const markOf = (tags: Tag[] = []) => decodeBakeMark(Object.fromEntries(tags.map(({ Key, Value }) => [Key, Value])));

/** The listings ask for no page size, and EC2 then answers with one page. */
export function ec2Images(client: EC2Client, clock: Clock): ImagePort {
  const call = awsCaller(clock);

  return {
    async describe(tags, deadline) {
      const command = new DescribeImagesCommand({ Owners: ['self'], Filters: tagFilters(tags), IncludeDisabled: true });
      const { Images = [] } = await call('DescribeImages', deadline, (options) => client.send(command, options));
      return Images.flatMap(({ ImageId, State, StateReason, CreationDate, Tags }): Image[] => {
        const bake = markOf(Tags);
        if (!bake || State === 'deregistered') return [];
        const state = State === 'pending' || State === 'available' ? State : 'failed';
        const problem = state === 'failed' ? (StateReason?.Message ?? State) : undefined;
        return [{ id: ImageId!, state, problem, createdAt: parseIsoTime(CreationDate) ?? clock.now(), bake }];
      });
    },

    async describeSnapshots(tags, deadline) {
      const command = new DescribeSnapshotsCommand({ OwnerIds: ['self'], Filters: tagFilters(tags) });
      const { Snapshots = [] } = await call('DescribeSnapshots', deadline, (options) => client.send(command, options));
      return Snapshots.flatMap(({ SnapshotId, StartTime, FullSnapshotSizeInBytes, VolumeSize, Tags }): Snapshot[] => {
        const bake = markOf(Tags);
        const sizeGb = FullSnapshotSizeInBytes ? FullSnapshotSizeInBytes / BYTES_PER_GB : (VolumeSize ?? 0);
        return bake ? [{ id: SnapshotId!, createdAt: StartTime?.getTime() ?? clock.now(), sizeGb, bake }] : [];
      });
    },

    async create({ instanceId, name, tags }, deadline) {
      // CreateImage has no client token. A name can be taken only once, so a retry makes no second image.
      const command = new CreateImageCommand({
        InstanceId: instanceId,
        Name: name,
        TagSpecifications: tagSpecifications(tags, 'image', 'snapshot'),
      });
      const { ImageId } = await call('CreateImage', deadline, (options) => client.send(command, options));
      if (!ImageId) throw new Failure('unavailable', 'CreateImage: the answer names no image');
      return ImageId;
    },

    async deregister(ImageId, deadline) {
      const command = new DeregisterImageCommand({ ImageId });
      await call('DeregisterImage', deadline, (options) => client.send(command, options));
    },

    async deleteSnapshot(SnapshotId, deadline) {
      const command = new DeleteSnapshotCommand({ SnapshotId });
      await call('DeleteSnapshot', deadline, (options) => client.send(command, options));
    },
  };
}
