import { CronExpressionParser } from 'cron-parser';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { readGoal } from '../../src/cli/sizing/goal.js';
import { splitHistory } from '../../src/cli/sizing/parts.js';
import { combine, propose } from '../../src/cli/sizing/proposals.js';
import { QueueModel } from '../../src/cli/sizing/queue-model.js';
import { replay } from '../../src/cli/sizing/replay.js';
import { allDay, periodCount, periodFinder } from '../../src/cli/sizing/schedule.js';
import { choose, search } from '../../src/cli/sizing/search.js';
import { toWarmPool } from '../../src/cli/sizing/terraform.js';
import { judgeWaits } from '../../src/cli/sizing/waits.js';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../src/runtime/clock.js';
import { Random } from '../../src/simulator/random.js';
import { bursts, MONDAY } from './sizing-history.js';

const sum = (numbers) => numbers.reduce((total, one) => total + one, 0);
const UTC = { timeZone: 'UTC', weekendsApart: false };
const PRICES = { instance: 0.1, standby: 0.005 };
const modelOf = (part, seed = 1) =>
  new QueueModel(part, UTC, { bootMs: [40_000, 100_000], standbyStartMs: [15_000, 30_000], prices: PRICES, seed });

it.each([
  [{ targetWait: '20s' }, { waitMs: 20_000, percentile: 90, timeZone: 'UTC', allowsStandby: true }],
  [{ targetWait: '45' }, { waitMs: 45_000 }],
  [{ targetWait: '1m30s' }, { waitMs: 90_000 }],
  [{ targetWait: '2 min' }, { waitMs: 120_000 }],
  [{ percentile: 'p95' }, { percentile: 95 }],
  [{ percentile: '99.9%' }, { percentile: 99.9 }],
  [{ timeZone: 'europe/berlin' }, { timeZone: 'Europe/Berlin' }],
  [{ timeZone: 'Asia/Kolkata' }, { timeZone: 'Asia/Kolkata' }],
  [{ diskGb: 100, diskRate: '$0.1' }, { disk: { gb: 100, dollarsPerGbMonth: 0.1 } }],
  [{ standbyStartSeconds: '10' }, { standbyStartSeconds: [10, 10] }],
])('reads the flags %j', (options, goal) => {
  expect(readGoal({ targetWait: '20s', ...options })).toMatchObject(goal);
});

describe('judging waits', () => {
  const goal = { waitMs: 10, percentile: 75 };

  it.each([
    ['a wait at the target is on time', [1, 2, 10, 11], { waitMs: 10, onTime: 0.75 }],
    ['one more late job misses', [1, 2, 11, 12], { waitMs: 11, onTime: 0.5 }],
    ['a job that never started is left out', [NaN, 1, NaN, 3], { waitMs: 3, onTime: 1 }],
    ['no start at all meets no target', [NaN], { waitMs: Infinity, onTime: 0 }],
  ])('%s', (_, waits, expected) => {
    expect(judgeWaits(waits, [0, 0, 0, 0], goal)).toMatchObject(expected);
  });

  it('takes a margin only when the days differ', () => {
    const days = [0, 0, 0, 0, 1, 1, 1, 1];
    expect(judgeWaits([1, 1, 1, 99, 1, 1, 1, 99], days, goal).onTimeAtLeast).toBe(0.75);
    expect(judgeWaits([1, 1, 99, 99, 1, 1, 1, 1], days, goal).onTimeAtLeast).toBeCloseTo(
      0.75 - (2.85 * Math.SQRT2) / 8,
    );
  });
});

it('puts each job in one part, and every earlier job before every later one', () => {
  fc.assert(
    fc.property(fc.array(fc.integer({ min: 0, max: 30 * DAY_MS }), { maxLength: 10 }), (offsets) => {
      const jobs = [...offsets.map((ms) => ({ createdAt: MONDAY + ms })), ...bursts({ days: 31 })];
      const { earlier, later } = splitHistory(jobs);
      expect(new Set([...earlier.jobs, ...later.jobs])).toEqual(new Set(jobs));
      expect(earlier.jobs.length + later.jobs.length).toBe(jobs.length);
      expect(earlier.jobs.every(({ createdAt }) => createdAt < later.from)).toBe(true);
      expect(later.jobs.every(({ createdAt }) => createdAt >= earlier.to)).toBe(true);
    }),
    { seed: 1, numRuns: 20 },
  );
});

it('prints schedules of which exactly one fires in each minute, with the sizes that were replayed', () => {
  const calendars = fc.record({
    timeZone: fc.constantFrom('UTC', 'Europe/Berlin', 'Asia/Kathmandu', 'America/Los_Angeles'),
    weekendsApart: fc.boolean(),
  });
  const sizes = fc.record({ warm: fc.nat(1), standby: fc.nat(1) });
  const schedules = fc.array(sizes, { minLength: 12, maxLength: 12 });
  // These two weeks include Europe's change to summer time.
  const minutes = fc.array(fc.nat(14 * 24 * 60), { minLength: 10, maxLength: 10 });
  fc.assert(
    fc.property(calendars, schedules, minutes, (calendar, longest, offsets) => {
      const schedule = longest.slice(0, periodCount(calendar));
      const printed = toWarmPool(schedule, 'octo', calendar.timeZone).schedules;
      for (const at of offsets.map((minute) => MONDAY + minute * MINUTE_MS)) {
        const firing = printed.filter(({ expression, time_zone: tz }) => {
          // EventBridge wants a ? for one of the two days, and a year.
          const [, fields] = /^cron\((\S+ \S+ (?:\? \* [A-Z,-]+|\* \* \?)) \*\)$/.exec(expression);
          return CronExpressionParser.parse(fields.replace('?', '*'), { tz }).includesDate(new Date(at));
        });
        const { warm, standby } = schedule[periodFinder(calendar)(at)];
        expect(firing).toMatchObject([{ size: warm, standby }]);
      }
    }),
    { seed: 1, numRuns: 40 },
  );
});

it('combines the periods as cheaply as trying every combination does', () => {
  const choices = fc.array(fc.record({ dollars: fc.nat(50), late: fc.nat(12) }), { minLength: 1, maxLength: 4 });
  fc.assert(
    fc.property(fc.array(choices, { minLength: 1, maxLength: 4 }), fc.nat(30), (periods, mostLate) => {
      const table = periods.map((some) => some.map((one) => ({ ...one, schedule: [one] })));
      const all = periods.reduce((ways, some) => ways.flatMap((way) => some.map((one) => [...way, one])), [[]]);
      const combined = combine(table, mostLate).map(({ schedule }) => schedule);
      const cheapest = (ways, limit) =>
        Math.min(
          ...ways
            .filter((way) => sum(way.map(({ late }) => late)) <= limit)
            .map((way) => sum(way.map(({ dollars }) => dollars))),
        );
      for (let limit = 0; limit <= mostLate; limit++) expect(cheapest(combined, limit)).toBe(cheapest(all, limit));
    }),
    { seed: 1 },
  );
});

describe('the queue model', () => {
  const random = new Random(1);
  const jobs = Array.from({ length: 70 }, () => MONDAY + random.between(0, 6 * HOUR_MS))
    .sort((a, b) => a - b)
    .flatMap((createdAt) =>
      Array.from({ length: random.between(1, 8) }, () => ({
        createdAt,
        durationMs: random.between(1, 10) * MINUTE_MS,
      })),
    );
  const part = { from: MONDAY, to: jobs.at(-1).createdAt, jobs };

  it.each([
    [0, 0, '70s'],
    [3, 0, '20s'],
    [8, 0, '20s'],
    [0, 6, '40s'],
    [3, 4, '25s'],
  ])('agrees with the simulator on %i warm and %i standby, at %s', async (warm, standby, targetWait) => {
    const goal = readGoal({ targetWait });
    const schedule = allDay(UTC, { warm, standby });
    const { dollarsByPeriod } = modelOf(part).run(schedule);
    // The two draw their boot times apart, so the model's luck is averaged out.
    const models = Array.from({ length: 20 }, (_, seed) => modelOf(part, seed + 1));
    const shares = models.map((model) => judgeWaits(model.run(schedule).waitsMs, model.dayOfJob, goal).onTime);
    const assumptions = { bootSeconds: [40, 100] };
    const { onTime, result } = await replay(
      { part, schedule, calendar: UTC, goal, seed: 1, settings: {}, assumptions },
      () => {},
    );
    const dollars = result.instanceHours * PRICES.instance + result.standbyHours * PRICES.standby;
    expect(Math.abs(sum(shares) / shares.length - onTime)).toBeLessThan(0.06);
    expect(Math.abs(sum(dollarsByPeriod) / dollars - 1)).toBeLessThan(0.06);
  });

  it('has the pool ready for a burst on the stroke of a period', () => {
    const { earlier } = splitHistory(bursts({ days: 6, hours: [12], size: () => 10 }));
    const goal = readGoal({ targetWait: '10s', percentile: '80' });
    const { candidates } = propose(modelOf(earlier), UTC, goal, Infinity, () => {});
    const { schedule } = candidates.find(({ onTime }) => onTime >= 0.8);
    expect(schedule.map(({ warm }) => warm > 0)).toEqual([false, false, true, false, false, false]);
  });
});

describe('the search', () => {
  const goal = { waitMs: 20, percentile: 90 };
  const waitsOf = (percent) => ({
    waitMs: percent >= 90 ? 5 : 70,
    onTime: percent / 100,
    onTimeAtLeast: percent / 100,
  });
  /** A pool of N runners costs N dollars, and the model expects it to start N% of the jobs on time. */
  const candidates = Array.from({ length: 101 }, (_, warm) => ({
    schedule: [{ warm, standby: 0 }],
    dollars: warm,
    ...waitsOf(warm),
  }));

  it.each([
    ['is right', 0, 90, 1],
    ['is a little hopeful', -1, 92, 1],
    ['is too hopeful', -5.5, 96, 2],
    ['is too gloomy', 20.5, 70, 2],
    ['is too gloomy, in a hurry', 20.5, 90, 1, true],
    ['is too hopeful, in a hurry', -5.5, 96, 2, true],
    ['promises what no pool can do', -30, undefined, 2],
  ])('copes with a model that %s', async (_, error, dollars, rounds, isHurried = false) => {
    const replayed = [];
    const trials = await search(
      { candidates, curve: candidates },
      goal,
      async (estimates) => {
        replayed.push(estimates);
        return estimates.map((one) => ({ dollars: one.dollars, ...waitsOf(one.dollars + error) }));
      },
      isHurried,
    );
    expect(choose(trials, goal)?.measured.dollars).toBe(dollars);
    expect(replayed).toHaveLength(rounds);
    // It gives up only after it has tried the largest pool.
    expect(dollars !== undefined || replayed.flat().includes(candidates.at(-1))).toBe(true);
  });

  it('takes the safest pool that meets the target, if none does so with a margin', () => {
    const trials = [0.85, 0.88, 0.86].map((onTimeAtLeast) => ({ measured: { waitMs: 5, onTimeAtLeast } }));
    expect(choose(trials, goal)).toBe(trials[1]);
  });
});
