import { createHmac, randomUUID } from 'node:crypto';
import { DescribeInstancesCommand } from '@aws-sdk/client-ec2';
import { DeleteMessageCommand, GetQueueUrlCommand, ReceiveMessageCommand } from '@aws-sdk/client-sqs';
import { GetParametersByPathCommand, PutParameterCommand } from '@aws-sdk/client-ssm';
import { startFakeGitHub } from '../../support/fake-github.js';
import { startFakeReleases } from '../../support/fake-releases.js';
import { clearAccount } from './clear-account.js';
import { deployedExample } from './deployment.js';
import { startIamGate } from './iam-gate.js';
import { createLambdaHost } from './lambda-host.js';

export const REPOSITORY_NAME = 'acme/api';
const WEBHOOK_SECRET = 'webhook-secret-of-the-test';

/** Runs ahead of moto's clock, so that everything in moto gets older without a wait. */
function createLeadingClock() {
  let leadMs = 0;
  return { now: () => Date.now() + leadMs, advanceSeconds: (seconds) => (leadMs += seconds * 1000) };
}

/** An example on moto, a fake GitHub, and what AWS would do between them. */
export async function startStack(onStop, example = 'complete') {
  const clock = createLeadingClock();
  const github = await startFakeGitHub({ clock });
  onStop(() => github.close());
  const releases = await startFakeReleases();
  onStop(() => releases.close());
  const deployment = await deployedExample(example, { github: github.url, releases: releases.url });
  const { moto, zipPath } = deployment;
  await clearAccount(moto);
  const gate = await startIamGate(moto);
  onStop(() => gate.close());

  const installation = github.install('acme');
  github.addRepository(REPOSITORY_NAME);
  const secrets = {
    'app-id': String(github.app.id),
    'app-key-base64': github.app.keyBase64,
    'webhook-secret': WEBHOOK_SECRET,
  };
  for (const [name, Value] of Object.entries(secrets)) {
    await moto.ssm.send(
      new PutParameterCommand({ Name: `/github-app/${name}`, Value, Type: 'SecureString', Overwrite: true }),
    );
  }
  const directory = `${zipPath}-${randomUUID()}`;
  const host = createLambdaHost({ zipPath, directory, functions: deployment.functions, awsUrl: gate.url, clock });

  const payloadOf = (job) => ({
    action: job.status,
    workflow_job: job,
    repository: { full_name: REPOSITORY_NAME, owner: { login: 'acme', type: 'Organization' } },
    installation: { id: installation.id },
  });

  async function sendWebhook(job, secret = WEBHOOK_SECRET) {
    const body = JSON.stringify(payloadOf(job));
    const signature = `sha256=${createHmac('sha256', secret).update(body).digest('hex')}`;
    const headers = { 'x-github-event': 'workflow_job', 'x-hub-signature-256': signature };
    return (await host.invoke('ci-webhook', { version: '2.0', headers, body, isBase64Encoded: false })).result;
  }

  async function sendBusEvent(job) {
    const event = { source: 'github', 'detail-type': 'workflow_job', detail: payloadOf(job) };
    return (await host.invoke('stock-job-events', event)).result;
  }

  const consumerOf = (queueName) =>
    deployment
      .planned('aws_lambda_event_source_mapping')
      .find(({ event_source_arn }) => event_source_arn.endsWith(`:${queueName}`))
      .function_name.split(':')
      .at(-1);

  /** One turn of Lambda's poller. */
  async function pollQueue(QueueName) {
    const { QueueUrl } = await moto.sqs.send(new GetQueueUrlCommand({ QueueName }));
    const { Messages = [] } = await moto.sqs.send(
      new ReceiveMessageCommand({ QueueUrl, MaxNumberOfMessages: 10, MessageSystemAttributeNames: ['All'] }),
    );
    const Records = Messages.map(({ MessageId, ReceiptHandle, Body, Attributes }) => ({
      messageId: MessageId,
      receiptHandle: ReceiptHandle,
      body: Body,
      attributes: Attributes,
    }));
    const { result, log } = await host.invoke(consumerOf(QueueName), { Records });
    const kept = result.batchItemFailures.map(({ itemIdentifier }) => itemIdentifier);
    for (const { MessageId, ReceiptHandle } of Messages) {
      if (!kept.includes(MessageId)) await moto.sqs.send(new DeleteMessageCommand({ QueueUrl, ReceiptHandle }));
    }
    return { received: Messages.length, kept: kept.length, log };
  }

  async function instancesOf(environment, state = 'running') {
    const Filters = [
      { Name: 'tag:ghr:environment', Values: [environment] },
      { Name: 'instance-state-name', Values: [state] },
    ];
    const { Reservations } = await moto.ec2.send(new DescribeInstancesCommand({ Filters }));
    return Reservations.flatMap(({ Instances }) => Instances).map(({ InstanceId, Tags }) => ({
      id: InstanceId,
      tags: Object.fromEntries(Tags.map(({ Key, Value }) => [Key, Value])),
    }));
  }

  async function tokensUnder(Path) {
    const { Parameters } = await moto.ssm.send(new GetParametersByPathCommand({ Path, WithDecryption: true }));
    return Object.fromEntries(Parameters.map(({ Name, Value }) => [Name.slice(Path.length + 1), Value]));
  }

  return {
    ...deployment,
    ...host,
    clock,
    github,
    releases,
    gate,
    secrets: [WEBHOOK_SECRET, github.app.keyBase64],
    sendWebhook,
    sendBusEvent,
    consumerOf,
    pollQueue,
    instancesOf,
    tokensUnder,
  };
}
