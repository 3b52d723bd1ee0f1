import { expect, test } from 'vitest';
import { historyScenario, INCIDENTS, SCENARIOS, simulate } from '../../src/simulator/index.js';
import { STRAINS } from '../../src/simulator/scenarios/strains.js';
import { RECOMMENDED } from '../../src/simulator/settings.js';
import { HOUR, MINUTE, retryConfig } from '../support/simulated-fleet.js';

const offAndOn = (scenario) =>
  Promise.all(
    scenario.compare.values.map((value) =>
      simulate(scenario, { settings: { [scenario.compare.name]: value }, trace: true }),
    ),
  );

test.each([
  ['lagging-flag', 'jobsKilled', 1],
  ['flipping-flag', 'jobsKilled', 1],
  ['stuck-flag', 'jobsKilled', 1],
  ['stale-dispatches', 'needlessBoots', 23],
  ['stolen-runner', 'jobsStranded', 1],
])('incident %s: %s falls from %i to none', async (name, figure, harm) => {
  const [off, on] = await offAndOn(INCIDENTS[name]);
  expect([off[figure], on[figure], on.violations]).toEqual([harm, 0, []]);
  expect(on.jobsSucceeded).toBe(on.jobs - on.jobsCancelled);
});

test('a boot for a job that was cancelled long before is not called unavoidable', async () => {
  const [off] = await offAndOn(INCIDENTS['stale-dispatches']);
  expect(off).toMatchObject({ needlessBoots: 23, unavoidableBoots: 0 });
});

test.each([
  ['lagging-flag', '23:45:18'],
  ['flipping-flag', '03:10:12'],
])('without the window, %s kills at %s', async (name, time) => {
  const [{ trace }] = await offAndOn(INCIDENTS[name]);
  expect(new Date(trace.instances[0].endedAt).toISOString()).toContain(time);
});

test('stale dispatches cost 34 slot-hours and make live jobs wait for hours, unless they are checked', async () => {
  const [off, on] = await offAndOn(INCIDENTS['stale-dispatches']);
  expect(off.instanceHours - on.instanceHours).toBeGreaterThan(34);
  expect(off.waitSeconds.max).toBeGreaterThan(2 * 3600);
  expect(on.waitSeconds.max).toBeLessThan(120);
});

test('one seed gives one run, byte for byte', async () => {
  const run = async (seed) => JSON.stringify(await simulate(SCENARIOS.chaos, { seed, trace: true }));
  const [first, again, other] = await Promise.all([run(5), run(5), run(6)]);
  expect(again).toBe(first);
  expect(other).not.toBe(first);
});

test('the promises hold over the first 30 seeds of the campaign', async () => {
  for (let seed = 1; seed <= 30; seed++)
    expect((await simulate(SCENARIOS.chaos, { seed })).violations, `seed ${seed}`).toEqual([]);
});

test.each(Object.keys(STRAINS))(
  'under the strain %s, every promise holds',
  async (name) => {
    const { violations, jobsStranded } = await simulate(STRAINS[name]);
    expect([violations, jobsStranded]).toEqual([[], 0]);
  },
  60_000,
);

test.each([
  ['whose runners idle, costs its ten launches', {}, 10],
  // That is its class's fault, so the job keeps its launches, and only the breaker limits them.
  ['whose runners never boot, costs under two launches an hour', { rates: { failedBoot: 1 } }, 47],
])('a job that stays queued for a day, %s', async (_, faults, most) => {
  const zombie = { atMs: 0, durationMs: MINUTE, repository: 'acme/api', zombie: true };
  const scenario = {
    settings: { ...RECOMMENDED, JOB_RETRY_CONFIG: retryConfig(50) },
    build: () => ({ startAt: 0, jobs: [zombie], faults }),
  };
  const { boots } = await simulate(scenario);
  expect(boots).toBeGreaterThan(5);
  expect(boots).toBeLessThanOrEqual(most);
});

test('a team’s history is replayed', async () => {
  const createdAt = Date.parse('2027-01-04T08:00:00Z');
  const jobs = [
    { createdAt: createdAt + HOUR, durationMs: 10 * MINUTE },
    { createdAt, durationMs: MINUTE, cancelledAfterMs: 20_000 },
  ];
  expect(await simulate(historyScenario(jobs))).toMatchObject({
    jobs: 2,
    jobsSucceeded: 1,
    jobsCancelled: 1,
    boots: 2,
    needlessBoots: 1,
    unavoidableBoots: 1,
  });
});
