// Each test plays a control plane that keeps or breaks one promise, and reads what the checkers make of it.
import { describe, expect, test } from 'vitest';
import { TAG } from '../../src/fleet/tags.js';
import { attachCheckers } from '../../src/simulator/checkers/checkers.js';
import { FLEET_LABELS } from '../../src/simulator/world/github.js';
import { ACME, bareWorld, HOUR, MINUTE, POOL, SECOND } from './bare-world.js';

const REMOVAL = {
  sweepEveryMs: MINUTE,
  minimumRunningTimeMs: 5 * MINUTE,
  windowMs: 5 * MINUTE,
  bootTimeMs: 5 * MINUTE,
  hungGraceMs: 3 * HOUR,
  scanMaxRequests: 10,
};
const SWEEP = { handler: 'scaleDownHandler' };

function watched({ faults, ...configuration } = {}) {
  const bare = bareWorld({ faults, outOfTurn: 0 });
  const { world } = bare;
  const defaults = {
    ledger: true,
    reconciler: true,
    pools: [POOL],
    removal: REMOVAL,
    warmOwner: 'acme',
    warmSizeAt: () => 0,
  };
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
    launch: (scaleUp = bare.invoke('scaleUpHandler'), labels = []) =>
      scaleUp(async ({ instances, runners, parameters }, deadline) => {
        const tags = { [TAG.environment]: POOL.environment, [TAG.owner]: 'acme' };
        const [id] = (await instances.launch({ count: 1, tags }, deadline)).instanceIds;
        const { config } = await runners.registerJit(
          ACME,
          { name: id, labels: [...FLEET_LABELS, ...labels] },
          deadline,
        );
        await parameters.createSecret(`/tokens/${id}`, config, { InstanceId: id }, deadline);
        return world.ec2.find(id);
      }),
  };
}

describe('a kill', () => {
  test.each([
    ['after the last read', 'scan start', 'race'],
    ['with no read at all, in the job’s first second', 'start', 'violation'],
    ['that a read could have shown', 'start scan', 'violation'],
    ['that the second read could have shown', 'scan start scan', 'violation'],
  ])('%s', async (_, steps, expected) => {
    const { world, invoke, addJob, verdict } = watched();
    const instance = world.addRunner('acme', HOUR);
    const job = addJob({ zombie: true, flagFalseMs: [[0, Infinity]] });
    const sweep = invoke('scaleDownHandler');
    for (const step of steps.split(' ')) {
      if (step === 'scan') await sweep(({ jobs }, deadline) => jobs.listRuns('acme/api', 'in_progress', 1, deadline));
      else world.github.start(job, instance.runner);
    }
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

const ROOMY = { pools: [{ ...POOL, maximumCount: 1000 }] };
const lasting = (kind, toMs, label) => ({ faults: { incidents: [{ kind, fromMs: 0, toMs, label }] } });

describe('a wait', () => {
  const outage = (service) => ({ faults: { outages: [{ service, fromMs: 0, toMs: HOUR }] } });

  test.each([
    ['of 14 minutes', {}, 14, []],
    ['of 16 minutes', {}, 16, ['violation']],
    ['during an outage of EC2 and one recovery', outage('ec2'), 145, ['outage-of-ec2']],
    ['that goes on after that', outage('ec2'), 160, ['violation', 'outage-of-ec2']],
    ['while the table is down', outage('dynamodb'), 16, ['violation']],
    [
      'of an hour, after GitHub has assigned nothing for 20 minutes',
      lasting('noAssignments', 20 * MINUTE),
      60,
      ['no-assignments'],
    ],
    ['that goes on after that', lasting('noAssignments', 20 * MINUTE), 70, ['violation', 'no-assignments']],
    ['with no free slot', { pools: [{ ...POOL, maximumCount: 0 }] }, 120, []],
    ['without a reconciler, although nothing was lost', { reconciler: false }, 16, ['violation']],
  ])('%s', async (_, configuration, minutes, expected) => {
    const { announceJob, wait, verdict } = watched(configuration);
    announceJob();
    await wait(minutes);
    expect(verdict('wait-too-long')).toEqual(expected);
  });

  test.each([
    ['its own class', [], ['failed-boot']],
    ['another class', ['ghr-other'], ['violation']],
  ])('of 25 minutes, after a failed boot in %s', async (_, labels, expected) => {
    const { announceJob, launch, wait, verdict } = watched(lasting('brokenBoots', HOUR));
    announceJob();
    await launch(undefined, labels);
    await wait(25);
    expect(verdict('wait-too-long')).toEqual(expected);
  });

  test('is not set back by a fault that comes later', async () => {
    const { world, announceJob, wait, verdict } = watched();
    const job = announceJob();
    await wait(14);
    world.observer.invocationHarmed({ handler: 'scaleUpHandler', jobs: [job] }, 'crash');
    await wait(8);
    expect(verdict('wait-too-long')).toContain('violation');
  });

  test.each([
    ['a job', {}, []],
    ['a failed boot that was never removed', lasting('brokenBoots', MINUTE), ['violation']],
  ])('behind a slot that is held by %s', async (_, faults, expected) => {
    const { announceJob, launch, wait, verdict } = watched({ ...faults, pools: [{ ...POOL, maximumCount: 1 }] });
    announceJob({ durationMs: 2 * HOUR });
    await launch();
    announceJob();
    await wait(45);
    expect(verdict('wait-too-long')).toEqual(expected);
  });

  test.each([
    ['lost', ['lost-webhook']],
    ['accepted', ['violation']],
  ])('of an hour in a large organisation, where the job’s event was %s', async (fate, expected) => {
    const { world, addJob, announceJob, wait, verdict } = watched();
    for (let index = 0; index < 300; index++) world.github.repositories.add(`acme/quiet-${index}`);
    if (fate === 'lost') world.observer.dispatchHarmed(addJob(), 'lost-webhook');
    else announceJob();
    await wait(60);
    expect(verdict('wait-too-long')).toEqual(expected);
  });

  test('without a reconciler is excused for one job for each runner that was lost', async () => {
    const fleet = watched({ ...ROOMY, ...lasting('brokenBoots', MINUTE), reconciler: false });
    for (let count = 0; count < 3; count++) fleet.announceJob();
    await fleet.launch();
    await fleet.wait(120);
    expect(fleet.violations).toHaveLength(2);
  });

  test.each([
    ['lost', undefined, ['turn-unannounced']],
    ['accepted', 0, ['violation']],
  ])('of a held leg counts from its turn, where the end of the leg before was %s', async (_, completed, expected) => {
    const { announceJob, launch, wait, verdict } = watched();
    const [first] = [1, 2].map(() => announceJob({ run: 1, maxParallel: 1 }));
    first.acceptedAt.completed = completed;
    await launch();
    await wait(70);
    expect([first.ending, verdict('wait-too-long')]).toEqual(['success', []]);
    await wait(20);
    expect(verdict('wait-too-long')).toEqual(expected);
  });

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
  ['side by side, without a table', true, false, ['unseen-without-table']],
  ['side by side, with a table', true, true, ['violation']],
])('three launches for two slots, %s', async (_, sideBySide, ledger, expected) => {
  const { invoke, launch, verdict } = watched({ ledger });
  const invocations = [1, 2, 3].map(() => (sideBySide ? invoke('scaleUpHandler') : undefined));
  for (const invocation of invocations) await launch(invocation);
  expect(verdict('over-maximum')).toEqual(expected);
});

test.each([
  [4999, []],
  [5000, ['violation']],
])('the quota, after %i requests in an hour', async (requests, expected) => {
  const { world, invoke, verdict } = watched();
  world.github.installation('acme').currentHour.charged = requests - 1;
  await invoke('scaleDownHandler')(({ jobs }, deadline) => jobs.listRuns('acme/api', 'queued', 1, deadline));
  expect(verdict('quota-exhausted')).toEqual(expected);
});

describe('a boot', () => {
  test.each([
    ['while its dispatch is fresh', 2, false, ['job-left-while-fresh']],
    ['after its dispatch has waited', 4, false, ['violation']],
    ['although the table was told', 2, true, ['violation']],
  ])('for a cancelled job, %s', async (_, minutes, told, expected) => {
    const { addJob, advance, invoke, launch, verdict } = watched();
    const job = addJob({ cancelAfterMs: 10 * SECOND });
    await advance(minutes * MINUTE);
    if (told) job.acceptedAt.completed = job.endedAt;
    const scaleUp = invoke('scaleUpHandler');
    scaleUp.invocation.jobs = [job];
    await launch(scaleUp);
    expect(verdict('needless-boots')).toEqual(expected);
  });

  test.each([
    [2, 0, []],
    [1, 1, []],
    [1, 0, ['violation']],
  ])('that is the second, for %i job(s) and a warm pool of %i', async (jobs, warm, expected) => {
    const { addJob, launch, verdict } = watched({ warmSizeAt: () => warm });
    for (let count = 0; count < jobs; count++) addJob();
    await launch();
    await launch();
    expect(verdict('needless-boots')).toEqual(expected);
  });

  test('for a cancelled job is excused, and the next ones are not', async () => {
    const { addJob, advance, launch, violations } = watched(ROOMY);
    addJob({ cancelAfterMs: SECOND });
    await advance(2 * SECOND);
    for (let count = 0; count < 3; count++) await launch();
    expect(violations).toHaveLength(2);
  });

  test.each([
    ['fails', lasting('brokenBoots', 24 * HOUR), HOUR, []],
    ['fails', lasting('brokenBoots', 24 * HOUR), 10 * MINUTE, ['violation']],
    ['idles beside a held job', {}, HOUR, ['held-job']],
    ['idles beside a held job', {}, 10 * MINUTE, ['violation']],
  ])('that %s, over and over (%#)', async (_, faults, everyMs, expected) => {
    const { world, addJob, advance, launch, checkers, verdict } = watched(faults);
    addJob({ zombie: true });
    while (world.clock.now() < 12 * HOUR) {
      const instance = await launch();
      await advance(everyMs);
      world.ec2.end(instance, 'scaleDownHandler');
    }
    checkers.checkOutcome();
    expect(verdict('needless-boots')).toEqual(expected);
  });
});

test('an instance, a registration and a token that are left are each reported', () => {
  const { world, checkers, violations } = watched();
  world.addRunner('acme', HOUR);
  world.parameters.set('/token', {});
  checkers.checkOutcome();
  expect(violations.map(({ checker }) => checker)).toEqual(Array(3).fill('not-drained'));
});
