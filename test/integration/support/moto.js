import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { EC2Client } from '@aws-sdk/client-ec2';
import { LambdaClient } from '@aws-sdk/client-lambda';
import { SQSClient } from '@aws-sdk/client-sqs';
import { SSMClient } from '@aws-sdk/client-ssm';
import { REGION, SEALED_ENVIRONMENT, TOOLS } from './tools.js';

export const ACCOUNT = '123456789012';

function listeningUrl(server) {
  let log = '';
  return new Promise((resolve, reject) => {
    server.stderr.on('data', (chunk) => {
      log = (log + chunk).slice(-4000);
      const url = /Running on (http:\/\/127\.0\.0\.1:\d+)/.exec(log)?.[1];
      if (url) resolve(url);
    });
    server.on('error', reject);
    server.on('exit', () => reject(new Error(`moto ended before it listened:\n${log}`)));
  });
}

/** Starts moto on a free loopback port, with clients for it. */
export async function startMoto() {
  const server = spawn(join(TOOLS, 'bin/moto_server'), ['-H', '127.0.0.1', '-p', '0'], {
    env: SEALED_ENVIRONMENT,
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const url = await listeningUrl(server);
  const options = { endpoint: url, region: REGION };

  /** For the one IAM call that is needed, which is not worth another SDK client. */
  async function rolePolicy(roleName, policyName) {
    const response = await fetch(url, {
      method: 'POST',
      // moto picks the service by the credential's scope, and checks no signature.
      headers: { authorization: 'AWS4-HMAC-SHA256 Credential=testing/20000101/us-east-1/iam/aws4_request' },
      body: new URLSearchParams({ Action: 'GetRolePolicy', RoleName: roleName, PolicyName: policyName }),
    });
    const xml = await response.text();
    if (!response.ok) throw new Error(`No policy ${policyName} on ${roleName}: ${xml}`);
    return JSON.parse(decodeURIComponent(/<PolicyDocument>(.*)<\/PolicyDocument>/s.exec(xml)[1]));
  }

  return {
    url,
    ec2: new EC2Client(options),
    lambda: new LambdaClient(options),
    sqs: new SQSClient(options),
    ssm: new SSMClient(options),
    rolePolicy,
    stop: () => server.kill(),
  };
}
