import { describe, expect, test } from 'vitest';
import { Failure } from '../../src/runtime/failure.js';
import { keptIds, MINUTE, reasonsOf, SimulatedFleet, TAG } from '../support/simulated-fleet.js';

const JIT = { ENABLE_EPHEMERAL_RUNNERS: 'true', ENABLE_JOB_QUEUED_CHECK: 'false', RUNNERS_MAXIMUM_COUNT: '-1' };
const batchOf = (fleet, count, spec) => Array.from({ length: count }, () => fleet.record(fleet.addJob(spec)));
const inventory = ({ world }) => [world.ec2.running.size, world.github.runners.size, world.parameters.size];

/** Replaces one port method with `wrapper(realMethod, ...arguments)`. */
function wrap(fleet, port, method, wrapper) {
  fleet.patch = (ports) => {
    const real = ports[port][method];
    ports[port][method] = (...args) => wrapper(real, ...args);
  };
}

test.each([
  [
    { ENABLE_ORGANIZATION_RUNNERS: 'false' },
    [],
    '--url https://github.com/acme/api --token token --labels self-hosted,linux,x64',
  ],
  [
    {
      GHES_URL: 'https://git.example.com/',
      DISABLE_RUNNER_AUTOUPDATE: 'true',
      ENABLE_EPHEMERAL_RUNNERS: 'true',
      ENABLE_JIT_CONFIG: 'false',
    },
    [],
    '--url https://git.example.com/acme --token token --labels self-hosted,linux,x64 --disableupdate --runnergroup Default --ephemeral',
  ],
  [
    { ENABLE_JIT_CONFIG: 'true', RUNNER_LABELS: 'windows', RUNNER_GROUP_NAME: "Ops' pool" },
    ['ghr-a:b;c'],
    "--url https://github.com/acme --token token --labels 'windows,ghr-a:b;c' --runnergroup 'Ops'' pool'",
  ],
  [
    { RUNNER_GROUP_NAME: 'R&D' },
    ['ghr-a:b;c'],
    '--url https://github.com/acme --token token --labels self-hosted,linux,x64,ghr-a:b;c --runnergroup R&D',
  ],
  [
    { RUNNER_LABELS: 'c++,size=größer', RUNNER_GROUP_NAME: 'ci+cd' },
    [],
    '--url https://github.com/acme --token token --labels c++,size=größer --runnergroup ci+cd',
  ],
])('token registration with %j and %j', async (settings, labels, expected) => {
  const fleet = new SimulatedFleet(settings);
  await fleet.scaleUp(batchOf(fleet, 1, { labels }));
  expect([...fleet.world.parameters.values()].map(({ value }) => value)).toEqual([expected]);
});

test.each([
  ['has been renamed', async () => ({ total: 1, items: [{ id: 1, name: 'All teams', isDefault: true }] })],
  ['cannot be read', () => Promise.reject(new Failure('rate-limited', '403'))],
])('a runner that registers itself names no group if the default one %s', async (_, listGroups) => {
  const fleet = new SimulatedFleet();
  wrap(fleet, 'runners', 'listGroups', listGroups);
  await fleet.scaleUp(batchOf(fleet, 1));
  expect([...fleet.world.parameters.values()].map(({ value }) => value)).toEqual([
    '--url https://github.com/acme --token token --labels self-hosted,linux,x64',
  ]);
});

test('the token carries the configured tags and the instance id, and the dispatch tag comes after it', async () => {
  const fleet = new SimulatedFleet({
    ...JIT,
    SSM_PARAMETER_STORE_TAGS: '[{"Key":"team","Value":"ci"},{"Key":"InstanceId","Value":"x"}]',
  });
  let seen;
  wrap(fleet, 'parameters', 'createSecret', (real, name, value, tags, deadline) => {
    seen = { name, tags, dispatch: fleet.machines()[0].tags[TAG.dispatch] };
    return real(name, value, tags, deadline);
  });
  await fleet.scaleUp(batchOf(fleet, 1));
  const [{ id }] = fleet.machines();
  expect(seen).toEqual({ name: `/simulated/tokens/${id}`, tags: { team: 'ci', InstanceId: id }, dispatch: undefined });
});

test('long label lists are cut into at most five tags of 256 characters', async () => {
  const fleet = new SimulatedFleet(JIT);
  await fleet.scaleUp(
    batchOf(fleet, 1, { labels: Array.from({ length: 20 }, (_, index) => `ghr-${index}-`.padEnd(100, 'x')) }),
  );
  const pieces = Object.entries(fleet.machines()[0].tags).filter(([key]) => key.startsWith(TAG.runnerLabels));
  expect(pieces.map(([key, value]) => `${key}=${value.length}`)).toEqual(
    ['', ':2', ':3', ':4', ':5'].map((end) => `ghr:runner_labels${end}=256`),
  );
});

test('jobs share a fleet request only with the same owner and dynamic labels', async () => {
  const fleet = new SimulatedFleet(JIT);
  const specs = [{}, {}, { repository: 'globex/site' }, { labels: ['ghr-a', 'ghr-b'] }, { labels: ['ghr-b', 'ghr-a'] }];
  await fleet.scaleUp(specs.flatMap((spec) => batchOf(fleet, 1, spec)));
  expect([fleet.count('CreateFleet'), fleet.machines().length]).toEqual([3, 5]);
});

test('each organisation has its own id for the runner group', async () => {
  const fleet = new SimulatedFleet({ ...JIT, RUNNER_GROUP_NAME: 'ci' });
  const groups = {};
  fleet.patch = ({ runners }) => {
    const registerJit = runners.registerJit.bind(runners);
    runners.listGroups = async ({ name }) => ({ total: 1, items: [{ id: name.length, name: 'CI' }] });
    runners.registerJit = (owner, request, deadline) => (
      (groups[owner.name] = request.groupId),
      registerJit(owner, request, deadline)
    );
  };
  for (const repository of ['acme/api', 'globex/site']) await fleet.scaleUp(batchOf(fleet, 1, { repository }));
  expect(groups).toEqual({ acme: 4, globex: 6 });
});

describe('a shortfall', () => {
  function withSpotShortfall(code, settings) {
    const fleet = new SimulatedFleet({ ...JIT, ...settings });
    const requests = [];
    wrap(fleet, 'instances', 'launch', async (real, request, deadline) => {
      requests.push(`${request.count} ${request.capacityType}`);
      if (request.capacityType !== 'spot') return real(request, deadline);
      return { ...(await real({ ...request, count: 1 }, deadline)), errors: [{ code, message: '' }] };
    });
    return { fleet, requests };
  }

  test('with a listed code is made up on demand', async () => {
    const { fleet, requests } = withSpotShortfall('UnfulfillableCapacity', {
      ENABLE_ON_DEMAND_FAILOVER_FOR_ERRORS: '["UnfulfillableCapacity"]',
    });
    expect(keptIds(await fleet.scaleUp(batchOf(fleet, 3)))).toEqual([]);
    expect(requests).toEqual(['3 spot', '2 on-demand']);
  });

  test.each([
    ['InsufficientInstanceCapacity', 'no-capacity'],
    ['VcpuLimitExceeded', 'no-capacity'],
    ['InvalidSubnetID.NotFound', 'launch-failed'],
  ])('with %s returns the youngest messages as %s', async (code, reason) => {
    const { fleet } = withSpotShortfall(code);
    const records = [1, 3, 2].map((seconds) => fleet.record(fleet.addJob(), { ageMs: seconds * 1000 }));
    const report = await fleet.scaleUp(records);
    expect(keptIds(report)).toEqual([records[2].messageId, records[0].messageId]);
    expect(reasonsOf(report)).toEqual([reason, reason, 'unchecked']);
  });
});

test('a missing AMI parameter launches nothing and keeps the message', async () => {
  const fleet = new SimulatedFleet({ ...JIT, AMI_ID_SSM_PARAMETER_NAME: '/ami' });
  const records = batchOf(fleet, 1);
  expect(reasonsOf(await fleet.scaleUp(records))).toEqual(['launch-failed']);
  fleet.world.configuration.set('/ami', 'ami-1');
  expect(reasonsOf(await fleet.scaleUp(records))).toEqual(['unchecked']);
});

describe('instance, registration and token are one step', () => {
  test.each([
    ['RegisterJit', 'rejected'],
    ['PutParameter', 'denied'],
    ['PutParameter', 'unavailable'],
  ])('%s %s undoes one launch of three', async (call, kind) => {
    const fleet = new SimulatedFleet(JIT);
    fleet.fail(call, kind, 1);
    const records = batchOf(fleet, 3);
    const kept = keptIds(await fleet.scaleUp(records));
    expect(inventory(fleet)).toEqual([2, 2, 2]);
    const served = fleet.running().map(({ tags }) => tags[TAG.dispatch]);
    expect(
      records.filter(({ body }) => !served.includes(`${JSON.parse(body).id}:first`)).map(({ messageId }) => messageId),
    ).toEqual(kept);
  });

  test('a registration whose reply was lost is replaced', async () => {
    const fleet = new SimulatedFleet(JIT);
    wrap(fleet, 'runners', 'registerJit', async (real, ...args) => {
      const result = await real(...args);
      if (fleet.count('RegisterJit') === 1) throw new Failure('unavailable', 'no answer');
      return result;
    });
    expect(keptIds(await fleet.scaleUp(batchOf(fleet, 1)))).toEqual([]);
    const [runner] = fleet.world.github.runners.values();
    expect([inventory(fleet), [...fleet.world.parameters.values()][0].value]).toEqual([[1, 1, 1], `jit:${runner.id}`]);
  });

  test('an instance that may have its token and still has its runner is not terminated', async () => {
    const fleet = new SimulatedFleet(JIT);
    fleet.fail('PutParameter');
    fleet.fail('DeleteRunner');
    expect(reasonsOf(await fleet.scaleUp(batchOf(fleet, 1)))).toEqual(['registration-failed']);
    expect(fleet.count('TerminateInstances')).toBe(0);
  });

  const throttledAfterNoAnswer = new Failure('rate-limited', 'throttled', { inDoubt: true });
  const connected =
    (real) =>
    async (...args) =>
      (await real(...args)).map((one) => ({ ...one, neverConnected: false }));
  test.each([
    ['GitHub refuses to delete its runner', JIT, (fleet) => fleet.fail('DeleteRunner', 'rejected')],
    ['its runner has connected', JIT, (_, { runners }) => (runners.findByName = connected(runners.findByName))],
    ['its runner is not found', JIT, (_, { runners }) => (runners.findByName = async () => [])],
    ['it registers itself', {}, () => {}],
  ])('an instance whose token is in doubt is left to scale-down if %s', async (_, settings, arrange) => {
    const fleet = new SimulatedFleet(settings);
    fleet.patch = (ports) => {
      ports.parameters.createSecret = () => Promise.reject(throttledAfterNoAnswer);
      arrange(fleet, ports);
    };
    expect(reasonsOf(await fleet.scaleUp(batchOf(fleet, 1)))).toEqual(['registration-failed']);
    expect(fleet.running().map(({ tags }) => tags[TAG.orphan])).toEqual([undefined]);
    expect(fleet.world.github.runners.size).toBe(settings === JIT ? 1 : 0);
  });

  test.each([
    ['CreateTags', 'not-found'],
    ['CreateTags', 'denied'],
    ['TerminateInstances', 'not-found'],
  ])('%s %s waits for EC2 to know the new instance', async (call, kind) => {
    const fleet = new SimulatedFleet(JIT);
    fleet.fail(call, kind, 3);
    if (call === 'TerminateInstances') fleet.fail('RegisterJit', 'rejected');
    await fleet.scaleUp(batchOf(fleet, 1));
    const [{ tags, endedBy }] = fleet.machines();
    expect(tags[TAG.dispatch] ?? endedBy).toBe(call === 'CreateTags' ? '1:first' : 'scaleUpHandler');
  });

  test('instances whose fleet request got no answer are found and enrolled', async () => {
    const fleet = new SimulatedFleet(JIT);
    wrap(fleet, 'instances', 'launch', async (real, ...args) => {
      await real(...args);
      throw new Failure('unavailable', 'no answer');
    });
    expect(keptIds(await fleet.scaleUp(batchOf(fleet, 3)))).toEqual([]);
    expect(inventory(fleet)).toEqual([3, 3, 3]);
  });

  test('an hour of launches that are all undone costs two batches and eight single trials', async () => {
    const fleet = new SimulatedFleet(JIT);
    fleet.fail('RegisterJit', 'denied');
    const records = batchOf(fleet, 10);
    for (let minute = 0; minute < 60; minute++, await fleet.advance(MINUTE)) await fleet.scaleUp(records);
    expect(fleet.machines()).toHaveLength(28);
  });

  test('instances beyond those asked for are given back', async () => {
    const fleet = new SimulatedFleet(JIT);
    wrap(fleet, 'instances', 'launch', (real, request, deadline) => real({ ...request, count: 3 }, deadline));
    await fleet.scaleUp(batchOf(fleet, 2));
    expect(inventory(fleet)).toEqual([2, 2, 2]);
  });

  test('launches that are all undone pause after two, and resume', async () => {
    const fleet = new SimulatedFleet(JIT);
    fleet.fail('PutParameter', 'denied');
    const records = batchOf(fleet, 1);
    for (let delivery = 0; delivery < 8; delivery++) await fleet.scaleUp(records);
    expect(fleet.machines()).toHaveLength(2);
    fleet.heal();
    await fleet.advance(MINUTE);
    expect(reasonsOf(await fleet.scaleUp(records))).toEqual(['unchecked']);
  });
});

test.each([
  ['FindRunner', { ...JIT, ENABLE_ORGANIZATION_RUNNERS: 'false' }],
  ['ListGroups', JIT],
  ['RegistrationToken', {}],
  [undefined, { ...JIT, RUNNER_GROUP_NAME: 'misspelt' }],
])('nothing is launched while %s fails, with %j', async (call, settings) => {
  const fleet = new SimulatedFleet(settings);
  fleet.fail(call, 'denied');
  expect(reasonsOf(await fleet.scaleUp(batchOf(fleet, 1)))).toEqual(['github-unavailable']);
  expect(fleet.machines()).toEqual([]);
});

test('a runner group that was read earlier does not show that GitHub still lets us in', async () => {
  const fleet = new SimulatedFleet(JIT);
  await fleet.scaleUp(batchOf(fleet, 1));
  expect(fleet.count('FindRunner')).toBe(0);
  await fleet.advance(MINUTE);
  fleet.fail('FindRunner', 'denied');
  expect(reasonsOf(await fleet.scaleUp(batchOf(fleet, 1)))).toEqual(['github-unavailable']);
  expect(fleet.machines()).toHaveLength(1);
});

test.each([
  [3000, 0, 0],
  [10_000, 1, 39],
  [30_000, 40, 40],
])('with %i ms left, only launches that can be finished are started', async (ms, least, most) => {
  const fleet = new SimulatedFleet(JIT);
  const { census } = await fleet.scaleUp(batchOf(fleet, 40), ms);
  expect(census.launched).toBeGreaterThanOrEqual(least);
  expect(census.launched).toBeLessThanOrEqual(most);
  expect([fleet.machines().length, ...inventory(fleet)]).toEqual(Array(4).fill(census.launched));
});
