import fc from 'fast-check';
import { expect, it } from 'vitest';
import { lifeOf, PHASES } from '../../src/cli/report/phases.js';
import { meanSpotPrice } from '../../src/cli/report/rates.js';
import { Tally } from '../../src/cli/report/tally.js';

const HOUR = 3_600_000;
const instance = (fields) => ({ id: 'i-1', source: 'ledger', launchedAt: 110, hasAllJobs: true, jobs: [], ...fields });
const job = (startedAt, completedAt, fields) => ({ repository: 'a/a', startedAt, completedAt, ...fields });

it.each([
  ['one job', { endedAt: 160, jobs: [job(120, 150)] }, 'booting 10, working 30, idle 10'],
  ['a start before the period', { launchedAt: 0, endedAt: 160, jobs: [job(20, 150)] }, 'working 50, idle 10'],
  ['idle at the start of the period', { launchedAt: 0, endedAt: 160, jobs: [job(20, 50)] }, 'idle 60'],
  ['a warm instance', { onlineAt: 115, isLive: true }, 'booting 5, idle 85'],
  [
    'a standby that took a job',
    { standby: { stoppedAt: 115, startedAt: 140 }, endedAt: 160, jobs: [job(143, 160)] },
    'booting 5, booting 3, working 17',
  ],
  ['a standby that still waits', { standby: { stoppedAt: 115 }, isLive: true }, 'booting 5'],
  ['a standby that stopped before the period', { launchedAt: 0, standby: { stoppedAt: 5 }, endedAt: 160 }, ''],
  [
    "a lost time of a standby's start",
    { standby: { stoppedAt: 115 }, endedAt: 160, jobs: [job(143, 160)] },
    'booting 5, working 17',
  ],
  ['a failed boot', { endedAt: 140 }, 'booting 30'],
  ['a job that outlasts its instance', { endedAt: 130, jobs: [job(120, 190)] }, 'booting 10, working 10'],
  ['a running job', { isLive: true, jobs: [job(120, undefined, { isInProgress: true })] }, 'booting 10, working 80'],
  [
    'a lost end of a job',
    { isLive: true, jobs: [job(120, undefined, { isInProgress: true }), job(150, 160)] },
    'booting 10, unknown 30, working 10, idle 40',
  ],
  ['a lost end of an instance', { jobs: [job(120, 150)] }, 'booting 10, working 30'],
  ['unknown jobs', { hasAllJobs: false, endedAt: 160, jobs: [job(120, 150)] }, 'unknown 10, working 30, unknown 10'],
  ['two runners', { endedAt: 160, jobs: [job(120, 150), job(130, 160)] }, 'booting 10, working 30, working 10'],
])('cuts a life into phases: %s', (_, fields, expected) => {
  const { stretches } = lifeOf(instance(fields), { from: 100, to: 200 });
  expect(stretches.map(({ phase, from, to }) => `${phase} ${to - from}`).join(', ')).toBe(expected);
});

it("shares a persistent runner's boot and idle time among its jobs by their length", async () => {
  const tally = new Tally({ from: 0, to: 10 * HOUR });
  const jobs = [job(HOUR, 4 * HOUR), job(5 * HOUR, 6 * HOUR, { repository: 'b/b' })];
  await tally.add(instance({ launchedAt: 0, endedAt: 9 * HOUR, jobs }), 'linux', async () => 2);
  expect([...tally.repositories.values()]).toMatchObject([
    { dollars: 13.5, ms: { booting: 0.75 * HOUR, working: 3 * HOUR, idle: 3 * HOUR } },
    { dollars: 4.5, ms: { booting: 0.25 * HOUR, working: HOUR, idle: HOUR } },
  ]);
});

it('counts every moment of an instance in the period once, in every grouping and in the chart', async () => {
  const time = fc.integer({ min: 0, max: 1100 });
  const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 3 });
  const names = fc.constantFrom('a', 'b', 'c');
  const anyJob = fc.record({
    repository: names,
    workflow: maybe(names),
    runnerName: maybe(names),
    startedAt: time,
    completedAt: maybe(time),
    isInProgress: fc.boolean(),
  });
  const anyInstance = fc.record({
    launchedAt: time,
    onlineAt: maybe(time),
    endedAt: time,
    hasAllJobs: fc.boolean(),
    jobs: fc.array(anyJob, { maxLength: 4 }),
  });
  const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
  const property = fc.asyncProperty(fc.array(anyInstance), async (instances) => {
    const tally = new Tally({ from: 160, to: 1000 });
    for (const one of instances) await tally.add(instance(one), 'linux', async () => HOUR);
    const expected = sum(
      instances.map((one) => Math.max(0, Math.min(one.endedAt, 1000) - Math.max(one.launchedAt, 160))),
    );
    for (const group of [[tally.total], tally.pools, tally.repositories, tally.workflows]) {
      const sums = [...group.values()];
      expect(sum(sums.flatMap(({ ms }) => Object.values(ms)))).toBeCloseTo(expected);
      expect(sum(sums.map(({ dollars }) => dollars))).toBeCloseTo(expected);
    }
    expect(sum(PHASES.flatMap((phase) => tally.columns.instances[phase])) * 5).toBeCloseTo(expected);
  });
  await fc.assert(property, { seed: 1 });
});

it.each([
  [{ from: 10, to: 15 }, 1],
  [{ from: 15, to: 35 }, 3],
  [{ from: 40, to: 50 }, 5],
  [{ from: 5, to: 15 }, undefined],
])('averages the spot price over %j', (life, expected) => {
  const prices = [1, 3, 5].map((dollarsPerHour, index) => ({ since: 10 * (index + 1), dollarsPerHour }));
  expect(meanSpotPrice(prices, life)).toBe(expected);
});
