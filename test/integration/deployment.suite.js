// One deployment, taken through a day in order: each test starts from what the one before it left.
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  CreateTagsCommand,
  DeleteTagsCommand,
  EC2Client,
  StartInstancesCommand,
  StopInstancesCommand,
  TerminateInstancesCommand,
} from '@aws-sdk/client-ec2';
import { GetQueueAttributesCommand, GetQueueUrlCommand } from '@aws-sdk/client-sqs';
import { DeleteParameterCommand, ListTagsForResourceCommand } from '@aws-sdk/client-ssm';
import { afterAll, afterEach, beforeAll, describe, expect, it } from 'vitest';
import { billedSeries } from '../../src/report/series.js';
import { TERRAFORM_MODULES } from '../../src/simulator/terraform.js';
import { HANDLERS } from '../../src/wiring/handlers.js';
import { dependsOnAccount, neededActions } from '../support/needed-actions.js';
import { metricKey, metricsIn } from './support/planned-functions.js';
import { REPOSITORY_NAME, startStack } from './support/stack.js';
import { REPOSITORY } from './support/tools.js';

const DAY_SECONDS = 86_400;
const SMALL = ['self-hosted', 'small'];

let stack;
const stops = [];
beforeAll(async () => {
  stack = await startStack((stop) => stops.push(stop));
});
afterAll(() => Promise.all(stops.map(async (stop) => stop())));

// So every AWS call in this file is allowed by its handler's policy.
afterEach(() => {
  const refusals = stack.gate.violations.splice(0);
  if (refusals.length > 0) throw new Error(refusals.join('\n'));
});

const addJob = () => stack.github.addJob(REPOSITORY_NAME, { labels: SMALL });

function setStatus(job, status, fields) {
  stack.github.runs.find(({ id }) => id === job.run_id).status = status;
  return Object.assign(job, { status }, fields);
}

const start = (job, instance) =>
  setStatus(job, 'in_progress', { runner_name: instance.id, started_at: new Date(stack.clock.now()).toISOString() });

async function onlyInstance(environment = 'ci-small') {
  const instances = await stack.instancesOf(environment);
  expect(instances).toHaveLength(1);
  return instances[0];
}

const warmPoolEvent = (changes) => ({
  ...JSON.parse(stack.planned('aws_scheduler_schedule')[0].target[0].input),
  ...changes,
});

const startedJobKeys = ({ tags }) => Object.keys(tags).filter((key) => key.startsWith('ghr:started_job:'));

describe('the applied example', () => {
  it('runs the built zip in every function', () => {
    const digest = createHash('sha256').update(readFileSync(stack.zipPath)).digest('base64');
    expect(new Set(Object.values(stack.functions).map(({ CodeSha256 }) => CodeSha256))).toEqual(new Set([digest]));
  });

  it('gives each handler valid settings, and none that it does not read', () => {
    for (const { Handler, Environment } of Object.values(stack.functions)) {
      const { read, variables } = HANDLERS[Handler.replace('index.', '')].settings;
      read(Environment.Variables);
      expect(Object.values(variables).map(({ name }) => name)).toEqual(
        expect.arrayContaining(Object.keys(Environment.Variables)),
      );
    }
  });

  it('runs the scheduled functions that count or remove instances one at a time', () => {
    const serial = stack.planned('aws_lambda_function').filter((one) => one.reserved_concurrent_executions === 1);
    expect(new Set(serial.map(({ handler }) => handler))).toEqual(
      new Set(['index.scaleDownHandler', 'index.adjustPool', 'index.reconcileHandler']),
    );
  });

  it('schedules the sweeps, with no retry by Lambda', () => {
    const rules = stack.planned('aws_cloudwatch_event_rule');
    expect(Object.fromEntries(rules.map((rule) => [rule.name, rule.schedule_expression]))).toMatchObject({
      'ci-small-scale-down-0': 'rate(1 minute)',
      'ci-reconciler-0': 'rate(5 minutes)',
    });
    const retries = stack.planned('aws_lambda_function_event_invoke_config').map((one) => one.maximum_retry_attempts);
    const schedules = [...rules.filter((rule) => rule.schedule_expression), ...stack.planned('aws_scheduler_schedule')];
    expect(retries).toEqual(schedules.map(() => 0));
  });

  it('schedules the warm pool in its time zone, with a role that may invoke only that function', async () => {
    const { FunctionArn } = stack.functions['ci-large-warm-pool'];
    expect(stack.planned('aws_scheduler_schedule')).toMatchObject([
      {
        schedule_expression_timezone: 'Europe/Dublin',
        target: [{ arn: FunctionArn, role_arn: expect.stringMatching(/role\/ci-large-warm-pool-schedule$/) }],
      },
    ]);
    expect((await stack.moto.rolePolicy('ci-large-warm-pool-schedule', 'invoke')).Statement).toEqual([
      { Effect: 'Allow', Action: ['lambda:InvokeFunction'], Resource: [FunctionArn] },
    ]);
  });

  it('gives scale-up and its queue the limits that the simulator assumes', () => {
    const named = (type, field, end) => stack.planned(type).find((one) => one[field].endsWith(end));
    const queue = named('aws_sqs_queue', 'name', 'ci-small-builds');
    const scaleUp = named('aws_lambda_function', 'function_name', 'ci-small-scale-up');
    const { ours } = TERRAFORM_MODULES;
    expect({
      visibilityMs: queue.visibility_timeout_seconds * 1000,
      retentionMs: queue.message_retention_seconds * 1000,
      maxReceives: JSON.parse(queue.redrive_policy).maxReceiveCount,
    }).toEqual(ours.buildQueue);
    expect(scaleUp).toMatchObject({
      reserved_concurrent_executions: -1,
      timeout: ours.timeoutMs('scaleUpHandler') / 1000,
    });
    expect(named('aws_lambda_event_source_mapping', 'event_source_arn', 'ci-small-builds')).toMatchObject({
      batch_size: 10,
      maximum_batching_window_in_seconds: 0,
      scaling_config: [{ maximum_concurrency: ours.scaleUpConcurrency }],
    });
  });

  it.each(['ci-small-builds', 'ci-small-retries'])('lets a message wait over a day on %s', async (QueueName) => {
    const { QueueUrl } = await stack.moto.sqs.send(new GetQueueUrlCommand({ QueueName }));
    const { Attributes } = await stack.moto.sqs.send(
      new GetQueueAttributesCommand({ QueueUrl, AttributeNames: ['All'] }),
    );
    const untilDeadLetter = JSON.parse(Attributes.RedrivePolicy).maxReceiveCount * Attributes.VisibilityTimeout;
    expect(untilDeadLetter).toBeGreaterThan(DAY_SECONDS);
    expect(Number(Attributes.MessageRetentionPeriod)).toBeGreaterThan(untilDeadLetter);
    expect(Number(Attributes.VisibilityTimeout)).toBeGreaterThan(stack.functions[stack.consumerOf(QueueName)].Timeout);
  });

  it('lets scale-up keep part of a batch', () => {
    const builds = stack
      .planned('aws_lambda_event_source_mapping')
      .filter(({ event_source_arn }) => event_source_arn.endsWith('-builds'));
    expect(builds.flatMap((one) => one.function_response_types)).toEqual(Array(2).fill('ReportBatchItemFailures'));
  });
});

describe('a job', () => {
  let job;
  let runner;

  async function sweepAfter(seconds) {
    stack.clock.advanceSeconds(seconds);
    return (await stack.invoke('ci-small-scale-down')).log;
  }

  it('is queued only by a signed webhook', async () => {
    job = addJob();
    expect(await stack.sendWebhook(job, 'another secret')).toMatchObject({ statusCode: 401 });
    expect(await stack.sendWebhook(job)).toMatchObject({ statusCode: 201 });
  });

  it('gets an instance, a registration and a token from its own pool', async () => {
    expect(await stack.pollQueue('ci-small-builds')).toMatchObject({ received: 1, kept: 0 });
    expect(await stack.pollQueue('ci-large-builds')).toMatchObject({ received: 0 });

    const { id, tags } = await onlyInstance();
    [runner] = stack.github.runners;
    expect(runner).toMatchObject({ owner: 'acme', name: id, labels: ['self-hosted', 'linux', 'x64', 'small'] });
    expect(tags).toMatchObject({ Name: 'ci-small', 'ghr:Owner': 'acme', 'ghr:github_runner_id': String(runner.id) });
    expect(await stack.tokensUnder('/ci/small/tokens')).toEqual({ [id]: `jit-config-${runner.id}` });

    // The runner's policy lets it read only a token with this tag.
    const { TagList } = await stack.moto.ssm.send(
      new ListTagsForResourceCommand({ ResourceType: 'Parameter', ResourceId: `/ci/small/tokens/${id}` }),
    );
    expect(TagList).toContainEqual({ Key: 'InstanceId', Value: id });
  });

  it('is dispatched again by its retry while it is still queued', async () => {
    // moto would hide the message for its real delay, so it is taken from the call that sent it.
    const sent = stack.gate.allowed.find(
      ({ role, action }) => role === 'ci-small-scale-up' && action === 'sqs:SendMessage',
    );
    const { QueueUrl, MessageBody, DelaySeconds } = JSON.parse(sent.body);
    expect(DelaySeconds).toBe(300);
    const Records = [{ messageId: 'retry', body: MessageBody }];
    const { result } = await stack.invoke(stack.consumerOf(QueueUrl.split('/').at(-1)), { Records });
    expect(result).toMatchObject({ forwarded: 1 });
  });

  it('is recorded on the instance when it starts, and its retry then boots nothing', async () => {
    Object.assign(runner, { status: 'online', os: 'linux' });
    expect(await stack.sendWebhook(start(job, await onlyInstance()))).toMatchObject({ statusCode: 200 });
    expect(await stack.pollQueue('ci-small-builds')).toMatchObject({ received: 1, kept: 0 });
    expect(startedJobKeys(await onlyInstance())).toEqual([`ghr:started_job:${job.id}`]);
  });

  it('survives a busy flag that is wrong for the whole window', async () => {
    expect(await sweepAfter(300)).toContain('"reason":"window-started"');
    expect((await onlyInstance()).tags).toHaveProperty('ghr:idle_detected_at');
    expect(await sweepAfter(300)).toContain('"reason":"job-running"');
    expect((await onlyInstance()).tags).not.toHaveProperty('ghr:idle_detected_at');
  });

  it('ends, and its instance goes only after a full window', async () => {
    setStatus(job, 'completed');
    expect(await sweepAfter(60)).toContain('"reason":"window-started"');
    expect(await sweepAfter(180)).toContain('"reason":"window-open"');
    const { id } = await onlyInstance();

    expect(await sweepAfter(120)).toContain('evaluated 1 runner(s): busy=0 idle-deferred=0 terminated=1');
    expect(await stack.instancesOf('ci-small', 'terminated')).toMatchObject([{ id }]);
    expect(stack.github.runners).toEqual([]);
  });
});

describe('a standby', () => {
  /** Stops the new instance, as its boot script would. */
  async function prepareStandby() {
    await stack.invoke('ci-large-warm-pool', warmPoolEvent({ poolSize: 0 }));
    const standby = await onlyInstance('ci-large');
    await stack.moto.ec2.send(new StopInstancesCommand({ InstanceIds: [standby.id] }));
    return standby;
  }

  it('is launched with no runner, is kept while it is stopped, and goes at a size of 0', async () => {
    const { id, tags } = await prepareStandby();
    expect(tags).toHaveProperty('ghr:standby');
    expect([stack.github.runners, await stack.tokensUnder('/ci/large/tokens')]).toEqual([[], {}]);
    expect((await stack.invoke('ci-large-scale-down')).log).toContain('"reason":"standby-ready"');

    await stack.invoke('ci-large-warm-pool', warmPoolEvent({ poolSize: 0, standbySize: 0 }));
    await stack.invoke('ci-large-scale-down');
    expect(await stack.instancesOf('ci-large', 'terminated')).toMatchObject([{ id }]);
  });

  it('is started for a job in place of a launch', async () => {
    const { id } = await prepareStandby();
    const job = stack.github.addJob(REPOSITORY_NAME, { labels: ['large'] });
    await stack.sendWebhook(job);
    expect(await stack.pollQueue('ci-large-builds')).toMatchObject({ received: 1, kept: 0 });
    expect(await onlyInstance('ci-large')).toMatchObject({
      id,
      tags: { 'ghr:standby_claimed_at': expect.any(String) },
    });
    expect(await stack.tokensUnder('/ci/large/tokens')).toEqual({ [id]: `jit-config-${stack.github.runners[0].id}` });
    expect(await stack.sendWebhook(start(job, { id }))).toMatchObject({ statusCode: 200 });

    // The job ends, and leaves nothing behind for the later tests.
    setStatus(job, 'completed');
    stack.github.runners.length = 0;
    await stack.moto.ssm.send(new DeleteParameterCommand({ Name: `/ci/large/tokens/${id}` }));
    await stack.moto.ec2.send(new TerminateInstancesCommand({ InstanceIds: [id] }));
  });
});

describe('the rest of the control plane', () => {
  it('launches for a job whose webhook was lost', async () => {
    const job = addJob();
    stack.clock.advanceSeconds(400);
    expect((await stack.invoke('ci-reconciler')).result).toMatchObject({ evaluated: 1, dispatched: 1 });
    await stack.pollQueue('ci-small-builds');
    expect((await onlyInstance()).tags['ghr:launched_for']).toBe(`${REPOSITORY_NAME}#${job.id}`);
  });

  it('keeps the latest job on an instance, from the webhook and the event bus alike', async () => {
    for (const send of [stack.sendWebhook, stack.sendBusEvent, stack.sendWebhook]) {
      stack.clock.advanceSeconds(60);
      const job = start(addJob(), await onlyInstance());
      await send(job);
      expect(startedJobKeys(await onlyInstance())).toEqual([`ghr:started_job:${job.id}`]);
    }
  });

  it('undoes a launch that GitHub will not register, and keeps the dispatch', async () => {
    const lift = stack.github.fault(/generate-jitconfig/, { status: 422 });
    await stack.sendWebhook(addJob());
    expect(await stack.pollQueue('ci-small-builds')).toMatchObject({ received: 1, kept: 1 });
    lift();
    expect(await stack.instancesOf('ci-small', 'terminated')).toHaveLength(2);
  });

  it('fills the warm pool with the event of its schedule', async () => {
    const { result } = await stack.invoke('ci-large-warm-pool', warmPoolEvent({ standbySize: 0 }));
    expect(result).toMatchObject({ launched: 1 });
    const { id } = await onlyInstance('ci-large');
    expect(await stack.tokensUnder('/ci/large/tokens')).toHaveProperty(id);
    expect((await stack.invoke('ci-large-scale-down')).result).toMatchObject({ evaluated: 1 });
  });

  it("deletes a pool's uncollected tokens after a day", async () => {
    stack.clock.advanceSeconds(DAY_SECONDS);
    expect((await stack.invoke('ci-small-housekeeper')).result).toMatchObject({ deleted: 2 });
    expect(await stack.tokensUnder('/ci/small/tokens')).toEqual({});
    expect(Object.keys(await stack.tokensUnder('/ci/large/tokens'))).toHaveLength(1);
  });

  it("stores the runner's release", async () => {
    stack.releases.publish('2.336.0');
    expect((await stack.invoke('ci-runner-release')).result).toMatchObject({ reason: 'stored', version: '2.336.0' });
  });

  it('serves the second pool too', async () => {
    await stack.sendWebhook(stack.github.addJob(REPOSITORY_NAME, { labels: ['large'] }));
    expect(await stack.pollQueue('ci-large-builds')).toMatchObject({ received: 1, kept: 0 });
    expect(await stack.instancesOf('ci-large')).toHaveLength(2);
  });

  it('brings a dispatch that waits for a slot back early', async () => {
    stack.functions['ci-small-scale-up'].Environment.Variables.RUNNERS_MAXIMUM_COUNT = '1';
    await stack.sendWebhook(addJob());
    expect((await stack.pollQueue('ci-small-builds')).log).toMatch(/parked=[1-9]/);
    const { body } = stack.gate.allowed.findLast(({ action }) => action === 'sqs:ChangeMessageVisibility');
    expect(JSON.parse(body).Entries[0].VisibilityTimeout).toBeLessThanOrEqual(10);
  });

  it("takes the end of each pool's instances", async () => {
    const large = (await stack.instancesOf('ci-large')).find(({ tags }) => tags['ghr:launched_for']);
    await stack.moto.ec2.send(new TerminateInstancesCommand({ InstanceIds: [large.id] }));
    const [small] = await stack.instancesOf('ci-small', 'terminated');
    for (const { id } of [large, small]) {
      const detail = { 'instance-id': id, state: 'terminated' };
      const event = { source: 'aws.ec2', 'detail-type': 'EC2 Instance State-change Notification', detail };
      expect((await stack.invoke('ci-instance-events', event)).result.reason).toMatch(/^(ended|failed-boot)$/);
    }
    // The large one never took its job, so that is dispatched again.
    expect(await stack.pollQueue('ci-large-builds')).toMatchObject({ received: 1, kept: 0 });
  });

  it('takes out a booting runner that EC2 has warned', async () => {
    const running = async () => (await stack.instancesOf('ci-large')).map(({ id }) => id);
    const before = await running();
    await stack.invoke('ci-large-warm-pool', warmPoolEvent({ standbySize: 0 }));
    const detail = { 'instance-id': (await running()).find((id) => !before.includes(id)) };
    const event = { source: 'aws.ec2', 'detail-type': 'EC2 Spot Instance Interruption Warning', detail };
    expect((await stack.invoke('ci-instance-events', event)).log).toContain('"reason":"spot-warned"');
    expect(await running()).toEqual(before);
  });
});

describe('the roles', () => {
  const terminate = (id) => new TerminateInstancesCommand({ InstanceIds: [id] });
  const tag = (Key) => (id) => new CreateTagsCommand({ Resources: [id], Tags: [{ Key, Value: 'x' }] });
  const untagAll = (id) => new DeleteTagsCommand({ Resources: [id] });

  const startUp = (id) => new StartInstancesCommand({ InstanceIds: [id] });

  it.each([
    ['ci-small-scale-up', 'start an instance, in a pool without standbys', startUp],
    ['ci-large-scale-up', "start another pool's instance", startUp],
    ['ci-large-scale-down', "terminate another pool's instance", terminate],
    ['ci-large-scale-up', "tag another pool's instance", tag('ghr:orphan')],
    ['ci-small-scale-down', 'remove every tag', untagAll],
    ['ci-webhook', 'start an idle window', tag('ghr:idle_detected_at')],
    ['ci-webhook', 'remove every tag', untagAll],
    ['ci-reconciler', 'terminate', terminate],
    ['ci-removed-pools', 'terminate an instance of a pool that is still there', terminate],
  ])('do not let %s %s', async (role, _, command) => {
    const client = new EC2Client({
      endpoint: stack.gate.url,
      credentials: { accessKeyId: role, secretAccessKey: 'x' },
    });
    await expect(client.send(command((await onlyInstance()).id))).rejects.toBeInstanceOf(Error);
    expect(stack.gate.violations.splice(0)).toEqual([expect.stringContaining(`${role} may not ec2:`)]);
  });

  const BY_LAMBDA = ['logs:CreateLogStream', 'logs:PutLogEvents'];
  const BY_THE_POLLER = ['sqs:ReceiveMessage', 'sqs:DeleteMessage', 'sqs:GetQueueAttributes'];

  // `doctor` tests each of these actions on its resources, in the suite that sets the deployment up.
  it('grant each function exactly the actions that the code says it needs', async () => {
    const [granted, needed] = [{}, {}];
    for (const [role, { Handler, Environment }] of Object.entries(stack.functions)) {
      const handler = Handler.replace('index.', '');
      const { Statement } = await stack.moto.rolePolicy(role, 'handler');
      granted[role] = new Set(Statement.flatMap(({ Action }) => Action).filter((action) => !dependsOnAccount(action)));
      needed[role] = new Set([
        ...BY_LAMBDA,
        ...neededActions(handler, HANDLERS[handler].settings.read(Environment.Variables)),
      ]);
    }
    expect(granted).toEqual(needed);
  });

  it.each([
    // The last two are for an account's first spot launch, and for a dynamic label that changes a volume.
    ['ci-small-scale-up', [...BY_THE_POLLER, 'iam:CreateServiceLinkedRole', 'ec2:DescribeLaunchTemplateVersions']],
    ['ci-small-job-retry', BY_THE_POLLER],
    ['ci-small-scale-down', []],
    ['ci-small-housekeeper', []],
    ['ci-large-warm-pool', []],
    ['ci-webhook', []],
    ['ci-reconciler', []],
    ['ci-runner-release', []],
    // This is for the marks of a warned instance that turns out to be working.
    ['ci-instance-events', ['ec2:DeleteTags']],
    ['stock-job-events', []],
  ])('grant %s no action that it did not use, besides %j', async (role, expected) => {
    const used = stack.gate.allowed.filter((call) => call.role === role).map(({ action }) => action);
    const { Statement } = await stack.moto.rolePolicy(role, 'handler');
    // The ledger's grant is the same for every function, whichever of its calls that function makes.
    const granted = Statement.filter(({ Sid }) => Sid !== 'UseLedger').flatMap(({ Action }) => Action);
    expect(new Set(granted.filter((action) => !used.includes(action)))).toEqual(new Set([...BY_LAMBDA, ...expected]));
  });
});

describe('what was written', () => {
  // A count of 0 is not published, and few of the troubles that are watched have occurred here.
  it('has a source for every handler metric that an alarm or the dashboard names', () => {
    const [{ dashboard_body }] = stack.planned('aws_cloudwatch_dashboard');
    const watched = [
      ...stack.planned('aws_cloudwatch_metric_alarm').map((one) => [one.namespace, one.metric_name, one.dimensions]),
      ...JSON.parse(dashboard_body)
        .widgets.flatMap(({ properties }) => properties.metrics)
        .map(([namespace, name, key1, value1, key2, value2]) => [namespace, name, { [key1]: value1, [key2]: value2 }]),
    ].filter(([namespace]) => !namespace.startsWith('AWS/'));
    expect(watched).not.toEqual([]);

    const emitted = metricsIn(stack.log());
    const services = Object.values(stack.functions).map((one) => one.Environment.Variables.POWERTOOLS_SERVICE_NAME);
    const sources = readdirSync(join(REPOSITORY, 'src'), { recursive: true }).filter((file) => file.endsWith('.ts'));
    const code = sources.map((file) => readFileSync(join(REPOSITORY, 'src', file), 'utf8')).join('');
    const inCensus = Object.values(HANDLERS).flatMap(({ report: { census } }) =>
      (census?.categories ?? []).map((name) => `${census.metricPrefix}${name}`.replaceAll('-', '').toLowerCase()),
    );
    const isCountAtZero = ([, name, { service, Environment }]) => {
      const seriesOf = (value) => billedSeries({ values: { [name]: value }, dimensions: { Environment } }, 'ci');
      const gathered = seriesOf(1).map(({ dimensions }) => dimensions.service);
      const isKnown = inCensus.includes(name.toLowerCase()) || code.includes(`${name}:`);
      return isKnown && seriesOf(0).length === 0 && [...services, ...gathered].includes(service);
    };
    expect(watched.filter((metric) => !emitted.has(metricKey(...metric)) && !isCountAtZero(metric))).toEqual([]);
  });

  it("has a job's wait in seconds", () => {
    expect(stack.log()).toContain('{"Name":"JobWaitSeconds","Unit":"Seconds"}');
  });

  it('has no secret, in the state or the logs', () => {
    const written = readFileSync(stack.statePath, 'utf8') + stack.log();
    const secrets = [...stack.secrets, ...stack.github.tokens.keys(), 'jit-config-'];
    expect(secrets.filter((secret) => written.includes(secret))).toEqual([]);
  });
});
