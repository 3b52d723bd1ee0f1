import { EC2Client } from '@aws-sdk/client-ec2';
import { SQSClient } from '@aws-sdk/client-sqs';
import { SSMClient } from '@aws-sdk/client-ssm';
import { Octokit } from '@octokit/rest';
import type { Clients } from './connect.js';
import { SILENT_LOGGER } from '../runtime/runtime.js';

/** Clients on the usual AWS credential and region chain. */
export function defaultClients(aws: { region?: string; profile?: string } = {}): Clients {
  const config = { ...aws, maxAttempts: 1 };
  return {
    ec2: new EC2Client(config),
    ssm: new SSMClient(config),
    // Otherwise the host in a queue's URL overrides a configured endpoint.
    sqs: new SQSClient({ ...config, useQueueUrlAsEndpoint: false }),
    // Octokit would print every 304 and 404 as an error, outside the structured log.
    octokit: new Octokit({ log: SILENT_LOGGER }),
  };
}
