import { describe, expect, test } from 'vitest';
import { HOUR, isUp, MINUTE, SimulatedFleet, TAG } from '../support/simulated-fleet.js';

const FLAGGED = { [TAG.orphan]: 'true' };
const slippingListings = { faults: { rates: { listingSlip: 1 } } };

describe('orphans', () => {
  test('one is tagged, spared by a duplicate invocation, and terminated later, each time after a direct look-up', async () => {
    const fleet = new SimulatedFleet();
    const machine = fleet.addInstance();
    expect(await fleet.reasonFor(machine)).toBe('orphan-suspected');
    expect([machine.tags[TAG.orphan], fleet.count('FindRunner')]).toEqual(['true', 1]);
    expect(await fleet.reasonFor(machine)).toBe('orphan-pending');
    await fleet.advance(MINUTE);
    expect(await fleet.reasonFor(machine)).toBe('orphan');
    expect(fleet.metrics.InstancesNeverOnline).toBe(1);
  });

  test.each([
    ['by id', true],
    ['by name', false],
  ])('a busy runner that the listing loses is found %s, and untagged', async (_, withId) => {
    const fleet = new SimulatedFleet({}, slippingListings);
    fleet.world.ec2.namePrefix = 'ci-';
    const machine = fleet.addRunner({ busy: true, tags: FLAGGED });
    if (withId) fleet.world.ec2.retag(machine, { [TAG.runnerId]: `${machine.runner.id}`, [TAG.namePrefix]: undefined });
    expect(await fleet.reasonFor(machine)).toBe('busy');
    expect(machine.tags).not.toHaveProperty(TAG.orphan);
  });

  test.each(['not-found', 'denied', 'unavailable', 'rate-limited'])(
    'a 404 by id is no proof while the name query is %s',
    async (kind) => {
      const fleet = new SimulatedFleet();
      const machine = fleet.addInstance({ tags: { ...FLAGGED, [TAG.runnerId]: '999' } });
      fleet.fail('FindRunner', kind);
      expect(await fleet.reasonFor(machine)).toBe('reading-failed');
      expect(isUp(machine)).toBe(true);
    },
  );

  test('an instance that claims another’s runner neither hides behind it nor gets it deregistered', async () => {
    const fleet = new SimulatedFleet();
    const victim = fleet.addRunner({ ageMs: MINUTE });
    const forger = fleet.addInstance({ tags: { ...FLAGGED, [TAG.runnerId]: `${victim.runner.id}` } });
    expect(await fleet.reasonFor(forger)).toBe('orphan');
    expect(fleet.count('DeleteRunner')).toBe(0);
  });

  test('a runner that registers at the last moment is spared', async () => {
    const fleet = new SimulatedFleet();
    const machine = fleet.addInstance({ tags: FLAGGED });
    fleet.on(
      'FindRunner',
      () => fleet.count('FindRunner') === 2 && fleet.world.github.register('acme', machine.id, [], false),
    );
    expect(await fleet.reasonFor(machine)).toBe('changed-meanwhile');
    expect([isUp(machine), machine.tags[TAG.orphan]]).toEqual([true, undefined]);
  });

  test('with no prefix tag and no id tag, the name is guessed from its siblings’', async () => {
    const fleet = new SimulatedFleet();
    fleet.world.ec2.namePrefix = 'ci-';
    const [lost] = [0, 1].map(() => fleet.addRunner({ busy: true }));
    fleet.world.ec2.retag(lost, { [TAG.namePrefix]: undefined });
    fleet.patch = ({ runners }) => {
      const list = runners.list.bind(runners);
      runners.list = async (...args) => ({ total: 1, items: (await list(...args)).items.slice(1) });
    };
    expect(await fleet.reasonFor(lost)).toBe('busy');
  });

  test('a mass of them leaves requests for the look-ups that remove some', async () => {
    const fleet = new SimulatedFleet();
    for (let index = 0; index < 900; index++) fleet.addInstance({ tags: FLAGGED });
    expect((await fleet.sweep()).census).toMatchObject({ terminated: 284, postponed: 616 });
    expect(fleet.count('FindRunner')).toBeLessThan(850);
  });

  test('a detection time in the future restarts the wait', async () => {
    const fleet = new SimulatedFleet();
    const machine = fleet.addInstance({ tags: { ...FLAGGED, [TAG.orphanSince]: '2099-01-01T00:00:00Z' } });
    expect(await fleet.reasonFor(machine)).toBe('orphan-suspected');
    await fleet.advance(MINUTE);
    expect(await fleet.reasonFor(machine)).toBe('orphan');
  });
});

describe('a runner that is offline and busy', () => {
  test('goes after its grace, and its registration once GitHub lets go of it', async () => {
    const fleet = new SimulatedFleet();
    const machine = fleet.addRunner({ online: false, busy: true });
    expect(await fleet.reasonFor(machine)).toBe('hung-suspected');
    await fleet.advance(2.9 * HOUR);
    expect(await fleet.reasonFor(machine)).toBe('hung-pending');
    await fleet.advance(0.1 * HOUR);
    expect(await fleet.reasonFor(machine)).toBe('hung');
    await fleet.sweep();
    expect([isUp(machine), fleet.count('DeleteRunner')]).toEqual([false, 0]);
    await fleet.advance(11 * MINUTE);
    await fleet.sweep();
    expect(fleet.world.github.runners.size).toBe(0);
  });

  test('stays while a job names it, even with the job check off', async () => {
    const fleet = new SimulatedFleet({ SCALE_DOWN_JOB_CHECK: 'false' });
    const machine = fleet.addRunner({ ageMs: 10 * HOUR, tags: { [TAG.hungSince]: fleet.ago(9 * HOUR) } });
    fleet.startJob(machine).reportedOffline = [[0, Infinity]];
    expect(await fleet.reasonFor(machine)).toBe('job-running');
  });

  test('starts its grace anew after one online reading', async () => {
    const fleet = new SimulatedFleet();
    const machine = fleet.addRunner({ busy: true, tags: { [TAG.hungSince]: fleet.ago(9 * HOUR) } });
    await fleet.sweep();
    machine.runner.online = false;
    expect(await fleet.reasonFor(machine)).toBe('hung-suspected');
  });
});

test('only registrations whose instance is this environment’s and terminated are removed', async () => {
  const fleet = new SimulatedFleet();
  const { ec2, github } = fleet.world;
  const expired = fleet.addRunner();
  ec2.end(expired, 'spot');
  await fleet.advance(2 * HOUR);
  const foreign = fleet.addRunner({ tags: { [TAG.environment]: 'other' } });
  const failedBoot = fleet.addInstance();
  github.register('acme', failedBoot.id, [], true);
  for (const machine of [foreign, failedBoot, fleet.addRunner({ owner: 'acme/api' })]) ec2.end(machine, 'itself');
  const laptop = github.register('acme', 'laptop', [], false);

  await fleet.sweep();
  expect([...github.runners.values()]).toEqual([expired.runner, foreign.runner, laptop]);
  expect(fleet.metrics).toMatchObject({ RegistrationsRemoved: 2, InstancesNeverOnline: 1 });
});

test('an instance that ended itself before it registered is counted as never online, once', async () => {
  const fleet = new SimulatedFleet();
  for (const tags of [{}, { [TAG.runnerId]: '7' }]) fleet.world.ec2.end(fleet.addInstance({ tags }), 'itself');
  for (const count of [1, 0]) {
    await fleet.sweep();
    expect(fleet.metrics.InstancesNeverOnline).toBe(count);
  }
});
