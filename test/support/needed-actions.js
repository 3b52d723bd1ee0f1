import { neededRights } from '../../src/cli/doctor/needed-rights.js';

const QUEUE_CONSUMERS = ['scaleUpHandler', 'jobRetryCheck'];

/** The IAM actions that a handler with these settings needs, whatever it needs them on. */
export function neededActions(name, settings) {
  const requests = neededRights(
    { name, settings },
    {
      functionArn: 'arn:aws:lambda:eu-west-1:123456789012:function:any',
      routes: [{ environment: 'any', queueUrl: 'https://sqs.example/123456789012/any', scaleSet: { name: 'any' } }],
      queueArns: QUEUE_CONSUMERS.includes(name) ? ['any'] : [],
      runnerRoleArn: 'any',
    },
  );
  return new Set(requests.flatMap(({ actions }) => actions));
}

/** Whether an action is one that EC2 takes for a launch in only some accounts, so that no setting says if it is needed. */
export const dependsOnAccount = (action) => /^(kms:|iam:CreateServiceLinkedRole)/.test(action);
