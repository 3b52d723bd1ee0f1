import { expect, test } from 'vitest';
import { startedJobTag } from '../../src/fleet/tags.js';
import { HOUR, isUp, MINUTE, reasonsOf, SimulatedFleet, TAG } from '../support/simulated-fleet.js';

const SETTINGS = { SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '300', LEDGER_TABLE: 'ledger' };
const writes = (fleet) => fleet.calls.filter((call) => /^(DeleteRunner|TerminateInstances)$/.test(call));

const warn = (fleet, { id }, agoMs = 0) =>
  fleet.instanceEvent({
    source: 'aws.ec2',
    'detail-type': 'EC2 Spot Instance Interruption Warning',
    time: fleet.ago(agoMs),
    detail: { 'instance-id': id },
  });

function booting(fleet) {
  const machine = fleet.addRunner({ ageMs: MINUTE, online: false });
  machine.runner.everConnected = false;
  return machine;
}

test.each([
  ['idle', (fleet) => fleet.addRunner()],
  ['within its minimum running time', (fleet) => fleet.addRunner({ ageMs: MINUTE })],
  ['kept warm', (fleet) => fleet.addRunner({ tags: { [TAG.keptUntil]: fleet.ago(-HOUR) } })],
  ['booting', booting],
])('a warned runner that is %s is deregistered and terminated at once', async (_, add) => {
  const fleet = new SimulatedFleet(SETTINGS);
  expect((await warn(fleet, add(fleet))).failure).toBeUndefined();
  expect(writes(fleet)).toEqual(['DeleteRunner', 'TerminateInstances']);
  expect(fleet.logs.map(({ reason }) => reason)).toEqual(['spot-warned', 'interruption-warning']);
  await fleet.sweep();
  expect(fleet.metrics.InstancesNeverOnline).toBe(0);
});

test('so is an instance that has yet to register itself', async () => {
  const fleet = new SimulatedFleet(SETTINGS);
  await warn(fleet, fleet.addInstance({ ageMs: MINUTE }));
  expect(writes(fleet)).toEqual(['TerminateInstances']);
});

test('neither a job that is arriving nor an organisation too large to scan delays it', async () => {
  const fleet = new SimulatedFleet(SETTINGS);
  for (let index = 0; index < 200; index++) fleet.world.github.repositories.add(`acme/quiet-${index}`);
  fleet.addJob();
  await warn(fleet, fleet.addRunner());
  expect(fleet.running()).toEqual([]);
});

test('it goes although EC2 does not show the tag yet, or refuses it', async () => {
  const fleet = new SimulatedFleet(SETTINGS);
  fleet.fail('CreateTags', 'denied');
  expect((await warn(fleet, fleet.addRunner())).failure).toMatch('could not tag');
  expect(fleet.running()).toEqual([]);
});

test('one with an agent is asked, and no sweep takes the request back', async () => {
  const fleet = new SimulatedFleet(SETTINGS);
  const machine = fleet.addRunner({ tags: { [TAG.agent]: '1', [TAG.keptUntil]: fleet.ago(-HOUR) } });
  await warn(fleet, machine);
  expect([await fleet.reasonFor(machine), TAG.retire in machine.tags]).toEqual(['retirement-pending', true]);
  expect(writes(fleet)).toEqual([]);
});

test.each([
  ['GitHub reports', false],
  ['the busy flag hides', true],
])('a job that %s is left to run, and its runner goes at the first sweep after it', async (_, hidden) => {
  const fleet = new SimulatedFleet(SETTINGS);
  const machine = fleet.addRunner();
  const job = fleet.startJob(machine, { hidden, durationMs: MINUTE / 2 });
  await warn(fleet, machine);
  await fleet.advance(MINUTE);
  expect([job.ending, isUp(machine), await fleet.reasonFor(machine)]).toEqual(['success', true, 'spot-warned']);
});

test('a booting runner that connects meanwhile is not removed without the job check', async () => {
  const fleet = new SimulatedFleet(SETTINGS);
  const machine = booting(fleet);
  let reads = 0;
  fleet.patch = ({ runners }) => {
    const get = runners.get.bind(runners);
    runners.get = async (...args) => ({ ...(await get(...args)), neverConnected: reads++ === 0 });
  };
  fleet.world.ec2.retag(machine, { [TAG.runnerId]: `${machine.runner.id}` });
  await warn(fleet, machine);
  expect([writes(fleet), fleet.count('ListRuns')]).toEqual([[], 0]);
});

test('a job that the ledger knows to be running costs no request', async () => {
  const fleet = new SimulatedFleet(SETTINGS);
  const machine = fleet.addRunner();
  const { id } = fleet.startJob(machine);
  fleet.world.ec2.retag(machine, startedJobTag({ repository: 'acme/api', id, startedAt: fleet.now() }));
  const item = { pk: 'job', sk: `${id}`.padStart(16, '0'), revision: '1', expiresAt: fleet.now() + HOUR };
  fleet.world.table.put({ ...item, value: { id, status: 'in_progress', launches: [] } });
  await warn(fleet, machine);
  expect([TAG.spotWarnedAt in machine.tags, fleet.calls.filter((call) => /Runner/.test(call))]).toEqual([true, []]);
});

test.each([
  ['from before a stop and start', SETTINGS, HOUR],
  ['in a dry run', { ...SETTINGS, DRY_RUN: 'true' }, 0],
])('a warning %s changes nothing', async (_, settings, agoMs) => {
  const fleet = new SimulatedFleet(settings);
  await warn(fleet, fleet.addRunner(), agoMs);
  expect([writes(fleet), fleet.count('CreateTags')]).toEqual([[], 0]);
});

test('a warned runner that could not be taken out no longer fills a place in the warm pool', async () => {
  const fleet = new SimulatedFleet(SETTINGS);
  const machine = fleet.addRunner();
  fleet.fail('DeleteRunner');
  await warn(fleet, machine);
  expect([isUp(machine), reasonsOf(await fleet.adjustPool({ poolSize: 1 }))]).toEqual([true, ['pool-short']]);
});

test('an instance whose runner GitHub does not show is kept if a job names it', async () => {
  const fleet = new SimulatedFleet(SETTINGS);
  const machine = fleet.addRunner();
  fleet.startJob(machine);
  fleet.world.github.runners.clear();
  await warn(fleet, machine);
  expect(isUp(machine)).toBe(true);
});

test('a warning that comes after the end costs no tag and no request', async () => {
  const fleet = new SimulatedFleet(SETTINGS);
  const machine = fleet.addRunner();
  fleet.world.ec2.end(machine, 'spot');
  await warn(fleet, machine);
  expect(fleet.calls.filter((call) => /Tags|Runner/.test(call))).toEqual([]);
});
