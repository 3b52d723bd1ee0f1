import { expect, test } from 'vitest';
import { startedJobTag } from '../../src/fleet/tags.js';
import { isListingDue } from '../../src/scale-down/between-listings.js';
import { isUp, MINUTE, SECOND, SimulatedFleet, TAG } from '../support/simulated-fleet.js';

const WINDOW = { SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '240' };

/** An owner with ten pages of busy runners, of which all but a few are another pool's. */
function largeOwner(settings, pages = 10) {
  const fleet = new SimulatedFleet({ ...WINDOW, ...settings });
  for (let index = 0; index < pages * 100 - 50; index++)
    fleet.world.github.register('acme', `other-${index}`, [], false);
  return { fleet, busy: fleet.addRunner({ busy: true }) };
}

async function sweepFor(fleet, minutes) {
  for (let minute = 0; minute < minutes; minute++, await fleet.advance(MINUTE)) await fleet.sweep();
}

test.each([
  [1, 30],
  [10, 40],
  [40, 80],
])('half an hour of sweeps lists %i pages with %i requests', async (pages, requests) => {
  const { fleet } = largeOwner({}, pages);
  await sweepFor(fleet, 30);
  expect([fleet.count('ListRunners'), fleet.count('GetRunner')]).toEqual([requests, 0]);
});

test('with a table, a new container knows of the last listing', async () => {
  const { fleet, busy } = largeOwner({ LEDGER_TABLE: 'ledger' });
  await sweepFor(fleet, 1);
  fleet.coldStart();
  expect([await fleet.reasonFor(busy), fleet.count('ListRunners')]).toEqual(['presumed-busy', 10]);
});

test('a runner whose job ends with no event is noticed at the next listing, and then goes after the window', async () => {
  const { fleet, busy } = largeOwner();
  await sweepFor(fleet, 1);
  busy.runner.stuckBusyUntil = 0;
  await sweepFor(fleet, 11);
  expect(isUp(busy)).toBe(true);
  await sweepFor(fleet, 2);
  expect(isUp(busy)).toBe(false);
});

test('between listings only the instances that may be leaving are read', async () => {
  const { fleet } = largeOwner();
  const booting = fleet.addRunner({ online: false, ageMs: 4.5 * MINUTE });
  await sweepFor(fleet, 1);
  const job = { repository: 'acme/api', id: 1, startedAt: fleet.now() };
  const young = fleet.addRunner({ ageMs: 0 });
  const drained = fleet.addRunner({ ageMs: 0, tags: { [TAG.drain]: fleet.ago(0) } });
  const warned = fleet.addRunner({ ageMs: 0, busy: true, tags: { [TAG.spotWarnedAt]: fleet.ago(0) } });
  const working = fleet.addRunner({ ageMs: 0, busy: true, tags: startedJobTag(job) });
  const { decisions } = await fleet.sweep();
  const reasonOf = ({ id }) => decisions.find(({ instance }) => instance.id === id).reason;
  expect([booting, young, drained, warned, working].map(reasonOf)).toEqual([
    'window-started',
    'too-young',
    'window-started',
    'busy',
    'presumed-busy',
  ]);
  expect([fleet.count('ListRunners'), fleet.count('GetRunner') + fleet.count('FindRunner')]).toEqual([10, 3]);
});

test.each([TAG.idleSince, TAG.hungSince, TAG.retire, TAG.orphan])(
  'an instance tagged %s is read at every sweep, so a busy reading clears the tag',
  async (key) => {
    const { fleet, busy } = largeOwner();
    await sweepFor(fleet, 1);
    fleet.world.ec2.retag(busy, { [key]: key === TAG.orphan ? 'true' : fleet.ago(SECOND) });
    expect([await fleet.reasonFor(busy), busy.tags[key]]).toEqual(['busy', undefined]);
  },
);

test('with many instances to read, it lists', async () => {
  const { fleet } = largeOwner();
  for (let index = 0; index < 31; index++) fleet.addRunner();
  await sweepFor(fleet, 2);
  expect([fleet.count('ListRunners'), fleet.count('GetRunner')]).toEqual([20, 0]);
});

test('an instance whose runner has an unexpected name is not taken for an orphan', async () => {
  const { fleet } = largeOwner({ MINIMUM_RUNNING_TIME_IN_MINUTES: '0', RUNNER_BOOT_TIME_IN_MINUTES: '0' });
  await sweepFor(fleet, 1);
  const machine = fleet.addInstance({ ageMs: 0 });
  const runner = fleet.world.github.register('acme', `${machine.id}-1`, [], false);
  Object.assign(runner, { online: true, stuckBusyUntil: Infinity });
  expect([await fleet.reasonFor(machine), await fleet.reasonFor(machine)]).toEqual(['busy', 'busy']);
});

test('a failed boot is still counted, and its registration removed, at the next listing', async () => {
  const { fleet } = largeOwner();
  await sweepFor(fleet, 1);
  const machine = fleet.addRunner({ online: false, ageMs: 0 });
  machine.runner.everConnected = false;
  fleet.world.ec2.end(machine, 'itself');
  await sweepFor(fleet, 8);
  expect(fleet.metrics).toMatchObject({ InstancesNeverOnline: 1, RegistrationsRemoved: 1 });
});

test('a dry run reads everything', async () => {
  const { fleet, busy } = largeOwner({ LEDGER_TABLE: 'ledger' });
  await sweepFor(fleet, 1);
  fleet.settings = { ...fleet.settings, DRY_RUN: 'true' };
  fleet.coldStart();
  expect(await fleet.reasonFor(busy)).toBe('busy');
});

test('an owner whose runners cannot all be looked up by name is listed at every sweep', async () => {
  const { fleet, busy } = largeOwner();
  fleet.world.github.register('acme', `${busy.id}-docker`, [], false);
  await sweepFor(fleet, 2);
  expect(fleet.count('ListRunners')).toBe(20);
});

test('a listing whose time is in the future is not believed', () => {
  expect(isListingDue({ at: 2 * MINUTE, pages: 10, notBusy: [] }, MINUTE)).toBe(true);
});
