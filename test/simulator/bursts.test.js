// All times here are the simulator's, so they do not depend on the machine.
import { expect, test } from 'vitest';
import { simulate } from '../../src/simulator/index.js';
import { RECOMMENDED } from '../../src/simulator/settings.js';
import { MINUTE, SECOND } from '../support/simulated-fleet.js';

const START = Date.parse('2026-03-19T09:00:00Z');
const job = (fields) => ({ atMs: 0, durationMs: 5 * MINUTE, repository: 'acme/api', ...fields });

const run = (maximum, setup) =>
  simulate(
    {
      settings: { ...RECOMMENDED, RUNNERS_MAXIMUM_COUNT: maximum },
      build: () => ({ startAt: START, bootMs: [SECOND, SECOND], ...setup }),
    },
    { trace: true },
  );

test('300 jobs over five pools start at the quotas’ pace, waste nothing, and hold up no other pool', async () => {
  const pools = ['a', 'b', 'c', 'd', 'e', 'quiet'].map((key) => ({
    key,
    labels: ['self-hosted', 'linux', 'x64', key],
  }));
  const burst = Array.from({ length: 300 }, (_, index) => job({ labels: [pools[index % 5].key] }));
  const single = job({ atMs: 20 * SECOND, labels: ['quiet'], name: 'single' });
  const { boots, violations, waitSeconds, trace } = await run('-1', { otherPools: pools, jobs: [...burst, single] });
  expect([boots, violations]).toEqual([301, []]);
  // The quotas take 100 s. A job whose runner another takes needs one more round.
  expect(waitSeconds.max).toBeLessThan(145);
  const { from } = trace.instances.flatMap(({ phases }) => phases).find((phase) => phase.job?.name === 'single');
  expect(from - START - single.atMs).toBeLessThan(15 * SECOND);
});

test('a freed slot is filled within seconds, and not after the visibility timeout', async () => {
  const jobs = Array.from({ length: 6 }, (_, index) => job({ durationMs: (300 + 17 * index) * SECOND }));
  const { instances } = (await run('1', { jobs })).trace;
  const emptyMs = instances.slice(1).map(({ launchedAt }, index) => launchedAt - instances[index].endedAt);
  expect(emptyMs).toHaveLength(5);
  expect(Math.max(...emptyMs)).toBeLessThan(15 * SECOND);
});
