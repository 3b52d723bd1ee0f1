export const START = Date.parse('2026-03-02T12:00:00Z');

/** A clock on which a sleep is over at once, with the time moved to its end. */
export function createFakeClock(start = START) {
  let now = start;
  const sleeps = [];
  return {
    sleeps,
    now: () => now,
    advance: (ms) => void (now += ms),
    async sleep(ms) {
      const end = now + ms;
      sleeps.push(ms);
      // Lets work that runs side by side start its own sleep at the same time.
      await new Promise((resolve) => setImmediate(resolve));
      now = Math.max(now, end);
    },
  };
}
