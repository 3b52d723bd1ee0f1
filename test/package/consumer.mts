// A user's program. It is compiled and run in a project that has installed the package.
import { EC2Client } from '@aws-sdk/client-ec2';
import { SQSClient } from '@aws-sdk/client-sqs';
import { SSMClient } from '@aws-sdk/client-ssm';
import { Octokit } from '@octokit/rest';
import { createControlPlane, SettingsError, type ControlPlane } from 'ec2-runner-control-plane';

const ignore = () => {};
const plane: ControlPlane = createControlPlane({
  settings: {},
  ec2: new EC2Client(),
  ssm: new SSMClient(),
  sqs: new SQSClient(),
  octokit: new Octokit(),
  logger: { debug: ignore, info: ignore, warn: ignore, error: ignore },
});

// @ts-expect-error Were the types missing, this would compile.
export const missing: unknown = plane.noSuchHandler;

await plane.scaleDownHandler({}, { getRemainingTimeInMillis: () => 60_000 }).catch((error: unknown) => {
  if (error instanceof SettingsError) console.log(error.problems[0]?.variable);
});
