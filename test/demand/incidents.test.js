// Faults that met each other when every job's runner was followed by itself. The handlers run here as they are deployed.
import { describe, expect, test } from 'vitest';
import { toInstance } from '../../src/fleet/instance.js';
import { repositoryNamed } from '../../src/fleet/owner.js';
import { startedJobTag } from '../../src/fleet/tags.js';
import { Ledger } from '../../src/ledger/ledger.js';
import { PoolObserver } from '../../src/observe/pool.js';
import { BUILD_QUEUE } from '../../src/simulator/world/world.js';
import { Failure } from '../../src/runtime/failure.js';
import { HOUR, keptIds, MINUTE, reasonsOf, SECOND, SimulatedFleet, TAG } from '../support/simulated-fleet.js';

const MODULE = {
  ENABLE_EPHEMERAL_RUNNERS: 'true',
  ENABLE_JOB_QUEUED_CHECK: 'false',
  RUNNERS_MAXIMUM_COUNT: '10',
  RUNNER_BOOT_TIME_IN_MINUTES: '5',
  LEDGER_TABLE: 'ledger',
};
const SLOW_BOOTS = { bootMs: [4 * MINUTE, 4 * MINUTE] };
const dispatch = (fleet, job, options) => fleet.scaleUp([fleet.record(job, options)]);
const failBoots = (fleet, which = () => true) => {
  for (const machine of fleet.running().filter(which)) fleet.world.ec2.end(machine, 'itself');
};
const ledgerOf = ({ world }) => new Ledger(world.table, { clock: world.clock, random: Math.random });
const store = ({ world }, pk, sk, value) =>
  world.table.put({ pk, sk, revision: 'earlier', expiresAt: world.clock.now() + HOUR, value });

/** Runs the reconciler every five minutes, and delivers what is on the queue every minute. */
function minutesOf(fleet) {
  let queue = [];
  let minute = 0;
  return async (count, each = () => {}) => {
    for (const end = minute + count; minute < end; minute++) {
      await fleet.advance(MINUTE);
      if (minute % 5 === 0) await fleet.reconcile();
      queue.push(...fleet.takeMessages('build'));
      const kept = keptIds(await fleet.scaleUp(queue));
      queue = queue.filter(({ messageId }) => kept.includes(messageId));
      each();
    }
  };
}

describe('a class is counted', () => {
  test('the runner of a cancelled job serves the next, whose dispatch waits to see that it does', async () => {
    const fleet = new SimulatedFleet(MODULE, SLOW_BOOTS);
    const [cancelled, next] = [fleet.addJob(), fleet.addJob()];
    await dispatch(fleet, cancelled);
    await ledgerOf(fleet).updateJob(cancelled.id, (record) => ({ ...record, status: 'completed' }), {});
    await fleet.advance(10 * SECOND);
    await dispatch(fleet, fleet.addJob({ repository: 'globex/site' }));
    await dispatch(fleet, fleet.addJob({ labels: ['ghr-big'] }));
    await fleet.advance(4 * MINUTE - 30 * SECOND);
    const report = await dispatch(fleet, next);
    expect([reasonsOf(report), keptIds(report).length, fleet.machines().length]).toEqual([['runner-coming'], 1, 3]);
  });

  test('a job that takes another’s runner launches for it, and a copy of its dispatch does not', async () => {
    const fleet = new SimulatedFleet(MODULE);
    const waiting = fleet.addJob();
    await dispatch(fleet, waiting);
    await fleet.advance(3 * MINUTE);
    const overtaker = fleet.startJob(fleet.machines()[0]);
    expect(reasonsOf(await dispatch(fleet, overtaker, { receives: 2 }))).toEqual(['class-short']);
    expect(fleet.machines()[1].tags[TAG.launchedFor]).toBe(`acme/api#${waiting.id}`);
    expect(reasonsOf(await dispatch(fleet, overtaker, { receives: 3 }))).toEqual(['job-started']);
  });

  test('a runner that has run another job and ended is not taken for one that EC2 does not list yet', async () => {
    const fleet = new SimulatedFleet(MODULE);
    await dispatch(fleet, fleet.addJob());
    await fleet.advance(2 * MINUTE);
    fleet.world.ec2.end(fleet.machines()[0], 'itself');
    const started = fleet.startJob(fleet.addRunner());
    expect(reasonsOf(await dispatch(fleet, started, { receives: 2, ageMs: 2 * MINUTE }))).toEqual(['class-short']);
  });

  test('at the maximum, one such dispatch stays for the job, and the reconciler sends no other', async () => {
    const fleet = new SimulatedFleet(MODULE);
    await dispatch(fleet, fleet.addJob({ ageMs: 10 * MINUTE }));
    await fleet.advance(3 * MINUTE);
    const started = [fleet.startJob(fleet.machines()[0]), fleet.startJob(fleet.addRunner())];
    for (const job of started) {
      const record = {
        repository: 'acme/api',
        id: job.id,
        status: 'in_progress',
        runnerName: job.runnerName,
        createdAt: 0,
        launches: [],
      };
      await ledgerOf(fleet).updateJob(job.id, () => record, {});
    }
    fleet.settings = { ...MODULE, RUNNERS_MAXIMUM_COUNT: '2' };
    fleet.coldStart();
    const reasons = [];
    for (const job of [...started, started[0]]) reasons.push(...reasonsOf(await dispatch(fleet, job)));
    expect(reasons).toEqual(['at-maximum', 'job-started', 'at-maximum']);
    fleet.queues.build.send('{}');
    expect(reasonsOf(await fleet.reconcile())).toEqual(['dispatch-waiting']);
  });

  test('of the dispatches that lie unread in a long queue, one for each class is sent again', async () => {
    const fleet = new SimulatedFleet(MODULE);
    for (const spec of [{}, {}, {}, { labels: ['ghr-big'] }]) {
      const { id, labels } = fleet.addJob({ ...spec, ageMs: HOUR });
      const createdAt = fleet.now() - HOUR;
      const record = { repository: 'acme/api', id, labels, status: 'queued', createdAt, launches: [] };
      await ledgerOf(fleet).updateJob(id, () => ({ ...record, dispatchedAt: createdAt }), {});
      fleet.queues.build.send('{}');
    }
    expect(reasonsOf(await fleet.reconcile())).toEqual([
      'dispatch-waiting',
      'dispatch-waiting',
      'stranded',
      'stranded',
    ]);
    expect(reasonsOf(await fleet.reconcile())).toEqual(Array(4).fill('dispatch-waiting'));
    fleet.takeMessages('build');
    expect(reasonsOf(await fleet.reconcile())).toEqual(Array(4).fill('stranded'));
  });

  test('the only dispatch for two jobs that have lost their runners stays until it has launched for both', async () => {
    const fleet = new SimulatedFleet(MODULE);
    for (const spec of [{}, { labels: ['ghr-big'] }]) await dispatch(fleet, fleet.addJob(spec));
    await fleet.advance(3 * MINUTE);
    const [taken, lost] = fleet.machines();
    const overtaker = fleet.startJob(taken);
    fleet.world.ec2.end(lost, 'spot');
    const outcomes = [];
    for (const receives of [2, 3]) {
      const report = await dispatch(fleet, overtaker, { receives, ageMs: 3 * MINUTE });
      outcomes.push([...reasonsOf(report), keptIds(report).length]);
    }
    expect(outcomes).toEqual([
      ['class-short', 1],
      ['class-short', 0],
    ]);
  });

  describe('a dispatch that has launched for its own job', () => {
    /** A job has lost its runner, and its dispatch was deleted at that launch. */
    async function withJobLeftBehind(settings) {
      const fleet = new SimulatedFleet({ ...MODULE, ...settings });
      await dispatch(fleet, fleet.addJob());
      await fleet.advance(6 * MINUTE);
      fleet.world.ec2.end(fleet.machines()[0], 'spot');
      return fleet;
    }
    const outcome = (report) => [...reasonsOf(report), keptIds(report).length];

    test('stays while another job is left behind, and launches for it once its own has started', async () => {
      const fleet = await withJobLeftBehind();
      const job = fleet.addJob();
      expect(outcome(await dispatch(fleet, job))).toEqual(['unchecked', 1]);
      expect(outcome(await dispatch(fleet, job, { receives: 2 }))).toEqual(['duplicate', 1]);
      await fleet.advance(3 * MINUTE);
      const { runnerName } = fleet.startJob(fleet.machines()[1], { job });
      await ledgerOf(fleet).updateJob(job.id, (record) => ({ ...record, status: 'in_progress', runnerName }), {});
      expect(outcome(await dispatch(fleet, job, { receives: 3, ageMs: 3 * MINUTE }))).toEqual(['class-short', 0]);
      expect(fleet.machines()).toHaveLength(3);
    });

    test('is deleted if another dispatch waits on the queue', async () => {
      const fleet = await withJobLeftBehind();
      const { id } = fleet.addJob();
      const waiting = {
        id,
        repository: 'acme/api',
        status: 'queued',
        environment: fleet.machines()[0].tags[TAG.environment],
      };
      const now = fleet.world.clock.now();
      await ledgerOf(fleet).updateJob(id, () => ({ ...waiting, createdAt: now, dispatchedAt: now, launches: [] }), {});
      expect(outcome(await dispatch(fleet, fleet.addJob()))).toEqual(['unchecked', 0]);
    });

    test('is deleted if runners are persistent, and so will be free again', async () => {
      const fleet = await withJobLeftBehind({ ENABLE_EPHEMERAL_RUNNERS: 'false' });
      expect(outcome(await dispatch(fleet, fleet.addJob())).at(-1)).toBe(0);
    });
  });

  test('a runner that a sweep saw online is given a minute to take a new job, though it has no idle tag yet', async () => {
    const fleet = new SimulatedFleet({ ...MODULE, MINIMUM_RUNNING_TIME_IN_MINUTES: '30' });
    await dispatch(fleet, fleet.addJob());
    const [{ launchedFor }] = fleet.machines();
    fleet.world.github.end(launchedFor, 'cancelled');
    await ledgerOf(fleet).updateJob(launchedFor.id, (record) => ({ ...record, status: 'completed' }), {});
    await fleet.advance(6 * MINUTE);
    await fleet.sweep();
    const job = fleet.addJob();
    expect(reasonsOf(await dispatch(fleet, job))).toEqual(['runner-coming']);
    await fleet.advance(MINUTE);
    expect(reasonsOf(await dispatch(fleet, job, { receives: 2, ageMs: 90 * SECOND }))).toEqual(['job-queued']);
  });

  test('a long backlog is parked without listing the fleet or the jobs for each batch', async () => {
    const fleet = new SimulatedFleet({ ...MODULE, RUNNERS_MAXIMUM_COUNT: '300' });
    for (let count = 0; count < 300; count++) fleet.addRunner({ busy: true });
    const batches = Array.from({ length: 10 }, () => Array.from({ length: 10 }, () => fleet.record(fleet.addJob())));
    for (const batch of batches) await fleet.scaleUp(batch);
    fleet.calls.length = 0;
    for (const batch of batches) expect(keptIds(await fleet.scaleUp(batch))).toHaveLength(10);
    expect(fleet.count('DescribeInstances') + fleet.count('Query')).toBeLessThanOrEqual(3);
  });

  describe('a long list of jobs', () => {
    const jobOf = (id, status) => ({ id, status, repository: 'acme/api', environment: 'ci', launches: [] });

    /** The list is read once. Job 1 then starts, which only a new list can show. */
    async function listed(count) {
      const fleet = new SimulatedFleet(MODULE);
      const [ledger, { clock }, instances] = [ledgerOf(fleet), fleet.world, []];
      for (let id = 1; id <= count; id++) await ledger.updateJob(id, () => jobOf(id, 'queued'), {});
      const services = { ledger, clock, instances: { describe: async () => instances } };
      const observer = new PoolObserver(services, { environment: 'ci', scope: { type: 'Repo' } });
      const jobs = async (...inHand) => (await observer.observe([repositoryNamed('acme/api')], inHand, {})).view.jobs;
      await jobs();
      await ledger.updateJob(1, () => jobOf(1, 'in_progress'), {});
      return { fleet, instances, jobs };
    }

    test('keeps the starts that have been found since it was read', async () => {
      const { jobs } = await listed(30);
      await jobs(jobOf(2, 'in_progress'));
      await jobs();
      const latest = await jobs();
      expect([latest.get(1).status, latest.get(2).status]).toEqual(['queued', 'in_progress']);
    });

    test.each([
      [30 * SECOND, 300, 'reused'],
      [90 * SECOND, 199, 'reused'],
      [90 * SECOND, 200, 'read again'],
      [3 * MINUTE, 0, 'read again'],
    ])('of 600, after %i ms and %i starts, is %s', async (ms, starts, outcome) => {
      const { fleet, instances, jobs } = await listed(600);
      await fleet.advance(ms);
      for (let id = 2; id < 2 + starts; id++) {
        const tags = startedJobTag({ repository: 'acme/api', id, startedAt: fleet.world.clock.now() });
        instances.push(toInstance({ id: `i-${id}`, state: 'running', launchedAt: 0, tags }));
      }
      await jobs();
      expect((await jobs()).has(1) ? 'reused' : 'read again').toBe(outcome);
    });
  });

  test('each pool has its own boot time', async () => {
    const pool = { key: 'default', queueUrl: BUILD_QUEUE, environment: 'simulated', organizationRunners: true };
    const reasonWith = async (bootTimeMinutes) => {
      const RUNNER_POOLS = JSON.stringify([
        { ...pool, bootTimeMinutes, labelMatchers: [['self-hosted', 'linux', 'x64']] },
      ]);
      const fleet = new SimulatedFleet({ RUNNER_POOLS });
      fleet.addJob({ ageMs: 10 * MINUTE });
      fleet.addInstance({ ageMs: 10 * MINUTE });
      return reasonsOf(await fleet.reconcile());
    };
    expect([await reasonWith(5), await reasonWith(15)]).toEqual([['stranded'], ['runner-coming']]);
  });
});

describe('boots that fail', () => {
  test.each([
    ['with a table', MODULE],
    ['without one', { ...MODULE, LEDGER_TABLE: undefined }],
  ])('%s, a night of them costs few launches, and is not charged to the job', async (_, settings) => {
    const fleet = new SimulatedFleet(settings, SLOW_BOOTS);
    const minutes = minutesOf(fleet);
    fleet.addJob({ ageMs: 6 * MINUTE });
    await minutes(8 * 60, () => failBoots(fleet));
    expect(fleet.machines().length).toBeGreaterThan(10);
    expect(fleet.machines().length).toBeLessThan(25);
    await minutes(60);
    expect(fleet.running()).not.toEqual([]);
  });

  test('hold up no other class, and a new image gets a trial at once', async () => {
    const fleet = new SimulatedFleet({ ...MODULE, AMI_ID_SSM_PARAMETER_NAME: '/ami' }, SLOW_BOOTS);
    fleet.world.configuration.set('/ami', 'ami-broken');
    const minutes = minutesOf(fleet);
    fleet.addJob({ ageMs: 6 * MINUTE });
    await minutes(3 * 60, () => failBoots(fleet));
    for (const before = fleet.machines().length; fleet.machines().length === before;)
      await minutes(1, () => failBoots(fleet));
    await minutes(10);
    expect(fleet.running()).toEqual([]);
    expect(fleet.logs.findLast(({ reason }) => reason === 'launches-paused').error).toMatch(
      'Client.InstanceInitiatedShutdown',
    );

    expect(reasonsOf(await dispatch(fleet, fleet.addJob({ labels: ['ghr-other'] })))).toEqual(['unchecked']);
    fleet.world.configuration.set('/ami', 'ami-mended');
    await minutes(1);
    expect(fleet.running()).toHaveLength(2);
  });

  test('are tried a few times an hour by a warm pool', async () => {
    const fleet = new SimulatedFleet(MODULE, SLOW_BOOTS);
    for (let minute = 0; minute < 60; minute++, await fleet.advance(MINUTE)) {
      failBoots(fleet);
      await fleet.adjustPool({ poolSize: 5 });
    }
    expect(fleet.machines().length).toBeLessThanOrEqual(20);
  });

  test('are not suspected of slow ones, by a scale-up that has not been told the boot time', async () => {
    const fleet = new SimulatedFleet(
      { ENABLE_EPHEMERAL_RUNNERS: 'true', RUNNERS_MAXIMUM_COUNT: '-1' },
      { bootMs: [25 * MINUTE, 25 * MINUTE] },
    );
    for (let count = 0; count < 4; count++, await fleet.advance(6 * MINUTE))
      await fleet.scaleUp([0, 1].map(() => fleet.record(fleet.addJob(), { retryCounter: 0 })));
    expect(fleet.machines()).toHaveLength(8);
  });
});

test('a job that stays queued beside every runner gets ten of them', async () => {
  const fleet = new SimulatedFleet(MODULE);
  const minutes = minutesOf(fleet);
  fleet.addJob({ ageMs: 6 * MINUTE });
  for (let period = 0; period < 12 * 12; period++) {
    await minutes(5);
    await fleet.sweep();
  }
  expect([fleet.machines().length, reasonsOf(await fleet.reconcile())]).toEqual([10, ['launch-limit']]);
});

describe('a table that is throttled', () => {
  function throttled(fleet, calls, forMs) {
    const until = fleet.now() + forMs;
    for (const call of calls) fleet.on(call, () => fleet.now() < until && new Failure('rate-limited', 'throttled'));
  }

  test.each([
    [1.5 * SECOND, 'unchecked'],
    [MINUTE, 'slots-unknown'],
  ])('for %i ms gives %s', async (forMs, reason) => {
    const fleet = new SimulatedFleet(MODULE);
    throttled(fleet, ['PutItem'], forMs);
    expect(reasonsOf(await dispatch(fleet, fleet.addJob()))).toEqual([reason]);
  });

  test('for good does not keep jobs waiting', async () => {
    const fleet = new SimulatedFleet(MODULE);
    throttled(fleet, ['PutItem', 'BatchGetItem', 'Query'], HOUR);
    const job = fleet.addJob();
    for (let delivery = 0; delivery < 3; delivery++, await fleet.advance(90 * SECOND)) await dispatch(fleet, job);
    expect(fleet.machines()).toHaveLength(1);
  });

  test('or out of reach does not end a pause that the container has seen', async () => {
    const fleet = new SimulatedFleet(MODULE);
    store(fleet, 'pool', 'simulated', { pause: { at: 1 } });
    await dispatch(fleet, fleet.addJob());
    fleet.fail('BatchGetItem');
    expect(reasonsOf(await dispatch(fleet, fleet.addJob()))).toEqual(['pool-paused']);
  });
});

describe('what release 0.1.0 stored', () => {
  test('a claim still takes its slot', async () => {
    const fleet = new SimulatedFleet({ ...MODULE, RUNNERS_MAXIMUM_COUNT: '1' });
    const claim = { holder: 'h', owner: 'acme', jobId: 99, at: fleet.now(), until: fleet.now() + MINUTE };
    store(fleet, 'pool', 'simulated', { claims: { '99:first': claim }, failures: {}, warmUntil: 1 });
    expect(reasonsOf(await dispatch(fleet, fleet.addJob()))).toEqual(['at-maximum']);
  });

  test('turns are read whole, and come back the same once they are packed', async () => {
    const fleet = new SimulatedFleet(MODULE);
    const times = [0, 0, 337, 90_000].map((ms) => fleet.now() + ms);
    const turns = {
      writes: times,
      registrations: { acme: times, globex: [] },
      blockedUntil: { acme: 5 },
      inLineUntil: {},
    };
    store(fleet, 'turns', 'all', turns);
    const ledger = ledgerOf(fleet);
    expect(await ledger.read('turns', 'all', {})).toEqual(turns);
    await ledger.update('turns', 'all', (record) => ({ ...record, blockedUntil: {} }), {});
    expect(await ledger.read('turns', 'all', {})).toEqual({ ...turns, blockedUntil: {} });
  });

  test('a held run keeps the ends that no launch has answered', async () => {
    const fleet = new SimulatedFleet(MODULE);
    store(fleet, 'held-run', '7', { since: 1, lastReleaseAt: 2, probes: 3, endedJobIds: [4, 5], servedJobIds: [4] });
    expect(await ledgerOf(fleet).read('held-run', '7', {})).toEqual({
      since: 1,
      failedAt: 2,
      endedJobIds: [5],
      startedJobIds: [],
    });
  });
});
