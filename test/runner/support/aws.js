import { createHash, createHmac } from 'node:crypto';
import { serve } from './loopback.js';

const INSTANCE_ID = 'i-0123456789abcdef0';
export const CREDENTIALS = { AccessKeyId: 'testing', SecretAccessKey: 'made/up+secret', Token: 'made/up+token==' };
const METADATA_TOKEN = 'made-up-session==';
const METADATA = {
  'placement/region': 'eu-west-1',
  'services/domain': 'invalid',
  'iam/security-credentials/': 'runner',
  'iam/security-credentials/runner': JSON.stringify(CREDENTIALS, null, 2).replaceAll('":', '" :'),
};

export function isSigned({ method, url, headers }, body) {
  const form =
    /^AWS4-HMAC-SHA256 Credential=testing\/(\d{8}\/eu-west-1\/\w+\/aws4_request), SignedHeaders=(\S+), Signature=(\w+)$/;
  const [, scope, names, signature] = form.exec(headers.authorization) ?? [];
  if (!scope || headers['x-amz-security-token'] !== CREDENTIALS.Token) return false;

  const hash = (value) => createHash('sha256').update(value).digest('hex');
  const signedHeaders = names.split(';').map((name) => `${name}:${headers[name]}`);
  const canonical = [method, url, '', ...signedHeaders, '', names, hash(body)].join('\n');
  const toSign = ['AWS4-HMAC-SHA256', headers['x-amz-date'], scope, hash(canonical)].join('\n');
  const sign = (key, value) => createHmac('sha256', key).update(value).digest();
  return [...scope.split('/'), toSign].reduce(sign, `AWS4${CREDENTIALS.SecretAccessKey}`).toString('hex') === signature;
}

/** The metadata service (IMDSv2 only) of an instance. Returns the status and the text. */
export function answerMetadata({ method, url, headers }, { id, tags }) {
  if (method === 'PUT' && url === '/latest/api/token') return [200, METADATA_TOKEN];
  if (headers['x-aws-ec2-metadata-token'] !== METADATA_TOKEN) return [401];
  const path = url.replace('/latest/meta-data/', '');
  const values = { ...METADATA, 'instance-id': id, 'tags/instance': Object.keys(tags).join('\n') };
  const value = values[path] ?? tags[path.replace('tags/instance/', '')];
  return value === undefined ? [404] : [200, value];
}

/** The metadata service and EC2, as one instance sees them. */
export async function startAws() {
  const aws = { tags: {} };

  function ec2(request, body) {
    if (!isSigned(request, body)) return [401];
    const call = Object.fromEntries(new URLSearchParams(body));
    if (call.Action === 'DescribeInstanceAttribute' && call.InstanceId === INSTANCE_ID) {
      return [200, `<${call.Attribute}><value>terminate</value></${call.Attribute}>`];
    }
    const isOwnKey = ['ghr:agent', 'ghr:retire_refused'].includes(call['Tag.1.Key']);
    if (call.Action !== 'CreateTags' || call['ResourceId.1'] !== INSTANCE_ID || !isOwnKey) return [403];
    aws.tags[call['Tag.1.Key']] = call['Tag.1.Value'];
    return [200];
  }

  const server = await serve((request, body, response) => {
    const [status, answer] =
      request.method === 'POST'
        ? ec2(request, body)
        : answerMetadata(request, { id: INSTANCE_ID, tags: { Name: 'test', ...aws.tags } });
    response.writeHead(status).end(answer);
  });
  return Object.assign(aws, server);
}
