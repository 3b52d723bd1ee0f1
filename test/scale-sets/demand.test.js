import { expect, test } from 'vitest';
import { wantsOf } from '../../src/demand/scale-set.js';
import { route } from '../../src/routing/route.js';
import { parseVariable, required } from '../../src/settings/parse.js';
import { pools } from '../../src/settings/pools.js';
import { HOUR, keptIds, MINUTE, reasonsOf, SECOND } from '../support/simulated-fleet.js';
import { SetFleet, setPool } from './set-fleet.js';

const lasting = (kind) => ({ faults: { incidents: [{ kind, fromMs: 0, toMs: 24 * HOUR }] } });
const started = (jobs) => jobs.filter(({ startedAt }) => startedAt !== undefined).length;
const parsePools = (all) => parseVariable(required('RUNNER_POOLS', pools), JSON.stringify(all));

test.each([
  ['with a table', {}, {}],
  ['without a table', { LEDGER_TABLE: '' }, {}],
  ['while the count reads zero', {}, lasting('zeroCount')],
  ['when no job is ever named', {}, { faults: { rates: { lostNews: 1 } } }],
])('each job gets one runner %s', async (_, settings, options) => {
  const fleet = new SetFleet(settings, options);
  const jobs = fleet.addJobs(4);
  await fleet.minutes(4);
  jobs.push(...fleet.addJobs(2));
  await fleet.minutes(8);
  expect([started(jobs), fleet.machines().length]).toEqual([6, 6]);
});

test('copies of a dispatch that are served side by side launch once', async () => {
  const fleet = new SetFleet();
  fleet.addJobs(3);
  await fleet.listen();
  const records = fleet.takeMessages('build');
  await Promise.all([0, 1, 2].map(() => (fleet.coldStart(), fleet.scaleUp(records, MINUTE))));
  expect(fleet.machines()).toHaveLength(3);
});

test.each([
  ['', {}],
  [', although the count reads zero', lasting('zeroCount')],
])('jobs that are cancelled while their dispatch waits boot nothing%s', async (_, options) => {
  const fleet = new SetFleet({}, options);
  const jobs = fleet.addJobs(3);
  await fleet.listen();
  for (const job of jobs) fleet.world.github.end(job, 'cancelled');
  expect(reasonsOf(await fleet.drain())).toContain('set-served');
  expect(fleet.machines()).toEqual([]);
});

test('a dispatch that meets the maximum is kept only until the next run sends another', async () => {
  const fleet = new SetFleet({ RUNNERS_MAXIMUM_COUNT: '2' }, { pools: [setPool('ci-linux', { maximumCount: 5 })] });
  fleet.world.clock.after(50 * SECOND, () => fleet.addJobs(5));
  await fleet.listen();
  const record = fleet.takeMessages('build').at(-1);
  const first = await fleet.scaleUp([record]);
  expect([reasonsOf(first), keptIds(first)]).toEqual([['at-maximum', 'set-short', 'set-short'], [record.messageId]]);
  await fleet.advance(MINUTE);
  expect(keptIds(await fleet.scaleUp([record]))).toEqual([]);
  await fleet.advance(2 * MINUTE);
  expect(reasonsOf(await fleet.scaleUp([record]))).toEqual(['set-outdated']);
});

test('a count that is stuck high costs a few boots, and hides no job', async () => {
  const fleet = new SetFleet({}, lasting('stuckCount'));
  await fleet.minutes(180, () => fleet.sweep());
  expect(fleet.machines().length).toBeLessThanOrEqual(12);
  const jobs = fleet.addJobs(2);
  await fleet.minutes(3);
  expect(started(jobs)).toBe(2);
});

test.each([
  // The count, the jobs assigned since the trip, minutes since the trip: the wants, and the jobs in doubt.
  [10, 0, 0, 0, 10],
  [10, 0, 1, 1, 9],
  [12, 2, 0, 2, 10],
  [13, 0, 0, 3, 10],
  [9, 0, 0, 2, 7],
  [7, 0, 0, 7, 0],
])('with ten jobs doubted, a count of %i with %i new, after %i min', (count, fresh, minutes, wanted, doubted) => {
  const jobs = Array.from({ length: fresh }, () => ({ assignedAt: HOUR }));
  const doubt = { since: HOUR, failedAt: HOUR, count: 10 };
  const result = wantsOf({ count, jobs, since: 0 }, doubt, 'class', HOUR + minutes * MINUTE);
  expect([result.wants.length, result.doubted]).toEqual([wanted, doubted]);
});

test('a broken image trips the class’s breaker', async () => {
  const fleet = new SetFleet({ RUNNER_BOOT_TIME_IN_MINUTES: '5' }, lasting('brokenBoots'));
  fleet.addJobs(10);
  await fleet.minutes(90, () => fleet.sweep());
  expect(fleet.machines().length).toBeLessThan(30);
});

test('instances that EC2 ends at launch trip the breaker, even without a table', async () => {
  const fleet = new SetFleet({ LEDGER_TABLE: '' }, lasting('endedAtLaunch'));
  fleet.addJobs(10);
  await fleet.minutes(30, async () => (await fleet.advance(30 * SECOND), fleet.sweep()));
  expect(fleet.machines().length).toBeLessThan(40);
});

test('a standby that EC2 still shows as stopped counts as a runner on its way', async () => {
  const fleet = new SetFleet({ ENABLE_STANDBY: 'true' });
  await fleet.adjustPool({ poolSize: 0, standbySize: 1 });
  await fleet.minutes(5);
  fleet.addJobs(1);
  await fleet.listen();
  const records = fleet.takeMessages('build');
  await fleet.scaleUp(records);
  const [standby] = fleet.machines();
  standby.standby.shownStoppedUntil = Infinity;
  expect(reasonsOf(await fleet.scaleUp(records.slice(-1)))).toEqual(['set-served']);
});

test('warm runners are registered in the set, take its jobs, and are replaced', async () => {
  const fleet = new SetFleet();
  const keepWarm = () => fleet.adjustPool({ poolSize: 2 });
  await keepWarm();
  await fleet.minutes(8, keepWarm);
  const [job] = fleet.addJobs(1);
  await fleet.minutes(4, keepWarm);
  expect(job.startedAt - job.createdAt).toBeLessThan(10 * SECOND);
  expect(fleet.machines().map(({ runner }) => runner.scaleSetId)).toEqual(Array(3).fill(fleet.set.id));
});

test('a standby is started for a set’s job', async () => {
  const fleet = new SetFleet({ ENABLE_STANDBY: 'true' });
  await fleet.adjustPool({ poolSize: 0, standbySize: 1 });
  await fleet.minutes(5);
  const [job] = fleet.addJobs(1);
  await fleet.minutes(4);
  expect([fleet.machines().length, job.instance?.standby]).toEqual([1, expect.any(Object)]);
});

test.each([
  ['its tag', true, ['ci-linux'], 'job-arriving'],
  ['its tag', true, ['other'], 'idle'],
  ['no tag', false, ['other'], 'job-arriving'],
])('a runner with no labels and %s, beside a new job (%#)', async (_, isTagged, runsOn, reason) => {
  const fleet = new SetFleet();
  const machine = fleet.addRunner({ tags: isTagged ? { 'ghr:runner_labels': 'ci-linux' } : {} });
  machine.runner.scaleSetId = 1;
  fleet.addJob({ runsOn });
  expect(await fleet.reasonFor(machine)).toBe(reason);
});

test.each([
  ['acme/api', ['CI-Linux'], [], 'scale-set-job'],
  ['globex/site', ['ci-linux'], ['hooked'], undefined],
  ['acme/api', ['ci-linux', 'gpu'], ['hooked'], undefined],
])('the webhook routes a job of %s for %j', (repository, labels, keys, reason) => {
  const hooked = setPool('hooked', { scaleSet: undefined, labelMatchers: [['ci-linux', 'gpu']] });
  const routed = route(parsePools([setPool('ci-linux'), hooked]).value, [], { repository, labels });
  expect([routed.pools.map(({ key }) => key), routed.refusal?.reason]).toEqual([keys, reason]);
});

test('the reconciler scans nothing, and scale-up drops a webhook’s dispatch for a set’s job', async () => {
  const fleet = new SetFleet();
  const job = fleet.addJob({ runsOn: ['ci-linux'], ageMs: HOUR });
  await fleet.reconcile();
  expect(fleet.world.network.calls.github).toEqual({});
  expect(reasonsOf(await fleet.scaleUp([fleet.record(job)]))).toEqual(['scale-set-job']);
});

test.each([
  [[setPool('a b')], 'scaleSet.name'],
  [[setPool('a', { scaleSet: { name: 'a', owner: 'x/y/z' } })], 'scaleSet.owner'],
  [[setPool('a'), setPool('A')], 'two pools have the same scale set'],
  [[setPool('a', { scaleSet: undefined })], 'labelMatchers'],
])('the pools %j are refused', (all, problem) => {
  expect(parsePools(all).problems.join()).toMatch(problem);
});
