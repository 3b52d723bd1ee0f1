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
  ['a runner that has just passed it over', 'held-by-github', (fleet) => fleet.addRunner({ ageMs: 5.5 * MINUTE })],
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

test('with no table and no known maximum, one class’s messages do not hide another’s lost dispatch', async () => {
  const fleet = new SimulatedFleet();
  fleet.addJob({ ...STUCK, labels: ['ghr-ec2-instance-type:p5.48xlarge'] });
  const plain = fleet.addJob(STUCK);
  for (let copy = 0; copy < 3; copy++) fleet.world.queues.get(BUILD_QUEUE).send('{}');
  await fleet.reconcile();
  expect(sentJobs(fleet)).toContain(plain.id);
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

test('every repository of an organisation too large for one scan gets its turn', async () => {
  const fleet = new SimulatedFleet({ GITHUB_SCAN_MAX_REQUESTS: '200' });
  for (let index = 0; index < 150; index++) fleet.world.github.repositories.add(`acme/quiet-${index}`);
  fleet.addJob({ ...STUCK, repository: 'acme/last' });
  await fleet.reconcile();
  expect(sentJobs(fleet)).toHaveLength(0);
  await fleet.advance(5 * MINUTE);
  await fleet.reconcile();
  expect(sentJobs(fleet)).toHaveLength(1);
});

describe.each([
  ['with a table', { LEDGER_TABLE: 'ledger' }],
  ['without one', {}],
])('%s', (_, settings) => {
  test.each([10 * MINUTE, 4 * HOUR, 20 * HOUR])(
    'a job that loses its runner at the age of %i ms soon gets another',
    async (ageMs) => {
      const fleet = new SimulatedFleet(settings);
      await fleet.scaleUp([fleet.record(fleet.addJob({ ageMs }), { ageMs })]);
      fleet.world.ec2.end(fleet.machines().at(-1), 'spot');
      await fleet.advance(6 * MINUTE);
      expect(reasonsOf(await fleet.reconcile())).toEqual(['stranded']);
    },
  );

  test('a dispatch that is parked for one owner does not hide another owner’s job', async () => {
    const fleet = new SimulatedFleet(settings);
    fleet.addRunner({ owner: 'globex', busy: true });
    fleet.world.queues.get(BUILD_QUEUE).send(fleet.record(fleet.cancelledJob({ repository: 'globex/site' })).body);
    fleet.addJob(STUCK);
    expect(reasonsOf(await fleet.reconcile())).toEqual(['stranded']);
  });

  test('the scan keeps to 15% of the hourly quota on a one-minute schedule', async () => {
    const fleet = new SimulatedFleet(settings);
    for (let index = 0; index < 3000; index++) fleet.world.github.repositories.add(`acme/quiet-${index}`);
    for (let minute = 0; minute < 60; minute++) {
      await fleet.reconcile();
      await fleet.advance(MINUTE - (fleet.now() % MINUTE));
    }
    const requests = fleet.count('ListRepositories') + fleet.count('ListRuns');
    expect(requests).toBeGreaterThan(500);
    expect(requests).toBeLessThanOrEqual(750);
  });
});

test('a dispatch past the wait bound stays on the queue', async () => {
  const fleet = new SimulatedFleet({ RUNNERS_MAXIMUM_COUNT: '0' });
  const job = fleet.addJob({ ageMs: 6 * HOUR });
  expect(reasonsOf(await fleet.scaleUp([fleet.record(job, { ageMs: 6 * HOUR })]))).toEqual(['overdue']);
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
  /** Newest first, so the last is the original. The attempts are `apart` minutes apart, and the latest was at time 0. */
  const attempts = (statuses, { apart = 5, ...rest }) =>
    statuses.map((statusCode, index) => ({
      id: `${index}`,
      guid: 'g',
      event: 'workflow_job',
      action: 'queued',
      redelivery: index < statuses.length - 1,
      deliveredAt: -index * apart * MINUTE,
      statusCode,
      ...rest,
    }));

  test.each([
    [[502], {}, 5, 1],
    [[0], { action: 'in_progress' }, 5, 1],
    [[502], { action: 'completed' }, 5, 1],
    [[503, 401, 401], {}, 5, 1],
    [[503, 503, 503], { apart: 30 }, 29, 0],
    [[503, 503, 503], { apart: 30 }, 30, 1],
    [[201, 502], {}, 5, 0],
    [[400], {}, 5, 0],
    [[502], { action: 'waiting' }, 5, 0],
    [[502], { event: 'push' }, 5, 0],
    [[502], { redelivery: true }, 5, 0],
  ])('attempts %j with %j, %i minutes later, call for %i more', (statuses, rest, minutes, count) => {
    expect(undelivered(attempts(statuses, rest), minutes * MINUTE)).toHaveLength(count);
  });

  test('a failure is asked for once, although the redelivery that worked is not listed', async () => {
    const fleet = new SimulatedFleet({ LEDGER_TABLE: 'ledger' });
    const [failure] = attempts([502], { deliveredAt: fleet.now() });
    const asked = [];
    fleet.patch = ({ app }) => {
      app.listFailedDeliveries = async () => ({ items: [failure] });
      app.redeliver = async (id) => void asked.push(id);
    };
    await fleet.reconcile();
    fleet.coldStart();
    await fleet.reconcile();
    expect(asked).toEqual([failure.id]);
  });

  test('a webhook that never arrived is asked for again', async () => {
    const fleet = new SimulatedFleet();
    const { webhooks } = fleet.world;
    webhooks.announce(fleet.addJob());
    await fleet.advance(6 * MINUTE);
    await fleet.reconcile();
    expect([fleet.count('Redeliver'), fleet.metrics.WebhooksRedelivered]).toEqual([1, 1]);
  });
});
