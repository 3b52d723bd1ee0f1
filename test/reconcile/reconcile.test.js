import { describe, expect, test } from 'vitest';
import { undelivered } from '../../src/reconcile/redeliver.js';
import { BUILD_QUEUE } from '../../src/simulator/world/world.js';
import { HOUR, MINUTE, reasonsOf, SimulatedFleet, TAG } from '../support/simulated-fleet.js';

const STUCK = { ageMs: 6 * MINUTE };
const sentJobs = (fleet) => fleet.takeMessages('build').map(({ body }) => JSON.parse(body).id);

test('a job whose webhook was lost gets a dispatch that scale-up launches', async () => {
  const fleet = new SimulatedFleet();
  const job = fleet.addJob(STUCK);
  await fleet.reconcile();
  const records = fleet.takeMessages('build');
  expect(JSON.parse(records[0].body)).toMatchObject({
    id: job.id,
    eventType: 'workflow_job',
    queueId: BUILD_QUEUE,
    reconcileAttempt: 1,
  });
  await fleet.scaleUp(records);
  expect(reasonsOf(await fleet.reconcile())).toEqual(['runner-coming']);
});

test.each([
  ['an idle runner', 'runner-coming', (fleet) => fleet.addRunner()],
  ['a booting instance', 'runner-coming', (fleet) => fleet.addInstance({ ageMs: MINUTE })],
  ['a dispatch that waits for a slot', 'dispatch-waiting', (fleet) => fleet.world.queues.get(BUILD_QUEUE).send('{}')],
  ['a busy runner', 'stranded', (fleet) => fleet.addRunner({ busy: true })],
  ['a boot that is overdue', 'stranded', (fleet) => fleet.addRunner({ online: false })],
  ['a reclaimed instance', 'stranded', (fleet) => fleet.world.ec2.end(fleet.addInstance({ ageMs: MINUTE }), 'spot')],
  ['another owner’s runner', 'stranded', (fleet) => fleet.addRunner({ owner: 'globex' })],
  ['another fleet’s runner', 'stranded', (fleet) => fleet.addRunner({ tags: { [TAG.environment]: 'other' } })],
  ['an unreadable queue', 'supply-unknown', (fleet) => fleet.fail('GetQueueAttributes')],
  ['unreadable runners', 'supply-unknown', (fleet) => (fleet.addRunner(), fleet.fail('ListRunners'))],
  ['a failed send', 'send-failed', (fleet) => fleet.fail('SendMessage')],
  [
    'a cancellation just now',
    'no-longer-queued',
    (fleet, job) => fleet.on('GetJob', () => fleet.world.github.end(job, 'cancelled')),
  ],
])('with %s, a queued job is %s', async (_, reason, arrange) => {
  const fleet = new SimulatedFleet();
  arrange(fleet, fleet.addJob(STUCK));
  expect(reasonsOf(await fleet.reconcile())).toEqual([reason]);
});

test('it dispatches demand minus supply, for the oldest jobs', async () => {
  const fleet = new SimulatedFleet();
  const jobs = [10, 9, 8, 7, 1].map((minutes) => fleet.addJob({ ageMs: minutes * MINUTE }));
  fleet.addRunner();
  fleet.addInstance({ ageMs: MINUTE, tags: { [TAG.launchedFor]: `acme/api#${jobs[0].id}` } });
  fleet.world.queues.get(BUILD_QUEUE).send('{"id":0}');
  await fleet.reconcile();
  expect(sentJobs(fleet).sort((a, b) => a - b)).toEqual([0, jobs[1].id, jobs[2].id]);
});

test('a plain runner is no supply for a job with dynamic labels', async () => {
  const fleet = new SimulatedFleet();
  fleet.addRunner();
  fleet.addJob({ ...STUCK, labels: ['ghr-ec2-instance-type:p5.48xlarge'] });
  expect(reasonsOf(await fleet.reconcile())).toEqual(['stranded']);
});

test.each([
  ['is recent', {}, { ageMs: 4 * MINUTE }],
  ['matches no pool', {}, { ...STUCK, labels: ['gpu'] }],
  ['is off the allow list', { REPOSITORY_ALLOW_LIST: 'acme/web' }, STUCK],
  ['is seen by a dry run', { DRY_RUN: 'true' }, STUCK],
])('a job that %s gets no dispatch', async (_, settings, spec) => {
  const fleet = new SimulatedFleet(settings);
  fleet.addJob(spec);
  await fleet.reconcile();
  expect(sentJobs(fleet)).toEqual([]);
});

test('while launches never come online, one probe goes at a time, until one does', async () => {
  const fleet = new SimulatedFleet();
  for (let index = 0; index < 3; index++) {
    fleet.addJob(STUCK);
    fleet.world.ec2.end(fleet.addInstance({ ageMs: 6 * MINUTE }), 'itself');
  }
  expect(reasonsOf(await fleet.reconcile())).toEqual(['launches-failing', 'launches-failing', 'probe']);
  expect(reasonsOf(await fleet.reconcile())).toEqual(['dispatch-waiting', 'launches-failing', 'launches-failing']);
  fleet.takeMessages('build');
  fleet.addRunner({ ageMs: MINUTE, busy: true });
  expect(reasonsOf(await fleet.reconcile())).toEqual(['stranded', 'stranded', 'stranded']);
});

test('every repository of an organisation too large for one scan gets its turn', async () => {
  const fleet = new SimulatedFleet({ GITHUB_SCAN_MAX_REQUESTS: '200' });
  for (let index = 0; index < 150; index++) fleet.world.github.repositories.add(`acme/quiet-${index}`);
  fleet.addJob({ ...STUCK, repository: 'acme/last' });
  for (let run = 0; run < 10; run++) await fleet.reconcile();
  expect(sentJobs(fleet)).toHaveLength(1);
  expect(fleet.count('ListRuns')).toBeLessThanOrEqual(10 * 200);
});

test('a job whose first launch came late, and was lost, gets one attempt between the usual ages', async () => {
  const fleet = new SimulatedFleet();
  let records = [fleet.record(fleet.addJob({ ageMs: 2 * HOUR }), { ageMs: 2 * HOUR })];
  for (const reason of ['stranded', 'allowance-spent']) {
    await fleet.scaleUp(records);
    fleet.world.ec2.end(fleet.machines().at(-1), 'spot');
    expect(reasonsOf(await fleet.reconcile())).toEqual([reason]);
    records = fleet.takeMessages('build');
  }
});

test('a job that scale-up hands over at the wait bound comes back', async () => {
  const fleet = new SimulatedFleet({ ENABLE_RECONCILER: 'true', RUNNERS_MAXIMUM_COUNT: '0' });
  const job = fleet.addJob({ ageMs: 6 * HOUR });
  expect(reasonsOf(await fleet.scaleUp([fleet.record(job, { ageMs: 6 * HOUR })]))).toEqual(['handed-over']);
  await fleet.advance(5 * MINUTE);
  await fleet.reconcile();
  expect(reasonsOf(await fleet.scaleUp(fleet.takeMessages('build')))).toEqual(['at-maximum']);
});

test('it also comes back when a dead job’s dispatch passes for its own', async () => {
  const fleet = new SimulatedFleet();
  fleet.addJob({ ageMs: 6 * HOUR });
  fleet.world.queues.get(BUILD_QUEUE).send(fleet.record(fleet.cancelledJob()).body);
  expect(reasonsOf(await fleet.reconcile())).toEqual(['dispatch-waiting']);
  await fleet.advance(25 * MINUTE);
  expect(reasonsOf(await fleet.reconcile())).toEqual(['stranded']);
});

test('nothing is handed over, or back, in a backlog that is too long to scan', async () => {
  const fleet = new SimulatedFleet({ ENABLE_RECONCILER: 'true', RUNNERS_MAXIMUM_COUNT: '0' });
  for (let index = 0; index <= 200; index++) fleet.world.queues.get(BUILD_QUEUE).send('{}');
  const record = fleet.record(fleet.addJob({ ageMs: 6 * HOUR }), { ageMs: 6 * HOUR });
  expect(reasonsOf(await fleet.scaleUp([record]))).toEqual(['overdue']);
  await fleet.advance(25 * MINUTE);
  expect(reasonsOf(await fleet.reconcile())).toEqual(['dispatch-waiting']);
});

test.each(['ListInstallations', 'ListRepositories', 'ListRuns'])(
  'a run in which %s fails reports, and fails',
  async (call) => {
    const fleet = new SimulatedFleet();
    fleet.fail(call);
    expect((await fleet.reconcile()).failure).toMatch(call);
    expect(fleet.logs.at(-2).message).toMatch('evaluated 0 queued job(s)');
  },
);

describe('redelivery', () => {
  /** Newest first, so the last is the original. */
  const attempts = (statuses, rest) =>
    statuses.map((statusCode, index) => ({
      id: `${index}`,
      guid: 'g',
      event: 'workflow_job',
      action: 'queued',
      redelivery: index < statuses.length - 1,
      statusCode,
      ...rest,
    }));

  test.each([
    [[502], {}, 1],
    [[0], { action: 'in_progress' }, 1],
    [[503, 401, 401], {}, 1],
    [[503, 503, 503, 503], {}, 0],
    [[201, 502], {}, 0],
    [[400], {}, 0],
    [[502], { action: 'completed' }, 0],
    [[502], { event: 'push' }, 0],
    [[502], { redelivery: true }, 0],
  ])('attempts %j with %j call for %i more', (statuses, rest, count) => {
    expect(undelivered(attempts(statuses, rest))).toHaveLength(count);
  });

  test('a webhook that is on its way again counts as supply', async () => {
    const fleet = new SimulatedFleet();
    const { webhooks } = fleet.world;
    webhooks.announce(fleet.addJob());
    await fleet.advance(6 * MINUTE);
    expect(reasonsOf(await fleet.reconcile())).toEqual(['dispatch-waiting']);
    expect([fleet.count('Redeliver'), fleet.metrics.WebhooksRedelivered]).toEqual([1, 1]);
  });
});
