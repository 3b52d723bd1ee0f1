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

/** Each method asks EC2 whether the caller is allowed the action, and returns the refusal if it is not. */
export interface DryRuns {
  tag(instanceId: string, key: string): Promise<Failure | undefined>;
  untag(instanceId: string, key: string): Promise<Failure | undefined>;
  terminate(instanceId: string): Promise<Failure | undefined>;
  launch(request: InstanceRequest): Promise<Failure | undefined>;
}

/** First checks with a read that the endpoint honours `DryRun`, and throws if not, because an emulator might really terminate. */
export async function ec2DryRuns(client: EC2Client, clock: Clock, deadline: Deadline): Promise<DryRuns> {
  const DryRun = true;
  async function dryRun(action: string, send: Parameters<AwsCall>[2]): Promise<Failure | undefined> {
    const result = await attempt(awsCaller(clock)(action, deadline, send));
    if (!failed(result)) return new Failure('rejected', `${action}: this EC2 endpoint ignores DryRun`);
    return result.code === 'DryRunOperation' ? undefined : result;
  }

  const refusal = await dryRun('DescribeInstances', (options) =>
    client.send(new DescribeInstancesCommand({ DryRun, MaxResults: 5 }), options),
  );
  if (refusal) throw refusal;

  return {
    tag: (id, Key) =>
      dryRun('CreateTags', (options) =>
        client.send(new CreateTagsCommand({ DryRun, Resources: [id], Tags: [{ Key, Value: '' }] }), options),
      ),
    untag: (id, Key) =>
      dryRun('DeleteTags', (options) =>
        client.send(new DeleteTagsCommand({ DryRun, Resources: [id], Tags: [{ Key }] }), options),
      ),
    terminate: (id) =>
      dryRun('TerminateInstances', (options) =>
        client.send(new TerminateInstancesCommand({ DryRun, InstanceIds: [id] }), options),
      ),
    launch: (request) =>
      request.dedicatedHost
        ? dryRun('RunInstances', (options) =>
            client.send(new RunInstancesCommand({ ...dedicatedHostRequest(request), DryRun }), options),
          )
        : dryRun('CreateFleet', (options) =>
            client.send(new CreateFleetCommand({ ...fleetRequest(request), DryRun }), options),
          ),
  };
}
