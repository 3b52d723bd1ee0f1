import {
  CreateFleetCommand,
  CreateTagsCommand,
  DeleteTagsCommand,
  DescribeInstancesCommand,
  RunInstancesCommand,
  TerminateInstancesCommand,
  type EC2Client,
} from '@aws-sdk/client-ec2';
import type { InstanceRequest } from '../fleet/ports.js';
import type { Clock } from '../runtime/clock.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, Failure } from '../runtime/failure.js';
import { awsCaller, type AwsCall } from './call.js';
import { dedicatedHostRequest, fleetRequest } from './launch-request.js';

/** Each asks EC2 whether the caller may, and gives the refusal if there is one. */
export interface DryRuns {
  tag(instanceId: string, key: string): Promise<Failure | undefined>;
  untag(instanceId: string, key: string): Promise<Failure | undefined>;
  terminate(instanceId: string): Promise<Failure | undefined>;
  launch(request: InstanceRequest): Promise<Failure | undefined>;
}

/** Proves on a read that the endpoint honours `DryRun`, and throws if not: an emulator might really terminate. */
export async function ec2DryRuns(client: EC2Client, clock: Clock, deadline: Deadline): Promise<DryRuns> {
  const DryRun = true;
  async function ask(action: string, send: Parameters<AwsCall>[2]): Promise<Failure | undefined> {
    const result = await attempt(awsCaller(clock)(action, deadline, send));
    if (!failed(result)) return new Failure('rejected', `${action}: this EC2 endpoint ignores DryRun`);
    return result.code === 'DryRunOperation' ? undefined : result;
  }

  const refusal = await ask('DescribeInstances', (options) =>
    client.send(new DescribeInstancesCommand({ DryRun, MaxResults: 5 }), options),
  );
  if (refusal) throw refusal;

  return {
    tag: (id, Key) =>
      ask('CreateTags', (options) =>
        client.send(new CreateTagsCommand({ DryRun, Resources: [id], Tags: [{ Key, Value: '' }] }), options),
      ),
    untag: (id, Key) =>
      ask('DeleteTags', (options) =>
        client.send(new DeleteTagsCommand({ DryRun, Resources: [id], Tags: [{ Key }] }), options),
      ),
    terminate: (id) =>
      ask('TerminateInstances', (options) =>
        client.send(new TerminateInstancesCommand({ DryRun, InstanceIds: [id] }), options),
      ),
    launch: (request) =>
      request.dedicatedHost
        ? ask('RunInstances', (options) =>
            client.send(new RunInstancesCommand({ ...dedicatedHostRequest(request), DryRun }), options),
          )
        : ask('CreateFleet', (options) =>
            client.send(new CreateFleetCommand({ ...fleetRequest(request), DryRun }), options),
          ),
  };
}
