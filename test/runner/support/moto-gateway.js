import { DescribeInstancesCommand } from '@aws-sdk/client-ec2';
import { ListTagsForResourceCommand } from '@aws-sdk/client-ssm';
import { allows } from '../../integration/support/iam.js';
import { ACCOUNT } from '../../integration/support/moto.js';
import { launchTemplateOf } from '../../integration/support/own-configuration.js';
import { REGION } from '../../integration/support/tools.js';
import { startServer } from '../../support/fake-server.js';
import { answerMetadata, isSigned } from './aws.js';

const arn = (service, resource) => `arn:aws:${service}:${REGION}:${ACCOUNT}:${resource}`;
const tagContext = (prefix, tags) => Object.fromEntries(tags.map(({ Key, Value }) => [`${prefix}/${Key}`, Value]));

export async function describeInstance(moto, id) {
  const { Reservations } = await moto.ec2.send(new DescribeInstancesCommand({ InstanceIds: [id] }));
  const { State, Tags = [], ImageId } = Reservations[0].Instances[0];
  const tags = Object.fromEntries(Tags.map(({ Key, Value }) => [Key, Value]));
  return { id, state: State.Name, image: ImageId, Tags, tags };
}

/** The resource and the context that IAM judges a call by, for each service that an instance calls. */
const TARGETS = {
  async ssm(moto, { Name }) {
    const command = new ListTagsForResourceCommand({ ResourceType: 'Parameter', ResourceId: Name });
    const { TagList = [] } = await moto.ssm.send(command).catch(() => ({}));
    return [arn('ssm', `parameter${Name}`), tagContext('aws:ResourceTag', TagList)];
  },
  logs: (_, input) => [arn('logs', `log-group:${input.logGroupName}:log-stream:${input.logStreamName}`), {}],
  async ec2(moto, input) {
    const id = input.InstanceId ?? input['InstanceId.1'] ?? input['ResourceId.1'];
    const keys = input['Tag.1.Key'] && [input['Tag.1.Key']];
    const { Tags } = await describeInstance(moto, id);
    const context = { 'ec2:InstanceID': id, 'aws:TagKeys': keys, ...tagContext('ec2:ResourceTag', Tags) };
    return [arn('ec2', `instance/${id}`), context];
  },
};

/**
 * What an instance that moto has launched can reach: its metadata, the runner's download, and moto itself, for calls
 * that are signed and that its role allows. Set `instanceId` to the one that is booting.
 */
export async function startGateway(moto, environment, archive) {
  const policies = await Promise.all(
    ['boot', 'token', 'agent'].map((name) => moto.rolePolicy(`${environment}-instances`, name)),
  );
  const policy = { Statement: policies.flatMap(({ Statement }) => Statement) };
  const template = await launchTemplateOf(moto, environment);

  async function callAws(request, body) {
    if (!isSigned(request, body)) throw new Error('The signature is wrong');
    const { authorization, 'content-type': type, 'x-amz-target': target } = request.headers;
    const [, service] = /(\w+)\/aws4_request/.exec(authorization);
    const input = target ? JSON.parse(body) : Object.fromEntries(new URLSearchParams(body));
    const action = `${service}:${target?.split('.')[1] ?? input.Action}`;

    const [resource, context] = await TARGETS[service](moto, input);
    const caller = {
      'aws:userid': `AROATEST:${gateway.instanceId}`,
      'ec2:SourceInstanceARN': arn('ec2', `instance/${gateway.instanceId}`),
    };
    const isAllowed = allows(policy, { action, resource, context: { ...context, ...caller } });
    gateway.calls.push({ action, input, isAllowed });
    if (!isAllowed) return { status: 400, text: JSON.stringify({ __type: 'AccessDeniedException' }) };

    // moto does not take this attribute from the launch template.
    if (action === 'ec2:DescribeInstanceAttribute') {
      return { status: 200, text: `<value>${template.InstanceInitiatedShutdownBehavior}</value>` };
    }
    const headers = { authorization, 'content-type': type, ...(target && { 'x-amz-target': target }) };
    const answer = await fetch(moto.url, { method: 'POST', headers, body });
    return { status: answer.status, text: await answer.text() };
  }

  const server = await startServer(async (request, body) => {
    if (request.method === 'POST') return callAws(request, body);
    if (request.url === '/download') {
      gateway.calls.push({ action: 'download', isAllowed: true });
      return { status: 200, text: archive };
    }
    const [status, text] = answerMetadata(request, await describeInstance(moto, gateway.instanceId));
    return { status, text };
  });

  const gateway = {
    ...server,
    instanceId: undefined,
    /** Each is `{ action, input, isAllowed }`. */
    calls: [],
    /** The lines that were sent to the streams whose names end so. */
    logOf: (stream = '') =>
      gateway.calls
        .filter(({ action, input }) => action === 'logs:PutLogEvents' && input.logStreamName.endsWith(stream))
        .flatMap(({ input }) => input.logEvents.map(({ message }) => message))
        .join('\n'),
  };
  return gateway;
}
