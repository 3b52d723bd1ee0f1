// Each outage is staged on the deployed example, put to `status` and `doctor`, and undone.
import { setTimeout as sleep } from 'node:timers/promises';
import {
  CloudWatchClient,
  DeleteAlarmsCommand,
  PutMetricAlarmCommand,
  SetAlarmStateCommand,
} from '@aws-sdk/client-cloudwatch';
import { CloudWatchLogsClient, CreateLogStreamCommand, PutLogEventsCommand } from '@aws-sdk/client-cloudwatch-logs';
import {
  CreateTableCommand,
  DeleteTableCommand,
  DescribeTableCommand,
  DynamoDBClient,
  UpdateTimeToLiveCommand,
} from '@aws-sdk/client-dynamodb';
import { TerminateInstancesCommand } from '@aws-sdk/client-ec2';
import { UpdateFunctionConfigurationCommand } from '@aws-sdk/client-lambda';
import { CreateTopicCommand, SNSClient, SubscribeCommand } from '@aws-sdk/client-sns';
import { GetParameterCommand, PutParameterCommand } from '@aws-sdk/client-ssm';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { runnerctl } from '../cli/runnerctl.js';
import { clearAccount } from './support/clear-account.js';
import { ACCOUNT } from './support/moto.js';
import { startOnCall } from './support/on-call.js';
import { REPOSITORY_NAME } from './support/stack.js';
import { REGION } from './support/tools.js';

const stops = [];
let stack, ec2Events, cloudWatch, topic, alarmNames;

const ctl = (...argv) => runnerctl([...argv, '--prefix', 'ci']);

async function askBoth() {
  const [status, doctor] = [await ctl('status'), await ctl('doctor', '--no-iam')];
  return {
    codes: [status.code, doctor.code],
    verdicts: [status.stdout.split('\n')[0], doctor.stdout.trimEnd().split('\n').at(-1)],
    outputs: [status.stdout, doctor.stdout],
  };
}

/** Both commands print something that matches. An outage makes them exit 1, and a warning 0. */
const bothSay = (pattern, { code = 1, statusCode = code } = {}) => ({
  codes: [statusCode, code],
  verdicts: [
    expect.stringMatching(code === 0 ? /^ci in \S+ is healthy/ : /^ci in \S+ is not healthy: 1 problem\b/),
    expect.stringMatching(code === 0 ? /^0 failures/ : /^1 failure,/),
  ],
  outputs: [expect.stringMatching(pattern), expect.stringMatching(pattern)],
});

async function changeParameter(Name, change) {
  const put = (Value) => stack.moto.ssm.send(new PutParameterCommand({ Name, Value, Type: 'String', Overwrite: true }));
  const { Value } = (await stack.moto.ssm.send(new GetParameterCommand({ Name }))).Parameter;
  onTestFinished(() => put(Value));
  await put(JSON.stringify(change(JSON.parse(Value))));
}

async function changeFunction(FunctionName, changes) {
  const { Variables } = stack.functions[FunctionName].Environment;
  const update = (Environment) =>
    stack.moto.lambda.send(new UpdateFunctionConfigurationCommand({ FunctionName, Environment }));
  onTestFinished(() => update({ Variables }));
  await update({ Variables: { ...Variables, ...changes } });
}

/** Queues jobs for `small`, and returns the ids of the pool's running instances. */
async function launch(count) {
  for (let index = 0; index < count; index++)
    await stack.sendWebhook(stack.github.addJob(REPOSITORY_NAME, { labels: ['self-hosted', 'small'] }));
  await stack.pollQueue('ci-small-builds');
  return (await stack.instancesOf('ci-small')).map(({ id }) => id);
}

async function end(InstanceIds, reason) {
  for (const id of InstanceIds) ec2Events.ends.set(id, { reason, time: new Date().toISOString() });
  await stack.moto.ec2.send(new TerminateInstancesCommand({ InstanceIds }));
}

function clearAfterwards() {
  onTestFinished(async () => {
    await clearAccount({ ...stack.moto, url: process.env.AWS_ENDPOINT_URL });
    stack.clock.advanceSeconds(3600);
    await stack.invoke('ci-runner-release');
    stack.clock.advanceSeconds(-3600);
  });
}

beforeAll(async () => {
  ({ stack, ec2Events } = await startOnCall((stop) => stops.push(stop)));
  // The apply leaves the monitoring out, so the alarms are made from its plan.
  cloudWatch = new CloudWatchClient();
  topic = (await new SNSClient().send(new CreateTopicCommand({ Name: 'ci-alarms' }))).TopicArn;
  const alarms = stack.planned('aws_cloudwatch_metric_alarm');
  alarmNames = alarms.map(({ alarm_name }) => alarm_name);
  for (const alarm of alarms) {
    const command = new PutMetricAlarmCommand({
      AlarmName: alarm.alarm_name,
      AlarmDescription: alarm.alarm_description,
      Namespace: alarm.namespace,
      MetricName: alarm.metric_name,
      Dimensions: Object.entries(alarm.dimensions).map(([Name, Value]) => ({ Name, Value })),
      ComparisonOperator: alarm.comparison_operator,
      Threshold: alarm.threshold,
      Period: alarm.period,
      EvaluationPeriods: alarm.evaluation_periods,
      AlarmActions: [topic],
    });
    await cloudWatch.send(command);
  }
});

afterAll(async () => {
  await cloudWatch.send(new DeleteAlarmsCommand({ AlarmNames: alarmNames }));
  await Promise.all(stops.map(async (stop) => stop()));
});

it('nothing is wrong, but nobody listens to the alarms', async () => {
  expect(await ctl('status')).toMatchObject({ code: 0, stdout: expect.stringMatching(/^ci in \S+ is healthy/) });
  const { code, stdout } = await ctl('doctor', '--no-iam');
  expect(stdout).toMatch(/^warn +alarms +nobody listens to the alarms$/m);
  // A queue is found by its mapping, which the apply leaves out. Every other alarm must be known as the deployment's.
  const others = stack.planned('aws_cloudwatch_metric_alarm').filter(({ dimensions }) => !dimensions.QueueName);
  expect(stdout).toContain(`none of ${others.length} alarms is firing`);
  expect(code).toBe(0);

  const Endpoint = `arn:aws:sqs:${REGION}:${ACCOUNT}:pager`;
  await new SNSClient().send(new SubscribeCommand({ TopicArn: topic, Protocol: 'sqs', Endpoint }));
  expect((await ctl('doctor', '--no-iam')).stdout).toMatch(/^ok +alarms +every alarm has a listener/m);
});

it('one organisation has lost a right, while only another has instances', async () => {
  clearAfterwards();
  await launch(1);
  await changeParameter('/ci/allow-list/default', () => ['acme/*', 'beta/*']);
  stack.github.install('beta', { permissions: { actions: 'write' } });
  onTestFinished(() => void stack.github.installations.pop());
  expect(await askBoth()).toEqual(bothSay(/^fail +github +App 101 on beta lacks Self-hosted runners: write/m));
});

it("the App's webhook points elsewhere", async () => {
  const { app } = stack.github;
  const { hook } = app;
  onTestFinished(() => void (app.hook = hook));
  app.hook = { url: 'https://old.test/hook' };
  expect(await askBoth()).toEqual(
    bothSay(/^fail +webhook +the App sends its events to https:\/\/old.test\/hook, and not to ci-webhook/m),
  );
});

it('deliveries are answered 401', async () => {
  const { statusCode } = await stack.sendWebhook(stack.github.addJob(REPOSITORY_NAME), 'another secret');
  stack.github.addDelivery({ status_code: statusCode });
  onTestFinished(() => void stack.github.deliveries.pop());
  expect(await askBoth()).toEqual(
    bothSay(/^fail +webhook +deliveries are answered 401.*\n.*\n +fix: runnerctl setup --prefix ci/m),
  );
});

it("a pool's boots are failing", async () => {
  clearAfterwards();
  await end(await launch(1), 'Client.InstanceInitiatedShutdown');
  // The breaker trips on a launch that comes after a failure, and EC2 gives both times in whole seconds.
  await sleep(1100);
  const ids = await launch(1);
  const logs = new CloudWatchLogsClient();
  for (const id of ids) {
    const stream = { logGroupName: '/ci-small/instances', logStreamName: `${id}/boot.log` };
    const logEvents = ['Running post_install', 'make: not found'].map((message) => ({
      message,
      timestamp: Date.now(),
    }));
    await logs.send(new CreateLogStreamCommand(stream));
    await logs.send(new PutLogEventsCommand({ ...stream, logEvents }));
  }
  await end(ids, 'Client.InstanceInitiatedShutdown');

  expect(await askBoth()).toEqual(
    bothSay(
      /^fail +launch +small: boots for acme keep failing, so the breaker .*\n.*\(Client.InstanceInitiatedShutdown\)\n +\| Running post_install\n +\| make: not found\n +fix: runnerctl explain --prefix ci i-/m,
    ),
  );
  const { stdout } = await ctl('explain', ids[0]);
  expect(stdout).toMatch(new RegExp(`^${ids[0]} failed to boot: .*make: not found`, 's'));
});

it('spot is being reclaimed', async () => {
  clearAfterwards();
  await end(await launch(3), 'Server.SpotInstanceTermination');
  await stack.invoke('ci-small-scale-down');
  expect(await askBoth()).toEqual(bothSay(/^fail +spot +small: EC2 has reclaimed 3 spot instances/m));
});

it('the table is out of reach', async () => {
  const dynamoDb = new DynamoDBClient();
  const TableName = 'ci-ledger';
  const { KeySchema, AttributeDefinitions } = (await dynamoDb.send(new DescribeTableCommand({ TableName }))).Table;
  await dynamoDb.send(new DeleteTableCommand({ TableName }));
  onTestFinished(async () => {
    const TimeToLiveSpecification = { AttributeName: 'expiresAt', Enabled: true };
    await dynamoDb.send(
      new CreateTableCommand({ TableName, KeySchema, AttributeDefinitions, BillingMode: 'PAY_PER_REQUEST' }),
    );
    await dynamoDb.send(new UpdateTimeToLiveCommand({ TableName, TimeToLiveSpecification }));
  });
  // The figures of `status` are then incomplete as well.
  expect(await askBoth()).toEqual(bothSay(/^fail +ledger +.*table ci-ledger/m, { statusCode: 3 }));
});

it('an alarm is firing', async () => {
  const set = (StateValue) =>
    cloudWatch.send(new SetAlarmStateCommand({ AlarmName: 'ci-lost-table', StateValue, StateReason: 'Staged' }));
  onTestFinished(() => set('OK'));
  await set('ALARM');
  expect(await askBoth()).toEqual(bothSay(/^fail +alarms +ci-lost-table is firing.*\n.*See "lost-table"/m));
});

it('a pool can never get a job', async () => {
  await changeParameter('/ci/pools', (pools) => {
    const { labelMatchers } = pools.find(({ key }) => key === 'small');
    return pools.map((pool) => ({ ...pool, labelMatchers }));
  });
  expect(await askBoth()).toEqual(bothSay(/^fail +labels +large can never get a job: .* goes to small/m));
});

it('costly runners carry labels that plain jobs ask for', async () => {
  await changeFunction('ci-large-scale-up', { INSTANCE_TYPES: 'g5.2xlarge' });
  expect(await askBoth()).toEqual(
    bothSay(/^warn +labels +large: .*\[self-hosted, linux, x64\] can take a g5.2xlarge/m, { code: 0 }),
  );
});

it('persistent runners serve a public repository', async () => {
  await changeFunction('ci-large-scale-up', { ENABLE_EPHEMERAL_RUNNERS: 'false' });
  stack.github.addRepository('acme/site', { private: false });
  stack.github.groups[0].allows_public_repositories = true;
  expect(await askBoth()).toEqual(
    bothSay(/^fail +forks +the persistent runners of large serve the public repository acme\/site/m),
  );
});
