import { expect, it } from 'vitest';
import { allowDryRuns } from './deployment.js';
import { startOnCall } from './on-call.js';
import { clickThrough, startSetup, startWithoutApp } from './setup-run.js';

const scaleSet = { name: 'ci-linux', owner: 'acme' };

async function startWithSet() {
  const world = await startOnCall({ linux: { scaleSet } });
  const json = async (...argv) => JSON.parse((await world.ctl(...argv, '--json')).stdout);
  const job = world.addJob({ labels: ['ci-linux'] });
  allowDryRuns(world.aws);
  return {
    ...world,
    service: world.github.scaleSets,
    listen: () => world.invoke('scale-sets', {}, 1500),
    explain: () => json('explain', `acme/api#${job.id}`),
    status: async () => (await json('status')).pools.find(({ pool }) => pool === 'linux'),
    findings: async () => (await json('doctor', '--no-iam')).findings.filter(({ check }) => check === 'scale-set'),
  };
}

it('status and explain follow a set from its first run to its maximum', async () => {
  const { service, listen, scaleUp, explain, status } = await startWithSet();
  expect(await explain()).toMatchObject({ pool: 'linux', reason: 'not-listening' });
  await listen();
  expect(await explain()).toMatchObject({ reason: 'not-assigned' });

  service.statistics.totalAssignedJobs = 2;
  await listen();
  expect(await status()).toMatchObject({ queuedJobs: 2, scaleSet: { ...scaleSet, problem: null } });
  expect(await scaleUp()).toEqual(['set-short', 'at-maximum']);
  expect(service.runners).toHaveLength(1);
  expect(await explain()).toMatchObject({ reason: 'at-maximum', meaning: expect.stringContaining('ci-linux of acme') });
});

it('doctor tells of a missing group, a missing set, another listener, and a warm pool that is outside the set', async () => {
  const { fn, service, listen, findings } = await startWithSet();
  const messages = async () => (await findings()).map(({ level, message }) => `${level}: ${message}`);
  fn('scale-sets').variables.RUNNER_GROUP_NAME = 'Gone';
  expect(await messages()).toEqual([
    'fail: the scale set ci-linux of acme: acme has no runner group "Gone"',
    'fail: the warm pool of linux registers its runners outside the set',
  ]);
  fn('scale-sets').variables.RUNNER_GROUP_NAME = 'Builders';
  expect((await messages())[0]).toMatch(/^warn: .* does not exist yet/);
  await listen();
  expect((await messages())[0]).toMatch(/^ok: .* has 0 jobs waiting/);
  service.session = { id: '99' };
  await listen();
  expect((await messages())[0]).toMatch(/^warn: .* another listener has the session/);
});

it('setup makes an App without a webhook if the pools are all sets', async () => {
  const { github, stored } = await startWithoutApp({ linux: { scaleSet } });
  const { code } = await clickThrough(startSetup());
  const { manifest, keyBase64 } = github.apps.at(-1);
  expect(Object.keys(manifest).filter((key) => /hook|events/.test(key))).toEqual([]);
  expect([code, stored('key'), stored('webhook-secret')]).toEqual([0, keyBase64, undefined]);
});
