// The images that bakes make, and their snapshots.
import type { ImagePort } from '../../fleet/ports.js';
import { decodeBakeMark, type TagFilter, type Tags } from '../../fleet/tags.js';
import { MINUTE_MS } from '../../runtime/clock.js';
import { Failure } from '../../runtime/failure.js';
import type { Context } from './context.js';
import { LONGEST_LAG_MS, type Ec2 } from './ec2.js';
import type { Connection } from './network.js';
import type { ImageFlaw, Interval, TrueImage, TrueSnapshot } from './truth.js';

const IMAGING_MS: Interval = [2 * MINUTE_MS, 8 * MINUTE_MS];
const SNAPSHOT_GB = 4;

export interface ImageOptions {
  /** What is wrong with each of the first images that are made. */
  imageFlaws?: (ImageFlaw | undefined)[];
}

const matches = (filter: TagFilter, tags: Tags) =>
  Object.entries(filter).every(([key, values]) => values.includes(tags[key]!));

export class Images {
  /** Includes the images that have been deregistered. */
  readonly all = new Map<string, TrueImage>();
  readonly snapshots = new Map<string, TrueSnapshot>();
  readonly #context: Context;
  readonly #ec2: Ec2;
  readonly #flaws: (ImageFlaw | undefined)[];

  constructor(context: Context, ec2: Ec2, { imageFlaws = [] }: ImageOptions) {
    this.#context = context;
    this.#ec2 = ec2;
    this.#flaws = imageFlaws;
  }

  get registered(): TrueImage[] {
    return [...this.all.values()].filter(({ deregisteredAt }) => deregisteredAt === undefined);
  }

  /** EC2 makes an image of any instance, whatever is on its disk. */
  create(instanceId: string, tags: Tags): TrueImage {
    const { clock, faults, random, nextId } = this.#context;
    const source = this.#ec2.find(instanceId);
    if (!source || source.endedAt !== undefined) throw new Failure('not-found', 'InvalidInstanceID.NotFound');
    const createdAt = clock.now();
    const known = { tags, createdAt, visibleAt: createdAt + (faults.strikes('ec2Lag') ? LONGEST_LAG_MS : 0) };
    const image: TrueImage = {
      ...known,
      id: `ami-baked-${nextId()}`,
      source,
      wasSealed: !source.bootFails && source.standby?.stoppedAt !== undefined,
      flaw: this.#flaws[this.all.size],
      madeAt: createdAt + random.between(...IMAGING_MS),
      boots: [],
    };
    this.all.set(image.id, image);
    const id = `snap-${nextId()}`;
    this.snapshots.set(id, { ...known, id, image });
    return image;
  }

  stateOf({ madeAt, flaw }: TrueImage): 'pending' | 'available' | 'failed' {
    if (this.#context.clock.now() < madeAt) return 'pending';
    return flaw === 'never-made' ? 'failed' : 'available';
  }

  canBeLaunched(image: TrueImage): boolean {
    return image.deregisteredAt === undefined && this.stateOf(image) === 'available' && image.flaw !== 'refused';
  }

  deregister(id: string): void {
    const image = this.registered.find((one) => one.id === id);
    if (!image) throw new Failure('not-found', 'InvalidAMIID.NotFound');
    image.deregisteredAt = this.#context.clock.now();
  }

  deleteSnapshot(id: string): void {
    const snapshot = this.snapshots.get(id);
    if (!snapshot) throw new Failure('not-found', 'InvalidSnapshot.NotFound');
    if (snapshot.image.deregisteredAt === undefined) throw new Failure('rejected', 'InvalidSnapshot.InUse');
    this.snapshots.delete(id);
  }

  listed<Part extends TrueImage | TrueSnapshot>(parts: Iterable<Part>, filter: TagFilter): Part[] {
    return [...parts].filter(({ tags, visibleAt }) => visibleAt <= this.#context.clock.now() && matches(filter, tags));
  }
}

export function imagePort(images: Images, connection: Connection): ImagePort {
  const described = ({ id, createdAt, tags }: TrueImage | TrueSnapshot) => ({
    id,
    createdAt,
    bake: decodeBakeMark(tags)!,
  });
  return {
    describe: (tags, deadline) =>
      connection.call('ec2', 'DescribeImages', deadline, () =>
        images.listed(images.registered, tags).map((one) => ({ ...described(one), state: images.stateOf(one) })),
      ),
    describeSnapshots: (tags, deadline) =>
      connection.call('ec2', 'DescribeSnapshots', deadline, () =>
        images.listed(images.snapshots.values(), tags).map((one) => ({ ...described(one), sizeGb: SNAPSHOT_GB })),
      ),
    create: ({ instanceId, tags }, deadline) =>
      connection.call('ec2', 'CreateImage', deadline, () => images.create(instanceId, tags).id),
    deregister: (id, deadline) => connection.call('ec2', 'DeregisterImage', deadline, () => images.deregister(id)),
    deleteSnapshot: (id, deadline) =>
      connection.call('ec2', 'DeleteSnapshot', deadline, () => images.deleteSnapshot(id)),
  };
}
