import { expect, it } from 'vitest';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../src/runtime/clock.js';
import { refusal } from '../support/fake-aws.js';
import { deploy } from './deploy.js';

const TABLE = '/ci/pools';

/** The deployment `ci`. Each of `tables` is the keys of its pools, and how many hours ago they were applied. */
async function deployed(
  tables = [
    [['linux', 'gpu'], 48],
    [['linux'], 0.5],
  ],
  settings = {},
) {
  const world = await deploy({
    PARAMETER_RUNNER_POOLS_NAME: TABLE,
    SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '300',
    ...settings,
  });
  const { aws, clock } = world;
  const hoursAgo = (hours) => clock.now() - hours * HOUR_MS;
  for (const [keys, hours] of tables) {
    const table = Array.isArray(keys) ? JSON.stringify(keys.map((key) => ({ key, environment: `ci-${key}` }))) : keys;
    aws.addParameter(TABLE, table, hoursAgo(hours));
  }
  const run = () => world.invoke('removedPoolsHandler');
  return {
    ...world,
    hoursAgo,
    run,
    add: (environment, { hours = 1, tags, ...fields } = {}) => {
      const added = world.addIdle('acme', { 'ghr:environment': environment, ...tags });
      Object.assign(added.instance, { launchedAt: hoursAgo(hours), ...fields });
      return added;
    },
    runPastTheWindow: async () => {
      await run();
      await clock.sleep(5 * MINUTE_MS);
      return run();
    },
  };
}

it('removes an idle instance after the window, and deregisters its runner', async () => {
  const { add, run, clock, github, lines } = await deployed();
  const { instance } = add('ci-gpu', { tags: { 'ghr:kept_until': new Date(clock.now() + HOUR_MS).toISOString() } });

  expect(await run()).toMatchObject({ evaluated: 1, 'idle-deferred': 1 });
  expect(instance.state).toBe('running');
  await clock.sleep(5 * MINUTE_MS);
  expect(await run()).toMatchObject({ evaluated: 1, terminated: 1 });

  expect(instance.state).toBe('terminated');
  expect(github.runners).toEqual([]);
  expect(lines).toContainEqual(
    expect.objectContaining({ instanceId: instance.id, reason: 'drained', poolEnvironment: 'ci-gpu' }),
  );
});

it('keeps an instance with a job, even if its runner reads as idle, and asks one that has an agent', async () => {
  const { add, runPastTheWindow, github, aws } = await deployed();
  add('ci-gpu').runner.busy = true;
  github.addJob('acme/api', { status: 'in_progress', runner_name: add('ci-gpu').instance.id });
  const withAgent = add('ci-gpu', { tags: { 'ghr:agent': '1' } }).instance;

  expect(await runPastTheWindow()).toMatchObject({ evaluated: 3, busy: 2 });
  expect(withAgent.tags).toHaveProperty('ghr:retire');
  expect(aws.callsTo('TerminateInstances')).toEqual([]);
});

it.each([
  ['of a pool that is still there', 'ci-linux', {}],
  ['of a deployment whose prefix starts the same', 'ci-gpu-x64', {}],
  ['of whoever has had the environment since the pool went', 'ci-gpu', { hours: 0.49 }],
  ['of whoever had the environment before the pool came', 'ci-gpu', { hours: 49 }],
  ['that is not a runner’s', 'ci-gpu', { tags: { 'ghr:Application': 'other' } }],
])('writes nothing to an instance %s', async (_, environment, fields) => {
  const { add, runPastTheWindow } = await deployed();
  const own = add('ci-gpu').instance;
  const other = add(environment, fields).instance;
  const before = structuredClone(other);

  expect(await runPastTheWindow()).toMatchObject({ evaluated: 1, terminated: 1 });
  expect(own.state).toBe('terminated');
  expect(other).toEqual(before);
});

const unrelatedChanges = Array.from({ length: 60 }, () => [['linux'], 0.2]);

it.each([
  [
    'was renamed',
    [
      [['gpu'], 48],
      [['cuda'], 0.5],
    ],
    1,
  ],
  ['went many changes ago', [[['linux', 'gpu'], 48], [['linux'], 0.5], ...unrelatedChanges], 1],
  ['came back', [[['gpu'], 48], [['linux'], 0.5], ...unrelatedChanges, [['gpu'], 0.1]], 0],
  [
    'was away when the instance was launched',
    [
      [['gpu'], 48],
      [['linux'], 2],
      [['gpu'], 0.6],
      [['linux'], 0.5],
    ],
    0,
  ],
  [
    'is missing only from a damaged table',
    [
      [['gpu'], 48],
      ['[{"key":', 0.5],
    ],
    0,
  ],
  [
    'is missing only from an empty table',
    [
      [['gpu'], 48],
      [[], 0.5],
    ],
    0,
  ],
])('when the pool %s', async (_, tables, terminated) => {
  const { add, runPastTheWindow } = await deployed(tables);
  add('ci-gpu');
  expect(await runPastTheWindow()).toMatchObject({ evaluated: terminated, terminated });
});

it('deletes the pool’s uncollected tokens when they are a day old, and nobody else’s', async () => {
  const { aws, hoursAgo, run } = await deployed([
    [['linux', 'gpu'], 48],
    [['linux'], 30],
  ]);
  const tokens = { '/ci-gpu/tokens/own': 31, '/ci-gpu/tokens/later': 29, '/ci-linux/tokens/other': 31 };
  for (const [name, hours] of Object.entries(tokens)) aws.addParameter(name, 'token', hoursAgo(hours));
  await run();
  expect(aws.callsTo('DeleteParameter').map(({ input }) => input.Name)).toEqual(['/ci-gpu/tokens/own']);
});

it('costs two calls, and none to GitHub, once the pools are long gone', async () => {
  const { aws, github, clock, run } = await deployed([
    [['linux', 'gpu', 'arm'], 48],
    [['linux'], 1],
  ]);
  await clock.sleep(7 * DAY_MS);
  await run();
  expect(aws.calls.map(({ action }) => action)).toEqual(['GetParameterHistory', 'DescribeInstances']);
  expect(github.calls).toEqual([]);
});

it('changes nothing in a dry run', async () => {
  const { add, aws, hoursAgo, run } = await deployed(undefined, { DRY_RUN: 'true' });
  add('ci-gpu');
  aws.addParameter('/ci-gpu/tokens/own', 'token', hoursAgo(30));
  expect(await run()).toMatchObject({ evaluated: 1 });
  expect(aws.calls.filter(({ action }) => !/^(Get|Describe)/.test(action))).toEqual([]);
});

it('fails, after its census, if the table’s history cannot be read', async () => {
  const { aws, run, censuses } = await deployed();
  aws.fault('GetParameterHistory', refusal('AccessDeniedException'));
  await expect(run()).rejects.toThrow('could not look for removed pools: GetParameterHistory');
  expect(censuses()).toHaveLength(1);
});
