import { expect, test } from 'vitest';
import { startedJobTag } from '../../src/fleet/tags.js';
import { DAY, HOUR, isUp, MINUTE, SimulatedFleet, TAG } from '../support/simulated-fleet.js';

function withCandidate({ owner = 'acme', repositories = 0, ageMs = HOUR, idleMinutes = 31, settings } = {}) {
  const fleet = new SimulatedFleet({ SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '300', ...settings });
  const { github, ec2 } = fleet.world;
  github.repositories.clear();
  for (let index = 0; index < repositories; index++) github.repositories.add(`acme/quiet-${index}`);
  github.repositories.add('acme/api');
  const machine = fleet.addRunner({ owner, ageMs, tags: { [TAG.idleSince]: fleet.ago(idleMinutes * MINUTE) } });
  const tagJob = (id, ageMs = HOUR, repository = 'acme/api') =>
    ec2.retag(machine, startedJobTag({ repository, id, startedAt: fleet.now() - ageMs }));
  return { fleet, machine, tagJob };
}

test.each(['acme', 'acme/api'])('a job on a runner of %s counts as a busy reading and a save', async (owner) => {
  const { fleet, machine } = withCandidate({ owner, repositories: 100 });
  const job = fleet.startJob(machine, { hidden: true });
  const { decisions, census } = await fleet.sweep();
  expect(decisions[0]).toMatchObject({ reason: 'job-running', job: `acme/api#${job.id}` });
  expect([census.busy, fleet.metrics.JobsSaved, machine.tags[TAG.idleSince]]).toEqual([1, 1, undefined]);
});

test('it is found on the last page of a run’s jobs, and of the runs', async () => {
  const { fleet, machine } = withCandidate({ owner: 'acme/api' });
  const [last] = Array.from({ length: 250 }, () => fleet.addJob({ run: 1 })).reverse();
  fleet.startJob(machine, { hidden: true, job: last });
  for (let run = 0; run < 150; run++) fleet.startJob(fleet.addRunner({ owner: 'acme/api' }));
  expect(await fleet.reasonFor(machine)).toBe('job-running');
});

test('an orphan that a job names is spared and untagged', async () => {
  const { fleet, machine } = withCandidate();
  fleet.startJob(machine);
  fleet.world.github.runners.clear();
  fleet.world.ec2.retag(machine, { [TAG.orphan]: 'true' });
  expect(await fleet.reasonFor(machine)).toBe('job-running');
  expect(machine.tags).not.toHaveProperty(TAG.orphan);
});

test.each([
  [{ SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '0' }, 'job-running'],
  [{ SCALE_DOWN_JOB_CHECK: 'false' }, 'idle'],
])('the check is on unless it is turned off, whatever the window: %j', async (settings, reason) => {
  const { fleet, machine } = withCandidate({ settings });
  fleet.startJob(machine, { hidden: true });
  expect(await fleet.reasonFor(machine)).toBe(reason);
});

test('there is no scan without a candidate, and one for any number of them', async () => {
  const { fleet } = withCandidate({ idleMinutes: 10, settings: { SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '900' } });
  for (let index = 0; index < 60; index++) fleet.addRunner();
  await fleet.sweep();
  expect(fleet.count('ListRepositories')).toBe(0);
  await fleet.advance(HOUR);
  expect((await fleet.sweep()).census.terminated).toBe(61);
  expect([fleet.count('ListRepositories'), fleet.count('ListRuns')]).toEqual([1, 3]);
});

test.each(['ListRepositories', 'ListRuns', 'ListJobs'])(
  'a failure of %s defers the removal, and keeps the span',
  async (call) => {
    const { fleet, machine } = withCandidate();
    fleet.addJob({ ageMs: HOUR });
    fleet.fail(call, 'unavailable', 1);
    expect(await fleet.reasonFor(machine)).toBe('job-check-failed');
    expect(await fleet.reasonFor(machine)).toBe('idle');
  },
);

test('a scan leaves the reserve of the quota alone, and defers', async () => {
  const { fleet, machine } = withCandidate();
  fleet.patch = ({ jobs }) => (jobs.remainingQuota = () => 1000);
  expect(await fleet.reasonFor(machine)).toBe('job-check-failed');
  expect(fleet.count('ListRepositories')).toBe(0);
});

test('a tagged job settles the question with one request, in an organisation of any size', async () => {
  const { fleet, machine, tagJob } = withCandidate({ repositories: 3000 });
  tagJob(fleet.startJob(machine, { hidden: true }).id);
  expect(await fleet.reasonFor(machine)).toBe('job-running');
  expect([fleet.count('GetJob'), fleet.count('ListRepositories')]).toEqual([1, 0]);
});

test('a tagged job that has ended does not hide a newer one, and its repository is scanned first', async () => {
  const { fleet, machine, tagJob } = withCandidate({ repositories: 3000 });
  tagJob(fleet.cancelledJob().id);
  fleet.startJob(machine, { hidden: true });
  expect(await fleet.reasonFor(machine)).toBe('job-running');
});

test('a job that started after the first reading restarts the window', async () => {
  const { fleet, machine, tagJob } = withCandidate();
  tagJob(fleet.cancelledJob().id, 2 * MINUTE);
  expect(await fleet.reasonFor(machine)).toBe('window-started');
});

test.each([
  [HOUR, 'job-check-failed'],
  [6 * DAY, 'idle'],
])('a tagged job in an unseen repository, %i ms old, gives %s', async (ageMs, reason) => {
  const { fleet, machine, tagJob } = withCandidate();
  tagJob(5, ageMs, 'acme/hidden');
  expect(await fleet.reasonFor(machine)).toBe(reason);
});

test.each([
  ['a backlog of queued runs', 0, 450, (fleet) => fleet.addJob()],
  ['more runs in progress than the budget', 0, 450, (fleet) => fleet.startJob(fleet.addRunner())],
  ['too many repositories for a whole scan', 380, 0, () => {}],
])('a job is still found among %s', async (_, repositories, runs, addRun) => {
  const { fleet, machine } = withCandidate({ repositories });
  fleet.startJob(machine, { hidden: true });
  for (let run = 0; run < runs; run++) addRun(fleet);
  expect(await fleet.reasonFor(machine)).toBe('job-running');
});

test('a repository’s backlog is read within the budget, and does not keep an idle runner for ever', async () => {
  const { fleet } = withCandidate({ owner: 'acme/api' });
  for (let run = 0; run < 900; run++) fleet.addJob({ ageMs: HOUR });
  expect((await fleet.sweep()).decisions).toMatchObject([{ reason: 'idle', jobCheck: 'window-alone' }]);
  expect(fleet.count('ListJobs') + fleet.count('ListRuns')).toBeLessThanOrEqual(400);
});

test.each([
  [HOUR, 'job-check-failed'],
  [6 * DAY, 'idle'],
])('an instance launched %i ms ago for a repository that the App cannot see is %s', async (ageMs, reason) => {
  const { fleet, machine } = withCandidate({ ageMs });
  fleet.world.ec2.retag(machine, { [TAG.launchedFor]: 'acme/hidden#5' });
  expect(await fleet.reasonFor(machine)).toBe(reason);
});

test.each([
  [4 * HOUR, false, 'job-check-failed'],
  [4 * HOUR, true, 'hung'],
  [6 * DAY, false, 'hung'],
])('too large to scan, hung for %i ms, with a finished job’s event %s: %s', async (hungMs, hasEvent, reason) => {
  const { fleet, machine, tagJob } = withCandidate({ repositories: 3000, ageMs: 7 * DAY });
  Object.assign(machine.runner, { online: false, stuckBusyUntil: Infinity });
  fleet.world.ec2.retag(machine, { [TAG.hungSince]: fleet.ago(hungMs) });
  if (hasEvent) tagJob(fleet.cancelledJob().id);
  expect(await fleet.reasonFor(machine)).toBe(reason);
});

test.each([
  ['it could take', {}, 6, 'job-arriving'],
  ['it could take, as for the last 15 minutes', {}, 21, 'idle'],
  ['with other labels', { labels: ['gpu'] }, 6, 'idle'],
  ['that GitHub has left queued', { ageMs: 2 * MINUTE }, 6, 'idle'],
])('beside a queued job %s (%j), a runner idle for %i minutes is %s', async (_, spec, idleMinutes, reason) => {
  const { fleet, machine } = withCandidate();
  fleet.world.ec2.retag(machine, { [TAG.idleSince]: fleet.ago(idleMinutes * MINUTE) });
  fleet.addJob(spec);
  expect(await fleet.reasonFor(machine)).toBe(reason);
});

test('a slow owner does not let another’s evidence go stale', async () => {
  const { fleet, machine } = withCandidate();
  fleet.addRunner({ owner: 'globex', tags: { [TAG.idleSince]: fleet.ago(20 * MINUTE) } });
  fleet.patch = ({ jobs }) => {
    const listRepositories = jobs.listRepositories.bind(jobs);
    jobs.listRepositories = async (account, ...rest) => {
      if (account === 'globex') await fleet.world.clock.sleep(20_000);
      return listRepositories(account, ...rest);
    };
  };
  const startedAt = fleet.now();
  expect((await fleet.sweep()).census.terminated).toBe(2);
  expect(machine.endedAt - startedAt).toBeLessThan(3000);
});

test('a missing right to read jobs fails the run', async () => {
  const { fleet } = withCandidate();
  fleet.fail('ListRuns', 'denied');
  expect((await fleet.sweep()).failure).toMatch('could not remove any instance: ListRuns');
});

test('in an organisation too large to scan the window decides, says so, and keeps to the budget', async () => {
  const { fleet, machine } = withCandidate({ repositories: 3000 });
  const { decisions } = await fleet.sweep();
  expect([decisions[0].jobCheck, isUp(machine)]).toEqual(['window-alone', false]);
  expect(fleet.logs.find(({ reason }) => reason === 'idle').message).toMatch('the window alone decided');
  expect(fleet.count('ListRepositories') + fleet.count('ListRuns')).toBeLessThanOrEqual(400);
});

test('a job that only the ledger places on the instance is read', async () => {
  const { fleet, machine } = withCandidate({ repositories: 3000, settings: { LEDGER_TABLE: 'ledger' } });
  const jobs = [{ repository: 'acme/api', id: fleet.startJob(machine, { hidden: true }).id, startedAt: fleet.now() }];
  const item = { pk: 'instance', sk: machine.id, revision: '1', expiresAt: fleet.now() + HOUR };
  fleet.world.table.put({ ...item, value: { id: machine.id, jobs } });
  expect([await fleet.reasonFor(machine), fleet.count('ListRepositories')]).toEqual(['job-running', 0]);
});

test('every tagged job is read, because an instance can have several runners', async () => {
  const { fleet, machine, tagJob } = withCandidate();
  tagJob(fleet.startJob(machine, { hidden: true }).id, 50 * MINUTE);
  tagJob(fleet.cancelledJob().id, 40 * MINUTE);
  expect([await fleet.reasonFor(machine), fleet.count('ListRepositories')]).toEqual(['job-running', 0]);
});

test.each([
  ['has ended', 40 * MINUTE],
  ['claims to start in the future', -HOUR],
])('a tagged job that ran on the instance and %s does not keep it', async (_, ageMs) => {
  const { fleet, machine, tagJob } = withCandidate();
  const job = fleet.startJob(machine, { hidden: true });
  fleet.world.github.end(job, 'success');
  tagJob(job.id, ageMs);
  expect(await fleet.reasonFor(machine)).toBe('idle');
});

test('a candidate with a long span gets its scan, although another’s span is too short to need one', async () => {
  const { fleet, machine } = withCandidate({ repositories: 200 });
  fleet.addRunner({ tags: { [TAG.idleSince]: fleet.ago(10 * MINUTE) } });
  fleet.startJob(machine, { hidden: true });
  expect(await fleet.reasonFor(machine)).toBe('job-running');
});
