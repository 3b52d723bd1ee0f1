import { expect, onTestFinished, test, vi } from 'vitest';
import { simulate } from '../../src/simulator/index.js';
import { RECOMMENDED } from '../../src/simulator/settings.js';
import { Table } from '../../src/simulator/world/dynamodb.js';
import { HOUR, MINUTE, SECOND } from './bare-world.js';

const job = (atMs) => ({ atMs, durationMs: 2 * MINUTE, repository: 'acme/api' });
/** Each comes shortly before a run of the warm pool, and after the last one's replacement is ready. */
const TEN_JOBS = Array.from({ length: 10 }, (_, index) => job((index + 1) * 20 * MINUTE - 20 * SECOND));
const sizes = (poolSize, standbySize) => ({ warmPoolAt: () => ({ poolSize, standbySize }) });

const run = (setup, { settings, seed } = {}) =>
  simulate(
    {
      settings: { ...RECOMMENDED, RUNNERS_MAXIMUM_COUNT: '50', ...settings },
      build: () => ({ startAt: 0, jobs: TEN_JOBS, bootMs: [90 * SECOND, 90 * SECOND], buildQueueDelayMs: 0, ...setup }),
    },
    { seed },
  );
const checkersOf = ({ violations }) => [...new Set(violations.map(({ checker }) => checker))];

test.each([
  ['ours', { ledger: true }],
  ['stock', { ledger: false, jobEvents: false, buildQueueDelayMs: 30 * SECOND }],
])('on the module %s, a warm runner takes each job within seconds, and one boot replaces it', async (module, setup) => {
  const result = await run({ module, ...setup, ...sizes(1, 0) });
  expect([result.violations, result.waitSeconds.max <= 6]).toEqual([[], true]);
  expect(result.boots).toBeLessThanOrEqual(TEN_JOBS.length + 1);
});

test('a standby shortens the wait to its start, and is not billed while it is stopped', async () => {
  const cold = await run({});
  const result = await run({ ...sizes(0, 1), standbyStartMs: [20 * SECOND, 20 * SECOND] });
  expect([result.violations, result.boots]).toEqual([[], TEN_JOBS.length]);
  expect(cold.waitSeconds.p50).toBeGreaterThan(90);
  expect(result.waitSeconds.p50).toBeGreaterThan(20);
  expect(result.waitSeconds.max).toBeLessThan(30);
  expect(result.standbyHours).toBeGreaterThan(2.5);
  expect(result.instanceHours - cold.instanceHours).toBeLessThan(0.3);
  const hours = Object.values(result.hoursByPhase).reduce((sum, part) => sum + part);
  expect(hours).toBeCloseTo(result.instanceHours, 1);
});

test('a new image costs one boot for each standby', async () => {
  const [same, changed] = await Promise.all([run(sizes(0, 3)), run({ ...sizes(0, 3), imageChangesAtMs: [HOUR / 2] })]);
  expect([changed.violations, changed.boots - same.boots]).toEqual([[], 3]);
});

test('a checker finds a standby that is never removed', async () => {
  const setup = { ...sizes(0, 3), warmPoolIsAbandoned: true };
  expect(checkersOf(await run(setup))).toEqual([]);
  const { violations } = await run(setup, { settings: { SCALE_DOWN_MAX_TERMINATIONS: '0' } });
  expect(violations).toEqual([{ checker: 'not-drained', detail: expect.stringContaining('2 standby(s) left') }]);
});

test('a checker finds a standby that is used twice, as happens if claims are forgotten', async () => {
  const jobs = Array.from({ length: 10 }, (_, index) => job(10 * MINUTE + index * SECOND));
  const burst = { ...sizes(0, 10), jobs, faults: { rates: { ec2Lag: 1 } } };
  expect(checkersOf(await run(burst))).toEqual([]);

  const put = Reflect.get(Table.prototype, 'put');
  const forgetful = vi.spyOn(Table.prototype, 'put').mockImplementation(function (item, expected) {
    if (item.pk !== 'standbys') put.call(this, item, expected);
  });
  onTestFinished(() => forgetful.mockRestore());
  expect(checkersOf(await run(burst))).toContain('standby-misused');
});

test('a warm pool as large as the maximum makes room for a job that its runners cannot take', async () => {
  const jobs = [{ ...job(10 * MINUTE), labels: ['ghr-ec2-instance-type:c7g.xlarge'] }, job(3 * HOUR)];
  const result = await run({ ...sizes(2, 0), jobs }, { settings: { RUNNERS_MAXIMUM_COUNT: '2' } });
  expect([result.violations, result.jobsSucceeded]).toEqual([[], 2]);
  expect(result.waitSeconds.max).toBeLessThan(15 * 60);
});
