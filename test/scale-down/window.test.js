import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isUp, MINUTE, SECOND, SimulatedFleet, TAG } from '../support/simulated-fleet.js';

const WINDOW = { SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '300' };
const longIdle = (fleet) => ({ [TAG.idleSince]: fleet.ago(10 * MINUTE) });

test('with no window, one reading deregisters and then terminates, and no tag is written', async () => {
  const fleet = new SimulatedFleet();
  const machine = fleet.addRunner();
  expect(await fleet.reasonFor(machine)).toBe('idle');
  expect(fleet.calls.slice(-4)).toEqual(['GetRunner', 'DescribeInstances', 'DeleteRunner', 'TerminateInstances']);
  expect(fleet.count('CreateTags')).toBe(0);
});

test('the window measures time, however many sweeps fall in it', async () => {
  const fleet = new SimulatedFleet(WINDOW);
  const machine = fleet.addRunner();
  expect(await fleet.reasonFor(machine)).toBe('window-started');
  const first = machine.tags[TAG.idleSince];
  for (let sweep = 0; sweep < 20; sweep++) expect(await fleet.reasonFor(machine)).toBe('window-open');
  expect(machine.tags[TAG.idleSince]).toBe(first);
  await fleet.advance(5 * MINUTE);
  expect(await fleet.reasonFor(machine)).toBe('idle');
  expect(fleet.logs.findLast((line) => line.reason)).toMatchObject({
    instanceId: machine.id,
    evidence: { reading: 'idle', since: first, jobCheck: 'no-job', deregistered: true },
  });
});

test.each([
  ['an ordinary', {}],
  ['a young', { ageMs: MINUTE }],
  ['a bypassed', { tags: { [TAG.bypassRemoval]: 'true' } }],
  ['an offline', { online: false }],
])('a busy reading clears the tag of %s instance', async (_, options) => {
  const fleet = new SimulatedFleet(WINDOW);
  const machine = fleet.addRunner({ ...options, busy: true, tags: { ...options.tags, ...longIdle(fleet) } });
  await fleet.sweep();
  expect(machine.tags).not.toHaveProperty(TAG.idleSince);
});

test.each([
  ['ListRunners', 'unavailable', 'reading-failed'],
  ['ListRunners', 'not-found', 'reading-failed'],
  ['GetRunner', 'rate-limited', 'reading-failed'],
  ['DeleteRunner', 'rejected', 'busy-on-deregister'],
])('%s failing as %s breaks the span', async (call, kind, reason) => {
  const fleet = new SimulatedFleet(WINDOW);
  const machine = fleet.addRunner({ tags: longIdle(fleet) });
  fleet.fail(call, kind, 1);
  expect(await fleet.reasonFor(machine)).toBe(reason);
  fleet.coldStart();
  expect(await fleet.reasonFor(machine)).toBe('window-started');
});

test('a tag that cannot be deleted is spoiled', async () => {
  const fleet = new SimulatedFleet(WINDOW);
  const machine = fleet.addRunner({ busy: true, tags: longIdle(fleet) });
  fleet.fail('DeleteTags');
  expect((await fleet.sweep()).failure).toBeUndefined();
  machine.runner.stuckBusyUntil = 0;
  fleet.coldStart();
  await fleet.advance(10 * MINUTE);
  expect(await fleet.reasonFor(machine)).toBe('window-started');
});

test('a tag that cannot be changed at all fails the run, and a warm container still distrusts it', async () => {
  const fleet = new SimulatedFleet(WINDOW);
  const machine = fleet.addRunner({ busy: true, tags: longIdle(fleet) });
  fleet.fail('DeleteTags');
  fleet.fail('CreateTags');
  expect((await fleet.sweep()).failure).toMatch('1 idle tag(s) could not be cleared');
  fleet.heal();
  machine.runner.stuckBusyUntil = 0;
  expect(await fleet.reasonFor(machine)).toBe('window-started');
});

test('a sweep that cannot list the fleet breaks every span', async () => {
  const fleet = new SimulatedFleet(WINDOW);
  const machine = fleet.addRunner({ tags: longIdle(fleet) });
  fleet.fail('DescribeInstances');
  expect((await fleet.sweep()).failure).toMatch('could not list the instances');
  fleet.heal();
  expect(await fleet.reasonFor(machine)).toBe('window-started');
});

test('no span starts within the minimum running time', async () => {
  const fleet = new SimulatedFleet(WINDOW);
  const machine = fleet.addRunner({ ageMs: MINUTE });
  expect(await fleet.reasonFor(machine)).toBe('minimum-running-time');
  await fleet.advance(6 * MINUTE);
  expect(await fleet.reasonFor(machine)).toBe('window-started');
});

test('no sequence of readings terminates without a full not-busy span and a deregistration', async () => {
  const step = fc.record({
    reading: fc.constantFrom('idle', 'idle', 'idle', 'offline', 'unlisted', 'busy', 'failed'),
    reread: fc.constantFrom('same', 'same', 'same', 'busy', 'failed'),
    deletion: fc.constantFrom('ok', 'ok', 'rejected', 'unavailable', 'not-found', 'denied'),
    gapMs: fc.integer({ min: 0, max: 400 * SECOND }),
    cold: fc.boolean(),
  });
  let terminations = 0;

  const property = fc.asyncProperty(
    fc.integer({ min: 1, max: 600 }),
    fc.array(step, { minLength: 1, maxLength: 14 }),
    async (seconds, steps) => {
      const fleet = new SimulatedFleet({
        SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: `${seconds}`,
        SCALE_DOWN_JOB_CHECK: 'false',
      });
      const machine = fleet.addRunner();
      const { runner } = machine;
      let spanStart;
      for (const { reading, reread, deletion, gapMs, cold } of steps) {
        await fleet.advance(gapMs);
        fleet.heal();
        if (cold) fleet.coldStart();
        Object.assign(runner, { online: reading !== 'offline', stuckBusyUntil: reading === 'busy' ? Infinity : 0 });
        fleet.world.faults.rates.set('listingSlip', Number(reading === 'unlisted'));
        if (reading === 'failed') fleet.fail('ListRunners');
        let broken = reading === 'busy' || reading === 'failed';
        if (reread !== 'same') fleet.on('GetRunner', () => void (broken = true));
        if (reread === 'busy') fleet.on('GetRunner', () => void (runner.stuckBusyUntil = Infinity));
        if (reread === 'failed') fleet.fail('GetRunner');
        if (deletion === 'rejected') fleet.on('DeleteRunner', () => void (broken = true));
        if (deletion !== 'ok') fleet.fail('DeleteRunner', deletion);

        spanStart ??= fleet.now();
        await fleet.sweep();
        if (broken) spanStart = undefined;
        if (isUp(machine)) continue;
        terminations += 1;
        return (
          machine.endedAt - spanStart >= seconds * SECOND &&
          deletion === 'ok' &&
          !fleet.world.github.runners.has(runner.id)
        );
      }
      return true;
    },
  );
  await fc.assert(property, { seed: 20270113, numRuns: 1500 });
  expect(terminations).toBeGreaterThan(100);
});

test('a busy reading breaks a span whose tag EC2 does not show yet', async () => {
  const fleet = new SimulatedFleet(WINDOW);
  const machine = fleet.addRunner();
  const untagged = machine.reportedTags;
  await fleet.sweep();
  machine.reportedTags = untagged;
  machine.runner.stuckBusyUntil = fleet.now() + MINUTE;
  await fleet.sweep();
  machine.reportedTags = machine.tags;
  await fleet.advance(5 * MINUTE);
  expect(await fleet.reasonFor(machine)).toBe('window-started');
});
