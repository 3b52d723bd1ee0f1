import type { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import type { EC2Client } from '@aws-sdk/client-ec2';
import type { SQSClient } from '@aws-sdk/client-sqs';
import type { SSMClient } from '@aws-sdk/client-ssm';
import type { Octokit } from '@octokit/rest';
import { ec2Instances } from '../aws/ec2.js';
import { ec2Images } from '../aws/images.js';
import { sqsQueues } from '../aws/sqs.js';
import { ssmParameters } from '../aws/ssm.js';
import type { Services } from '../fleet/ports.js';
import { AuthenticatedClient } from '../github/authenticated-client.js';
import { authenticatedApp, authenticatedJobs } from '../github/authenticated-ports.js';
import { GitHubClient } from '../github/client.js';
import type { GitHubApi } from '../github/endpoint.js';
import type { OctokitStub } from '../github/octokit-stub.js';
import { githubApp, githubJobs, githubRunners } from '../github/ports.js';
import { runnerReleases } from '../github/runner-releases.js';
import { ScaleSetService } from '../github/scale-set-service.js';
import { githubScaleSets } from '../github/scale-sets.js';
import type { Runtime } from '../runtime/runtime.js';
import type { CommonSettings, GitHubSettings } from '../settings/handlers.js';

export interface Clients {
  /** Give the AWS clients `maxAttempts: 1`: retries are made here, within the deadline. */
  ec2: EC2Client;
  ssm: SSMClient;
  sqs: SQSClient;
  /** For the table that LEDGER_TABLE names. Without it, each handler's ledger is its own memory. */
  dynamodb?: DynamoDBClient;
  /** It should have no retry or throttling plugin. Without `auth`, it authenticates as the App in the settings. */
  octokit: Octokit;
}

export interface PartialClients extends Partial<Omit<Clients, 'octokit'>> {
  octokit?: Octokit | OctokitStub;
}

/** This is a TypeError so that it fails the invocation. A `Failure` would pass for an outage of the service. */
export const missingClient = (name: keyof Clients): TypeError =>
  new TypeError(`Pass \`${name}\` to createControlPlane: this handler needs that client`);

/** Stands in for an AWS client that was not passed, and fails only if it is used. */
const absent = (name: keyof Clients) => ({ send: () => Promise.reject(missingClient(name)) }) as never;

export function connectAws(
  { ec2 = absent('ec2'), ssm = absent('ssm'), sqs = absent('sqs') }: PartialClients,
  runtime: Runtime,
  settings: { ssmWritesPerSecond: number; tokenTtlMs?: number },
): Services<'instances' | 'images' | 'parameters' | 'queues' | 'releases'> {
  return {
    ...runtime,
    instances: ec2Instances(ec2, runtime.clock),
    images: ec2Images(ec2, runtime.clock),
    parameters: ssmParameters(ssm, runtime.clock, settings.ssmWritesPerSecond, settings.tokenTtlMs),
    queues: sqsQueues(sqs, runtime.clock),
    // This is GitHub, but it needs no App.
    releases: runnerReleases(runtime.clock),
  };
}

/** The scale-set service is reached with a registration token, so it needs no credentials of its own. */
function runnerPorts(github: GitHubApi, { clock }: Runtime, settings: GitHubSettings) {
  const runners = githubRunners(github);
  return { runners, scaleSets: githubScaleSets(new ScaleSetService(runners, settings, clock), clock) };
}

/** Connects to GitHub as the Apps in the settings. */
export function connectAll(
  clients: PartialClients & Pick<Clients, 'octokit'>,
  runtime: Runtime,
  settings: CommonSettings & GitHubSettings,
): Services & { github: GitHubClient } {
  const aws = connectAws(clients, runtime, settings);
  const github = new GitHubClient(clients.octokit, aws.parameters, settings, runtime);
  return {
    ...aws,
    github,
    ...runnerPorts(github, runtime, settings),
    jobs: githubJobs(github),
    app: githubApp(github),
  };
}

/** Connects to GitHub with the Octokit's own credentials, or to a stub of it. */
export function connectAuthenticated(
  clients: PartialClients & { octokit: OctokitStub },
  runtime: Runtime,
  settings: CommonSettings & GitHubSettings,
): Services {
  const aws = connectAws(clients, runtime, settings);
  const github = new AuthenticatedClient(clients.octokit, settings, runtime.clock);
  return {
    ...aws,
    ...runnerPorts(github, runtime, settings),
    jobs: authenticatedJobs(github),
    app: authenticatedApp(github),
  };
}
