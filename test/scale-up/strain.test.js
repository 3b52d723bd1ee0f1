import { describe, expect, test } from 'vitest';
import { Failure } from '../../src/runtime/failure.js';
import { HOUR, keptIds, MINUTE, reasonsOf, SECOND, SimulatedFleet } from '../support/simulated-fleet.js';

const STOCK = { ENABLE_EPHEMERAL_RUNNERS: 'true', ENABLE_JOB_QUEUED_CHECK: 'false', RUNNERS_MAXIMUM_COUNT: '10' };
const batchOf = (fleet, count, options) => Array.from({ length: count }, () => fleet.record(fleet.addJob(), options));
const requests = (fleet) => fleet.count('GetJob') + fleet.count('GetRun');

/** Delivers every record each minute, ten at a time. */
async function redeliver(fleet, records, minutes) {
  for (const end = fleet.now() + minutes * MINUTE; fleet.now() < end; await fleet.advance(MINUTE)) {
    for (let start = 0; start < records.length; start += 10) await fleet.scaleUp(records.slice(start, start + 10));
  }
}

describe('the cost of waiting', () => {
  test.each([
    ['CreateFleet', 'rejected'],
    ['FindRunner', 'denied'],
    ['PutParameter', 'denied'],
  ])('while %s is %s, 200 jobs cost a few look-ups a minute', async (call, kind) => {
    const fleet = new SimulatedFleet(STOCK);
    fleet.fail(call, kind);
    await redeliver(fleet, batchOf(fleet, 200, { receives: 2 }), 30);
    expect(requests(fleet)).toBeLessThanOrEqual(100);
  });

  test('when capacity is back, one trial releases its whole batch, and a job that died meanwhile gets no boot', async () => {
    const fleet = new SimulatedFleet(STOCK);
    fleet.fail('CreateFleet', 'rejected', 1);
    const records = batchOf(fleet, 5, { receives: 2 });
    await fleet.scaleUp(records);
    fleet.world.github.end(fleet.world.github.jobs.get(JSON.parse(records[3].body).id), 'cancelled');
    await fleet.advance(30 * SECOND);
    const report = await fleet.scaleUp(records);
    expect([report.census.launched, report.census.dropped, keptIds(report)]).toEqual([4, 1, []]);
  });

  test('500 jobs past the wait bound cost 300 look-ups in an hour at most, and each gets its turn', async () => {
    const fleet = new SimulatedFleet({ ...STOCK, RUNNERS_MAXIMUM_COUNT: '0' });
    const asked = new Set();
    fleet.patch = ({ jobs }) => {
      const get = jobs.get.bind(jobs);
      jobs.get = (job, deadline) => (asked.add(job.id), get(job, deadline));
    };
    const records = batchOf(fleet, 500, { ageMs: 7 * HOUR });
    await redeliver(fleet, records, 60);
    expect(fleet.count('GetJob')).toBeLessThanOrEqual(300);
    await redeliver(fleet, records, 65);
    expect(asked.size).toBe(500);
  });

  test('dead jobs past the wait bound are not rationed', async () => {
    const fleet = new SimulatedFleet({ ...STOCK, RUNNERS_MAXIMUM_COUNT: '0' });
    const records = Array.from({ length: 300 }, () => fleet.record(fleet.cancelledJob(), { ageMs: 7 * HOUR }));
    await redeliver(fleet, records, 1);
    expect(fleet.logs.filter(({ reason }) => reason === 'job-finished')).toHaveLength(300);
  });

  test.each([
    [1501, 'job-finished'],
    [1500, 'overdue'],
  ])('with %i requests left, a re-check gives %s', async (quota, reason) => {
    const fleet = new SimulatedFleet({ ...STOCK, RUNNERS_MAXIMUM_COUNT: '0' });
    fleet.patch = ({ jobs }) => (jobs.remainingQuota = () => quota);
    expect(reasonsOf(await fleet.scaleUp([fleet.record(fleet.cancelledJob(), { ageMs: 7 * HOUR })]))).toEqual([reason]);
  });

  test.each([
    [501, 'job-queued', 1],
    [500, 'job-unknown', 0],
  ])('with %i requests left, a dispatch that waited launches as %s', async (quota, reason, lookUps) => {
    const fleet = new SimulatedFleet();
    fleet.patch = ({ jobs }) => (jobs.remainingQuota = () => quota);
    const report = await fleet.scaleUp([fleet.record(fleet.addJob(), { receives: 2 })]);
    expect([reasonsOf(report), fleet.world.network.calls.github.GetJob ?? 0]).toEqual([[reason], lookUps]);
  });

  test('a spent hourly quota does not stop launches', async () => {
    const fleet = new SimulatedFleet(STOCK);
    for (const call of ['GetJob', 'FindRunner', 'ListGroups']) fleet.fail(call, 'rate-limited');
    expect(reasonsOf(await fleet.scaleUp(batchOf(fleet, 1, { receives: 2 })))).toEqual(['job-unknown']);
  });
});

describe('a limit on registrations', () => {
  test('costs one batch, lasts as long as GitHub says, and pauses nothing', async () => {
    const fleet = new SimulatedFleet({ ...STOCK, RUNNERS_MAXIMUM_COUNT: '-1' });
    const until = fleet.now() + MINUTE;
    fleet.on('RegisterJit', () => fleet.now() < until && new Failure('rate-limited', '403', { retryAfterMs: MINUTE }));
    fleet.patch = ({ runners }) =>
      (runners.jitWaitMs = () => (fleet.count('RegisterJit') > 0 ? Math.max(0, until - fleet.now()) : 0));
    const records = batchOf(fleet, 10);
    for (let delivery = 0; delivery < 5; delivery++) {
      expect(new Set(reasonsOf(await fleet.scaleUp(records)))).toEqual(new Set(['registration-limited']));
    }
    await fleet.advance(until - fleet.now() - 3 * SECOND);
    expect(keptIds(await fleet.scaleUp(records))).toEqual([]);
    expect([fleet.machines().length, fleet.running().length]).toEqual([20, 10]);
  });

  test('only as many are checked and launched as can be registered', async () => {
    const fleet = new SimulatedFleet({ ...STOCK, GITHUB_POINTS_PER_MINUTE: '20' });
    const { census } = await fleet.scaleUp(batchOf(fleet, 10, { receives: 2 }));
    expect([census.launched, census.parked, fleet.machines().length, fleet.count('GetJob')]).toEqual([4, 6, 4, 4]);
  });
});

test('an owner has one maximum, however it is spelt', async () => {
  const fleet = new SimulatedFleet({ ...STOCK, RUNNERS_MAXIMUM_COUNT: '2' });
  fleet.addRunner({ owner: 'ACME', busy: true });
  const records = ['acme', 'AcMe'].map((repositoryOwner) => fleet.record(fleet.addJob(), { repositoryOwner }));
  expect(reasonsOf(await fleet.scaleUp(records))).toEqual(['at-maximum', 'unchecked']);
});

describe.each([['true'], ['false']])('a restricted runner group (ephemeral: %s)', (ephemeral) => {
  const group = { id: 5, name: 'ci', restricted: true };
  function fleetWhere(listOpen) {
    const fleet = new SimulatedFleet({ ...STOCK, ENABLE_EPHEMERAL_RUNNERS: ephemeral, RUNNER_GROUP_NAME: 'ci' });
    fleet.patch = ({ runners }) => {
      runners.listGroups = async () => ({ total: 1, items: [group] });
      runners.listGroupsOpenTo = async (_, repository) => ({ total: 1, items: listOpen(repository) });
    };
    return fleet;
  }

  test('keeps a shut-out repository’s dispatch waiting, until it is let in', async () => {
    const open = ['acme/api'];
    const fleet = fleetWhere((repository) => (open.includes(repository) ? [group] : [{ id: 1 }]));
    const records = ['acme/api', 'acme/web'].map((repository) => fleet.record(fleet.addJob({ repository })));
    expect(reasonsOf(await fleet.scaleUp(records))).toEqual(['repository-not-in-group', 'unchecked']);
    open.push('acme/web');
    await fleet.advance(MINUTE);
    expect(reasonsOf(await fleet.scaleUp(records.slice(1)))).toEqual(['unchecked']);
  });

  test('that cannot be read shuts nobody out', async () => {
    const fleet = fleetWhere(() => {
      throw new Failure('unavailable', '502');
    });
    expect(reasonsOf(await fleet.scaleUp(batchOf(fleet, 1)))).toEqual(['unchecked']);
  });
});

test('a bug in the job look-up boots nothing, and keeps its stack', async () => {
  const fleet = new SimulatedFleet(STOCK);
  const bug = new TypeError('x is not a function');
  fleet.patch = ({ jobs }) => (jobs.get = () => Promise.reject(bug));
  await expect(fleet.scaleUp(batchOf(fleet, 1, { receives: 2 }))).rejects.toBe(bug);
  expect(fleet.machines()).toEqual([]);
});
