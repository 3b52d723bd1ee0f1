// `createControlPlane` as a user tests it: on aws-sdk-client-mock and a stub of Octokit, with no App.
import {
  CreateFleetCommand,
  DescribeInstancesCommand,
  EC2Client,
  TerminateInstancesCommand,
} from '@aws-sdk/client-ec2';
import { GetParametersCommand, PutParameterCommand, SSMClient } from '@aws-sdk/client-ssm';
import { Octokit } from '@octokit/rest';
import { mockClient } from 'aws-sdk-client-mock';
import { expect, it, vi } from 'vitest';
import { createControlPlane, SettingsError } from '../../src/index.js';
import { SILENT_LOGGER } from '../../src/runtime/runtime.js';
import { dispatchOf, queueEventOf } from '../control-plane/deploy.js';

const ID = 'i-0123456789abcdef0';
const RUNNER = { id: 7, name: ID, status: 'online', busy: false };
const CONTEXT = { getRemainingTimeInMillis: () => 60_000 };
const SINGLE_READING = { SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '0', SCALE_DOWN_JOB_CHECK: 'false' };
const LAUNCH_SETTINGS = {
  LAUNCH_TEMPLATE_NAME: 'runner',
  SUBNET_IDS: 'subnet-1',
  INSTANCE_TYPES: 'm7g.large',
  SSM_TOKEN_PATH: '/tokens',
  RUNNER_LABELS: 'self-hosted',
  ENABLE_EPHEMERAL_RUNNERS: 'true',
  ENABLE_JIT_CONFIG: 'true',
};

const planeOn = (clients, settings) =>
  createControlPlane({ settings: { ENVIRONMENT: 'ci', ...settings }, logger: SILENT_LOGGER, ...clients });

/** A mocked EC2 with one instance, which is an hour old. */
function mockedEc2(extraTags) {
  const tags = {
    'ghr:Application': 'github-action-runner',
    'ghr:environment': 'ci',
    'ghr:Type': 'Org',
    'ghr:Owner': 'acme',
    ...extraTags,
  };
  const Tags = Object.entries(tags).map(([Key, Value]) => ({ Key, Value }));
  const Instances = [{ InstanceId: ID, LaunchTime: new Date(Date.now() - 3_600_000), Tags }];
  const ec2 = new EC2Client();
  const mock = mockClient(ec2);
  mock.on(DescribeInstancesCommand).resolves({ Reservations: [{ Instances }] });
  return {
    ec2,
    terminated: () => mock.commandCalls(TerminateInstancesCommand).flatMap(({ args }) => args[0].input.InstanceIds),
  };
}

const runnerActions = () => ({
  listSelfHostedRunnersForOrg: vi.fn().mockResolvedValue({ data: { runners: [RUNNER] } }),
  getSelfHostedRunnerForOrg: vi.fn().mockResolvedValue({ data: RUNNER }),
  deleteSelfHostedRunnerFromOrg: vi.fn(),
});

it.each([
  ['no App', {}],
  ['an App, which is not read', { PARAMETER_GITHUB_APP_ID_NAME: '/id', PARAMETER_GITHUB_APP_KEY_BASE64_NAME: '/key' }],
])('scales down with only EC2 and a stub, when the settings name %s', async (_, settings) => {
  const { ec2, terminated } = mockedEc2();
  const actions = runnerActions();
  await planeOn({ ec2, octokit: { actions } }, { ...SINGLE_READING, ...settings }).scaleDownHandler({}, CONTEXT);
  expect(actions.deleteSelfHostedRunnerFromOrg.mock.calls).toEqual([[{ org: 'acme', runner_id: 7 }]]);
  expect(terminated()).toEqual([ID]);
});

it('keeps the instance when the stub refuses to delete its runner', async () => {
  const { ec2, terminated } = mockedEc2();
  const actions = runnerActions();
  actions.deleteSelfHostedRunnerFromOrg.mockRejectedValue(Object.assign(new Error('busy'), { status: 422 }));
  const onDecision = vi.fn();
  await planeOn({ ec2, octokit: { actions }, onDecision }, SINGLE_READING).scaleDownHandler({}, CONTEXT);
  expect(onDecision.mock.calls).toMatchObject([[{ instanceId: ID, reason: 'busy-on-deregister' }]]);
  expect(terminated()).toEqual([]);
});

it('completes a window once the stub answers the job check, and names the method until then', async () => {
  const { ec2, terminated } = mockedEc2({ 'ghr:idle_detected_at': new Date(Date.now() - 600_000).toISOString() });
  const rest = { actions: runnerActions() };
  const plane = planeOn({ ec2, octokit: { rest } });
  await expect(plane.scaleDownHandler({}, CONTEXT)).rejects.toThrow('rest.apps.listReposAccessibleToInstallation');
  expect(terminated()).toEqual([]);

  rest.apps = { listReposAccessibleToInstallation: () => ({ data: { repositories: [{ full_name: 'acme/api' }] } }) };
  rest.actions.listWorkflowRunsForRepo = () => ({ data: { workflow_runs: [] } });
  await plane.scaleDownHandler({}, CONTEXT);
  expect(terminated()).toEqual([ID]);
});

it('scales up with only CreateFleet mocked', async () => {
  const [ec2, ssm] = [new EC2Client(), new SSMClient()];
  mockClient(ec2)
    .on(CreateFleetCommand)
    .resolves({ Instances: [{ InstanceIds: [ID] }] });
  const ssmMock = mockClient(ssm);
  const actions = {
    listSelfHostedRunnersForOrg: () => ({ data: { runners: [] } }),
    getJobForWorkflowRun: () => ({ data: { id: 1, run_id: 2, status: 'queued' } }),
    generateRunnerJitconfigForOrg: () => ({ data: { runner: { id: 7 }, encoded_jit_config: 'config' } }),
  };
  const plane = planeOn({ ec2, ssm, octokit: { rest: { actions } } }, LAUNCH_SETTINGS);

  expect(await plane.scaleUpHandler(queueEventOf(dispatchOf({ id: 1 })), CONTEXT)).toEqual({ batchItemFailures: [] });
  expect(ssmMock.commandCalls(PutParameterCommand, { Name: `/tokens/${ID}`, Value: 'config' })).toHaveLength(1);
  expect(ssmMock.commandCalls(GetParametersCommand)).toEqual([]);
});

it('reads an EC2 with no mocks as an empty fleet', async () => {
  const ec2 = new EC2Client();
  mockClient(ec2);
  expect(await planeOn({ ec2, octokit: {} }).scaleDownHandler({}, CONTEXT)).toMatchObject({ evaluated: 0 });
});

it.each([
  ['ec2', 'scaleDownHandler', { octokit: {} }],
  ['octokit', 'scaleDownHandler', { ec2: new EC2Client() }],
  ['ssm', 'ssmHousekeeper', {}],
])('names the %s client when %s needs it and it was not passed', async (client, handler, clients) => {
  const plane = planeOn(clients, { SSM_CLEANUP_CONFIG: '{"tokenPath":"/tokens"}' });
  await expect(plane[handler]({}, CONTEXT)).rejects.toThrow(`Pass \`${client}\``);
});

it('still asks for the App when the Octokit has no credentials', async () => {
  const error = await planeOn({ ...mockedEc2(), octokit: new Octokit() })
    .scaleDownHandler({}, CONTEXT)
    .catch((thrown) => thrown);
  expect(error).toBeInstanceOf(SettingsError);
  expect(error.problems[0].variable).toBe('PARAMETER_GITHUB_APP_ID_NAME');
});
