// One lasting fault at a time, on our module's defaults, with nothing else going wrong to excuse it.
import { expect, test } from 'vitest';
import { simulate } from '../../src/simulator/index.js';
import { RECOMMENDED } from '../../src/simulator/settings.js';
import { HOUR, MINUTE, SECOND } from './bare-world.js';

const SPECIAL = 'ghr-ec2-instance-type:c7g.xlarge';
const jobs = (count, spec = () => ({})) =>
  Array.from({ length: count }, (_, index) => ({
    atMs: 0,
    durationMs: 5 * MINUTE,
    repository: 'acme/api',
    ...spec(index),
  }));
const lasting = (kind, toMs, more) => ({ incidents: [{ kind, fromMs: 0, toMs, ...more }] });
const specialThenPlain = jobs(12, (index) => (index < 10 ? { labels: [SPECIAL] } : { atMs: index * 4 * MINUTE }));

test.each([
  [
    'GitHub assigns nothing for half an hour',
    { jobs: jobs(10, () => ({ run: 1, durationMs: 20 * MINUTE })), faults: lasting('noAssignments', 30 * MINUTE) },
  ],
  ['one class’s boots fail', { jobs: specialThenPlain, faults: lasting('brokenBoots', 2 * HOUR, { label: SPECIAL }) }],
  [
    'one class has no capacity',
    { jobs: specialThenPlain, faults: lasting('noCapacity', 2 * HOUR, { label: SPECIAL }) },
  ],
  ['EC2 ends every instance at launch for a night', { jobs: jobs(1), faults: lasting('endedAtLaunch', 12 * HOUR) }],
  ['200 dispatches wait for 15 minutes', { jobs: jobs(200), faults: lasting('unreadQueues', 15 * MINUTE) }],
  [
    'a warm pool has a broken image',
    {
      jobs: [],
      warmPoolAt: () => ({ poolSize: 5 }),
      warmPoolUntilMs: 3 * HOUR,
      faults: lasting('brokenBoots', 3 * HOUR),
    },
  ],
  [
    'SSM is throttled for two minutes',
    { jobs: jobs(40, (index) => ({ atMs: index * 4 * SECOND })), faults: lasting('throttledSsm', 2 * MINUTE) },
  ],
  [
    'the table’s writes are throttled as a burst is admitted',
    {
      jobs: jobs(50, () => ({ webhookAtMs: SECOND, durationMs: MINUTE })),
      settings: { RUNNERS_MAXIMUM_COUNT: '10' },
      buildQueueDelayMs: 10 * SECOND,
      faults: lasting('throttledTableWrites', 15.5 * SECOND, { fromMs: 12.5 * SECOND }),
    },
  ],
])('every promise holds when %s', async (_, setup) => {
  const scenario = {
    settings: { ...RECOMMENDED, RUNNERS_MAXIMUM_COUNT: '-1' },
    build: () => ({ startAt: 0, ...setup }),
  };
  const { violations, jobsSucceeded, faultsStruck } = await simulate(scenario);
  expect(faultsStruck).toHaveProperty(setup.faults.incidents[0].kind);
  expect([violations.slice(0, 3), jobsSucceeded]).toEqual([[], setup.jobs.length]);
});
