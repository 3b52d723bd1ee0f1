import type { EC2Client } from '@aws-sdk/client-ec2';
import type { SQSClient } from '@aws-sdk/client-sqs';
import type { SSMClient } from '@aws-sdk/client-ssm';
import type { Octokit } from '@octokit/rest';
import { ec2Instances } from '../aws/ec2.js';
import { sqsQueues } from '../aws/sqs.js';
import { ssmParameters } from '../aws/ssm.js';
import type { Services } from '../fleet/ports.js';
import { GitHubClient } from '../github/client.js';
import { githubApp, githubJobs, githubRunners } from '../github/ports.js';
import type { Runtime } from '../runtime/runtime.js';
import type { CommonSettings, GitHubSettings } from '../settings/handlers.js';

export interface Clients {
  /** Give the AWS clients `maxAttempts: 1`: retries are made here, within the deadline. */
  ec2: EC2Client;
  ssm: SSMClient;
  sqs: SQSClient;
  /** Without `auth`, and without retry or throttling plugins. */
  octokit: Octokit;
}

export function connectAws(
  clients: Clients,
  runtime: Runtime,
  settings: CommonSettings & { tokenTtlMs?: number },
): Services<'instances' | 'parameters' | 'queues'> {
  return {
    ...runtime,
    instances: ec2Instances(clients.ec2, runtime.clock),
    parameters: ssmParameters(clients.ssm, runtime.clock, settings.ssmWritesPerSecond, settings.tokenTtlMs),
    queues: sqsQueues(clients.sqs, runtime.clock),
  };
}

export function connectAll(
  clients: Clients,
  runtime: Runtime,
  settings: CommonSettings & GitHubSettings,
): Services & { github: GitHubClient } {
  const aws = connectAws(clients, runtime, settings);
  const github = new GitHubClient(clients.octokit, aws.parameters, settings, runtime);
  return { ...aws, github, runners: githubRunners(github), jobs: githubJobs(github), app: githubApp(github) };
}
