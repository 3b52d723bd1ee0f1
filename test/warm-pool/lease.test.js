import { describe, expect, test } from 'vitest';
import { HOUR, isUp, MINUTE, reasonsOf, SECOND, SimulatedFleet, TAG } from '../support/simulated-fleet.js';

const JIT = { ENABLE_EPHEMERAL_RUNNERS: 'true', ENABLE_JOB_QUEUED_CHECK: 'false' };
const reserve = (idleCount) => ({ SCALE_DOWN_CONFIG: JSON.stringify([{ cron: '* * * * * *', idleCount }]) });

/** Its runners are online, and past the minimum running time. */
async function warmed(poolSize, settings = {}) {
  const fleet = new SimulatedFleet({ ...JIT, ...settings });
  await fleet.adjustPool({ poolSize });
  await fleet.advance(10 * MINUTE);
  return fleet;
}

describe('the lease, with no table', () => {
  test('keeps the same runners for hours on an hourly schedule', async () => {
    const fleet = await warmed(2);
    for (let hour = 0; hour < 3; hour++) {
      await fleet.adjustPool({ poolSize: 2 });
      await fleet.advance(HOUR + MINUTE);
      expect(reasonsOf(await fleet.sweep())).toEqual(['warm-reserve', 'warm-reserve']);
    }
    expect([fleet.machines().length, fleet.count('DeleteTags')]).toEqual([2, 0]);
  });

  test('is given to an idle runner that something else launched', async () => {
    const fleet = new SimulatedFleet(JIT);
    const runner = fleet.addRunner();
    await fleet.adjustPool({ poolSize: 1 });
    expect([await fleet.reasonFor(runner), fleet.machines().length]).toEqual(['warm-reserve', 1]);
  });

  test.each([
    [1, ['idle', 'idle', 'warm-reserve']],
    [0, ['idle', 'idle', 'idle']],
  ])('ends at once for the surplus when the size falls to %i', async (poolSize, expected) => {
    const fleet = await warmed(3);
    await fleet.adjustPool({ poolSize });
    expect(fleet.logs.filter(({ reason }) => reason === 'runner-released')).toHaveLength(3 - poolSize);
    expect(reasonsOf(await fleet.sweep())).toEqual(expected);
  });

  test('lapses when the schedule stops', async () => {
    const fleet = await warmed(1);
    await fleet.advance(HOUR + SECOND);
    expect(reasonsOf(await fleet.sweep())).toEqual(['idle']);
  });

  test('is not written again by every run', async () => {
    const fleet = await warmed(2);
    await fleet.adjustPool({ poolSize: 2 });
    const writes = fleet.count('CreateTags');
    await fleet.advance(MINUTE);
    await fleet.adjustPool({ poolSize: 2 });
    expect(fleet.count('CreateTags')).toBe(writes);
  });

  test('that cannot be written fails the run', async () => {
    const fleet = await warmed(1);
    fleet.fail('CreateTags', 'denied');
    expect((await fleet.adjustPool({ poolSize: 1 })).failure).toMatch('could not write the leases');
  });

  test('that is written during a sweep stops the removal', async () => {
    const fleet = new SimulatedFleet(JIT);
    const runner = fleet.addRunner();
    fleet.on('GetRunner', () => fleet.world.ec2.retag(runner, { [TAG.keptUntil]: fleet.ago(-HOUR) }));
    expect([await fleet.reasonFor(runner), isUp(runner)]).toEqual(['warm-reserve', true]);
  });

  test.each([
    ['a drained runner', {}, (fleet) => ({ tags: { [TAG.drain]: fleet.ago(MINUTE) } }), 'drained'],
    ['one past the maximum age', { SCALE_DOWN_MAX_AGE_MINUTES: '20' }, () => ({}), 'max-age'],
    ['one that is offline', {}, () => ({ online: false }), 'offline'],
    ['one whose lease is too long', {}, (fleet) => ({ tags: { [TAG.keptUntil]: fleet.ago(-2 * HOUR) } }), 'idle'],
  ])('does not keep %s', async (_, settings, describeRunner, expected) => {
    const fleet = new SimulatedFleet(settings);
    const { tags, ...runner } = describeRunner(fleet);
    const machine = fleet.addRunner({ ...runner, tags: { [TAG.keptUntil]: fleet.ago(-HOUR), ...tags } });
    expect(await fleet.reasonFor(machine)).toBe(expected);
  });

  test.each([
    [1, ['idle', 'idle', 'warm-reserve', 'warm-reserve']],
    [3, ['idle', 'idle-reserve', 'warm-reserve', 'warm-reserve']],
  ])('counts towards an idleCount of %i', async (idleCount, expected) => {
    const fleet = await warmed(2, reserve(idleCount));
    fleet.addRunner();
    fleet.addRunner();
    expect(reasonsOf(await fleet.sweep())).toEqual(expected);
  });
});

describe('a job that takes a warm runner', () => {
  test.each([
    ['scale-up', {}],
    ['the warm pool', {}],
    ['the warm pool', { RUNNERS_MAXIMUM_COUNT: '-1', LEDGER_TABLE: 'ledger' }],
  ])('costs one launch when %s runs first, with %j', async (first, settings) => {
    const fleet = await warmed(1, settings);
    const job = fleet.startJob(fleet.machines()[0]);
    if (first === 'the warm pool') await fleet.adjustPool({ poolSize: 1 });
    await fleet.scaleUp([fleet.record(job)]);
    await fleet.adjustPool({ poolSize: 1 });
    expect(fleet.machines()).toHaveLength(2);
  });

  test('only after scale-up has launched for it leaves that instance as the replacement', async () => {
    const fleet = await warmed(1);
    const job = fleet.addJob();
    expect(reasonsOf(await fleet.scaleUp([fleet.record(job)]))).toEqual(['job-queued']);
    fleet.startJob(fleet.machines()[0], { job });
    await fleet.adjustPool({ poolSize: 1 });
    await fleet.advance(10 * MINUTE);
    expect(reasonsOf(await fleet.sweep())).toEqual(['busy', 'warm-reserve']);
  });

  test('still launches for another job, if the runner had been launched for that one', async () => {
    const fleet = new SimulatedFleet(JIT);
    const waiting = fleet.addJob();
    await fleet.scaleUp([fleet.record(waiting)]);
    await fleet.adjustPool({ poolSize: 1 });
    await fleet.advance(2 * MINUTE);
    const overtaker = fleet.startJob(fleet.machines()[0]);
    expect(reasonsOf(await fleet.scaleUp([fleet.record(overtaker)]))).toEqual(['displaced-job']);
    expect(fleet.machines()[1].launchedFor).toBe(waiting);
  });

  test('is not looked up once the pool is empty again', async () => {
    const fleet = await warmed(1, { LEDGER_TABLE: 'ledger' });
    await fleet.adjustPool({ poolSize: 0 });
    // The released runner is still idle, so it covers one of the jobs.
    const report = await fleet.scaleUp([fleet.record(fleet.addJob()), fleet.record(fleet.addJob())]);
    expect([reasonsOf(report), fleet.count('GetJob')]).toEqual([['runner-coming', 'unchecked'], 0]);
  });
});
