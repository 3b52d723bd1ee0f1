import fc from 'fast-check';
import { expect, it } from 'vitest';
import { Deadline } from '../../src/runtime/deadline.js';
import { slidingWindow, tokenBucket } from '../../src/runtime/pacer.js';

/** When each call may start, if they arrive `gaps` apart and none waits for another. */
async function startsOf(makePacer, gaps, deadlineMs = Infinity) {
  let now = 0;
  let waitMs;
  const clock = { now: () => now, sleep: async (ms) => void (waitMs = ms) };
  const pace = makePacer(clock);
  const starts = [];
  for (const gap of gaps) {
    now += gap;
    waitMs = 0;
    const start = pace('Call', new Deadline(clock, deadlineMs)).then(() => now + waitMs);
    starts.push(await start.catch(({ kind }) => kind));
  }
  return starts;
}

const arrivals = [fc.integer({ min: 1, max: 5 }), fc.array(fc.nat(700), { maxLength: 40, size: 'max' })];

it('a sliding window never has more than its limit in one period', async () => {
  const property = fc.asyncProperty(...arrivals, async (limit, gaps) => {
    const starts = await startsOf((clock) => slidingWindow(clock, limit, 1000).pace, gaps);
    expect(starts.filter((start, index) => start - starts[index - limit] < 1000)).toEqual([]);
  });
  await fc.assert(property, { seed: 1 });
});

it("a token bucket never overdraws a bucket of one second's calls", async () => {
  const property = fc.asyncProperty(...arrivals, async (perSecond, gaps) => {
    let tokens = perSecond;
    let last = 0;
    for (const start of await startsOf((clock) => tokenBucket(clock, perSecond), gaps)) {
      tokens = Math.min(perSecond, tokens + ((start - last) / 1000) * perSecond) - 1;
      last = start;
      expect(tokens).toBeGreaterThanOrEqual(0);
    }
  });
  await fc.assert(property, { seed: 1 });
});

it('a call that is refused for lack of time takes no turn', async () => {
  const starts = await startsOf((clock) => slidingWindow(clock, 1, 1000).pace, [0, 0, 0, 900], 500);
  expect(starts).toEqual([0, 'deadline', 'deadline', 1000]);
});
