import { expect, it } from 'vitest';
import { handlerNamed, settingsOf } from '../../src/cli/deployment/deployment.js';
import { findDeployment } from '../../src/cli/deployment/find.js';
import { queuesOf, schedulesOf } from '../../src/cli/deployment/triggers.js';
import { Terminal } from '../../src/cli/terminal.js';
import { refusal } from '../support/fake-aws.js';
import { startDeployment } from './deployment.js';
import { applyIncumbent, applyOurModule } from './modules.js';

const silent = { write() {} };
const find = (options, shell = {}) => findDeployment(options, new Terminal(silent, silent, shell));
const environmentsOf = async (prefix) => (await find({ prefix })).pools.map(({ environment }) => environment);
const functionNames = (handlers) => handlers.map(({ source }) => source.deployed.name);

it('finds the pools, functions, queues, schedules and ledger of our module', async () => {
  const world = await startDeployment();
  applyOurModule(world, 'ci', { windows: {}, linux: { organizationRunners: false } });
  const deployment = await find({ prefix: 'ci' });
  const [linux] = deployment.pools;

  expect(deployment).toMatchObject({ name: 'ci', isWhole: true, ledgerTable: 'ci-ledger', caveats: [] });
  expect(deployment.pools.map(({ key }) => key)).toEqual(['linux', 'windows']);
  expect(functionNames(deployment.shared)).toEqual([
    'ci-runner-release',
    'ci-webhook',
    'ci-removed-pools',
    'ci-reconciler',
  ]);
  expect(functionNames(linux.handlers)).toEqual(['ci-linux-scale-up', 'ci-linux-scale-down', 'ci-linux-housekeeper']);
  expect(settingsOf(linux.handlers, 'scaleUpHandler')).toMatchObject({ scope: { type: 'Repo' } });
  expect(settingsOf(linux.handlers, 'adjustPool')).toBeUndefined();
  expect(world.account.callsTo('download')).toHaveLength(1);

  const session = await deployment.session();
  expect(await queuesOf(handlerNamed(linux.handlers, 'scaleUpHandler'), session)).toMatchObject([
    { url: linux.route.queueUrl, mapping: { enabled: true }, deadLetters: { name: 'ci-linux-builds-dlq' } },
  ]);
  expect(await schedulesOf(handlerNamed(linux.handlers, 'scaleDownHandler'), session)).toMatchObject([
    { expression: 'rate(1 minute)', enabled: true },
  ]);
});

it("finds the incumbent's root module, with the add-on and the settings in its zip", async () => {
  const world = await startDeployment();
  applyIncumbent(world, 'ci');
  world.account.addFunction('ci-job-events', 'jobEventHandler', { ENVIRONMENT: 'ci', LEDGER_TABLE: 'ci-ledger' });
  const deployment = await find({ prefix: 'ci' });
  const [{ handlers }] = deployment.pools;

  expect(deployment).toMatchObject({
    pools: [{ key: 'ci', environment: 'ci' }],
    ledgerTable: 'ci-ledger',
    incumbentWebhook: { name: 'ci-webhook' },
  });
  expect(functionNames(deployment.shared)).toEqual(['ci-job-events']);
  expect(functionNames(handlers)).toEqual(['ci-scale-up', 'ci-scale-down', 'ci-pool']);
  expect(settingsOf(handlers, 'scaleDownHandler').windowMs).toBe(600_000);
  expect(await schedulesOf(handlerNamed(handlers, 'adjustPool'), await deployment.session())).toMatchObject([
    { service: 'scheduler', input: '{"poolSize":2}' },
  ]);
});

const MODULES = {
  ours: (world, prefix, keys) => applyOurModule(world, prefix, Object.fromEntries(keys.map((key) => [key, {}]))),
  'multi-runner': applyIncumbent,
  root: (world, prefix) => applyIncumbent(world, prefix),
};
const pairs = Object.keys(MODULES).flatMap((first) => Object.keys(MODULES).map((second) => [first, second]));

it.each(pairs)('keeps ci (%s) apart from ci-prod (%s)', async (first, second) => {
  const world = await startDeployment();
  MODULES[first](world, 'ci', ['linux', 'prod-arm']);
  MODULES[second](world, 'ci-prod', ['linux']);
  expect(await environmentsOf('ci')).toEqual(first === 'root' ? ['ci'] : ['ci-linux', 'ci-prod-arm']);
  expect(await environmentsOf('ci-prod')).toEqual(second === 'root' ? ['ci-prod'] : ['ci-prod-linux']);
});

it('falls back on names, and says so, when the routing table cannot be read', async () => {
  const world = await startDeployment();
  applyOurModule(world, 'ci');
  applyOurModule(world, 'ci-prod');
  applyIncumbent(world, 'ci-old');
  world.aws.fault('GetParameters', refusal('AccessDeniedException'));
  expect(await find({ prefix: 'ci' })).toMatchObject({
    pools: [{ key: 'linux', environment: 'ci-linux' }],
    caveats: [{ problem: expect.stringContaining('its pools were found by name') }],
  });
});

it.each([
  ['c', 'there is no deployment c in eu-west-1', 'Deployments there: ci, old.'],
  ['', 'there is no deployment', 'Deployments there: ci, old.'],
  ['ci-linux', 'ci-linux is a pool', 'Pass --prefix ci.'],
  ['old-arm', 'old-arm is a pool', 'Pass --prefix old.'],
])('refuses the prefix "%s"', async (prefix, message, advice) => {
  const world = await startDeployment();
  applyOurModule(world, 'ci');
  applyIncumbent(world, 'old', ['arm']);
  await expect(find({ prefix })).rejects.toMatchObject({ message: expect.stringContaining(message), advice: [advice] });
});

it('says which function it could not read', async () => {
  const world = await startDeployment();
  applyOurModule(world, 'ci');
  world.account.functionNamed('ci-linux-scale-down').environmentError = 'KMS refused';
  const { caveats } = await find({ prefix: 'ci' });
  expect(caveats).toMatchObject([{ problem: expect.stringContaining('environment of ci-linux-scale-down') }]);
});

it('takes the live function, not a dry run beside it', async () => {
  const world = await startDeployment();
  world.account.addFunction('trial', 'scaleDownHandler', { ...world.settings, DRY_RUN: 'true' });
  applyIncumbent(world, 'ci');
  const { pools } = await find({ prefix: 'ci' });
  expect(handlerNamed(pools[0].handlers, 'scaleDownHandler').source.deployed.name).toBe('ci-scale-down');
});

it('makes a deployment of one pool from local settings, without a call', async () => {
  const { settings, aws, account } = await startDeployment();
  const deployment = await find({}, { ...settings, LEDGER_TABLE: 'mine' });
  expect(deployment).toMatchObject({ isWhole: false, ledgerTable: 'mine', pools: [{ environment: 'ci' }], shared: [] });
  expect([...aws.calls, ...account.calls]).toEqual([]);
});
