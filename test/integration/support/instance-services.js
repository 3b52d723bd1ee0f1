import { createHash } from 'node:crypto';
import { onTestFinished } from 'vitest';
import { createFaults, startServer } from '../../support/fake-server.js';
import { allows } from './iam.js';
import { ACCOUNT } from './moto.js';
import { REGION } from './tools.js';

export const INSTANCE_ID = 'i-0123456789abcdef0';
export const VERSION = '2.336.0';
export const CREDENTIALS = { AccessKeyId: 'ASIATEST', SecretAccessKey: 'secret/key+1', Token: 'secret-session+/=' };
export const TOOL = '#!/bin/bash\necho "tool $*" >>"$SANDBOX/calls"\n';

const METADATA = {
  'instance-id': INSTANCE_ID,
  'iam/security-credentials/': 'role',
  'iam/security-credentials/role': JSON.stringify(CREDENTIALS),
};

const ok = (value) => ({ status: 200, text: JSON.stringify(value) });
export const refusal = (__type, message) => ({ status: 400, text: JSON.stringify({ __type, message }) });

function fromOffset(file, range) {
  if (!range) return { status: 200, text: file };
  const offset = Number(/\d+/.exec(range)[0]);
  const headers = { 'content-range': `bytes ${offset}-${file.length - 1}/${file.length}` };
  return { status: 206, headers, text: file.subarray(offset) };
}

/** What the instance's role is asked when it calls SSM about a parameter. A token is tagged with its instance. */
export const parameterRequest = (action, name) => ({
  action: `ssm:${action}`,
  resource: `arn:aws:ssm:${REGION}:${ACCOUNT}:parameter${name}`,
  context: {
    'ec2:SourceInstanceARN': `arn:aws:ec2:${REGION}:${ACCOUNT}:instance/${INSTANCE_ID}`,
    'aws:ResourceTag/InstanceId': /i-\w+$/.exec(name)?.[0],
  },
});

/** What the instance's role is asked when it stops an instance with these tag keys. */
export const stopRequest = (id, tagKeys) => ({
  action: 'ec2:StopInstances',
  resource: `arn:aws:ec2:${REGION}:${ACCOUNT}:instance/${id}`,
  context: {
    'aws:userid': `AROATEST:${INSTANCE_ID}`,
    'ec2:InstanceID': id,
    ...Object.fromEntries(tagKeys.map((key) => [`ec2:ResourceTag/${key}`, 'set'])),
  },
});

/** What the instance's role is asked when it writes these tags. */
export function tagRequest(id, keys) {
  const { resource, context } = stopRequest(id, []);
  return { action: 'ec2:CreateTags', resource, context: { ...context, 'aws:TagKeys': keys } };
}

/**
 * All that a booting instance talks to: its metadata, EC2, SSM, CloudWatch Logs and the runner's download.
 * A call to AWS that the pool's policy does not allow fails the test. `onCall` hears of each call but the logs'.
 */
export async function startInstanceServices({ pool, archive, token, onCall }) {
  const faults = createFaults();
  const parameters = new Map();
  const streams = new Map();
  const tagKeys = ['Name', 'ghr:environment'];
  const requests = [];
  let afterDelete;

  // The grant on a token depends on its tag, which a missing one does not have.
  const missing = (name) => refusal(name === tokenName ? 'AccessDeniedException' : 'ParameterNotFound');

  const answers = {
    GetParameter: ({ Name }) =>
      parameters.has(Name) ? ok({ Parameter: { Value: parameters.get(Name) } }) : missing(Name),
    DeleteParameter: ({ Name }) => (parameters.delete(Name) ? ok({}) : missing(Name)),
    CreateLogStream({ logStreamName }) {
      if (streams.has(logStreamName)) return refusal('ResourceAlreadyExistsException', 'The log stream already exists');
      streams.set(logStreamName, []);
      return ok({});
    },
    PutLogEvents({ logStreamName, logEvents }) {
      const bytes = logEvents.reduce((sum, { message }) => sum + Buffer.byteLength(message) + 26, 0);
      if (bytes > 2 ** 20 || logEvents.length === 0 || logEvents.some(({ message }) => !message)) {
        throw new Error('CloudWatch would refuse this batch');
      }
      streams.get(logStreamName).push(...logEvents.map(({ message }) => message));
      return ok({});
    },
  };

  async function answerAws(action, input) {
    const stream = `log-group:${input.logGroupName}:log-stream:${input.logStreamName}`;
    const request = input.Name
      ? parameterRequest(action, input.Name)
      : { action: `logs:${action}`, resource: `arn:aws:logs:${REGION}:${ACCOUNT}:${stream}` };
    if (!allows(pool.policy, request)) throw new Error(`The role may not ${request.action} on ${request.resource}`);
    const name = input.Name ? `${action} ${input.Name}` : action;
    if (input.Name) onCall(name);
    const answer = (await faults.take(name)) ?? answers[action](input);
    return action === 'DeleteParameter' && afterDelete ? afterDelete() : answer;
  }

  async function tag(id, key) {
    if (!allows(pool.policy, tagRequest(id, [key]))) throw new Error(`The role may not tag ${id} with ${key}`);
    onCall(`CreateTags ${key}`);
    return (await faults.take('CreateTags')) ?? { status: 200, text: '<CreateTagsResponse/>' };
  }

  async function answerEc2(form) {
    if (form.get('Action') === 'CreateTags') return tag(form.get('ResourceId.1'), form.get('Tag.1.Key'));
    if (form.get('Action') !== 'StopInstances') throw new Error(`EC2's ${form.get('Action')} is not modelled`);
    const id = form.get('InstanceId.1');
    if (!allows(pool.policy, stopRequest(id, tagKeys))) throw new Error(`The role may not stop ${id}`);
    onCall(`StopInstances ${id}`);
    return (await faults.take('StopInstances')) ?? { status: 200, text: '<StopInstancesResponse/>' };
  }

  const server = await startServer(async ({ method, url, headers }, body) => {
    requests.push({ url, headers });
    if (headers['x-amz-target']) return answerAws(headers['x-amz-target'].split('.')[1], JSON.parse(body));
    if (method === 'POST') return answerEc2(new URLSearchParams(body));
    if (/^\/(download|tools)\//.test(url)) onCall(url);
    const fault = await faults.take(url);
    if (fault) return fault;
    if (url.startsWith('/download/')) return fromOffset(archive, headers.range);
    if (url.startsWith('/tools/')) return { status: 200, text: TOOL };
    if (method === 'PUT' && url === '/latest/api/token') return { status: 200, text: 'session' };
    if (headers['x-aws-ec2-metadata-token'] !== 'session') return { status: 401 };
    if (url === '/latest/meta-data/tags/instance') return { status: 200, text: tagKeys.join('\n') };
    return { status: 200, text: METADATA[url.replace('/latest/meta-data/', '')] };
  });
  onTestFinished(() => server.close());

  const sha256 = createHash('sha256').update(archive).digest('hex');
  const archives = ['linux-x64', 'linux-arm64', 'win-x64'].map((name) => [
    name,
    { url: `${server.url}/download/${name}`, sha256 },
  ]);
  const releaseName = `/${pool.prefix}/runner-release`;
  const tokenName = `/${pool.environment}/tokens/${INSTANCE_ID}`;
  parameters.set(releaseName, JSON.stringify({ version: VERSION, archives: Object.fromEntries(archives) }));
  parameters.set(tokenName, token);

  return {
    url: server.url,
    fault: (...args) => faults.add(...args),
    /** The next delete takes effect, but its answer does not say so, and nor do those of the next `failures` calls. */
    loseAnswerToDelete(failures) {
      afterDelete = () => {
        afterDelete = undefined;
        if (failures > 0) faults.add(/Parameter /, refusal('ThrottlingException'), failures);
        return { status: 504, text: '' };
      };
    },
    archive,
    requests,
    parameters,
    tagKeys,
    releaseName,
    tokenName,
    /** The lines that have outlived the instance. */
    logOf: (name) => streams.get(`${INSTANCE_ID}/${name}`),
    allLogs: () => [...streams.values()].flat().join('\n'),
  };
}
