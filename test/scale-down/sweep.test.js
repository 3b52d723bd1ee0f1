import { describe, expect, test } from 'vitest';
import { HOUR, isUp, MINUTE, reasonsOf, SimulatedFleet, TAG } from '../support/simulated-fleet.js';

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

test.each([
  ['busy', { busy: true }],
  ['minimum-running-time', { ageMs: 4 * MINUTE }],
  ['bypassed', { tags: { [TAG.bypassRemoval]: ' True' } }],
  ['no-owner', { tags: { [TAG.owner]: '' } }],
  ['no-owner', { tags: { [TAG.ownerType]: 'Repo' } }],
  ['no-owner', { tags: { [TAG.owner]: '../admin' } }],
  ['booting', { online: false, ageMs: 19 * MINUTE }],
  ['hung-suspected', { online: false, busy: true }],
  [undefined, { tags: { [TAG.environment]: 'other' } }],
  [undefined, { tags: { [TAG.application]: 'other' } }],
])('an instance is kept as %s with %j', async (reason, options) => {
  const fleet = new SimulatedFleet({ RUNNER_BOOT_TIME_IN_MINUTES: '20' });
  const machine = fleet.addRunner(options);
  expect(await fleet.reasonFor(machine)).toBe(reason);
  expect(isUp(machine)).toBe(true);
});

describe('the idle schedule', () => {
  const config = (entry) => ({
    SCALE_DOWN_CONFIG: JSON.stringify([
      { cron: '* * 9-17 * * 1-5', timeZone: 'Europe/Amsterdam', idleCount: 1, ...entry },
    ]),
  });

  test.each([
    [{}, [20]],
    [{ evictionStrategy: 'newest_first' }, [60]],
    [{ idleCount: 2 }, [20, 40]],
    [{ idleCount: 9 }, [20, 40, 60]],
    [{ idleCount: 0 }, []],
    [{ timeZone: 'Asia/Tokyo' }, []],
    [{ cron: '0/5 * * * *' }, [20]],
  ])('%j keeps the idle runners aged %j, over all owners', async (entry, ages) => {
    const fleet = new SimulatedFleet(config(entry));
    const idle = new Map(
      [20, 40, 60].map((age) => [
        age,
        fleet.addRunner({ ageMs: age * MINUTE, owner: age === 40 ? 'acme/api' : 'acme' }),
      ]),
    );
    for (const ageMs of [10 * MINUTE, 90 * MINUTE]) {
      fleet.addRunner({ ageMs, busy: true });
      fleet.addRunner({ ageMs, online: false });
    }
    await fleet.sweep();
    expect([...idle].filter(([, machine]) => isUp(machine)).map(([age]) => age)).toEqual(ages);
  });

  test('a runner past the maximum age leaves through the window, and does not spend the reserve', async () => {
    const fleet = new SimulatedFleet({
      ...config({ evictionStrategy: 'newest_first' }),
      SCALE_DOWN_MAX_AGE_MINUTES: '120',
      SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '60',
    });
    fleet.addRunner({ ageMs: 3 * HOUR });
    fleet.addRunner({ ageMs: 3 * HOUR, busy: true });
    fleet.addRunner();
    expect(reasonsOf(await fleet.sweep())).toEqual(['busy', 'idle-reserve', 'window-started']);
    await fleet.advance(MINUTE);
    expect(reasonsOf(await fleet.sweep())).toEqual(['busy', 'idle-reserve', 'max-age']);
  });
});

describe('just before a removal', () => {
  test.each([
    ['bypassed', (fleet, machine) => fleet.world.ec2.retag(machine, { [TAG.bypassRemoval]: 'true' })],
    ['busy', (_, machine) => void (machine.runner.stuckBusyUntil = Infinity)],
    ['changed-meanwhile', (fleet, machine) => fleet.world.ec2.end(machine, 'spot')],
    [
      'changed-meanwhile',
      (fleet, machine) => fleet.world.ec2.retag(machine, { 'ghr:started_job:9': `acme/api#9@${fleet.ago(0)}` }),
    ],
    ['changed-meanwhile', (fleet, machine) => fleet.world.ec2.retag(machine, { [TAG.agent]: '1' })],
    ['changed-meanwhile', (fleet, machine) => fleet.world.ec2.retag(machine, { [TAG.environment]: 'other' })],
    ['reading-failed', (fleet) => fleet.fail('DescribeInstances')],
    ['orphan-suspected', (fleet, machine) => fleet.world.github.deregister(machine.runner)],
  ])('a change is seen, and gives %s', async (reason, change) => {
    const fleet = new SimulatedFleet();
    const machine = fleet.addRunner();
    fleet.on('GetRunner', () => change(fleet, machine));
    expect(await fleet.reasonFor(machine)).toBe(reason);
    expect(fleet.count('DeleteRunner') + fleet.count('TerminateInstances')).toBe(0);
  });

  test.each(['unavailable', 'not-found', 'denied', 'rate-limited'])(
    'a deregistration that fails as %s keeps the instance',
    async (kind) => {
      const fleet = new SimulatedFleet();
      const machine = fleet.addRunner();
      fleet.fail('DeleteRunner', kind);
      const report = await fleet.sweep();
      expect([reasonsOf(report), isUp(machine), !!report.failure]).toEqual([
        ['deregistration-failed'],
        true,
        kind === 'denied',
      ]);
    },
  );

  test('every registration of an instance must go first', async () => {
    const fleet = new SimulatedFleet();
    const machine = fleet.addRunner();
    fleet.world.github.register('acme', `second-${machine.id}`, [], false);
    expect(await fleet.reasonFor(machine)).toBe('idle');
    expect(fleet.world.github.runners.size).toBe(0);
  });
});

describe('batches', () => {
  test('a protected and a vanished instance hold back no other', async () => {
    const fleet = new SimulatedFleet();
    const machines = times(20, () => fleet.addRunner());
    machines[3].protected = true;
    fleet.on('TerminateInstances', () => void (machines[11].visibleAt = Infinity));
    const { census } = await fleet.sweep();
    expect(census).toMatchObject({ terminated: 18, failed: 1, postponed: 1 });
    expect(fleet.running()).toEqual([machines[3], machines[11]]);
  });

  test('tags for 600 instances take two calls, and one that vanishes costs the others nothing', async () => {
    const fleet = new SimulatedFleet({ SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '300' });
    const machines = times(600, () => fleet.addRunner());
    await fleet.sweep();
    expect(fleet.count('CreateTags')).toBe(2);

    for (const machine of machines) machine.runner.stuckBusyUntil = Infinity;
    fleet.on('DeleteTags', () => void (machines[7].visibleAt = Infinity));
    expect((await fleet.sweep()).failure).toBeUndefined();
    expect(machines.filter(({ tags }) => TAG.idleSince in tags)).toEqual([machines[7]]);
  });

  test('a rate limit ends the removals of that owner alone', async () => {
    const fleet = new SimulatedFleet({ SCALE_DOWN_JOB_CHECK: 'false' });
    times(100, () => fleet.addRunner({ ageMs: HOUR }));
    const other = fleet.addRunner({ owner: 'globex' });
    fleet.fail('DeleteRunner', 'rate-limited', 25);
    expect((await fleet.sweep()).census).toMatchObject({ terminated: 1, failed: 25, postponed: 75 });
    expect(isUp(other)).toBe(false);
  });

  test.each(['denied', 'unavailable'])(
    'once termination is %s, no more runners are deregistered, and the run fails',
    async (kind) => {
      const fleet = new SimulatedFleet();
      times(100, () => fleet.addRunner());
      fleet.fail('TerminateInstances', kind);
      expect((await fleet.sweep()).failure).toMatch('TerminateInstances');
      expect(fleet.count('DeleteRunner')).toBe(25);
    },
  );

  test('what does not fit the deadline is left whole for the next sweep', async () => {
    const fleet = new SimulatedFleet();
    times(300, () => fleet.addRunner());
    const startedAt = fleet.now();
    const { census } = await fleet.sweep(8000);
    expect(fleet.now() - startedAt).toBeLessThanOrEqual(8000);
    expect(census.terminated).toBeGreaterThan(0);
    expect(census.postponed).toBe(300 - census.terminated);
    expect(fleet.world.github.runners.size).toBe(fleet.running().length);
  });
});

describe('the cap', () => {
  test.each([
    ['0', 0],
    ['3', 3],
    ['25%', 3],
    ['1%', 1],
    ['100%', 8],
  ])('%s lets %i of ten instances go, orphans included', async (cap, count) => {
    const fleet = new SimulatedFleet({ SCALE_DOWN_MAX_TERMINATIONS: cap });
    times(2, () => fleet.addRunner({ busy: true }));
    times(6, () => fleet.addRunner());
    times(2, () => fleet.addInstance({ tags: { [TAG.orphan]: 'true' } }));
    expect((await fleet.sweep()).census).toMatchObject({ terminated: count, postponed: 8 - count });
    expect(fleet.running()).toHaveLength(10 - count);
  });

  test('a DELETE that got no answer counts against it', async () => {
    const fleet = new SimulatedFleet({ SCALE_DOWN_MAX_TERMINATIONS: '1' });
    times(2, () => fleet.addRunner());
    fleet.fail('DeleteRunner', 'unavailable', 1);
    expect(reasonsOf(await fleet.sweep())).toEqual(['deregistration-failed', 'termination-cap']);
  });

  test('a warned instance comes first', async () => {
    const fleet = new SimulatedFleet({ SCALE_DOWN_MAX_TERMINATIONS: '1' });
    fleet.addRunner({ ageMs: HOUR, online: false });
    fleet.addRunner({ tags: { [TAG.spotWarnedAt]: fleet.ago(MINUTE) } });
    expect(reasonsOf(await fleet.sweep())).toEqual(['spot-warned', 'termination-cap']);
  });

  test('a protected orphan does not use it up for ever', async () => {
    const fleet = new SimulatedFleet({ SCALE_DOWN_MAX_TERMINATIONS: '1' });
    fleet.addInstance({ tags: { [TAG.orphan]: 'true' } }).protected = true;
    fleet.addRunner();
    expect(reasonsOf(await fleet.sweep())).toEqual(['idle', 'termination-failed']);
  });
});

test('a dry run writes nothing, and says what it would do', async () => {
  const fleet = new SimulatedFleet({ DRY_RUN: 'true', SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '300' });
  const stale = { [TAG.idleSince]: fleet.ago(20 * MINUTE) };
  const doomed = fleet.addRunner({ tags: stale });
  fleet.addRunner({ tags: stale, busy: true });
  fleet.addRunner();
  fleet.addInstance();
  fleet.world.ec2.end(fleet.addRunner(), 'spot');
  expect((await fleet.sweep()).census).toMatchObject({ evaluated: 4, terminated: 0, 'would-terminate': 1 });
  expect(fleet.calls.filter((call) => /^(Create|Delete|Terminate)/.test(call))).toEqual([]);
  expect(fleet.logs.map(({ message }) => message)).toContainEqual(
    expect.stringContaining(`would terminate ${doomed.id}`),
  );
});

test('the census adds up, in the line and in its fields', async () => {
  const fleet = new SimulatedFleet({ SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '300' });
  fleet.addRunner({ busy: true });
  fleet.addRunner();
  fleet.addRunner({ tags: { [TAG.idleSince]: fleet.ago(20 * MINUTE) } });
  fleet.addRunner({ ageMs: 0 });
  fleet.addInstance({ ageMs: 0 });
  fleet.addInstance();
  await fleet.sweep();
  expect(fleet.logs.at(-1)).toMatchObject({
    message:
      'evaluated 6 runner(s): busy=1 idle-deferred=1 terminated=1 would-terminate=0 kept=1 booting=1 suspect=1 postponed=0 unknown=0 failed=0',
    evaluated: 6,
    idleDeferred: 1,
  });
});

test('the record of an instance that has ended is not read at every sweep for the hour that EC2 lists it', async () => {
  const fleet = new SimulatedFleet({ LEDGER_TABLE: 'ledger' });
  for (let count = 0; count < 50; count++) fleet.world.ec2.end(fleet.addRunner(), 'itself');
  const { units } = fleet.world.table;
  await fleet.sweep();
  await fleet.sweep();
  const before = units.read;
  await fleet.sweep();
  expect([before > 50, units.read - before < 10]).toEqual([true, true]);
});
