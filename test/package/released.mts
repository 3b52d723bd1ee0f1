// A program that follows the library page of version 0.1.0. It must go on compiling.
import type { EC2Client } from '@aws-sdk/client-ec2';
import type { SQSClient } from '@aws-sdk/client-sqs';
import type { SSMClient } from '@aws-sdk/client-ssm';
import type { Octokit } from '@octokit/rest';
import {
  createControlPlane,
  SettingsError,
  type CensusCounts,
  type Clock,
  type ControlPlane,
  type ControlPlaneOptions,
  type InvocationContext,
  type Logger,
  type Metrics,
} from 'ec2-runner-control-plane';

const ignore = () => {};
const clock: Clock = { now: () => 0, sleep: async () => {} };
const logger: Logger = { debug: ignore, info: ignore, warn: ignore, error: ignore };
const metrics: Metrics = { publish: ignore };
const context: InvocationContext = { getRemainingTimeInMillis: () => 60_000 };

export const create: (options: ControlPlaneOptions) => ControlPlane = createControlPlane;

export const optionsFor = (ec2: EC2Client, ssm: SSMClient, sqs: SQSClient, octokit: Octokit): ControlPlaneOptions => ({
  settings: process.env,
  ec2,
  ssm,
  sqs,
  octokit,
  clock,
  logger,
  metrics,
  traceId: () => undefined,
});

export async function callEach(plane: ControlPlane): Promise<[CensusCounts[], string[], string, number]> {
  const batch = { Records: [{ messageId: '1', body: '{}' }] };
  const censuses = await Promise.all([
    plane.scaleDownHandler({}, context),
    plane.reconcileHandler(undefined, context),
    plane.ssmHousekeeper('anything', context),
    plane.adjustPool({ poolSize: 1 }, context),
    plane.jobRetryCheck(batch, context),
  ]);
  const { batchItemFailures } = await plane.scaleUpHandler(batch, context);
  const { reason } = await plane.jobEventHandler({ 'detail-type': 'workflow_job', detail: {} }, context);
  const { statusCode } = await plane.webhookHandler({ headers: {}, body: '' }, context);
  return [censuses, batchItemFailures.map(({ itemIdentifier }) => itemIdentifier), reason, statusCode];
}

export const problemsOf = (error: unknown): string[] =>
  error instanceof SettingsError ? error.problems.map(({ variable, problem }) => `${variable} ${problem}`) : [];
