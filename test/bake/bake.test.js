import { describe, expect, it } from 'vitest';
import { judgeUnproven } from '../../src/demand/breaker.js';
import { Deadline } from '../../src/runtime/deadline.js';
import { NO_METRICS, SILENT_LOGGER } from '../../src/runtime/runtime.js';
import { simulatedEnvironment } from '../../src/simulator/settings.js';
import { DAY, HOUR, isUp, MINUTE, reasonsOf, SimulatedFleet, TAG } from '../support/simulated-fleet.js';

const release = (version) =>
  JSON.stringify({ version, latest: version, pinned: false, checkedAt: '2027-01-13T10:00:00Z' });

function bakingPool(options, settings) {
  const fleet = new SimulatedFleet(
    {
      LEDGER_TABLE: 'ledger',
      BAKE_RECIPE: 'one',
      BAKE_DEPLOYMENT: 'simulated',
      PARAMETER_RUNNER_RELEASE_NAME: '/release',
      ENABLE_EPHEMERAL_RUNNERS: 'true',
      RUNNERS_MAXIMUM_COUNT: '-1',
      RUNNER_BOOT_TIME_IN_MINUTES: '5',
      ...settings,
    },
    options,
  );
  const { images, configuration } = fleet.world;
  configuration.set('/release', release('2.336.0'));

  /** Runs the sweep and the bake once a minute, and returns the bake's reasons. */
  async function pass(minutes) {
    const reasons = new Set();
    for (let minute = 0; minute < minutes; minute++) {
      await fleet.sweep();
      for (const reason of reasonsOf(await fleet.bake())) reasons.add(reason);
      await fleet.advance(MINUTE);
    }
    return [...reasons];
  }

  /** Launches for new jobs, and returns each instance's baked image, or `base`. */
  async function launch(count, spec) {
    const jobs = Array.from({ length: count }, () => fleet.addJob(spec));
    await fleet.scaleUp(jobs.map((job) => fleet.record(job)));
    for (const job of jobs) fleet.world.github.end(job, 'cancelled');
    return jobs.map(({ launches }) => launches[0].image?.id ?? 'base');
  }

  async function withGoodImage() {
    await pass(15);
    for (let round = 0; round < 3; round++) {
      await launch(4);
      await pass(11);
    }
    return images.registered.at(-1).id;
  }

  const parts = () => [fleet.bakes().filter(isUp).length, images.registered.length, images.snapshots.size];
  fleet.bakes = () => fleet.machines().filter(({ isBake }) => isBake);
  return { fleet, images, pass, launch, withGoodImage, parts };
}

const times = (count, value) => Array(count).fill(value);

describe('a bake', () => {
  it('makes an image of a stopped instance that belongs to no pool, while jobs launch from the base', async () => {
    const { fleet, images, pass, launch, parts } = bakingPool();
    expect(await pass(1)).toEqual(['bake-due']);
    expect(await launch(2)).toEqual(['base', 'base']);
    expect(await pass(15)).toEqual(expect.arrayContaining(['bake-installed', 'image-made', 'bake-leftover']));

    const [instance] = fleet.bakes();
    expect(images.registered).toMatchObject([{ source: instance, wasSealed: true }]);
    expect([instance.token, instance.tags[TAG.environment]]).toEqual([undefined, undefined]);
    expect(parts()).toEqual([0, 1, 1]);
  });

  it('makes no image of an instance that was stopped before it had sealed its disk', async () => {
    const { fleet, images, pass } = bakingPool();
    await pass(1);
    const [first] = fleet.bakes();
    first.bootFails = true;
    first.standby.stoppingAt = first.standby.stoppedAt = fleet.world.clock.now();
    expect(await pass(40)).toContain('bake-failed');
    expect([...images.all.values()].map(({ source }) => source)).toEqual([fleet.bakes()[1]]);
    expect(isUp(first)).toBe(false);
  });

  it.each([
    ['the base', ({ world }) => (world.ec2.templateVersion += 1)],
    ['the release', ({ world }) => world.configuration.set('/release', release('2.337.0'))],
  ])('comes again when %s changes, and the old image serves until the new one has passed', async (_, change) => {
    const { fleet, images, pass, launch, withGoodImage, parts } = bakingPool();
    const old = await withGoodImage();
    change(fleet);
    await pass(15);
    expect(await launch(3)).toEqual([old, old, images.registered[1].id]);

    const next = await withGoodImage();
    expect(await launch(3)).toEqual(times(3, next));
    expect(parts()).toEqual([0, 1, 1]);
  });

  it('comes again when the hooks change, and the old image is not launched once more', async () => {
    const { fleet, pass, launch, withGoodImage } = bakingPool();
    await withGoodImage();
    fleet.settings.BAKE_RECIPE = 'two';
    fleet.coldStart();
    expect(await launch(1)).toEqual(['base']);
    expect(await pass(1)).toEqual(['bake-due', 'image-outdated']);
  });

  it('keeps the hooks that it began with, even if they change while the base cannot be read', async () => {
    const { fleet, pass, launch } = bakingPool();
    await pass(1);
    fleet.settings.BAKE_RECIPE = 'two';
    fleet.coldStart();
    fleet.fail('DescribeLaunchTemplateVersions');
    expect(await pass(15)).toEqual(expect.arrayContaining(['image-made', 'image-outdated']));
    expect(await launch(1)).toEqual(['base']);
  });

  it('that keeps failing raises the alarm, costs at most twelve boots in a day, and is tried again the next', async () => {
    const { fleet, pass } = bakingPool({ failedInstalls: Infinity });
    for (let step = 0; step < 20 * 6; step++) {
      await pass(1);
      await fleet.advance(9 * MINUTE);
    }
    expect([fleet.bakes().length, fleet.metrics.BakeInTrouble]).toEqual([12, 1]);
    expect(await pass(1)).toEqual(['bake-given-up']);
    await fleet.advance(5 * HOUR);
    expect(await pass(1)).toEqual(['bake-due']);
  });

  it.each([
    ['CreateFleet', 'the instance'],
    ['CreateImage', 'the image'],
  ])('whose %s is not recorded loses %s, and is made again', async (call) => {
    const { fleet, pass, parts } = bakingPool();
    let failures = 1;
    fleet.on(call, () => (failures-- > 0 ? fleet.fail('PutItem', 'unavailable', 1) : undefined));
    await pass(30);
    expect(fleet.bakes().length + fleet.world.images.all.size).toBe(3);
    expect(parts()).toEqual([0, 1, 1]);
  });

  it('takes no instance and no image for its own because of their tags', async () => {
    const { fleet, images, pass, launch } = bakingPool();
    await pass(1);
    const [genuine] = fleet.bakes();
    const runner = fleet.addRunner({ tags: genuine.tags, busy: true });
    fleet.startJob(runner);
    const forged = images.create(runner.id, genuine.tags);
    await pass(15);

    expect(isUp(runner)).toBe(true);
    expect(images.registered).toMatchObject([{ source: genuine }]);
    fleet.world.ec2.end(runner, 'itself');
    expect(await launch(1)).toEqual([images.registered[0].id]);
    expect(forged.boots).toEqual([]);
  });

  it('changes nothing in a dry run', async () => {
    const { fleet, pass } = bakingPool({}, { DRY_RUN: 'true' });
    expect(await pass(2)).toEqual(['bake-due']);
    expect(fleet.machines()).toEqual([]);
  });
});

describe('a new image', () => {
  it('gets one launch, and more as its boots work', async () => {
    const { pass, launch } = bakingPool();
    await pass(15);
    const counts = [];
    for (let round = 0; round < 4; round++) {
      counts.push((await launch(9)).filter((image) => image !== 'base').length);
      await pass(11);
    }
    expect(counts).toEqual([1, 2, 8, 9]);
  });

  it.each(['never-boots', 'refused'])('that is %s is dropped for the last good one, with an alarm', async (flaw) => {
    const { fleet, images, pass, launch, withGoodImage } = bakingPool({ imageFlaws: [undefined, flaw, 'never-made'] });
    const good = await withGoodImage();
    fleet.world.ec2.templateVersion += 1;
    await pass(15);
    const bad = images.registered[1];
    const reasons = [];
    for (let round = 0; round < 2; round++) {
      expect((await launch(3)).slice(0, 2)).toEqual([good, good]);
      reasons.push(...(await pass(11)));
    }
    expect(reasons).toContain('image-rejected');
    expect([fleet.metrics.BakeInTrouble, bad.deregisteredAt]).toEqual([1, expect.any(Number)]);
    expect(await launch(3)).toEqual(times(3, good));
  });

  it('is not tried by a job that names its machine, and never serves one that names an image or a disk', async () => {
    const { pass, launch, withGoodImage } = bakingPool();
    await pass(15);
    const ownType = { labels: ['ghr-ec2-instance-type:c7g.xlarge'] };
    expect(await launch(1, ownType)).toEqual(['base']);
    const good = await withGoodImage();
    expect(await launch(1, ownType)).toEqual([good]);
    expect(await launch(1, { labels: ['ghr-ec2-image-id:ami-0123abcd'] })).toEqual(['base']);
    expect(await launch(1, { labels: ['ghr-ec2-ebs-volume-size:20'] })).toEqual(['base']);
  });

  const worked = (at) => ({ id: `${at}`, launchedAt: at });
  const failed = (at) => ({ ...worked(at), failure: { at: at + MINUTE, reason: 'launches-paused' } });
  it.each([
    ['no boot', [], 1],
    ['one failure', [failed(1)], 1],
    ['two failures at once', [failed(1), failed(2)], 1],
    ['two failures days apart', [failed(1), failed(3 * DAY)], 0],
    ['a success between failures', [failed(1), worked(HOUR), failed(2 * HOUR)], 2],
    ['one success that is told twice', [worked(1), worked(1)], 2],
    ['four successes', [1, 2, 3, 4].map(worked), Infinity],
    ['two failures after it had passed', [...[1, 2, 3, 4].map(worked), failed(HOUR), failed(2 * HOUR)], 0],
  ])('with %s is allowed its share, also by the evidence alone', (_, outcomes, allowed) => {
    const verdict = judgeUnproven(outcomes);
    expect([verdict.allowed, judgeUnproven(verdict.evidence).allowed]).toEqual([allowed, allowed]);
  });
});

describe('a good image', () => {
  it.each([
    ['someone has deregistered it', ({ world }, id) => world.images.deregister(id)],
    ['the table is out of reach', (fleet) => ['GetItem', 'BatchGetItem'].forEach((call) => fleet.fail(call))],
  ])('gives way to the base, within the same launch, when %s', async (_, harm) => {
    const { fleet, launch, withGoodImage } = bakingPool();
    harm(fleet, await withGoodImage());
    expect(await launch(2)).toEqual(['base', 'base']);
  });

  it('is not removed while the table is out of reach', async () => {
    const { fleet, withGoodImage, parts } = bakingPool();
    await withGoodImage();
    for (const call of ['GetItem', 'BatchGetItem']) fleet.fail(call);
    expect((await fleet.bake()).failure).toContain('could not read the bakes');
    expect(parts()).toEqual([0, 1, 1]);
  });
});

describe('the handler for removed pools', () => {
  async function removeFor(fleet, baking) {
    fleet.world.configuration.set('/pools', JSON.stringify([{ key: 'default', environment: 'simulated' }]));
    const own = { LEDGER_TABLE: 'ledger', PARAMETER_RUNNER_POOLS_NAME: '/pools', BAKING_ENVIRONMENTS: baking };
    const runtime = { log: SILENT_LOGGER, metrics: NO_METRICS };
    const invoke = fleet.startContainer('removedPoolsHandler', { ...simulatedEnvironment(), ...own }, runtime);
    for (let run = 0; run < 2; run++) {
      await fleet.advance(3 * MINUTE);
      await fleet.run(invoke({}, new Deadline(fleet.world.clock, MINUTE)));
    }
  }

  it.each([1, 4, 15])('removes all that a pool has after %i minutes of baking, once that is off', async (minutes) => {
    const { fleet, pass, parts } = bakingPool();
    await pass(minutes);
    const before = parts();
    await removeFor(fleet, 'simulated');
    expect(parts()).toEqual(before);
    await removeFor(fleet, 'simulated-other');
    expect([before.includes(1), parts()]).toEqual([true, [0, 0, 0]]);
  });

  it('ends the instance of a bake whose own function has stopped running', async () => {
    const { fleet, pass, parts } = bakingPool();
    await pass(1);
    await fleet.advance(6 * HOUR);
    await removeFor(fleet, 'simulated');
    expect(parts()).toEqual([0, 0, 0]);
  });

  it('asks EC2 for no image in a deployment that has never baked', async () => {
    const { fleet } = bakingPool();
    await removeFor(fleet, '');
    expect([fleet.count('Query'), fleet.count('DescribeImages')]).toEqual([2, 0]);
  });
});
