// The parts of EC2, SSM and SQS that the handlers use, on one loopback port.
import { EC2Client } from '@aws-sdk/client-ec2';
import { SQSClient } from '@aws-sdk/client-sqs';
import { SSMClient } from '@aws-sdk/client-ssm';
import { ACTIONS, escapeXml } from './fake-aws-services.js';
import { createFaults, startServer } from './fake-server.js';

export { refusal } from './fake-aws-services.js';

const credentials = { accessKeyId: 'testing', secretAccessKey: 'testing' };

/**
 * Use `clients()` in process, or `environment` for a child process, and await `close()`. A fault is a `refusal`,
 * `{ xml }`, `{ json }`, `{ hang: true }`, `{ drop: true }`, or `{ loseReply: true }` (the call takes effect first).
 */
export async function startFakeAws({ clock = Date } = {}) {
  const faults = createFaults();

  const server = await startServer(async ({ headers }, body) => {
    const target = headers['x-amz-target']?.split('.')[1];
    const input = target ? JSON.parse(body) : Object.fromEntries(new URLSearchParams(body));
    const call = { action: target ?? input.Action, input, at: clock.now() };
    if (!ACTIONS[call.action]) throw new Error(`no such action: ${call.action}`);
    aws.calls.push(call);
    const fault = await faults.take(call.action, call);
    if (fault?.hang || fault?.drop) return fault;
    const answer = fault && !fault.loseReply ? fault : ACTIONS[call.action](aws, input);
    if (fault?.loseReply) return { drop: true };
    return target ? asJson(answer) : asXml(call.action, answer);
  });

  const aws = {
    ...server,
    instances: [],
    parameters: new Map(),
    messages: [],
    retentionSeconds: 4 * 86_400,
    /** By the name of the queue that they serve. */
    deadLetterArns: new Map(),
    /** The image in every launch template, and the state of each image that exists. */
    templateImage: 'ami-0a1b2c',
    images: new Map([['ami-0a1b2c', 'available']]),
    templateDevices: [{ name: '/dev/xvda', ebs: true }],
    /** Each is `{ type, product, zone, at, price }`. */
    spotPrices: [],
    /** The most instances that one launch gets. */
    capacity: Infinity,
    pageSize: Infinity,
    calls: [],
    callsTo: (wanted) => aws.calls.filter(({ action }) => action === wanted),
    fault: (...args) => faults.add(...args),

    addInstance(fields) {
      const id = `i-${(aws.instances.length + 1).toString(16).padStart(17, '0')}`;
      aws.instances.push({ id, state: 'running', launchedAt: clock.now(), tags: {}, ...fields });
      return aws.instances.at(-1);
    },
    /** Every version that `addParameter` has stored, oldest first. */
    parameterVersions: [],
    addParameter(name, value, modifiedAt = clock.now()) {
      aws.parameters.set(name, { value: String(value), modifiedAt });
      aws.parameterVersions.push({ name, value: String(value), modifiedAt });
    },

    environment: {
      AWS_ENDPOINT_URL: server.url,
      AWS_REGION: 'eu-west-1',
      AWS_ACCESS_KEY_ID: credentials.accessKeyId,
      AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
      AWS_EC2_METADATA_DISABLED: 'true',
    },
    clients() {
      const config = { endpoint: server.url, region: 'eu-west-1', credentials: { ...credentials }, maxAttempts: 1 };
      return { ec2: new EC2Client(config), ssm: new SSMClient(config), sqs: new SQSClient(config) };
    },
  };
  return aws;
}

function asJson({ json, code, message, status = 200 }) {
  const headers = { 'content-type': 'application/x-amz-json-1.1' };
  return { status, headers, text: JSON.stringify(json ?? { __type: code, message }) };
}

function asXml(action, { xml, code, message, status = 200 }) {
  const text = code
    ? `<Response><Errors><Error><Code>${code}</Code><Message>${escapeXml(message)}</Message></Error></Errors></Response>`
    : `<${action}Response>${xml}</${action}Response>`;
  return { status, headers: { 'content-type': 'text/xml' }, text };
}
