import fc from 'fast-check';
import { expect, test } from 'vitest';
import { canHandOver, HISTORY_MS, nextAttempt } from '../../src/fleet/allowance.js';
import { DAY, HOUR, MINUTE } from '../support/simulated-fleet.js';

const allowance = fc.record({
  minQueuedMs: fc.integer({ min: MINUTE, max: 15 * MINUTE }),
  launchesPerJob: fc.integer({ min: 5, max: 9 }),
});

test('on any schedule, and seeing only the last 50 minutes, a day costs no more than the allowance', () => {
  const gaps = fc.array(fc.integer({ min: 20_000, max: HOUR }), { minLength: 1, maxLength: 20 });
  const property = fc.property(allowance, gaps, (settings, pauses) => {
    const launches = [];
    for (let age = 0, run = 0; age < DAY; age += pauses[run++ % pauses.length]) {
      const attempt = nextAttempt(settings, age, {
        lastAttempt: launches.findLast(({ at }) => age - at < HISTORY_MS)?.attempt,
      });
      if (attempt) launches.push({ at: age, attempt });
    }
    expect(launches.length).toBeLessThanOrEqual(settings.launchesPerJob);
  });
  fc.assert(property, { seed: 7, numRuns: 500 });
});

test('a job that is handed over has an attempt open for the next 25 minutes', () => {
  const age = fc.integer({ min: 0, max: 2 * DAY }).filter(canHandOver);
  const property = fc.property(allowance, age, fc.integer({ min: 0, max: 25 * MINUTE }), (settings, ageMs, laterMs) => {
    expect(nextAttempt(settings, ageMs + laterMs)).toBeDefined();
  });
  fc.assert(property, { seed: 7, numRuns: 500 });
});
