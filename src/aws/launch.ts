import { randomUUID } from 'node:crypto';
import { CreateFleetCommand, RunInstancesCommand, type EC2Client } from '@aws-sdk/client-ec2';
import type { InstanceGrant, InstancePort, InstanceRequest } from '../fleet/ports.js';
import type { Deadline } from '../runtime/deadline.js';
import { attempt, failed, Failure } from '../runtime/failure.js';
import { classify, orEmpty, type AwsCall } from './call.js';
import { dedicatedHostRequest, fleetRequest, forEachSubnet, forEachTypeAndSubnet } from './launch-request.js';

/** EC2 returns this code for a fleet with two subnets in one availability zone, among other faults. */
const INVALID_FLEET = 'InvalidFleetConfig';
/** EC2 returns this code while it is still working on an earlier request with the same client token. */
const IN_PROGRESS = 'IdempotentCallInProgress';

/** Launches with as many requests as it takes to try every subnet and type. */
export function ec2Launch(client: EC2Client, call: AwsCall): InstancePort['launch'] {
  let splitFleetCount = 0;

  /** Sends one request, with retries. If an attempt got no response, the result says so even when a later one is refused. */
  async function launchOnce(request: InstanceRequest, deadline: Deadline): Promise<InstanceGrant> {
    const action = request.dedicatedHost ? 'RunInstances' : 'CreateFleet';
    // Only this request's retries share the token. Otherwise a redelivered message could get back instances that we terminated.
    const clientToken = randomUUID();
    let attempts = 0;
    let refusals = 0;
    const grant = await call(action, deadline, (options) => {
      attempts++;
      return send(client, request, clientToken, options).catch((error: unknown) => {
        const failure = classify(action, error);
        if (failure.code === IN_PROGRESS) throw new Failure('unavailable', failure.message, { code: failure.code });
        if (!failure.inDoubt) refusals++;
        throw failure;
      });
    });
    const wasUnanswered = attempts > refusals + 1;
    return wasUnanswered && grant.instanceIds.length < request.count ? { ...grant, inDoubt: true } : grant;
  }

  /** Sends the requests one after another, each for the number of instances that is still missing. */
  async function launchInTurn(requests: InstanceRequest[], deadline: Deadline): Promise<InstanceGrant> {
    const total: InstanceGrant = { instanceIds: [], errors: [] };
    for (const request of requests) {
      const count = request.count - total.instanceIds.length;
      if (count <= 0) break;
      const result = await attempt(launchOnce({ ...request, count }, deadline));
      if (failed(result)) {
        total.errors.push({ code: result.code ?? result.kind, message: result.message });
        if (result.inDoubt) return { ...total, inDoubt: true };
        // Any other failure would be the same in every subnet and for every type.
        if (result.kind !== 'rejected' && result.kind !== 'not-found') break;
      } else {
        total.instanceIds.push(...result.instanceIds);
        total.details = { ...total.details, ...result.details };
        total.errors.push(...result.errors);
        if (result.inDoubt) return { ...total, inDoubt: true };
      }
    }
    return total;
  }

  return async (request, deadline) => {
    if (request.dedicatedHost) return launchInTurn(forEachTypeAndSubnet(request), deadline);

    const result = await attempt(launchOnce(request, deadline));
    const bySubnet = forEachSubnet(request);
    if (bySubnet.length > 1 && isInvalidFleet(result)) {
      // The stock role cannot look up a subnet's zone, so each subnet gets a fleet of its own.
      // The first subnet rotates, to spread the instances over them.
      const first = splitFleetCount++ % bySubnet.length;
      return launchInTurn([...bySubnet.slice(first), ...bySubnet.slice(0, first)], deadline);
    }
    if (failed(result)) throw result;
    return result;
  };
}

function isInvalidFleet(result: InstanceGrant | Failure): boolean {
  if (result.inDoubt) return false;
  if (failed(result)) return result.kind === 'rejected' && result.code === INVALID_FLEET;
  return result.instanceIds.length === 0 && result.errors.some(({ code }) => code === INVALID_FLEET);
}

async function send(
  client: EC2Client,
  request: InstanceRequest,
  ClientToken: string,
  options: { abortSignal: AbortSignal },
): Promise<InstanceGrant> {
  const market = request.capacityType;
  if (request.dedicatedHost) {
    const command = new RunInstancesCommand({ ...dedicatedHostRequest(request), ClientToken });
    const { Instances = [] } = orEmpty(await client.send(command, options));
    const details = Instances.map(({ InstanceId, InstanceType: type, Placement }) => [
      InstanceId!,
      { type, market, zone: Placement?.AvailabilityZone },
    ]);
    return {
      instanceIds: Instances.map((instance) => instance.InstanceId!),
      details: Object.fromEntries(details),
      errors: [],
    };
  }
  const command = new CreateFleetCommand({ ...fleetRequest(request), ClientToken });
  const { Instances = [], Errors = [] } = orEmpty(await client.send(command, options));
  const details = Instances.flatMap(({ InstanceIds = [], InstanceType: type, LaunchTemplateAndOverrides: chosen }) =>
    InstanceIds.map((id) => [id, { type, market, zone: chosen?.Overrides?.AvailabilityZone }]),
  );
  return {
    instanceIds: Instances.flatMap((group) => group.InstanceIds ?? []),
    details: Object.fromEntries(details),
    errors: Errors.map((error) => ({ code: error.ErrorCode ?? 'Unknown', message: error.ErrorMessage ?? '' })),
  };
}
