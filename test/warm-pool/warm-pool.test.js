import { expect, test } from 'vitest';
import { MINUTE, SimulatedFleet, TAG } from '../support/simulated-fleet.js';

const JIT = { ENABLE_EPHEMERAL_RUNNERS: 'true' };

test.each([
  [{}, { ready: 1, booting: 2, launched: 2 }],
  [{ INCLUDE_BUSY_RUNNERS: 'true' }, { ready: 2, booting: 2, launched: 1 }],
  [{ RUNNERS_MAXIMUM_COUNT: '8' }, { launched: 1, 'at-maximum': 1 }],
  [{ RUNNERS_MAXIMUM_COUNT: '2' }, { launched: 0, 'at-maximum': 2 }],
  [{ DRY_RUN: 'true' }, { launched: 0, 'would-launch': 2 }],
])('a pool of five with %j', async (settings, expected) => {
  const fleet = new SimulatedFleet({ ...JIT, ...settings });
  fleet.addRunner();
  fleet.addRunner({ busy: true });
  fleet.addRunner({ online: false, ageMs: MINUTE });
  fleet.addRunner({ online: false });
  fleet.addInstance({ ageMs: MINUTE });
  fleet.addInstance({ ageMs: MINUTE, tags: { [TAG.orphan]: 'true' } });
  fleet.addInstance();
  const { census } = await fleet.adjustPool({ poolSize: 5, type: 'ec2' });
  expect(census).toMatchObject({ evaluated: 5, ...expected });
  expect(fleet.machines()).toHaveLength(7 + expected.launched);
});

test('it serves a repository, and counts launches that EC2 does not show yet', async () => {
  const fleet = new SimulatedFleet({ ...JIT, RUNNER_OWNER: 'acme/api' });
  await fleet.adjustPool({ poolSize: 2 });
  for (const machine of fleet.machines()) machine.visibleAt = Infinity;
  await fleet.adjustPool({ poolSize: 2 });
  expect(fleet.machines().map(({ tags }) => [tags[TAG.ownerType], tags[TAG.createdBy]])).toEqual(
    Array(2).fill(['Repo', 'pool-lambda']),
  );
});

test('a failed launch is left to scale-down, since the stock role may not terminate', async () => {
  const fleet = new SimulatedFleet(JIT);
  fleet.fail('PutParameter', 'denied');
  expect((await fleet.adjustPool({ poolSize: 1 })).failure).toMatch('PutParameter');
  expect([fleet.count('TerminateInstances'), fleet.world.github.runners.size]).toEqual([0, 0]);
  await fleet.advance(5 * MINUTE);
  expect(await fleet.reasonFor(fleet.machines()[0])).toBe('orphan');
});

test.each([
  [{ poolSize: 1 }, 'ListRunners', 'could not count the pool'],
  [{}, undefined, 'poolSize'],
  [{ poolSize: -1 }, undefined, 'poolSize'],
  [{ poolSize: 1, type: 'ecs' }, undefined, 'type'],
  [null, undefined, 'invalid pool event'],
])('the event %j with %s failing launches nothing', async (event, call, cause) => {
  const fleet = new SimulatedFleet(JIT);
  fleet.fail(call);
  expect((await fleet.adjustPool(event)).failure).toMatch(cause);
  expect(fleet.machines()).toEqual([]);
});
