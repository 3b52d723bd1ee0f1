import type { Ports } from '../../fleet/ports.js';
import { SECOND_MS } from '../../runtime/clock.js';
import { Failure } from '../../runtime/failure.js';
import { tokenBucket } from '../../runtime/pacer.js';
import type { Line } from './line.js';
import type { Machine } from './truth.js';
import type { World } from './world.js';

const PARAMETERS_A_PAGE = 10;

/** What EC2, SSM and SQS report. */
export function awsPorts(
  world: World,
  line: Line,
  ssmWritesPerSecond: number,
): Pick<Ports, 'instances' | 'parameters' | 'queues'> {
  const { ec2, faults, random, parameters, clock, observer } = world;
  const pace = tokenBucket(clock, ssmWritesPerSecond);

  const named = (ids: string[]): Machine[] =>
    ids.map((id) => {
      const machine = ec2.machines.get(id);
      if (machine && ec2.isVisible(machine)) return machine;
      throw new Failure('not-found', `InvalidInstanceID.NotFound: ${id}`, { code: 'InvalidInstanceID.NotFound' });
    });

  function existing<T>(name: string, value: T | undefined): T {
    if (value === undefined) throw new Failure('not-found', `${name} does not exist`);
    return value;
  }

  return {
    instances: {
      describe: (query, deadline) => line.call('ec2', 'DescribeInstances', deadline, () => ec2.describe(query)),
      launch: ({ count, tags }, deadline) =>
        line.call('ec2', 'CreateFleet', deadline, () => {
          const granted = faults.strikes('capacityError') ? random.between(0, count - 1) : count;
          return {
            instanceIds: Array.from({ length: granted }, () => ec2.launch(tags).id),
            errors: granted < count ? [{ code: 'InsufficientInstanceCapacity', message: 'no capacity' }] : [],
          };
        }),
      tag: (ids, tags, deadline) =>
        line.call('ec2', 'CreateTags', deadline, () => named(ids).forEach((machine) => ec2.retag(machine, tags))),
      untag: (ids, keys, deadline) =>
        line.call('ec2', 'DeleteTags', deadline, () => {
          for (const machine of named(ids)) ec2.retag(machine, Object.fromEntries(keys.map((key) => [key, undefined])));
        }),
      terminate: (ids, deadline) =>
        line.call('ec2', 'TerminateInstances', deadline, () => {
          const machines = named(ids);
          if (machines.some((machine) => machine.protected)) {
            throw new Failure('rejected', 'OperationNotPermitted', { code: 'OperationNotPermitted' });
          }
          for (const machine of machines.filter((one) => ec2.running.has(one))) {
            observer.terminating?.(machine, line.invocation);
            ec2.end(machine, line.invocation.handler);
          }
        }),
    },

    parameters: {
      read: (names, deadline) =>
        line.call('ssm', 'GetParameters', deadline, () =>
          names.map((name) => existing(name, world.configuration.get(name))),
        ),
      async createSecret(name, value, tags, deadline) {
        await pace('PutParameter', deadline);
        await line.call('ssm', 'PutParameter', deadline, () => {
          if (parameters.has(name)) throw new Failure('conflict', 'ParameterAlreadyExists');
          parameters.set(name, { value, modifiedAt: clock.now() });
          ec2.tokenStored(tags.InstanceId!);
        });
      },
      list: (path, after = '', deadline) =>
        line.call('ssm', 'GetParametersByPath', deadline, () => {
          const names = [...parameters.keys()].filter((name) => name.startsWith(path) && name > after).sort();
          const items = names
            .slice(0, PARAMETERS_A_PAGE)
            .map((name) => ({ name, modifiedAt: parameters.get(name)!.modifiedAt }));
          return { items, next: names.length > items.length ? items.at(-1)!.name : undefined };
        }),
      async delete(name, deadline) {
        await pace('DeleteParameter', deadline);
        await line.call(
          'ssm',
          'DeleteParameter',
          deadline,
          () => void existing(name, parameters.delete(name) || undefined),
        );
      },
    },

    queues: {
      send: (url, body, delaySeconds, deadline) =>
        line.call('sqs', 'SendMessage', deadline, () =>
          existing(url, world.queues.get(url)).send(
            body,
            delaySeconds === undefined ? undefined : delaySeconds * SECOND_MS,
          ),
        ),
      depth: (url, deadline) =>
        line.call('sqs', 'GetQueueAttributes', deadline, () => existing(url, world.queues.get(url)).messages.size),
    },
  };
}
