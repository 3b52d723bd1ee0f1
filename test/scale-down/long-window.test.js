import { describe, expect, test } from 'vitest';
import { startedJobTag } from '../../src/fleet/tags.js';
import { HOUR, isUp, MINUTE, SimulatedFleet, TAG } from '../support/simulated-fleet.js';

const WINDOW = 'SCALE_DOWN_IDLE_CONFIRMATION_SECONDS';
const scanCalls = (fleet) => fleet.calls.filter((call) => /^List(Repositories|Runs|Jobs)$/.test(call)).length;

function withRepositories(count, settings) {
  const fleet = new SimulatedFleet(settings);
  fleet.world.github.repositories.clear();
  for (let index = 1; index < count; index++) fleet.world.github.repositories.add(`acme/quiet-${index}`);
  fleet.world.github.repositories.add('acme/api');
  return fleet;
}

/** Each sweep is a new container's. */
async function sweepFor(fleet, minutes) {
  for (let minute = 0; minute < minutes; minute += 5, await fleet.advance(5 * MINUTE)) {
    fleet.coldStart();
    await fleet.sweep();
  }
}

describe.each([
  [200, '240'],
  [3000, '240'],
  [3000, '0'],
])('with %i repositories and a window of %s s', (repositories, seconds) => {
  test('an idle runner goes after 30 minutes, and nothing is scanned meanwhile', async () => {
    const fleet = withRepositories(repositories, { [WINDOW]: seconds });
    const machine = fleet.addRunner();
    await sweepFor(fleet, 30);
    expect([isUp(machine), scanCalls(fleet)]).toEqual([true, repositories / 100]);
    expect((await fleet.sweep()).decisions).toMatchObject([{ reason: 'idle', jobCheck: 'window-alone' }]);
  });

  test('a busy reading starts the 30 minutes again', async () => {
    const fleet = withRepositories(repositories, { [WINDOW]: seconds });
    const machine = fleet.addRunner();
    await sweepFor(fleet, 25);
    machine.runner.stuckBusyUntil = fleet.now() + MINUTE;
    await sweepFor(fleet, 35);
    expect(isUp(machine)).toBe(true);
    await sweepFor(fleet, 5);
    expect(isUp(machine)).toBe(false);
  });
});

test.each([
  ['offline', { online: false }, {}],
  ['drained', { tags: { [TAG.drain]: '2027-01-13T10:00:00Z' } }, {}],
  ['max-age', {}, { SCALE_DOWN_MAX_AGE_MINUTES: '10' }],
])('a removal as %s waits as long', async (reason, options, settings) => {
  const fleet = withRepositories(3000, settings);
  const machine = fleet.addRunner(options);
  await sweepFor(fleet, 30);
  expect(await fleet.reasonFor(machine)).toBe(reason);
});

test('a backlog of runs that no scan can finish is read once, and lengthens only that span', async () => {
  const fleet = new SimulatedFleet();
  const machine = fleet.addRunner({ owner: 'acme/api' });
  const backlog = Array.from({ length: 450 }, () => fleet.addJob({ ageMs: HOUR }));
  await sweepFor(fleet, 20);
  expect([isUp(machine), scanCalls(fleet)]).toEqual([true, 400]);

  for (const job of backlog) fleet.world.github.end(job, 'cancelled');
  machine.runner.stuckBusyUntil = fleet.now() + MINUTE;
  await sweepFor(fleet, 10);
  expect(isUp(machine)).toBe(false);
});

test('a longer window still stands', async () => {
  const fleet = withRepositories(3000, { [WINDOW]: '3600' });
  const tags = { [TAG.idleSince]: fleet.ago(40 * MINUTE), [TAG.beyondScanAt]: fleet.ago(MINUTE) };
  expect(await fleet.reasonFor(fleet.addRunner({ ageMs: HOUR, tags }))).toBe('window-open');
});

test.each([
  ['with the job check off', { SCALE_DOWN_JOB_CHECK: 'false' }, 1],
  ['from before the span', {}, 11],
  ['in the future', {}, -60],
])('the tag counts for nothing %s', async (_, settings, minutesAgo) => {
  const fleet = new SimulatedFleet(settings);
  const tags = { [TAG.idleSince]: fleet.ago(10 * MINUTE), [TAG.beyondScanAt]: fleet.ago(minutesAgo * MINUTE) };
  expect(await fleet.reasonFor(fleet.addRunner({ tags }))).toBe('idle');
});

test('with no window, a span that another sweep breaks during the removal stops it', async () => {
  const fleet = withRepositories(3000);
  const machine = fleet.addRunner();
  await sweepFor(fleet, 30);
  fleet.on('GetRunner', () => fleet.world.ec2.retag(machine, { [TAG.idleSince]: 'broken' }));
  expect([await fleet.reasonFor(machine), isUp(machine)]).toEqual(['changed-meanwhile', true]);
});

test('with no window, a busy reading breaks the span even if EC2 will not clear the tag', async () => {
  const fleet = withRepositories(3000);
  const machine = fleet.addRunner();
  await sweepFor(fleet, 30);
  machine.runner.stuckBusyUntil = fleet.now() + MINUTE;
  for (const call of ['DeleteTags', 'CreateTags']) fleet.fail(call);
  await fleet.sweep();
  fleet.heal();
  await fleet.advance(2 * MINUTE);
  expect(await fleet.reasonFor(machine)).toBe('window-started');
});

test('with job events, a very large organisation costs a few requests, for the repositories in the tags', async () => {
  const fleet = withRepositories(3000);
  const ended = { repository: 'acme/api', id: fleet.cancelledJob().id, startedAt: fleet.now() - MINUTE };
  const machine = fleet.addRunner({ tags: startedJobTag(ended) });
  await sweepFor(fleet, 35);
  expect([isUp(machine), fleet.count('ListRepositories'), fleet.count('ListRuns')]).toEqual([false, 2, 5]);
});

test('with no window, jobs that keep arriving delay a removal by 15 minutes at most', async () => {
  const fleet = new SimulatedFleet();
  const machine = fleet.addRunner();
  const reasons = [];
  for (let sweep = 0; sweep < 4; sweep++, await fleet.advance(5 * MINUTE)) {
    fleet.addJob();
    reasons.push(await fleet.reasonFor(machine));
  }
  expect(reasons).toEqual(['job-arriving', 'job-arriving', 'job-arriving', 'idle']);
});
