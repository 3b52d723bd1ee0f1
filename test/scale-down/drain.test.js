import { expect, test } from 'vitest';
import { isUp, MINUTE, SimulatedFleet, TAG } from '../support/simulated-fleet.js';

const WINDOW = 'SCALE_DOWN_IDLE_CONFIRMATION_SECONDS';
const drained = (fleet, tags) => ({ [TAG.drain]: fleet.ago(0), ...tags });

test('a drained instance goes after the window, despite the idle reserve and the minimum running time', async () => {
  const fleet = new SimulatedFleet({
    [WINDOW]: '120',
    MINIMUM_RUNNING_TIME_IN_MINUTES: '60',
    SCALE_DOWN_CONFIG: '[{"cron":"* * * * *","idleCount":5}]',
  });
  const machine = fleet.addRunner({ tags: drained(fleet) });
  const other = fleet.addRunner();
  expect(await fleet.reasonFor(machine)).toBe('window-started');
  await fleet.advance(2 * MINUTE);
  expect(await fleet.reasonFor(machine)).toBe('drained');
  expect([isUp(machine), isUp(other)]).toEqual([false, true]);
});

test.each([
  ['is busy', 'busy', (fleet) => fleet.addRunner({ busy: true, tags: drained(fleet) })],
  ['is protected', 'bypassed', (fleet) => fleet.addRunner({ tags: drained(fleet, { [TAG.bypassRemoval]: 'true' }) })],
  ['is booting', 'booting', (fleet) => fleet.addRunner({ online: false, ageMs: MINUTE, tags: drained(fleet) })],
  [
    'has a job that the busy flag does not show',
    'job-running',
    (fleet) => {
      const machine = fleet.addRunner({ ageMs: MINUTE, tags: drained(fleet) });
      fleet.startJob(machine, { hidden: true });
      return machine;
    },
  ],
])('with no window, a drained instance that %s stays', async (_, reason, add) => {
  const fleet = new SimulatedFleet({ [WINDOW]: '0' });
  const machine = add(fleet);
  expect(await fleet.reasonFor(machine)).toBe(reason);
  expect(isUp(machine)).toBe(true);
});
