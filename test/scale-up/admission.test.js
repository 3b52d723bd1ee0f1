import { describe, expect, test } from 'vitest';
import { DAY, HOUR, keptIds, MINUTE, reasonsOf, SECOND, SimulatedFleet, TAG } from '../support/simulated-fleet.js';

const STOCK = { ENABLE_EPHEMERAL_RUNNERS: 'true', ENABLE_JOB_QUEUED_CHECK: 'false', RUNNERS_MAXIMUM_COUNT: '10' };
const WAITED = { ageMs: 2 * HOUR, receives: 240 };
const fleetWith = (settings, options) => new SimulatedFleet({ ...STOCK, ...settings }, options);
const JOBS = {
  gone: (fleet) => fleet.cancelledJob(),
  queued: (fleet) => fleet.addJob(),
  'API error': (fleet) => (fleet.fail('GetJob'), fleet.cancelledJob()),
};

describe.each([
  ['redelivered', { receives: 2 }],
  ['retried', { retryCounter: 0 }],
  ['old', { ageMs: 121 * SECOND }],
])('a dispatch that is %s', (_, waited) => {
  test.each([
    ['gone', 'job-finished', 0],
    ['queued', 'job-queued', 1],
    ['API error', 'job-unknown', 1],
  ])('%s: %s', async (state, reason, launches) => {
    const fleet = fleetWith();
    const report = await fleet.scaleUp([fleet.record(JOBS[state](fleet), waited)]);
    expect([reasonsOf(report), fleet.machines().length, keptIds(report)]).toEqual([[reason], launches, []]);
  });
});

test.each([
  [{}, {}, 0],
  [{ ENABLE_JOB_QUEUED_CHECK: 'true' }, {}, 1],
  [{ SCALE_UP_WAITED_CHECK: 'false' }, WAITED, 0],
])('with %j, a dispatch %j costs %i look-up(s)', async (settings, age, lookUps) => {
  const fleet = fleetWith(settings);
  await fleet.scaleUp([fleet.record(fleet.addJob(), age)]);
  expect([fleet.count('GetJob'), fleet.machines().length]).toEqual([lookUps, 1]);
});

test.each(['waiting', 'pending', 'requested', 'a-new-status'])(
  'a job that is %s still needs a runner',
  async (status) => {
    const fleet = fleetWith();
    const job = Object.assign(fleet.addJob(), { status });
    expect(reasonsOf(await fleet.scaleUp([fleet.record(job, WAITED)]))).toEqual(['job-queued']);
  },
);

test.each([
  ['on a dispatch that waited', WAITED, true, 'job-missing'],
  ['on a fresh dispatch', {}, true, 'job-unknown'],
  ['on a fresh dispatch that was parked', { receives: 2 }, true, 'job-unknown'],
  ['from a repository that the token cannot see', WAITED, false, 'job-unknown'],
])('a 404 %s', async (_, age, visible, reason) => {
  const fleet = fleetWith({ ENABLE_JOB_QUEUED_CHECK: 'true' });
  const record = fleet.record(fleet.addJob(), age);
  fleet.world.github.jobs.clear();
  if (!visible) fleet.world.github.repositories.clear();
  expect(reasonsOf(await fleet.scaleUp([record]))).toEqual([reason]);
});

test.each([
  [2 * HOUR, 'completed', 'run-finished'],
  [2 * HOUR, 'in_progress', 'job-queued'],
  [30 * MINUTE, 'completed', 'job-queued'],
])('a job queued for %i ms in a run that is %s: %s', async (ageMs, status, reason) => {
  const fleet = fleetWith();
  fleet.patch = ({ jobs }) => (jobs.getRun = async (_, id) => ({ id, status }));
  expect(reasonsOf(await fleet.scaleUp([fleet.record(fleet.addJob({ ageMs }), WAITED)]))).toEqual([reason]);
});

test('a gone dispatch gives its slot to the next oldest, and the parked cost no look-up', async () => {
  const fleet = fleetWith({ RUNNERS_MAXIMUM_COUNT: '2' });
  fleet.addRunner({ busy: true });
  fleet.addRunner({ owner: 'globex' });
  const jobs = [fleet.addJob(), fleet.addJob(), fleet.cancelledJob()];
  const records = jobs.map((job, index) => fleet.record(job, { ageMs: (index + 1) * HOUR }));
  const report = await fleet.scaleUp(records);
  expect(fleet.machines().at(-1).tags[TAG.launchedFor]).toBe(`acme/api#${jobs[1].id}`);
  expect([keptIds(report), fleet.count('GetJob')]).toEqual([[records[0].messageId], 2]);
});

test.each([['true'], ['false']])('at the maximum a live job keeps its message (ephemeral: %s)', async (ephemeral) => {
  const fleet = fleetWith({ RUNNERS_MAXIMUM_COUNT: '0', ENABLE_EPHEMERAL_RUNNERS: ephemeral });
  const record = fleet.record(fleet.addJob());
  expect(keptIds(await fleet.scaleUp([record]))).toEqual([record.messageId]);
});

test.each([
  ['10', 'slots-unknown'],
  ['-1', 'unchecked'],
])('if EC2 cannot be listed, a maximum of %s gives %s', async (maximum, reason) => {
  const fleet = fleetWith({ RUNNERS_MAXIMUM_COUNT: maximum });
  fleet.fail('DescribeInstances');
  expect(reasonsOf(await fleet.scaleUp([fleet.record(fleet.addJob())]))).toEqual([reason]);
});

test.each([
  ['gone', 'job-finished'],
  ['queued', 'launch-failed'],
  ['API error', 'launch-failed'],
])('before a failed launch is re-queued, a job that is %s gives %s', async (state, reason) => {
  const fleet = fleetWith();
  fleet.fail('CreateFleet', 'rejected');
  expect(reasonsOf(await fleet.scaleUp([fleet.record(JOBS[state](fleet))]))).toEqual([reason]);
});

test('a job that EC2 refuses gives way to the rest of its batch', async () => {
  const fleet = fleetWith({ RUNNERS_MAXIMUM_COUNT: '1' });
  const records = [
    fleet.record(fleet.addJob({ labels: ['ghr-ec2-instance-type:m5.lrage'] }), WAITED),
    fleet.record(fleet.addJob()),
  ];
  fleet.fail('CreateFleet', 'rejected', 1);
  await fleet.scaleUp(records);
  expect(keptIds(await fleet.scaleUp(records))).toEqual([records[0].messageId]);
});

test('a slow GitHub boots no runner for a dead job: what cannot be asked in time is returned', async () => {
  const fleet = fleetWith({ RUNNERS_MAXIMUM_COUNT: '1' });
  fleet.patch = ({ jobs }) => {
    const get = jobs.get.bind(jobs);
    jobs.get = async (...args) => (await fleet.world.clock.sleep(1500), get(...args));
  };
  const report = await fleet.scaleUp(Array.from({ length: 10 }, () => fleet.record(fleet.cancelledJob(), WAITED)));
  expect([new Set(reasonsOf(report)), fleet.machines()]).toEqual([new Set(['job-finished', 'out-of-time']), []]);
});

test('the wait bound holds while EC2 cannot be listed', async () => {
  const fleet = fleetWith();
  fleet.fail('DescribeInstances');
  expect(reasonsOf(await fleet.scaleUp([fleet.record(fleet.cancelledJob(), { ageMs: 8 * HOUR })]))).toEqual([
    'job-finished',
  ]);
});

describe('past the wait bound, with no slot', () => {
  const FULL = { RUNNERS_MAXIMUM_COUNT: '0' };

  test.each([
    ['gone', 'job-finished', 0],
    ['queued', 'overdue', 1],
    ['API error', 'overdue', 1],
  ])('%s: %s', async (state, reason, kept) => {
    const fleet = fleetWith(FULL);
    const report = await fleet.scaleUp([fleet.record(JOBS[state](fleet), { ageMs: 6 * HOUR })]);
    expect([reasonsOf(report), keptIds(report).length, fleet.metrics.DispatchesOverdue]).toEqual([
      [reason],
      kept,
      kept,
    ]);
  });

  test('an hour of redeliveries costs six look-ups', async () => {
    const fleet = fleetWith(FULL);
    const record = fleet.record(fleet.addJob(), { ageMs: 7 * HOUR });
    for (const end = fleet.now() + HOUR; fleet.now() < end; await fleet.advance(30 * SECOND))
      await fleet.scaleUp([record]);
    expect(fleet.count('GetJob')).toBe(6);
  });

  test('the wait counts from the time that a retry message carries', async () => {
    const fleet = fleetWith(FULL);
    const record = fleet.record(fleet.cancelledJob(), { retryCounter: 1, firstSeenAt: fleet.ago(3 * DAY) });
    expect(reasonsOf(await fleet.scaleUp([record]))).toEqual(['job-finished']);
  });

  test.each([6, 8, 12])('a live job keeps its dispatch at %i hours', async (hours) => {
    const fleet = fleetWith(FULL);
    const ageMs = hours * HOUR;
    expect(reasonsOf(await fleet.scaleUp([fleet.record(fleet.addJob({ ageMs }), { ageMs })]))).toEqual(['overdue']);
  });
});

describe('duplicates', () => {
  test('copies in one batch launch one runner, a retry among them too', async () => {
    const fleet = fleetWith();
    const job = fleet.addJob();
    const report = await fleet.scaleUp([
      fleet.record(job),
      fleet.record(job),
      fleet.record(job, { retryCounter: 0, ageMs: 0 }),
    ]);
    expect([reasonsOf(report), fleet.machines().length]).toEqual([['duplicate', 'duplicate', 'unchecked'], 1]);
  });

  test.each(['1', '10', '-1'])(
    'a redelivery to a cold container launches nothing, with a maximum of %s',
    async (maximum) => {
      const fleet = fleetWith({ RUNNERS_MAXIMUM_COUNT: maximum });
      const record = fleet.record(fleet.addJob());
      await fleet.scaleUp([record]);
      fleet.coldStart();
      expect(reasonsOf(await fleet.scaleUp([record]))).toEqual(['duplicate']);
    },
  );

  test('a job that is queued anew after an approval is no duplicate', async () => {
    const fleet = fleetWith();
    const job = fleet.addJob();
    await fleet.scaleUp([fleet.record(job)]);
    await fleet.advance(20 * MINUTE);
    expect(reasonsOf(await fleet.scaleUp([fleet.record(job)]))).toEqual(['job-queued']);
  });
});

describe('while EC2 does not show a new instance', () => {
  async function afterHiddenLaunch() {
    const fleet = fleetWith({ RUNNERS_MAXIMUM_COUNT: '1' });
    const record = fleet.record(fleet.addJob());
    await fleet.scaleUp([record]);
    const [machine] = fleet.machines();
    machine.visibleAt = fleet.now() + MINUTE;
    return { fleet, record, machine };
  }

  test('it still holds its slot, and still answers for its dispatch', async () => {
    const { fleet, record } = await afterHiddenLaunch();
    expect(reasonsOf(await fleet.scaleUp([record, fleet.record(fleet.addJob())]))).toEqual(['at-maximum', 'duplicate']);
  });

  test('its slot is free as soon as it shows as terminated', async () => {
    const { fleet, machine } = await afterHiddenLaunch();
    await fleet.advance(MINUTE);
    fleet.world.ec2.end(machine, 'spot');
    expect(reasonsOf(await fleet.scaleUp([fleet.record(fleet.addJob())]))).toEqual(['unchecked']);
  });
});

test.each([
  [{ body: '{"id":' }, 'malformed', 'not JSON'],
  [{ body: 'null' }, 'malformed', 'body'],
  [{ id: '12' }, 'malformed', 'id'],
  [{ repositoryName: '../x' }, 'malformed', 'repositoryName'],
  [{ labels: ['ghr-ec2-ebs-volume-size:big'] }, 'invalid-label', 'ghr-ec2-ebs-volume-size:big'],
  [{ labels: ['ghr-a --token x'] }, 'invalid-label', 'no space'],
  [{ repoOwnerType: 'User' }, 'user-repository', ''],
  [{ eventType: 'check_run' }, 'unsupported-event', ''],
])('%j is dropped alone as %s', async (fields, reason, cause) => {
  const fleet = fleetWith();
  const report = await fleet.scaleUp([fleet.record(fleet.addJob(), fields), fleet.record(fleet.addJob())]);
  expect([report.census.invalid, report.census.launched, keptIds(report)]).toEqual([1, 1, []]);
  expect(fleet.logs.find((line) => line.reason === reason).error ?? '').toContain(cause);
});

test('a dry run writes nothing and consumes nothing', async () => {
  const fleet = fleetWith({ DRY_RUN: 'true' });
  const records = [
    fleet.record(fleet.addJob()),
    fleet.record(fleet.cancelledJob(), WAITED),
    fleet.record(fleet.addJob(), { body: '?' }),
  ];
  const report = await fleet.scaleUp(records);
  expect(report.census).toMatchObject({ launched: 0, 'would-launch': 1, dropped: 1, invalid: 1 });
  expect([keptIds(report).length, fleet.calls]).toEqual([3, ['DescribeInstances', 'ListGroups', 'GetJob']]);
});

test('with no maximum, the reconciler’s dispatch sees the launch that the job’s first one has made since', async () => {
  const fleet = new SimulatedFleet({ RUNNERS_MAXIMUM_COUNT: '-1' });
  const job = fleet.addJob();
  const late = fleet.record(job, { reconcileAttempt: 1 });
  await fleet.scaleUp([fleet.record(job)]);
  fleet.coldStart();
  expect(reasonsOf(await fleet.scaleUp([late]))).toEqual(['duplicate']);
});
