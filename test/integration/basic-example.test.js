// The three pools of the basic example, from the apply to a runner that starts.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { GetParameterCommand } from '@aws-sdk/client-ssm';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { removeExamples } from './support/deployment.js';
import { allows } from './support/iam.js';
import { createInstance } from './support/instance.js';
import { VERSION } from './support/instance-services.js';
import { instancesOfPool, launchTemplateOf } from './support/own-configuration.js';
import { REPOSITORY_NAME, startStack } from './support/stack.js';
import { REGION, REPOSITORY } from './support/tools.js';

let stack;
const stops = [removeExamples];
beforeAll(async () => {
  stack = await startStack((stop) => stops.push(stop), 'basic');
});
afterAll(() => Promise.all(stops.map(async (stop) => stop())));

it('takes 40 lines at most', () => {
  const text = readFileSync(join(REPOSITORY, 'terraform/examples/basic/main.tf'), 'utf8');
  expect(text.trimEnd().split('\n').length).toBeLessThanOrEqual(40);
});

it.each([
  ['x64', '/dev/xvda', 40, 2],
  ['arm64', '/dev/sda1', 40, 1],
  ['windows', '/dev/sda1', 60, 1],
])(
  'gives %s IMDSv2 with tags, an encrypted disk, and a shutdown that terminates',
  async (key, DeviceName, VolumeSize, hops) => {
    expect(await launchTemplateOf(stack.moto, `ci-${key}`)).toMatchObject({
      InstanceInitiatedShutdownBehavior: 'terminate',
      MetadataOptions: { HttpTokens: 'required', InstanceMetadataTags: 'enabled', HttpPutResponseHopLimit: hops },
      BlockDeviceMappings: [{ DeviceName, Ebs: { Encrypted: true, DeleteOnTermination: true, VolumeSize } }],
    });
  },
);

it.each([
  ['x64', true],
  ['arm64', true],
  ['windows', false],
])("gives %s the agent's policy and tag: %s", async (key, hasAgent) => {
  const policy = await stack.moto.rolePolicy(`ci-${key}-instances`, 'agent').catch(() => undefined);
  expect(policy !== undefined).toBe(hasAgent);
  const { TagSpecifications } = await launchTemplateOf(stack.moto, `ci-${key}`);
  const { Tags } = TagSpecifications.find(({ ResourceType }) => ResourceType === 'instance');
  expect(Tags.find(({ Key }) => Key === 'ghr:agent')?.Value).toBe(hasAgent ? '0' : undefined);
});

// moto has only Amazon Linux's image parameters, so the other two pools cannot launch there.
it.each(['arm64', 'windows'])('routes a job to %s, whose scale-up may read its image', async (key) => {
  await stack.sendWebhook(stack.github.addJob(REPOSITORY_NAME, { labels: ['self-hosted', key] }));
  // The webhook writes the ledger while it sends, so either call can be the last.
  const sent = stack.gate.allowed.findLast(({ action }) => action === 'sqs:SendMessage');
  expect(sent.body).toContain(`ci-${key}-builds`);
  const name = stack.functions[`ci-${key}-scale-up`].Environment.Variables.AMI_ID_SSM_PARAMETER_NAME;
  const request = { action: 'ssm:GetParameters', resource: `arn:aws:ssm:${REGION}::parameter${name}` };
  expect(allows(await stack.moto.rolePolicy(`ci-${key}-scale-up`, 'handler'), request)).toBe(true);
});

it('launches an x64 instance, whose boot script starts the runner with the stored token', async () => {
  await stack.sendWebhook(stack.github.addJob(REPOSITORY_NAME, { labels: ['self-hosted', 'linux', 'x64'] }));
  expect(await stack.pollQueue('ci-x64-builds')).toMatchObject({ received: 1, kept: 0 });
  const [token] = Object.values(await stack.tokensUnder('/ci-x64/tokens'));

  const instance = await createInstance(await instancesOfPool(stack.moto, 'ci', 'x64'), { token });
  await instance.boot();
  expect(instance.linesOf('run.inputs')).toEqual([
    `ACTIONS_RUNNER_INPUT_JITCONFIG=jit-config-${stack.github.runners[0].id}`,
  ]);
});

it.each([
  ['x64', 'linux-x64'],
  ['arm64', 'linux-arm64'],
  ['windows', 'win-x64'],
])('stores a release that an instance of %s installs', async (key, platform) => {
  const instance = await createInstance(await instancesOfPool(stack.moto, 'ci', key));
  const { url, sha256 } = JSON.parse(instance.parameters.get(instance.releaseName)).archives[platform];
  const release = stack.releases.publish(VERSION);
  release.body = '';
  const asset = release.assets.find(({ name }) => name.includes(`${platform}-`));
  Object.assign(asset, { browser_download_url: url, digest: `sha256:${sha256}` });

  stack.clock.advanceSeconds(3600);
  await stack.invoke('ci-runner-release');
  const { Parameter } = await stack.moto.ssm.send(new GetParameterCommand({ Name: instance.releaseName }));
  instance.parameters.set(instance.releaseName, Parameter.Value);
  expect((await instance.boot()).calls).toEqual(expect.arrayContaining([`/download/${platform}`, 'run']));
});
