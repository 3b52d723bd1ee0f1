// Two pools bake. One is removed under a running job, and the deployment is then emptied, on the applied module and its own
// roles.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  CreateTagsCommand,
  DescribeImagesCommand,
  DescribeInstancesCommand,
  DescribeSnapshotsCommand,
  RunInstancesCommand,
  StopInstancesCommand,
  TerminateInstancesCommand,
} from '@aws-sdk/client-ec2';
import { ListFunctionsCommand } from '@aws-sdk/client-lambda';
import { PutParameterCommand } from '@aws-sdk/client-ssm';
import { afterAll, beforeAll, expect, it, vi } from 'vitest';
import { dispatchOf, queueEventOf } from '../control-plane/deploy.js';
import { runnerctl } from '../cli/runnerctl.js';
import { startFakeGitHub } from '../support/fake-github.js';
import { startServer } from '../support/fake-server.js';
import { startIamGate } from './support/iam-gate.js';
import { createLambdaHost } from './support/lambda-host.js';
import { startOwnConfiguration } from './support/own-configuration.js';
import { REGION } from './support/tools.js';

const stops = [];
let own, github, gate, applying;
let leadMs = 0;
const clock = { now: () => Date.now() + leadMs };
/** The instances, each as `{ id, runner }`. */
let idle, working, ofOtherDeployment, ofRemainingPool;
let groupDeletions = 0;

async function stateOf({ id }) {
  const { Reservations } = await own.moto.ec2.send(new DescribeInstancesCommand({ InstanceIds: [id] }));
  return Reservations[0].Instances[0].State.Name;
}

/** moto deletes a security group that is in use. This refuses to, as EC2 does. */
async function startEc2() {
  const awsHeaders = (entries) =>
    Object.fromEntries([...entries].filter(([name]) => /^(authorization|content-type|x-amz)/.test(name)));
  const server = await startServer(async ({ url, headers }, body) => {
    if (body.includes('Action=DeleteSecurityGroup') && (await stateOf(working)) === 'running') {
      groupDeletions++;
      const error = '<Error><Code>DependencyViolation</Code><Message>has a dependent object</Message></Error>';
      return { status: 400, headers: {}, text: `<Response><Errors>${error}</Errors></Response>` };
    }
    const request = { method: 'POST', headers: awsHeaders(Object.entries(headers)), body };
    const answer = await fetch(own.moto.url + url, request);
    return { status: answer.status, headers: awsHeaders(answer.headers), text: await answer.text() };
  });
  stops.push(() => server.close());
  return server.url;
}

// `deployExample` says why these two are left out.
async function apply(...keys) {
  const noMappings = { resource: { aws_lambda_event_source_mapping: { builds: { count: 0 } } } };
  writeFileSync(join(own.workspace.root, 'terraform/modules/pool/override.tf.json'), JSON.stringify(noMappings));
  const runner_config = Object.fromEntries(
    keys.map((key) => [key, { os: 'amazon-linux-2023', organization_runners: true, bake: true }]),
  );
  await own.writeModules({ ci: { ghes_url: github.url, runner_config } });
  return own.tofu('apply', '-auto-approve', '-parallelism=30', '-exclude=module.ci.module.monitoring');
}

async function launch(environment, runner) {
  const tags = { Application: 'github-action-runner', environment, Type: 'Org', Owner: 'acme' };
  const Tags = Object.entries(tags).map(([key, Value]) => ({ Key: `ghr:${key}`, Value }));
  const request = { ImageId: 'ami-12c6146b', MinCount: 1, MaxCount: 1 };
  const { Instances } = await own.moto.ec2.send(
    new RunInstancesCommand({ ...request, TagSpecifications: [{ ResourceType: 'instance', Tags }] }),
  );
  const id = Instances[0].InstanceId;
  return { id, runner: github.addRunner('acme', { name: id, ...runner }) };
}

let hosts = 0;
async function invoke(name, event) {
  const { Functions } = await own.moto.lambda.send(new ListFunctionsCommand({}));
  const host = createLambdaHost({
    zipPath: join(own.workspace.root, 'dist/runners.zip'),
    directory: join(own.workspace.root, `task-${hosts++}`),
    functions: Object.fromEntries(Functions.map((one) => [one.FunctionName, one])),
    awsUrl: gate.url,
    clock,
  });
  return host.invoke(name, event);
}

async function sweepPastTheWindow(name) {
  await invoke(name);
  leadMs += 6 * 60_000;
  await invoke(name);
}

async function instancesWhere(Name, value) {
  const { Reservations } = await own.moto.ec2.send(
    new DescribeInstancesCommand({ Filters: [{ Name, Values: [value] }] }),
  );
  return Reservations.flatMap(({ Instances }) =>
    Instances.filter(({ State }) => State.Name !== 'terminated').map(({ InstanceId }) => InstanceId),
  );
}

async function bakedFor(environment) {
  const Filters = [{ Name: 'tag:ghr:bake_pool', Values: [environment] }];
  const { Images } = await own.moto.ec2.send(new DescribeImagesCommand({ Filters }));
  const { Snapshots } = await own.moto.ec2.send(new DescribeSnapshotsCommand({ Filters }));
  return {
    instances: await instancesWhere('tag:ghr:bake_pool', environment),
    images: Images.map(({ ImageId }) => ImageId),
    snapshots: Snapshots.map(({ SnapshotId }) => SnapshotId),
  };
}
const NOTHING = { instances: [], images: [], snapshots: [] };

const ctl = (...argv) => runnerctl([...argv, '--prefix', 'ci']);
const hasRole = () => own.moto.rolePolicy('ci-gpu-instances', 'token').then(Boolean, () => false);

beforeAll(async () => {
  own = await startOwnConfiguration((stop) => stops.push(stop));
  github = await startFakeGitHub({ clock });
  gate = await startIamGate(own.moto);
  stops.push(
    () => github.close(),
    () => gate.close(),
  );
  github.install('acme');
  github.addRepository('acme/api');
  for (const [name, Value] of Object.entries({ id: String(github.app.id), key: github.app.keyBase64 })) {
    await own.moto.ssm.send(new PutParameterCommand({ Name: `/app/${name}`, Value, Type: 'SecureString' }));
  }
  const provider = { provider: { aws: { endpoints: { ec2: await startEc2() } } } };
  await own.write('provider.tf.json', JSON.stringify(provider));
  vi.stubEnv('AWS_ENDPOINT_URL', own.moto.url);
  vi.stubEnv('AWS_REGION', REGION);

  await apply('linux', 'gpu');
  idle = await launch('ci-gpu');
  working = await launch('ci-gpu', { busy: true });
  ofOtherDeployment = await launch('ci-gpu-x64');
  ofRemainingPool = await launch('ci-linux');
});
afterAll(() => Promise.all(stops.map(async (stop) => stop())));

it('bakes an image once its instance is sealed and has stopped', async () => {
  const environment = 'ci-linux';
  await invoke('ci-gpu-bake');
  await invoke(`${environment}-bake`);
  const { instances } = await bakedFor(environment);
  expect((await ctl('status')).stdout).toContain(`has the bake instance ${instances[0]}`);
  await own.moto.ec2.send(
    new CreateTagsCommand({ Resources: instances, Tags: [{ Key: 'ghr:sealed', Value: 'true' }] }),
  );
  await own.moto.ec2.send(new StopInstancesCommand({ InstanceIds: instances }));
  await invoke(`${environment}-bake`);
  await invoke(`${environment}-bake`);

  const { images, snapshots } = await bakedFor(environment);
  expect([instances.length, images.length, snapshots.length]).toEqual([1, 1, 1]);
  expect((await ctl('status')).stdout).toMatch(new RegExp(`${images[0]}.* is on trial`));
  expect(gate.violations).toEqual([]);
});

it('launches from the image', async () => {
  const { images } = await bakedFor('ci-linux');
  // The pool's idle runner will do for one of them.
  const jobs = [1, 2].map(() => github.addJob('acme/api'));
  await invoke('ci-linux-scale-up', queueEventOf(...jobs.map(dispatchOf)));
  const launched = await instancesWhere('tag:ghr:created_by', 'scale-up-lambda');
  const { body } = gate.allowed.findLast(({ action }) => action === 'ec2:CreateFleet');
  expect([launched.length, gate.violations]).toEqual([1, []]);
  expect(body).toContain(`ImageId=${images[0]}`);
  await own.moto.ec2.send(new TerminateInstancesCommand({ InstanceIds: launched }));
  github.runners.pop();
  for (const job of jobs) job.status = 'completed';
});

it('reports what baking has cost', async () => {
  const { stdout } = await ctl('report', '--hourly-rate', '0.1');
  expect(stdout).toMatch(/Baking for linux, on top of the total: 1 instance .* 1 snapshot/);
});

it('removes the instance, the image and the snapshot of a paused pool', async () => {
  await ctl('pause', 'linux');
  leadMs = 4 * 60_000;
  for (let run = 0; run < 3; run++) await invoke('ci-linux-bake');
  leadMs = 0;
  await ctl('resume', 'linux');
  expect([await bakedFor('ci-linux'), gate.violations]).toEqual([NOTHING, []]);
  expect((await bakedFor('ci-gpu')).instances).toHaveLength(1);
});

it('removes the idle instance of a removed pool, while the apply waits for the job and keeps its role', async () => {
  applying = apply('linux');
  await Promise.race([applying, vi.waitUntil(() => groupDeletions >= 5, { timeout: 600_000, interval: 1000 })]);
  await vi.waitUntil(async () => (await ctl('status')).stdout.includes('gpu (removed)'), { timeout: 120_000 });

  await sweepPastTheWindow('ci-removed-pools');
  expect(await Promise.all([idle, working].map(stateOf))).toEqual(['terminated', 'running']);
  expect(await hasRole()).toBe(true);
  // Its instance holds the security group too, so it must go while the apply waits.
  expect(await bakedFor('ci-gpu')).toMatchObject({ instances: [], images: [] });
});

it('removes the other once its job has ended, and the apply then finishes', async () => {
  working.runner.busy = false;
  await sweepPastTheWindow('ci-removed-pools');
  await applying;

  expect(await hasRole()).toBe(false);
  expect(await bakedFor('ci-gpu')).toEqual(NOTHING);
  expect(github.runners).toEqual([ofOtherDeployment.runner, ofRemainingPool.runner]);
  expect(gate.violations).toEqual([]);
  expect((await ctl('explain', working.id)).stdout).toContain('was removed by scale-down');
});

it('empties the deployment', async () => {
  expect((await ctl('empty', '--wait-seconds', '0')).stdout).toContain('ci still has 1 instance');
  await sweepPastTheWindow('ci-linux-scale-down');

  vi.useFakeTimers({ toFake: ['Date'], now: clock.now() });
  const result = await ctl('empty').finally(() => vi.useRealTimers());
  expect(result).toMatchObject({ code: 0, stdout: expect.stringContaining('ci is empty') });
  expect(await Promise.all([ofRemainingPool, ofOtherDeployment].map(stateOf))).toEqual(['terminated', 'running']);
});
