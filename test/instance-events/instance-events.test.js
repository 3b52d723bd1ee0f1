import { describe, expect, test } from 'vitest';
import { startedJobTag } from '../../src/fleet/tags.js';
import { Failure } from '../../src/runtime/failure.js';
import { HOUR, MINUTE, SimulatedFleet, TAG } from '../support/simulated-fleet.js';

const TABLE = { LEDGER_TABLE: 'ledger' };

function send(fleet, { id }, state) {
  const type = state ? 'EC2 Instance State-change Notification' : 'EC2 Spot Instance Interruption Warning';
  const detail = { 'instance-id': id, state };
  return fleet.instanceEvent({ source: 'aws.ec2', 'detail-type': type, time: fleet.ago(0), detail });
}

function working(fleet, spec) {
  const machine = fleet.addRunner();
  const job = fleet.startJob(machine, { job: fleet.addJob(spec) });
  fleet.world.ec2.retag(machine, startedJobTag({ repository: 'acme/api', id: job.id, startedAt: fleet.now() }));
  return { machine, job };
}

/** Records the market of each fleet request in `markets`. */
function withMarkets(fleet, refused) {
  const markets = [];
  const { patch } = fleet;
  fleet.patch = (ports) => {
    patch(ports);
    const { launch } = ports.instances;
    ports.instances.launch = async (request, deadline) => {
      markets.push(request.capacityType);
      return request.capacityType === refused ? { instanceIds: [], errors: [] } : launch(request, deadline);
    };
  };
  return markets;
}

describe.each([[{}], [TABLE]])('with the settings %j', (settings) => {
  test('a reclaim is counted once, whatever the order and the number of its events', async () => {
    const fleet = new SimulatedFleet(settings);
    const { machine, job } = working(fleet);
    fleet.world.ec2.end(machine, 'spot');
    expect((await send(fleet, machine, 'terminated')).decisions).toMatchObject([
      { reason: 'reclaimed', job: `acme/api#${job.id}` },
    ]);
    expect(fleet.metrics).toEqual({ SpotInterruptions: 1, JobsInterrupted: 1, InstancesNeverOnline: 0 });
    for (const state of ['shutting-down', 'terminated']) {
      await send(fleet, machine, state);
      expect(fleet.metrics).toMatchObject({ SpotInterruptions: 0, JobsInterrupted: 0 });
      await send(fleet, machine);
    }
  });

  test('an ephemeral runner that connected and quit is one failed boot, and is deregistered', async () => {
    const fleet = new SimulatedFleet(settings);
    const machine = fleet.addRunner();
    fleet.world.ec2.retag(machine, { [TAG.runnerId]: `${machine.runner.id}` });
    machine.runner.ephemeral = true;
    fleet.world.ec2.end(machine, 'itself');
    expect((await send(fleet, machine, 'shutting-down')).reason).toBe('failed-boot');
    expect([fleet.metrics.InstancesNeverOnline, fleet.world.github.runners.size]).toEqual([1, 0]);
    await fleet.sweep();
    expect(fleet.metrics.InstancesNeverOnline).toBe(0);
  });
});

test.each([
  [true, 1],
  [false, 0],
])('with no event, a sweep counts a runner that quit (ephemeral: %s) as %i failed boot', async (ephemeral, count) => {
  const fleet = new SimulatedFleet();
  const machine = fleet.addRunner();
  machine.runner.ephemeral = ephemeral;
  fleet.world.ec2.end(machine, 'itself');
  await fleet.sweep();
  expect(fleet.metrics.InstancesNeverOnline).toBe(count);
});

test('another fleet’s instance costs one call, and one that served its job costs GitHub nothing', async () => {
  const fleet = new SimulatedFleet(TABLE);
  const foreign = fleet.addRunner({ tags: { [TAG.environment]: 'other' } });
  fleet.world.ec2.end(foreign, 'spot');
  expect([(await send(fleet, foreign, 'terminated')).reason, fleet.calls]).toEqual(['not-ours', ['DescribeInstances']]);

  const { machine, job } = working(fleet);
  fleet.world.github.end(job, 'success');
  fleet.world.ec2.end(machine, 'itself');
  await send(fleet, machine, 'shutting-down');
  await send(fleet, machine, 'terminated');
  await fleet.sweep();
  expect([fleet.count('FindRunner') + fleet.count('GetRunner'), fleet.count('PutItem')]).toEqual([0, 1]);
});

test.each([
  ['still-running', {}, false],
  ['reclaimed', { DRY_RUN: 'true' }, true],
])('the registration stays when the decision is %s with %j', async (reason, settings, ended) => {
  const fleet = new SimulatedFleet(settings);
  const machine = fleet.addRunner();
  if (ended) fleet.world.ec2.end(machine, 'spot');
  expect([(await send(fleet, machine, 'terminated')).reason, fleet.world.github.runners.size]).toEqual([reason, 1]);
});

test.each([
  [null, 'other-event'],
  [
    {
      source: 'aws.ec2',
      'detail-type': 'EC2 Instance State-change Notification',
      detail: { 'instance-id': 'i-0123456789abcdef0', state: 'running' },
    },
    'other-event',
  ],
  [
    { source: 'aws.ec2', 'detail-type': 'EC2 Spot Instance Interruption Warning', detail: { 'instance-id': '*' } },
    'malformed',
  ],
])('%j is %s, with no call', async (event, reason) => {
  const fleet = new SimulatedFleet();
  expect([(await fleet.instanceEvent(event)).reason, fleet.calls]).toEqual([reason, []]);
});

test.each([
  [undefined, ['spot', 'on-demand', 'spot']],
  ['on-demand', ['spot', 'on-demand', 'spot', 'spot']],
])('a pool that keeps being reclaimed goes on demand for half an hour (no capacity: %s)', async (refused, expected) => {
  const fleet = new SimulatedFleet({ ...TABLE, SPOT_RECLAIMS_BEFORE_ON_DEMAND: '2', RUNNERS_MAXIMUM_COUNT: '-1' });
  const markets = withMarkets(fleet, refused);
  const launch = () => fleet.scaleUp([fleet.record(fleet.addJob())]);
  for (let reclaims = 0; reclaims < 2; reclaims++) {
    const machine = fleet.addRunner();
    await send(fleet, machine);
    fleet.world.ec2.end(machine, 'spot');
    await send(fleet, machine, 'terminated');
    await fleet.advance(20 * MINUTE);
    await launch();
  }
  await fleet.advance(11 * MINUTE);
  await launch();
  expect(markets).toEqual(expected);
});

describe('ENABLE_SPOT_RERUN', () => {
  /** The simulated GitHub has no conclusions and no re-runs, so this adds them. A job that was lost has failed. */
  function withReruns(settings = TABLE) {
    const fleet = new SimulatedFleet({ ENABLE_SPOT_RERUN: 'true', RUNNERS_MAXIMUM_COUNT: '-1', ...settings });
    const github = { requests: [], attempt: 1, refusal: undefined, conclusion: undefined, latest: [] };
    const concluded = (job) => {
      const { ending } = fleet.world.github.jobs.get(job.id);
      return { ...job, runAttempt: github.attempt, conclusion: ending === 'lost' ? 'failure' : ending };
    };
    const request = async (what) => {
      if (github.refusal) throw github.refusal;
      github.requests.push(what);
      github.attempt += 1;
    };
    fleet.patch = ({ jobs }) => {
      const real = { ...jobs };
      Object.assign(jobs, {
        get: async (...args) => concluded(await real.get(...args)),
        getRun: async (...args) => ({
          ...(await real.getRun(...args)),
          attempt: github.attempt,
          conclusion: github.conclusion,
        }),
        listJobs: (...args) =>
          real.listJobs(...args).then(({ total, items }) => ({ total, items: items.map(concluded) })),
        listLatestRunsLike: async () => github.latest,
        rerunJob: ({ id }) => request(id),
        rerunFailedJobs: () => request('failed jobs'),
      });
    };
    const lose = (spec) => {
      const { machine, job } = working(fleet, spec);
      fleet.world.ec2.end(machine, 'spot');
      return job;
    };
    return { fleet, github, lose };
  }

  test.each([[{}], [TABLE]])(
    'with no event and %j, a lost job is run again once, when its run has ended',
    async (settings) => {
      const { fleet, github, lose } = withReruns(settings);
      const sibling = working(fleet, { run: 1 });
      lose({ run: 1 });
      await fleet.reconcile();
      await fleet.advance(2 * HOUR);
      await fleet.reconcile();
      expect(github.requests).toEqual([]);
      fleet.world.github.end(sibling.job, 'success');
      await fleet.reconcile();
      expect([github.requests, fleet.metrics.JobsRerun]).toEqual([['failed jobs'], 1]);

      lose({ run: 1 });
      fleet.coldStart();
      await fleet.reconcile();
      expect(github.requests).toHaveLength(1);
    },
  );

  test.each([
    [2, 'success', 'failed jobs'],
    [1, 'cancelled', 'failed jobs'],
    [2, 'failure', 1],
  ])('%i lost beside a job that ended in %s: the request is for %s', async (count, ending, expected) => {
    const { fleet, github } = withReruns();
    const jobs = Array.from({ length: count + 1 }, () => working(fleet, { run: 1 }));
    await fleet.advance(MINUTE);
    for (const { machine } of jobs.slice(0, count)) fleet.world.ec2.end(machine, 'spot');
    fleet.world.github.end(jobs[count].job, ending);
    await fleet.reconcile();
    expect(github.requests).toEqual([expected]);
  });

  test('a job that failed by itself after the warning is not run again', async () => {
    const { fleet, github } = withReruns();
    const { machine, job } = working(fleet);
    await send(fleet, machine);
    await fleet.advance(MINUTE);
    fleet.world.github.end(job, 'failure');
    await fleet.advance(MINUTE);
    fleet.world.ec2.end(machine, 'spot');
    await send(fleet, machine, 'shutting-down');
    await fleet.reconcile();
    expect(github.requests).toEqual([]);
  });

  test('a tag that names another runner’s job does not get it run again', async () => {
    const { fleet, github } = withReruns();
    const { machine, job } = working(fleet);
    fleet.world.ec2.end(fleet.addRunner({ tags: machine.tags }), 'spot');
    fleet.world.github.end(job, 'failure');
    await fleet.reconcile();
    expect(github.requests).toEqual([]);
  });

  test.each([
    [{ ENABLE_SPOT_RERUN: 'false' }, undefined],
    [{ DRY_RUN: 'true' }, undefined],
    [{}, 'cancelled'],
  ])('nothing is run again with %j and a run that is %s', async (settings, conclusion) => {
    const { fleet, github, lose } = withReruns(settings);
    github.conclusion = conclusion;
    lose();
    await fleet.reconcile();
    expect(github.requests).toEqual([]);
  });

  test.each([
    ['rerun-not-permitted', { refusal: new Failure('denied', '403') }],
    ['rerun-refused', { refusal: new Failure('rejected', '403') }],
    ['rerun-overtaken', { latest: [{ id: Infinity }] }],
  ])('%s is said once, and fails nothing', async (reason, state) => {
    const { fleet, github, lose } = withReruns();
    Object.assign(github, state);
    lose();
    expect((await fleet.reconcile()).failure).toBeUndefined();
    Object.assign(github, { refusal: undefined, latest: [] });
    await fleet.reconcile();
    expect(fleet.logs.map((line) => line.reason).filter((code) => code?.startsWith('rerun-'))).toEqual([reason]);
    expect(github.requests).toEqual([]);
  });

  test('a request that fails is tried again, and the new attempt launches on demand', async () => {
    const { fleet, github, lose } = withReruns();
    const markets = withMarkets(fleet);
    lose({ run: 1 });
    github.refusal = new Failure('unavailable', '502');
    expect((await fleet.reconcile()).failure).toBeUndefined();
    github.refusal = undefined;
    await fleet.reconcile();
    expect(github.requests).toEqual(['failed jobs']);
    for (const run of [1, 2]) await fleet.scaleUp([fleet.record(fleet.addJob({ run }))]);
    expect(markets).toEqual(['on-demand', 'spot']);
  });
});

describe('a runner that is lost before its job', () => {
  const MODULE = { ...TABLE, ENABLE_EPHEMERAL_RUNNERS: 'true' };
  const warn = (fleet, machine) => send(fleet, machine);
  const failBoot = (fleet, machine) => (fleet.world.ec2.end(machine, 'itself'), send(fleet, machine, 'terminated'));

  async function launched(settings) {
    const fleet = new SimulatedFleet(settings);
    await fleet.scaleUp([fleet.record(fleet.addJob())]);
    return { fleet, machine: fleet.machines()[0] };
  }

  test.each([
    ['a warning', warn],
    ['a failed boot', failBoot],
  ])('is replaced at once after %s, and once', async (_, lose) => {
    const { fleet, machine } = await launched(MODULE);
    await lose(fleet, machine);
    await lose(fleet, machine);
    await fleet.scaleUp(fleet.takeMessages('build'));
    expect([fleet.machines().length, fleet.running().length]).toEqual([2, 1]);
  });

  test('is left to the reconciler if there is no table', async () => {
    const { fleet, machine } = await launched({ ...MODULE, LEDGER_TABLE: undefined });
    await failBoot(fleet, machine);
    expect(fleet.count('SendMessage')).toBe(0);
  });
});

test('an ended instance with no tags and no record of ours is not ours', async () => {
  const fleet = new SimulatedFleet(TABLE);
  const machine = fleet.addRunner();
  fleet.world.ec2.end(machine, 'spot');
  machine.tagsVanished = true;
  expect((await send(fleet, machine, 'terminated')).reason).toBe('not-ours');
});
