import { describe, expect, test } from 'vitest';
import { Ledger } from '../../src/ledger/ledger.js';
import { Deadline } from '../../src/runtime/deadline.js';
import { Failure } from '../../src/runtime/failure.js';
import { ENVIRONMENT } from '../../src/simulator/world/world.js';
import { HOUR, isUp, keptIds, MINUTE, reasonsOf, SimulatedFleet, TAG } from '../support/simulated-fleet.js';

const STANDBY = {
  ENABLE_EPHEMERAL_RUNNERS: 'true',
  ENABLE_JOB_QUEUED_CHECK: 'false',
  ENABLE_STANDBY: 'true',
  LEDGER_TABLE: 'ledger',
  RUNNERS_MAXIMUM_COUNT: '20',
};
const release = (version, checkedAt = 'today') =>
  JSON.stringify({ version, pinned: false, latest: version, checkedAt });

class StandbyFleet extends SimulatedFleet {
  ledger = new Ledger(this.world.table, { clock: this.world.clock, random: this.world.random.next });
  within = () => new Deadline(this.world.clock, MINUTE);
  recordOf = ({ id }) => this.ledger.read('instance', id, this.within());
  present = () => this.machines().filter(isUp);
  dispatch = (count, spec) => this.scaleUp(Array.from({ length: count }, () => this.record(this.addJob(spec))));
  logged = () =>
    this.logs
      .flatMap(({ reason }) => (reason?.startsWith('standby-') ? reason : []))
      .sort((a, b) => a.localeCompare(b));

  /** Runs the warm pool, and returns its reasons about standbys. */
  async refill(standbySize) {
    this.logs.length = 0;
    this.failure = (await this.adjustPool({ poolSize: 0, standbySize })).failure;
    return this.logged();
  }

  /** Changes one call of the instances' port, in every container from now on. */
  around(name, call) {
    this.coldStart();
    this.patch = ({ instances }) => {
      const real = instances[name];
      instances[name] = (...args) => call(() => real(...args));
    };
  }
}

async function withStandbys(size, settings = {}) {
  const fleet = new StandbyFleet({ ...STANDBY, ...settings });
  fleet.world.configuration.set('/ami', 'ami-1').set('/release', release('2.330.0'));
  await fleet.refill(size);
  await fleet.advance(4 * MINUTE);
  fleet.calls.length = 0;
  fleet.logs.length = 0;
  return fleet;
}

describe('the warm pool', () => {
  test('launches standbys on demand, and asks GitHub nothing', async () => {
    const fleet = new StandbyFleet({ ...STANDBY, INSTANCE_TARGET_CAPACITY_TYPE: 'spot' });
    const markets = [];
    fleet.patch = ({ instances }) => {
      const launch = instances.launch.bind(instances);
      instances.launch = (request, deadline) => markets.push(request.capacityType) && launch(request, deadline);
    };
    expect(await fleet.refill(2)).toEqual(['standby-short', 'standby-short']);
    expect(await fleet.refill(2)).toEqual(['standby-preparing', 'standby-preparing']);
    await fleet.advance(4 * MINUTE);
    expect(await fleet.refill(2)).toEqual(['standby-ready', 'standby-ready']);
    expect([markets, fleet.world.network.calls.github, fleet.world.parameters.size]).toEqual([['on-demand'], {}, 0]);
    expect(fleet.metrics).toMatchObject({ StandbysReady: 2, StandbysPreparing: 0, StandbysLaunched: 0 });
  });

  test('counts those that EC2 does not show yet, also after a cold start', async () => {
    const fleet = new StandbyFleet(STANDBY);
    await fleet.refill(2);
    for (const machine of fleet.machines()) machine.visibleAt = Infinity;
    fleet.coldStart();
    expect(await fleet.refill(3)).toEqual(['standby-preparing', 'standby-preparing', 'standby-short']);
  });

  test.each([
    ['the template', {}, ({ ec2 }) => (ec2.templateVersion += 1)],
    ['the image', { AMI_ID_SSM_PARAMETER_NAME: '/ami' }, ({ configuration }) => configuration.set('/ami', 'ami-2')],
    [
      'the release',
      { PARAMETER_RUNNER_RELEASE_NAME: '/release' },
      ({ configuration }) => configuration.set('/release', release('2.331.0')),
    ],
    ['the instance type', {}, (_, settings) => (settings.INSTANCE_TYPES = 'c7g.large')],
  ])('replaces a standby when %s changes', async (_, settings, change) => {
    const fleet = await withStandbys(1, settings);
    change(fleet.world, fleet.settings);
    fleet.coldStart();
    expect(await fleet.refill(1)).toEqual(['standby-outdated', 'standby-short']);
    expect(reasonsOf(await fleet.sweep())).toEqual(['standby-preparing', 'standby-released']);
    expect(fleet.machines().map(isUp)).toEqual([false, true]);
  });

  test('does not take the hourly check of the release for a change', async () => {
    const fleet = await withStandbys(1, { PARAMETER_RUNNER_RELEASE_NAME: '/release' });
    fleet.world.configuration.set('/release', release('2.330.0', 'later'));
    expect(await fleet.refill(1)).toEqual(['standby-ready']);
  });

  test('replaces one that has grown old', async () => {
    const fleet = await withStandbys(1, { STANDBY_MAX_AGE_MINUTES: '30' });
    await fleet.advance(26 * MINUTE);
    expect(await fleet.refill(1)).toEqual(['standby-short', 'standby-too-old']);
  });

  test('replaces one that never stops, which is no failed boot of a runner', async () => {
    const fleet = new StandbyFleet(STANDBY, { bootMs: [HOUR, HOUR] });
    await fleet.refill(1);
    await fleet.advance(9 * MINUTE);
    expect(reasonsOf(await fleet.sweep())).toEqual(['standby-preparing']);
    await fleet.advance(MINUTE);
    expect(await fleet.refill(1)).toEqual(['standby-short', 'standby-stuck']);
    expect(reasonsOf(await fleet.sweep())).toEqual(['standby-preparing', 'standby-stuck']);
    expect((await fleet.recordOf(fleet.machines()[0])).end).toMatchObject({
      reason: 'standby-stuck',
      neverOnline: false,
    });
  });

  test('keeps what it has and launches nothing while it cannot read the template', async () => {
    const fleet = await withStandbys(1);
    fleet.fail('DescribeLaunchTemplateVersions', 'denied');
    expect(await fleet.refill(2)).toEqual(['standby-launch-failed', 'standby-ready']);
    expect(fleet.failure).toMatch('DescribeLaunchTemplateVersions');
  });

  test('writes nothing in a dry run', async () => {
    const fleet = await withStandbys(1);
    fleet.settings.DRY_RUN = 'true';
    fleet.coldStart();
    expect([await fleet.refill(0), await fleet.refill(2)]).toEqual([
      ['standby-surplus'],
      ['standby-ready', 'standby-short'],
    ]);
    await fleet.advance(2 * HOUR);
    expect(reasonsOf(await fleet.sweep())).toEqual(['standby-released']);
    expect(new Set(fleet.calls.filter((call) => /^(Create|Put|Terminate)/.test(call)))).toEqual(new Set());
  });

  test.each([
    [{ ENABLE_STANDBY: 'false' }, 1, 'standbySize needs ENABLE_STANDBY'],
    [{}, -1, 'invalid pool event: standbySize'],
  ])('with %j refuses a size of %i', async (settings, size, failure) => {
    const fleet = new StandbyFleet({ ...STANDBY, ...settings });
    await fleet.refill(size);
    expect([fleet.failure, fleet.machines()]).toEqual([expect.stringContaining(failure), []]);
  });
});

describe('no standby leaks', () => {
  test.each([
    ['at a size of 0', (fleet) => fleet.refill(0)],
    ['when the event names no size', (fleet) => fleet.refill(undefined)],
    [
      'in a pause',
      async (fleet) => {
        await fleet.ledger.update('pool', ENVIRONMENT, () => ({ pause: { at: fleet.now() } }), fleet.within());
        await fleet.refill(2);
      },
    ],
    ['in a drain', (fleet) => fleet.machines().map((one) => fleet.world.ec2.retag(one, { [TAG.drain]: fleet.ago(0) }))],
    ['when the schedule is removed', (fleet) => fleet.advance(70 * MINUTE)],
    [
      'when the setting and the table are removed',
      async (fleet) => {
        Object.assign(fleet.settings, { ENABLE_STANDBY: '', LEDGER_TABLE: '' });
        fleet.coldStart();
        await fleet.advance(70 * MINUTE);
      },
    ],
  ])('%s', async (_, change) => {
    // A share of no running instances is none, so this cap must not hold for standbys.
    const fleet = await withStandbys(2, { SCALE_DOWN_MAX_TERMINATIONS: '50%' });
    expect(reasonsOf(await fleet.sweep())).toEqual(['standby-ready', 'standby-ready']);
    await change(fleet);
    expect(reasonsOf(await fleet.sweep())).toEqual(['standby-released', 'standby-released']);
    expect(fleet.present()).toEqual([]);
  });

  test('whichever call of scale-up is its last', async () => {
    const whole = await withStandbys(1);
    await whole.dispatch(1);
    expect(whole.calls).toContain('StartInstances');
    for (let last = 1; last <= whole.calls.length; last++) {
      const fleet = await withStandbys(1);
      const { network } = fleet.world;
      const { intercept } = network;
      let made = 0;
      network.intercept = () => (++made > last ? new Failure('unavailable', 'cut off') : undefined);
      await fleet.dispatch(1);
      network.intercept = intercept;
      for (let sweeps = 0; sweeps < 8; sweeps++) await fleet.advance(10 * MINUTE).then(() => fleet.sweep());
      expect([last, fleet.present(), fleet.world.github.runners.size]).toEqual([last, [], 0]);
    }
  });
});

describe('scale-down', () => {
  test('leaves a standby that scale-up has just started, although EC2 shows it stopped and released', async () => {
    const fleet = await withStandbys(1);
    const [standby] = fleet.machines();
    const staleTags = { ...standby.tags, [TAG.keptUntil]: fleet.ago(0) };
    await fleet.dispatch(1);
    Object.assign(standby, { reportedTags: staleTags, standby: { ...standby.standby, shownStoppedUntil: Infinity } });
    fleet.world.github.runners.clear();
    expect([await fleet.reasonFor(standby), isUp(standby)]).toEqual(['standby-claimed', true]);
  });

  test.each([
    ['the table is down', (fleet) => fleet.fail('PutItem'), 'standby-claims-unknown'],
    ['the cap is 0', (fleet) => (fleet.settings.SCALE_DOWN_MAX_TERMINATIONS = '0'), 'termination-cap'],
    ['EC2 refuses', (fleet) => fleet.fail('TerminateInstances'), 'termination-failed'],
  ])('keeps a released standby while %s, and no longer', async (_, obstruct, reason) => {
    const fleet = await withStandbys(1);
    await fleet.refill(0);
    obstruct(fleet);
    expect([reasonsOf(await fleet.sweep()), fleet.present().length]).toEqual([[reason], 1]);
    fleet.heal();
    fleet.settings.SCALE_DOWN_MAX_TERMINATIONS = '';
    fleet.coldStart();
    expect(reasonsOf(await fleet.sweep())).toEqual(['standby-released']);
  });

  test('gives a started standby a whole boot time, and then treats it as any instance', async () => {
    const fleet = await withStandbys(1);
    await fleet.advance(30 * MINUTE);
    await fleet.dispatch(1);
    expect(reasonsOf(await fleet.sweep())).toEqual(['booting']);
    await fleet.advance(6 * MINUTE);
    expect(reasonsOf(await fleet.sweep())).toEqual(['idle']);
  });
});

describe('scale-up', () => {
  test('starts the standbys in one call, registers them after it, and launches for the other jobs', async () => {
    const fleet = await withStandbys(2);
    expect((await fleet.dispatch(3)).census).toMatchObject({ launched: 3 });
    const steps = fleet.calls.filter((call) => ['StartInstances', 'CreateFleet', 'RegisterJit'].includes(call));
    expect([steps[0], fleet.count('StartInstances'), fleet.machines().length]).toEqual(['StartInstances', 1, 3]);
    expect(fleet.logged()).toEqual(['standby-started', 'standby-started']);
    await fleet.advance(MINUTE / 2);
    expect(fleet.machines().map(({ runner }) => !!runner)).toEqual([true, true, false]);
    expect(await fleet.refill(2)).toEqual(['standby-short', 'standby-short']);
  });

  test('records the stop, the start and the job, for any owner', async () => {
    const fleet = await withStandbys(1);
    const [machine] = fleet.machines();
    fleet.world.github.repositories.add('globex/site');
    await fleet.dispatch(1, { repository: 'globex/site' });
    const record = await fleet.recordOf(machine);
    expect(record).toMatchObject({
      owner: 'globex',
      launchedAt: machine.launchedAt,
      launchedFor: { repository: 'globex/site' },
      standby: { stoppedAt: machine.standby.stoppingAt, diskGb: 30 },
    });
    expect(record.standby.startedAt - machine.standby.startedAt).toBeLessThan(1000);
    expect(machine.tags[TAG.owner]).toBe('globex');
  });

  test('does not start a standby again that EC2 still shows as stopped, and counts it towards the maximum', async () => {
    const fleet = await withStandbys(2, { RUNNERS_MAXIMUM_COUNT: '2' });
    const before = fleet.machines().map(({ tags }) => tags);
    const reasons = [];
    for (let job = 0; job < 3; job++) {
      reasons.push(...reasonsOf(await fleet.dispatch(1)));
      fleet.coldStart();
      for (const [index, machine] of fleet.machines().entries()) {
        machine.reportedTags = before[index];
        machine.standby.shownStoppedUntil = Infinity;
      }
    }
    expect(reasons).toEqual(['unchecked', 'unchecked', 'at-maximum']);
    expect(fleet.machines().map(({ token }) => !!token)).toEqual([true, true]);
  });

  test('is not kept waiting by standbys that are being prepared', async () => {
    const fleet = new StandbyFleet({ ...STANDBY, RUNNERS_MAXIMUM_COUNT: '1' });
    await fleet.refill(2);
    expect([keptIds(await fleet.dispatch(1)), fleet.count('StartInstances')]).toEqual([[], 0]);
  });

  const lostAnswer = async (call) => {
    await call();
    throw new Failure('unavailable', 'no answer');
  };
  test.each([
    ['EC2 has no capacity', (fleet) => fleet.fail('StartInstances', 'rejected'), 'standby-start-failed'],
    ['the start’s answer is lost', (fleet) => fleet.around('start', lostAnswer), 'standby-start-failed'],
    ['the claim cannot be tagged', (fleet) => fleet.fail('CreateTags', 'unavailable', 1), 'standby-start-failed'],
    ['starts are throttled', (fleet) => fleet.fail('StartInstances', 'rate-limited'), 'standby-unavailable'],
    ['it may not start', (fleet) => fleet.fail('StartInstances', 'denied'), 'standby-unavailable'],
    ['the table is down', (fleet) => fleet.fail('PutItem'), 'standby-unavailable'],
  ])('launches at once when %s', async (_, obstruct, reason) => {
    const fleet = await withStandbys(1);
    obstruct(fleet);
    const began = fleet.now();
    expect([keptIds(await fleet.dispatch(1)), fleet.logged()]).toEqual([[], [reason]]);
    expect(fleet.now() - began).toBeLessThan(3000);
    const [standby, launched] = fleet.machines();
    expect([!!standby.token, !!launched.token]).toEqual([false, true]);

    const isKept = reason === 'standby-unavailable';
    expect(isUp(standby)).toBe(isKept);
    fleet.heal();
    await fleet.dispatch(1);
    expect(!!standby.token).toBe(isKept);
  });

  test('gives a slot to no launch while a standby that it could not terminate may hold it', async () => {
    const fleet = await withStandbys(1, { RUNNERS_MAXIMUM_COUNT: '1' });
    fleet.around('tag', lostAnswer);
    fleet.fail('TerminateInstances');
    expect([reasonsOf(await fleet.dispatch(1)), fleet.machines().length]).toEqual([['registration-failed'], 1]);
  });

  test.each([
    [['ghr-ec2-instance-type:c7g.xlarge'], 0],
    [['ghr-team-blue'], 1],
  ])('for the labels %j starts %i', async (labels, starts) => {
    const fleet = await withStandbys(1);
    const { census } = await fleet.dispatch(1, { labels });
    expect([census.launched, fleet.count('StartInstances')]).toEqual([1, starts]);
  });

  test('does not take a standby that has a job for the latecomer of an unanswered launch', async () => {
    const fleet = new StandbyFleet(STANDBY);
    fleet.around('launch', async (launch) => {
      const { instanceIds } = await launch();
      const machine = fleet.world.ec2.find(instanceIds[0]);
      if (!machine.standby) return { instanceIds, errors: [] };
      machine.visibleAt += MINUTE;
      throw new Failure('unavailable', 'no answer');
    });
    await fleet.refill(1);
    await fleet.advance(4 * MINUTE);
    await fleet.dispatch(1);
    await fleet.dispatch(1);
    expect(fleet.machines().map((machine) => isUp(machine) && !!machine.token)).toEqual([true, true]);
  });

  test('makes no request for standbys while they are off', async () => {
    const callsWith = async (ENABLE_STANDBY) => {
      const fleet = new StandbyFleet({ ...STANDBY, ENABLE_STANDBY });
      await fleet.dispatch(1);
      await fleet.adjustPool({ poolSize: 0 });
      return fleet.count('DescribeInstances');
    };
    expect((await callsWith('true')) - (await callsWith('false'))).toBe(2);
  });
});

test.each([{ reconcileAttempt: 1 }, { retryCounter: 0 }])('a dispatch with %j gets a new instance', async (fields) => {
  const fleet = await withStandbys(2);
  await fleet.scaleUp([fleet.record(fleet.addJob(), fields), fleet.record(fleet.addJob())]);
  expect([fleet.logged(), fleet.count('CreateFleet'), fleet.present().length]).toEqual([['standby-started'], 1, 3]);
});

test('a standby that shuts down where it should have stopped is a failed boot', async () => {
  const fleet = new StandbyFleet(STANDBY);
  await fleet.refill(1);
  fleet.world.ec2.end(fleet.machines()[0], 'itself');
  await fleet.advance(MINUTE);
  await fleet.sweep();
  expect(fleet.metrics.InstancesNeverOnline).toBe(1);
});

describe('standbys do not pile up', () => {
  test('when EC2 accepts a start, and the instance goes back to stopped', async () => {
    const fleet = await withStandbys(1);
    const [machine] = fleet.machines();
    fleet.around('start', async () => {});
    await fleet.dispatch(1);
    expect(await fleet.reasonFor(machine)).toBe('stopped');
    await fleet.advance(6 * MINUTE);
    expect(reasonsOf(await fleet.reconcile())).toEqual(['stranded']);
    await fleet.advance(15 * MINUTE);
    expect([await fleet.reasonFor(machine), isUp(machine)]).toEqual(['standby-never-started', false]);
  });

  test('when standbys never stop, and scale-down removes none', async () => {
    const fleet = new StandbyFleet(STANDBY, { bootMs: [99 * HOUR, 100 * HOUR] });
    for (let run = 0; run < 10; run++) {
      await fleet.refill(2);
      await fleet.advance(11 * MINUTE);
    }
    expect([fleet.present().length, fleet.failure]).toEqual([6, expect.stringContaining('never stopped')]);
  });
});

describe('the other handlers', () => {
  test('the reconciler takes no standby for a runner on its way', async () => {
    const fleet = await withStandbys(3);
    await fleet.refill(4);
    fleet.addJob({ ageMs: 6 * MINUTE });
    expect(reasonsOf(await fleet.reconcile())).toEqual(['stranded']);
    await fleet.scaleUp(fleet.takeMessages('build'));
    expect(reasonsOf(await fleet.reconcile())).toEqual(['runner-coming']);
  });

  test.each([
    ['is no failed boot if it is terminated before its start', 0, 'scaleDownHandler', 'ended'],
    ['is one if it shuts down after its start', 1, 'itself', 'failed-boot'],
  ])('a standby that ends and loses its tags %s', async (_, jobs, endedBy, expected) => {
    const fleet = await withStandbys(1);
    const [machine] = fleet.machines();
    await fleet.dispatch(jobs);
    fleet.world.ec2.end(machine, endedBy);
    machine.tagsVanished = true;
    const { reason } = await fleet.instanceEvent({
      source: 'aws.ec2',
      'detail-type': 'EC2 Instance State-change Notification',
      detail: { 'instance-id': machine.id, state: 'terminated' },
    });
    expect(reason).toBe(expected);
  });
});
