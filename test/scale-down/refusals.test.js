import { expect, test } from 'vitest';
import { startedJobTag } from '../../src/fleet/tags.js';
import { DAY, HOUR, isUp, MINUTE, SimulatedFleet, TAG } from '../support/simulated-fleet.js';

const AGENT = { [TAG.agent]: '1' };

/** Two ways in which a job that has taken over the agent's tags can get out of every request. */
const refuse = ({ tags }) => (tags[TAG.retire] ? { [TAG.retireRefused]: tags[TAG.retire] } : {});
const dodge = ({ tags }) => ({ [TAG.agent]: tags[TAG.retire] ? '0' : '1' });

async function sweeps(fleet, count, machines, answer = refuse) {
  for (let sweep = 0; sweep < count; sweep++, await fleet.advance(MINUTE)) {
    await fleet.sweep();
    for (const machine of machines.filter(isUp)) fleet.world.ec2.retag(machine, answer(machine));
  }
}

const eventFor = (fleet, { id }) => startedJobTag({ repository: 'acme/api', id, startedAt: fleet.now() - MINUTE });

function tooLargeToScan(fleet) {
  for (let index = 0; index < 900; index++) fleet.world.github.repositories.add(`acme/quiet-${index}`);
}

test.each([refuse, dodge])('once its runner is gone and its job has ended, it cannot stay (%o)', async (answer) => {
  const fleet = new SimulatedFleet();
  tooLargeToScan(fleet);
  const machine = fleet.addInstance({ tags: { ...AGENT, ...eventFor(fleet, fleet.cancelledJob()) } });
  await sweeps(fleet, 3, [machine], answer);
  expect(isUp(machine)).toBe(false);
  expect(fleet.logs.find(({ reason }) => reason === 'orphan')).toMatchObject({ evidence: { overruled: true } });
});

test('it stays while GitHub says that its job runs, even with the job check off', async () => {
  const fleet = new SimulatedFleet({ SCALE_DOWN_JOB_CHECK: 'false' });
  const machine = fleet.addRunner({ tags: AGENT });
  fleet.startJob(machine);
  fleet.world.github.runners.clear();
  await sweeps(fleet, 10, [machine]);
  expect(isUp(machine)).toBe(true);
});

test('where nothing can say that its job has ended, it stays for as long as a job can last', async () => {
  const fleet = new SimulatedFleet();
  tooLargeToScan(fleet);
  const machine = fleet.addInstance({ tags: AGENT });
  await sweeps(fleet, 5, [machine]);
  expect(await fleet.reasonFor(machine)).toBe('job-check-failed');
  await fleet.advance(5 * DAY);
  expect(await fleet.reasonFor(machine)).toBe('orphan');
});

test.each([refuse, dodge])('with an idle runner, it can stay for as long as a job can last (%o)', async (answer) => {
  const fleet = new SimulatedFleet();
  const machine = fleet.addRunner({ tags: AGENT });
  await sweeps(fleet, 4, [machine], answer);
  await fleet.advance(5 * DAY - HOUR);
  await sweeps(fleet, 4, [machine], answer);
  expect(isUp(machine)).toBe(true);
  await fleet.advance(HOUR);
  await sweeps(fleet, 2, [machine], answer);
  expect([isUp(machine), fleet.world.github.runners.size]).toEqual([false, 0]);
});

test.each([
  ['is busy', (fleet, machine) => (machine.runner.stuckBusyUntil = fleet.now() + MINUTE)],
  ['is wanted', (fleet, machine) => fleet.world.ec2.retag(machine, { [TAG.keptUntil]: fleet.ago(-MINUTE) })],
  ['starts a job', (fleet, machine) => fleet.world.ec2.retag(machine, eventFor(fleet, fleet.cancelledJob()))],
])('its refusals count anew after it %s', async (_, change) => {
  const fleet = new SimulatedFleet();
  const machine = fleet.addRunner({ tags: AGENT });
  await sweeps(fleet, 2, [machine]);
  await fleet.advance(5 * DAY);
  change(fleet, machine);
  await sweeps(fleet, 6, [machine]);
  expect(isUp(machine)).toBe(true);
});

test('refusers leave the cap to the others, and take turns', async () => {
  const fleet = new SimulatedFleet({ SCALE_DOWN_MAX_TERMINATIONS: '1' });
  const refusers = [3, 2, 1].map((hours) => fleet.addRunner({ tags: AGENT, ageMs: hours * HOUR }));
  const plain = [fleet.addRunner(), fleet.addRunner()];
  await sweeps(fleet, 5, refusers);
  expect(plain.map(isUp)).toEqual([false, false]);
  const before = refusers.map(({ tags }) => tags[TAG.retireRefused]);
  await sweeps(fleet, 3, refusers);
  expect(refusers.filter(({ tags }, index) => tags[TAG.retireRefused] === before[index])).toEqual([]);
});

const refusedAfter = (fleet, days) => ({
  ...AGENT,
  [TAG.retire]: fleet.ago(MINUTE),
  [TAG.retireRefused]: fleet.ago(MINUTE),
  [TAG.refusingSince]: fleet.ago(days * DAY),
});

test('refusals from before a stop and start do not count', async () => {
  const fleet = new SimulatedFleet();
  expect(await fleet.reasonFor(fleet.addRunner({ tags: refusedAfter(fleet, 6) }))).toBe('retirement-refused');
});

test('an overruled refusal waits for the window like any other, and restarts it', async () => {
  const fleet = new SimulatedFleet({ SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '300' });
  const machine = fleet.addRunner({ ageMs: 7 * DAY, tags: refusedAfter(fleet, 6) });
  expect(await fleet.reasonFor(machine)).toBe('retirement-refused');
});

test('a job that the check finds ends the refusals, and the request', async () => {
  const fleet = new SimulatedFleet();
  const machine = fleet.addRunner({ ageMs: 7 * DAY, tags: refusedAfter(fleet, 6) });
  fleet.startJob(machine, { hidden: true });
  expect(await fleet.reasonFor(machine)).toBe('job-running');
  expect([machine.tags[TAG.refusingSince], machine.tags[TAG.retire]]).toEqual([undefined, undefined]);
});

test('five days of refusals end an idle runner’s stay even where no scan is complete', async () => {
  const fleet = new SimulatedFleet();
  tooLargeToScan(fleet);
  const tags = { ...refusedAfter(fleet, 6), [TAG.idleSince]: fleet.ago(HOUR) };
  expect(await fleet.reasonFor(fleet.addRunner({ ageMs: 7 * DAY, tags }))).toBe('idle');
});

test('a refusal that comes during an orphan’s removal is not overruled without the job check', async () => {
  const fleet = new SimulatedFleet({ SCALE_DOWN_JOB_CHECK: 'false' });
  const request = fleet.ago(20 * MINUTE);
  const machine = fleet.addInstance({ tags: { ...AGENT, [TAG.orphan]: 'true', [TAG.retire]: request } });
  fleet.on('FindRunner', () => fleet.world.ec2.retag(machine, { [TAG.retireRefused]: request }));
  expect([await fleet.reasonFor(machine), isUp(machine)]).toEqual(['changed-meanwhile', true]);
});
