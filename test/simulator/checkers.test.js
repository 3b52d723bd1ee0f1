// Each test plays a control plane that keeps or breaks one promise, and reads what the checkers make of it.
import { describe, expect, test } from 'vitest';
import { TAG } from '../../src/fleet/tags.js';
import { attachCheckers } from '../../src/simulator/checkers/checkers.js';
import { FLEET_LABELS } from '../../src/simulator/world/github.js';
import { ACME, bareWorld, HOUR, MINUTE, POOL, SECOND } from './bare-world.js';

const SCALE_DOWN = { windowMs: 5 * MINUTE, bootTimeMs: 5 * MINUTE, hungGraceMs: 3 * HOUR, scanMaxRequests: 10 };
const SWEEP = { handler: 'scaleDownHandler' };

function watched({ faults, ...configuration } = {}) {
  const bare = bareWorld({ faults, outOfTurn: 0 });
  const { world } = bare;
  const defaults = { ledger: true, reconciler: true, pools: [POOL], scaleDownSettings: SCALE_DOWN };
  const checkers = attachCheckers(world, { ...defaults, ...configuration });
  const { violations, excused } = checkers.findings;
  return {
    ...bare,
    checkers,
    violations,
    /** One checker's violations, and the causes for which it excused others. */
    verdict: (name) => [
      ...violations.filter(({ checker }) => checker === name).map(() => 'violation'),
      ...Object.keys(excused[name] ?? {}),
    ],
    wait: async (minutes) => {
      for (let minute = 0; minute < minutes; minute++) await bare.advance(MINUTE).then(() => checkers.sample());
    },
    /** A job whose `queued` event the webhook has accepted. */
    announceJob: (spec) => Object.assign(bare.addJob(spec), { acceptedAt: { queued: world.clock.now() } }),
    launch: (job, scaleUp = bare.invoke('scaleUpHandler')) =>
      scaleUp(async ({ instances, runners, parameters }, deadline) => {
        const tags = {
          [TAG.environment]: POOL.environment,
          [TAG.owner]: 'acme',
          [TAG.launchedFor]: `acme/api#${job.id}`,
          [TAG.dispatch]: `${job.id}:first`,
        };
        const [id] = (await instances.launch({ count: 1, tags }, deadline)).instanceIds;
        const { config } = await runners.registerJit(ACME, { name: id, labels: FLEET_LABELS }, deadline);
        await parameters.createSecret(`/tokens/${id}`, config, { InstanceId: id }, deadline);
        return world.ec2.find(id);
      }),
  };
}

describe('a kill', () => {
  /** Steps: `scan` reads the job's repository, `start` starts the job, and `event` delivers its `in_progress` event. */
  test.each([
    ['after the last read', 'scan start', {}, 'race'],
    ['with no read at all, in the job’s first second', 'start', {}, 'violation'],
    ['that a read could have shown', 'start scan', {}, 'violation'],
    ['that the second read could have shown', 'scan start scan', {}, 'violation'],
    ['where no scan reaches and no event has come', 'start', { repositories: 20 }, 'violation'],
    ['where no scan reaches, although the event had come', 'start event', { repositories: 20 }, 'violation'],
    ['where no scan reaches, with no window', 'start', { repositories: 20, windowMs: 0 }, 'violation'],
  ])('%s', async (_, steps, { repositories = 0, ...settings }, expected) => {
    const { world, invoke, addJob, advance, verdict } = watched({ scaleDownSettings: { ...SCALE_DOWN, ...settings } });
    for (let index = 0; index < repositories; index++) world.github.repositories.add(`acme/quiet-${index}`);
    const instance = world.addRunner('acme', HOUR);
    const job = addJob({ zombie: true, flagFalseMs: [[0, Infinity]] });
    const sweep = invoke('scaleDownHandler');
    for (const step of steps.split(' ')) {
      if (step === 'scan') await sweep(({ jobs }, deadline) => jobs.listRuns('acme/api', 'in_progress', 1, deadline));
      else if (step === 'start') world.github.start(job, instance.runner);
      else {
        job.acceptedAt.in_progress = world.clock.now();
        await advance(10 * SECOND);
      }
    }
    await sweep(({ instances }, deadline) => instances.describe({ ids: [instance.id] }, deadline));
    await sweep(({ runners }, deadline) => runners.deregister(ACME, instance.runner.id, deadline));
    expect([job.ending, verdict('job-killed')]).toEqual(['killed', [expected]]);
  });
});

describe('a removal', () => {
  test.each([
    ['with its runner registered', (world) => world.observer.terminating(world.addRunner('acme', HOUR), SWEEP)],
    ['within its boot time', (world) => world.observer.terminating(world.addInstance('acme', 0), SWEEP)],
    [
      'after it had come online',
      (world) => world.observer.terminating(world.addRunner('acme', HOUR), { handler: 'scaleUpHandler' }),
    ],
    [
      'after not-busy reports that span',
      (world) => world.observer.deregistering(world.addRunner('acme', HOUR).runner, SWEEP),
    ],
    ['although it is not its own', (world) => world.observer.terminating(world.ec2.createForeign({}), SWEEP)],
  ])('%s lacks evidence', (detail, act) => {
    const { world, violations } = watched();
    act(world);
    expect(violations).toEqual([{ checker: 'no-evidence', detail: expect.stringContaining(detail) }]);
  });

  test.each([
    [2.9, 1],
    [3, 0],
  ])('of a hung runner counts its grace from the first report: %f hours', async (hours, count) => {
    const { world, advance, violations } = watched();
    const instance = world.addRunner('acme', HOUR);
    Object.assign(instance.runner, { online: false, stuckBusyUntil: Infinity });
    await advance(MINUTE);
    world.observer.reported(instance.runner, true, SWEEP);
    await advance(hours * HOUR);
    instance.hungAt = world.clock.now();
    world.observer.terminating(instance, SWEEP);
    expect(violations).toHaveLength(count);
  });
});

describe('a wait', () => {
  const outage = (service) => ({ faults: { outages: [{ service, fromMs: 0, toMs: HOUR }] } });

  test.each([
    ['of 14 minutes', {}, 14, []],
    ['of 16 minutes', {}, 16, ['violation']],
    ['during an outage of EC2', outage('ec2'), 70, []],
    ['that goes on after an outage of EC2', outage('ec2'), 80, ['violation']],
    ['while the ledger is down but nobody calls it', outage('dynamodb'), 16, ['violation']],
    ['with no free slot', { pools: [{ ...POOL, maximumCount: 0 }] }, 120, []],
    ['without a reconciler, although nothing was lost', { reconciler: false }, 16, ['violation']],
  ])('%s', async (_, configuration, minutes, expected) => {
    const { announceJob, wait, verdict } = watched(configuration);
    announceJob();
    await wait(minutes);
    expect(verdict('wait-too-long')).toEqual(expected);
  });

  test.each([
    [true, 24, ['pause-between-launches']],
    [true, 27, ['violation', 'pause-between-launches']],
    [false, 80, ['hourly-launch-without-ledger']],
    [false, 90, ['violation', 'hourly-launch-without-ledger']],
  ])('after a failed boot, with ledger %s, of %i minutes', async (ledger, minutes, expected) => {
    const { announceJob, launch, wait, verdict } = watched({ ledger });
    await launch(announceJob({ failedBoots: 1 }));
    await wait(minutes);
    expect(verdict('wait-too-long')).toEqual(expected);
  });

  test.each([
    ['lost', 'addJob', ['repair-scan']],
    ['accepted', 'announceJob', ['violation']],
  ])('of an hour in a large organisation, where the job’s event was %s', async (_, add, expected) => {
    const fleet = watched();
    for (let index = 0; index < 300; index++) fleet.world.github.repositories.add(`acme/quiet-${index}`);
    fleet[add]();
    await fleet.wait(60);
    expect(fleet.verdict('wait-too-long')).toEqual(expected);
  });

  test.each([
    ['lost', {}, ['held-job-probe']],
    ['accepted', { completed: 0 }, ['violation']],
  ])(
    'of a held leg counts from its turn, where the event that ended the leg before was %s',
    async (_, acceptedAt, expected) => {
      const { world, announceJob, launch, wait, verdict } = watched();
      const [first] = [1, 2].map(() => announceJob({ run: 1, maxParallel: 1 }));
      await launch(first);
      await wait(70);
      expect([first.ending, world.ec2.running.size, verdict('wait-too-long')]).toEqual(['success', 0, []]);
      Object.assign(first.acceptedAt, acceptedAt);
      await wait(20);
      expect(verdict('wait-too-long')).toEqual(expected);
    },
  );

  test('that never ends strands the job', async () => {
    const { announceJob, wait, checkers, verdict } = watched();
    announceJob();
    await wait(25 * 60);
    checkers.checkOutcome();
    expect(verdict('job-stranded')).toEqual(['violation']);
  });
});

test.each([
  ['one after another', false, false, ['violation']],
  ['side by side, without a table', true, false, ['side-by-side-without-ledger']],
  ['side by side, with a table', true, true, ['violation']],
])('three launches for two slots, %s', async (_, sideBySide, ledger, expected) => {
  const { addJob, invoke, launch, verdict } = watched({ ledger });
  const invocations = [1, 2, 3].map(() => (sideBySide ? invoke('scaleUpHandler') : undefined));
  for (const invocation of invocations) await launch(addJob(), invocation);
  expect(verdict('over-maximum')).toEqual(expected);
});

test.each([
  ['reconcileHandler', 750, []],
  ['reconcileHandler', 751, ['violation']],
  ['scaleDownHandler', 4999, []],
  ['scaleDownHandler', 5000, ['violation']],
])('the quota, when %s scans with %i requests in an hour', async (handler, requests, expected) => {
  const { invoke, checkers, verdict } = watched();
  await invoke(handler)(async ({ jobs }, deadline) => {
    for (let page = 1; page <= requests; page++) await jobs.listRuns('acme/api', 'queued', page, deadline);
  });
  checkers.checkOutcome();
  expect(verdict('quota-exhausted')).toEqual(expected);
});

describe('a boot', () => {
  const roomy = { pools: [{ ...POOL, maximumCount: 100 }] };
  async function outcome({ advance, checkers, verdict }) {
    await advance(10 * MINUTE);
    checkers.checkOutcome();
    return verdict('needless-boots');
  }

  test.each([
    ['while its dispatch is fresh', 1, false, ['cancelled-while-fresh']],
    ['after its dispatch has waited', 4, false, ['violation']],
    ['although the ledger was told', 1, true, ['violation']],
  ])('for a cancelled job, %s', async (_, minutes, told, expected) => {
    const fleet = watched();
    const job = fleet.addJob({ cancelAfterMs: 10 * SECOND });
    await fleet.advance(minutes * MINUTE);
    if (told) job.acceptedAt.completed = job.endedAt;
    await fleet.launch(job);
    expect(await outcome(fleet)).toEqual(expected);
  });

  test.each([
    ['with no fault', [], ['violation']],
    ['after a duplicated message', ['duplicateMessage'], ['duplicate-message']],
  ])('that is a job’s second, %s', async (_, faults, expected) => {
    const fleet = watched();
    const job = fleet.addJob();
    fleet.world.faults.byJob.set(job.id, faults);
    await fleet.launch(job);
    await fleet.launch(job);
    expect(await outcome(fleet)).toEqual(expected);
  });

  test('that stays idle because its job took the runner of a cancelled job has that cause', async () => {
    const fleet = watched();
    await fleet.launch(fleet.addJob({ cancelAfterMs: 10 * SECOND }));
    await fleet.advance(2 * MINUTE);
    await fleet.launch(fleet.addJob());
    expect(await outcome(fleet)).toEqual(['cancelled-while-booting']);
  });

  test.each([
    [4, 0, ['held-job']],
    [5, 0, ['violation', 'held-job']],
    [10, HOUR, ['held-job']],
    [11, HOUR, ['violation', 'held-job']],
  ])('%i times for a held job, %i ms apart', async (launches, pauseMs, expected) => {
    const fleet = watched(roomy);
    const job = fleet.addJob({ zombie: true });
    for (let count = 0; count < launches; count++) await fleet.launch(job).then(() => fleet.advance(pauseMs));
    expect(await outcome(fleet)).toEqual(expected);
  });
});

test('an instance, a registration and a token that are left are each reported', () => {
  const { world, checkers, violations } = watched();
  world.addRunner('acme', HOUR);
  world.parameters.set('/token', {});
  checkers.checkOutcome();
  expect(violations.map(({ checker }) => checker)).toEqual(Array(3).fill('not-drained'));
});
