import type { Ports } from '../../fleet/ports.js';
import { TAG, type Tags } from '../../fleet/tags.js';
import { SECOND_MS } from '../../runtime/clock.js';
import { Failure, type FailureKind } from '../../runtime/failure.js';
import { tokenBucket } from '../../runtime/pacer.js';
import type { Context } from './context.js';
import type { Ec2 } from './ec2.js';
import type { Images } from './images.js';
import type { Connection } from './network.js';
import type { Queue } from './queue.js';
import type { Ssm } from './ssm.js';
import type { TrueImage, TrueInstance } from './truth.js';

const PARAMETERS_PER_PAGE = 10;
const DISK_GB = 30;

interface AwsParts extends Context, Ssm {
  ec2: Ec2;
  images: Images;
  queues: Map<string, Queue>;
}

/** What EC2, SSM and SQS report. */
export function awsPorts(
  { ec2, images, faults, random, parameters, configuration, queues, clock, observer }: AwsParts,
  connection: Connection,
  ssmWritesPerSecond: number,
): Pick<Ports, 'instances' | 'parameters' | 'queues'> {
  const pace = tokenBucket(clock, ssmWritesPerSecond);

  const visibleInstances = (ids: string[]): TrueInstance[] =>
    ids.map((id) => {
      const instance = ec2.find(id);
      if (instance && ec2.isVisible(instance)) return instance;
      throw new Failure('not-found', `InvalidInstanceID.NotFound: ${id}`, { code: 'InvalidInstanceID.NotFound' });
    });

  function launch(tags: Tags, image?: TrueImage): TrueInstance {
    const instance = ec2.launch(tags, image);
    instance.launchedBy = connection.invocation;
    if (!instance.standby) observer.launched?.(instance, connection.invocation);
    return instance;
  }

  /** How many of the instances EC2 has capacity for. */
  function grant(count: number, call: string, labels: string[]): number {
    // A lasting lack harms only the runners that it is about, and not the rest of the invocation's batch.
    if (faults.incidentStrikes('noCapacity', labels)) return 0;
    if (!faults.strikes('capacityError')) return count;
    connection.noteHarm(call, 'no-capacity');
    return random.between(0, count - 1);
  }

  /** AWS does not say that a call starts all or none, so one that fails for capacity starts some. */
  function start(ids: string[]): void {
    const refusal = (kind: FailureKind, code: string) => new Failure(kind, `StartInstances: ${code}`, { code });
    if (!ec2.admitsStartCall()) throw refusal('rate-limited', 'RequestLimitExceeded');
    const instances = visibleInstances(ids);
    if (instances.some((one) => one.endedAt !== undefined || (ec2.stopped.has(one) && !one.standby!.stoppedAt)))
      throw refusal('rejected', 'IncorrectInstanceState');
    const granted = grant(ids.length, 'StartInstances', []);
    for (const instance of instances.slice(0, granted)) {
      observer.starting?.(instance, connection.invocation);
      ec2.start(instance);
      instance.launchedBy = connection.invocation;
      if (instance.standby) instance.standby.startFailed = granted < ids.length;
    }
    if (granted < ids.length) throw refusal('rejected', 'InsufficientInstanceCapacity');
  }

  function tag(instance: TrueInstance, tags: Tags): void {
    ec2.retag(instance, tags);
    if (TAG.standbyClaimedAt in tags) observer.launched?.(instance, connection.invocation);
  }

  function existing<T>(name: string, value: T | undefined): T {
    if (value === undefined) throw new Failure('not-found', `${name} does not exist`);
    return value;
  }

  return {
    instances: {
      describe: (query, deadline) => connection.call('ec2', 'DescribeInstances', deadline, () => ec2.describe(query)),
      launch: ({ count, tags, overrides }, deadline) =>
        connection.call('ec2', 'CreateFleet', deadline, () => {
          const image = images.all.get(overrides?.ImageId as string);
          if (image) observer.askedForImage?.(image, count, connection.invocation);
          if (image && !images.canBeLaunched(image))
            return { instanceIds: [], errors: [{ code: 'InvalidAMIID.Unavailable', message: image.id }] };
          const type = overrides?.InstanceType;
          const labels = typeof type === 'string' ? [`ghr-ec2-instance-type:${type}`] : [];
          const granted = grant(count, 'CreateFleet', labels);
          return {
            instanceIds: Array.from({ length: granted }, () => launch(tags, image).id),
            errors: granted < count ? [{ code: 'InsufficientInstanceCapacity', message: 'no capacity' }] : [],
          };
        }),
      describeTemplate: (_name, deadline) =>
        connection.call('ec2', 'DescribeLaunchTemplateVersions', deadline, () => ({
          version: ec2.templateVersion,
          imageId: `ami-${ec2.templateVersion}`,
          diskGb: DISK_GB,
        })),
      start: (ids, deadline) => connection.call('ec2', 'StartInstances', deadline, () => start(ids)),
      tag: (ids, tags, deadline) =>
        connection.call('ec2', 'CreateTags', deadline, () =>
          visibleInstances(ids).forEach((instance) => tag(instance, tags)),
        ),
      untag: (ids, keys, deadline) =>
        connection.call('ec2', 'DeleteTags', deadline, () => {
          for (const instance of visibleInstances(ids))
            ec2.retag(instance, Object.fromEntries(keys.map((key) => [key, undefined])));
        }),
      terminate: (ids, deadline) =>
        connection.call('ec2', 'TerminateInstances', deadline, () => {
          const instances = visibleInstances(ids);
          if (instances.some((instance) => instance.protected)) {
            throw new Failure('rejected', 'OperationNotPermitted', { code: 'OperationNotPermitted' });
          }
          for (const instance of instances.filter((one) => one.endedAt === undefined)) {
            observer.terminating?.(instance, connection.invocation);
            ec2.end(instance, connection.invocation.handler);
          }
        }),
    },

    parameters: {
      read: (names, deadline) =>
        connection.call('ssm', 'GetParameters', deadline, () =>
          names.map((name) => existing(name, configuration.get(name))),
        ),
      // A simulated deployment is never reconfigured.
      history: (name, deadline) =>
        connection.call('ssm', 'GetParameterHistory', deadline, () => [
          { value: existing(name, configuration.get(name)), modifiedAt: 0 },
        ]),
      async createSecret(name, value, tags, deadline) {
        await pace('PutParameter', deadline);
        await connection.call('ssm', 'PutParameter', deadline, () => {
          if (parameters.has(name)) throw new Failure('conflict', 'ParameterAlreadyExists');
          parameters.set(name, { value, modifiedAt: clock.now() });
          const instance = ec2.find(tags.InstanceId!);
          if (instance) observer.givingToken?.(instance, connection.invocation);
          ec2.tokenStored(tags.InstanceId!, name, value);
          if (instance) observer.tokenGiven?.(instance, connection.invocation);
        });
      },
      write: (name, value, deadline) =>
        connection.call(
          'ssm',
          'PutParameter',
          deadline,
          () => void parameters.set(name, { value, modifiedAt: clock.now() }),
        ),
      list: (path, after = '', deadline) =>
        connection.call('ssm', 'GetParametersByPath', deadline, () => {
          const names = [...parameters.keys()].filter((name) => name.startsWith(path) && name > after).sort();
          const items = names
            .slice(0, PARAMETERS_PER_PAGE)
            .map((name) => ({ name, modifiedAt: parameters.get(name)!.modifiedAt }));
          return { items, next: names.length > items.length ? items.at(-1)!.name : undefined };
        }),
      async delete(name, deadline) {
        await pace('DeleteParameter', deadline);
        await connection.call(
          'ssm',
          'DeleteParameter',
          deadline,
          () => void existing(name, parameters.delete(name) || undefined),
        );
      },
    },

    queues: {
      send: (url, body, delaySeconds, deadline) =>
        connection.call('sqs', 'SendMessage', deadline, () =>
          existing(url, queues.get(url)).send(body, delaySeconds === undefined ? undefined : delaySeconds * SECOND_MS),
        ),
      returnAfter: (url, messages, deadline) =>
        connection.call('sqs', 'ChangeMessageVisibility', deadline, () => {
          for (const { receiptHandle, seconds } of messages)
            existing(url, queues.get(url)).returnAfter(receiptHandle, seconds * SECOND_MS);
        }),
      depth: (url, deadline) =>
        connection.call('sqs', 'GetQueueAttributes', deadline, () => existing(url, queues.get(url)).messages.size),
    },
  };
}
