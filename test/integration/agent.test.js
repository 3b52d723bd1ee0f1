import { afterAll, beforeAll, expect, it } from 'vitest';
import { createFakeInstance } from '../agent/fake-instance.js';
import { allows } from './support/iam.js';
import { createWorkspace } from './support/workspace.js';

const MODULE = 'terraform/modules/agent';

let workspace;
beforeAll(async () => {
  workspace = createWorkspace();
  await workspace.init(MODULE);
});
afterAll(() => workspace?.remove());

async function output(name, runnerDirectory = '/opt/actions-runner') {
  await workspace.tofu(MODULE, 'apply', '-auto-approve', `-var=runner_directory=${runnerDirectory}`);
  return workspace.tofu(MODULE, 'output', '-raw', name);
}

/** Runs the script as the incumbent does: in the middle of user data that ends at the first error. */
async function runUserData(instance) {
  instance.delete('agent');
  instance.write('user-data', `${await output('install_script', instance.runner)}\necho the boot goes on`);
  const env = { ...instance.env, RUNNER_AGENT_HOME: instance.home };
  const shell = instance.start('bash', ['-eu', `${instance.root}/user-data`], { env });
  await shell.closed;
  return shell.output;
}

it('installs an agent that works', async () => {
  const instance = createFakeInstance();
  expect(await runUserData(instance)).toBe('the boot goes on\n');
  expect(await instance.start(process.execPath, ['--check', `${instance.home}/rehearse.mjs`]).closed).toEqual([
    0,
    null,
  ]);
  await instance.boot();
  instance.mark('MessageReceived_RunnerJobRequest');
  expect(await instance.ask()).toBe('a job is arriving');
  instance.mark('SentJobToWorker_0');
  expect(await instance.ask()).toBe('retired');
});

it('lets the boot go on if the agent cannot be installed', async () => {
  const instance = createFakeInstance();
  instance.delete('actions runner/bin');
  expect(await runUserData(instance)).toMatch(/(?=.*The runner agent was not installed)(?=.*the boot goes on)/s);
});

it('refuses a directory that would break out of its quotes', async () => {
  await expect(output('install_script', "/opt/it's")).rejects.toThrow('runner_directory must be an absolute path');
});

it('lets an instance write only the keys of the agent, and only on itself', async () => {
  const policy = await output('policy_json');
  const may = (action, target, keys) =>
    allows(JSON.parse(policy.replaceAll('${ec2:InstanceID}', target)), {
      action,
      resource: `arn:aws:ec2:eu-west-1:111122223333:instance/${target}`,
      context: { 'aws:userid': 'AROAEXAMPLE:i-own', 'aws:TagKeys': keys },
    });
  expect(may('ec2:CreateTags', 'i-own', ['ghr:agent'])).toBe(true);
  expect(may('ec2:CreateTags', 'i-own', ['ghr:retire_refused'])).toBe(true);
  expect(may('ec2:DescribeInstanceAttribute', 'i-own')).toBe(true);
  expect(may('ec2:CreateTags', 'i-other', ['ghr:agent'])).toBe(false);
  expect(may('ec2:CreateTags', 'i-own', ['ghr:agent', 'ghr:retire'])).toBe(false);
  expect(may('ec2:DeleteTags', 'i-own', ['ghr:agent'])).toBe(false);
  expect(may('ec2:DescribeInstanceAttribute', 'i-other')).toBe(false);
});
