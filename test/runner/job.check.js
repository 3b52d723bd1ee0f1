// One job, all the way: from its signed webhook, through the built zip and the boot script, to GitHub's real runner.
import { TerminateInstancesCommand } from '@aws-sdk/client-ec2';
import { afterAll, beforeAll, expect, onTestFailed, test } from 'vitest';
import { until } from '../agent/host.js';
import { createInstance } from '../integration/support/instance.js';
import { deploy, POOL } from './support/deployment.js';

let deployment;
const stops = [];
beforeAll(async () => {
  deployment = await deploy((stop) => stops.push(stop));
});
afterAll(() => Promise.all(stops.map(async (stop) => stop())));

test('a webhook becomes a job that the real runner completes, and explain tells its story', async () => {
  const { gateway, moto } = deployment;
  const queued = await deployment.queueJob();
  const id = queued.runner.name;
  const tokens = () => deployment.tokensUnder(`/${POOL}/tokens`);
  const { [id]: token } = await tokens();

  gateway.instanceId = id;
  const instance = await createInstance(deployment.pool, {
    // The runner's own scripts ask who the user is.
    standIns: { id: '[[ $1 != -u ]] || { echo 1000; exit; }' },
    env: {
      AWS_ENDPOINT_URL: gateway.url,
      AWS_EC2_METADATA_SERVICE_ENDPOINT: gateway.url,
      DOTNET_EnableDiagnostics: '0',
      DOTNET_SYSTEM_GLOBALIZATION_INVARIANT: '1',
    },
  });
  let ended;
  const boot = instance.boot().then((result) => (ended = result));
  onTestFailed(() => console.error(ended?.output ?? gateway.logOf('boot.log')));
  async function whileOn(condition) {
    await until(() => condition() || ended);
    if (!condition()) throw new Error(`The boot ended before ${condition}`);
  }

  const run = await deployment.runJob(queued, 'echo "$GITHUB_REPOSITORY on $RUNNER_NAME"; env', whileOn);
  expect(run.conclusion).toBe('succeeded');
  expect(run.output).toContain(`acme/api on ${id}\n`);
  expect(await tokens()).toEqual({});

  expect((await boot).calls.at(-1)).toBe('shutdown -h now');
  expect(gateway.calls.filter(({ isAllowed }) => !isAllowed)).toEqual([]);
  expect(gateway.logOf('boot.log')).toMatch(/Listening for Jobs.*completed with result: Succeeded.*status 0/s);
  for (const text of [run.output, gateway.logOf(), deployment.log()]) expect(text).not.toContain(token);

  await moto.ec2.send(new TerminateInstancesCommand({ InstanceIds: [id] }));
  const { code, stdout } = await deployment.explain(queued.job);
  expect(stdout).toContain(`succeeded on ${id}`);
  expect(stdout).toMatch(new RegExp(`queued.*routed +to ubuntu.*launched.*${id}.*started.*${id}.*ended +success`, 's'));
  expect(code).toBe(0);
});
