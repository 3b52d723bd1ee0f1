import { expect, test } from 'vitest';
import { HOUR, reasonsOf, SimulatedFleet, TAG } from '../support/simulated-fleet.js';

const SETTINGS = { ENABLE_EPHEMERAL_RUNNERS: 'true', RUNNERS_MAXIMUM_COUNT: '-1' };
const launchedFor = (job) => ({ [TAG.createdBy]: 'scale-up-lambda', [TAG.launchedFor]: `acme/api#${job.id}` });
const runOn = (fleet, tags, job) => fleet.startJob(fleet.addRunner({ tags }), { job });
const dispatch = async (fleet, job) => reasonsOf(await fleet.scaleUp([fleet.record(job, { receives: 2 })]))[0];

/** Each job has taken the runner of the one before it, and the first is still queued. */
function chain(fleet, thieves) {
  let job = fleet.addJob();
  for (let hop = 0; hop < thieves; hop++) job = runOn(fleet, launchedFor(job));
  return job;
}

test('the replacement is tagged with the displaced job, and has its labels', async () => {
  const fleet = new SimulatedFleet(SETTINGS);
  const victim = fleet.addJob({ labels: ['ghr-ec2-instance-type:c7g.large'] });
  const thief = runOn(fleet, launchedFor(victim));
  expect(await dispatch(fleet, thief)).toBe('displaced-job');
  expect(fleet.machines().at(-1).tags).toMatchObject({
    [TAG.launchedFor]: `acme/api#${victim.id}`,
    [TAG.dispatch]: `${thief.id}:first`,
    [TAG.runnerLabels]: 'self-hosted,linux,x64,ghr-ec2-instance-type:c7g.large',
  });
});

test.each([
  [1, 'displaced-job'],
  [5, 'displaced-job'],
  [12, 'displaced-job'],
])('a chain of %i gives %s', async (thieves, reason) => {
  const fleet = new SimulatedFleet(SETTINGS);
  expect(await dispatch(fleet, chain(fleet, thieves))).toBe(reason);
});

test.each([
  ['its own runner', 'job-started', (fleet, job) => runOn(fleet, launchedFor(job), job)],
  ['a pool runner', 'job-started', (fleet, job) => runOn(fleet, { [TAG.createdBy]: 'pool-lambda' }, job)],
  [
    'another environment’s runner',
    'job-started',
    (fleet, job) => runOn(fleet, { ...launchedFor(fleet.addJob()), [TAG.environment]: 'x' }, job),
  ],
  [
    'a hosted runner',
    'job-started',
    (_, job) => Object.assign(job, { status: 'in_progress', runnerName: 'GitHub Actions 7' }),
  ],
  ['a cancelled job’s runner', 'job-started', (fleet, job) => runOn(fleet, launchedFor(fleet.cancelledJob()), job)],
  [
    'the runner of the job that took its own',
    'job-started',
    (fleet, job) => runOn(fleet, launchedFor(runOn(fleet, launchedFor(job))), job),
  ],
  [
    'an instance that the incumbent launched',
    'displaced-unknown',
    (fleet, job) => runOn(fleet, { [TAG.createdBy]: 'scale-up-lambda' }, job),
  ],
])('a job that runs on %s gives %s', async (_, reason, start) => {
  const fleet = new SimulatedFleet(SETTINGS);
  const job = fleet.addJob();
  start(fleet, job);
  expect(await dispatch(fleet, job)).toBe(reason);
});

test.each([
  [0, 'displaced-job'],
  [2 * HOUR, 'displaced-unknown'],
])('%i ms after the thief’s instance ended: %s', async (ms, reason) => {
  const fleet = new SimulatedFleet(SETTINGS);
  const thief = chain(fleet, 1);
  fleet.world.ec2.end(thief.instance, 'itself');
  await fleet.advance(ms);
  expect(await dispatch(fleet, thief)).toBe(reason);
});

test('the displaced job’s own retry launches in place of the thief’s dispatch', async () => {
  const fleet = new SimulatedFleet(SETTINGS);
  const victim = fleet.addJob();
  const thief = runOn(fleet, launchedFor(victim));
  const report = await fleet.scaleUp([fleet.record(thief, { ageMs: HOUR }), fleet.record(victim, { retryCounter: 0 })]);
  expect([reasonsOf(report), fleet.machines().at(-1).tags[TAG.dispatch]]).toEqual([
    ['duplicate', 'job-queued'],
    `${victim.id}:0`,
  ]);
});

test('an error on the way launches', async () => {
  const fleet = new SimulatedFleet(SETTINGS);
  const job = runOn(fleet, launchedFor(fleet.cancelledJob()));
  fleet.fail('DescribeInstances');
  expect(await dispatch(fleet, job)).toBe('displaced-unknown');
});

test('with persistent runners, a started job is dropped', async () => {
  const fleet = new SimulatedFleet({ ...SETTINGS, ENABLE_EPHEMERAL_RUNNERS: 'false' });
  expect(await dispatch(fleet, chain(fleet, 1))).toBe('job-started');
});
