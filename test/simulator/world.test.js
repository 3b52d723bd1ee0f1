import { describe, expect, test } from 'vitest';
import { TAG } from '../../src/fleet/tags.js';
import { Deadline } from '../../src/runtime/deadline.js';
import { SimulatedLambda } from '../../src/simulator/lambda.js';
import { Random } from '../../src/simulator/random.js';
import { chaos } from '../../src/simulator/scenarios/chaos.js';
import { Triggers } from '../../src/simulator/triggers.js';
import { ledgerTable } from '../../src/simulator/world/dynamodb.js';
import { FAULTS, INCIDENT_KINDS } from '../../src/simulator/world/faults.js';
import { ACME, bareWorld, HOUR, MINUTE, SECOND } from './bare-world.js';

const listRunners = ({ runners }, deadline) => runners.list(ACME, 1, deadline);
const kindsOf = (results) => results.map(({ reason }) => reason?.kind ?? 'answered');

describe('GitHub’s limits', () => {
  test('an unchanged answer is free, but only for the same container and for an hour', async () => {
    const { world, invoke, advance } = bareWorld();
    const installation = world.github.installation('acme');
    const isCharged = async (container) => {
      const before = installation.notModified;
      await container(listRunners);
      return installation.notModified === before;
    };
    const container = invoke('scaleDownHandler');
    expect([await isCharged(container), await isCharged(container)]).toEqual([true, false]);
    expect(await isCharged(invoke('scaleDownHandler'))).toBe(true);
    world.addRunner('acme', 0);
    expect([await isCharged(container), await isCharged(container)]).toEqual([true, false]);
    await advance(HOUR);
    expect(await isCharged(container)).toBe(true);
  });

  test('a spent quota refuses reads until its hour ends, and still allows registrations', async () => {
    const { world, invoke, advance } = bareWorld();
    world.github.installation('acme').currentHour.charged = 4999;
    const container = invoke('scaleUpHandler');
    await container(listRunners);
    expect(await container(async ({ jobs }) => jobs.remainingQuota('acme'))).toBe(0);
    await expect(invoke('scaleUpHandler')(listRunners)).rejects.toMatchObject({ kind: 'rate-limited' });
    await container(({ runners }, deadline) => runners.registerJit(ACME, { name: 'a', labels: [] }, deadline));
    await advance(HOUR);
    expect((await container(listRunners)).total).toBe(1);
  });

  test.each([
    ['is refused after 180 writes in a minute', {}, 20],
    ['that paces itself is not refused', { pointsPerMinute: 850 }, 0],
  ])('a container %s', async (_, pacing, refused) => {
    const results = await bareWorld().invoke(
      'scaleUpHandler',
      pacing,
    )(({ runners }, deadline) =>
      Promise.allSettled(Array.from({ length: 200 }, () => runners.registrationToken(ACME, deadline))),
    );
    expect(kindsOf(results).filter((kind) => kind === 'rate-limited')).toHaveLength(refused);
  });
});

describe('jobs', () => {
  test('the legs of a max-parallel matrix all read queued, and run one at a time', async () => {
    const { world, addJob, advance } = bareWorld();
    const legs = [1, 2, 3].map(() => addJob({ run: 1, maxParallel: 1, durationMs: 10 * MINUTE }));
    for (const _ of legs) world.addRunner('acme', 0);
    await advance(MINUTE);
    expect(legs.map(({ status }) => status)).toEqual(['in_progress', 'queued', 'queued']);
    await advance(10 * MINUTE);
    expect(legs.map(({ status }) => status)).toEqual(['completed', 'in_progress', 'queued']);
  });

  test('a pending run is listed under that status alone', async () => {
    const { addJob, invoke } = bareWorld();
    addJob({ pendingRun: true });
    const count = async (status) =>
      (await invoke('reconcileHandler')(({ jobs }, deadline) => jobs.listRuns('acme/api', status, 1, deadline))).total;
    expect([await count('queued'), await count('pending')]).toEqual([0, 1]);
  });

  test.each(['hosted', 'other-fleet'])(
    'a job that is served by %s runs without us, and is announced three times',
    async (servedBy) => {
      const { world, addJob, advance } = bareWorld();
      const actions = [];
      world.github.announce = (job) => world.webhooks.announce(job);
      world.webhooks.receiver = async ({ body }) => actions.push(JSON.parse(body).action) && 202;
      const job = addJob({ servedBy, runsOn: ['windows'], durationMs: MINUTE });
      await advance(5 * MINUTE);
      expect([job.ending, world.ec2.instances.size]).toEqual(['success', 0]);
      expect(actions).toEqual(['queued', 'in_progress', 'completed']);
    },
  );
});

describe('a lasting fault', () => {
  const during = (kind, toMs, label) => bareWorld({ faults: { incidents: [{ kind, fromMs: 0, toMs, label }] } });
  const launch =
    (overrides) =>
    ({ instances }, deadline) =>
      instances.launch({ count: 1, tags: {}, overrides }, deadline);

  test('of GitHub leaves a job beside an idle runner until it is over', async () => {
    const { world, addJob, advance } = during('noAssignments', HOUR);
    world.addRunner('acme', 0);
    const job = addJob();
    await advance(HOUR + SECOND);
    expect(job.startedAt).toBe(HOUR);
  });

  test('of capacity can be limited to one type of machine', async () => {
    const scaleUp = during('noCapacity', HOUR, 'ghr-ec2-instance-type:c7g.xlarge').invoke('scaleUpHandler');
    expect((await scaleUp(launch({ InstanceType: 'c7g.xlarge' }))).instanceIds).toHaveLength(0);
    expect((await scaleUp(launch({}))).instanceIds).toHaveLength(1);
  });

  test.each([
    [SECOND, 'answered'],
    [MINUTE, 'rate-limited'],
  ])('that throttles the table for %i ms leaves a call %s', async (ms, kind) => {
    const { world } = during('throttledTable', ms);
    const table = ledgerTable(world.table, world.network.connect({}));
    const read = table.get([], new Deadline(world.clock, MINUTE));
    expect(kindsOf(await world.clock.finish(Promise.allSettled([read])))).toEqual([kind]);
  });
});

test('a standby can go back to stopped after its start', async () => {
  const { world, advance } = bareWorld({ faults: { rates: { standbyReverts: 1 } } });
  const standby = world.ec2.launch({ [TAG.standby]: 'stamp' });
  await advance(5 * MINUTE);
  world.ec2.start(standby);
  expect(world.ec2.describe({})).toMatchObject([{ state: 'running' }]);
  await advance(MINUTE);
  expect(world.ec2.describe({})).toMatchObject([{ state: 'stopped' }]);
});

test('the table charges by the kilobyte written and by the four read, and for a write that it refuses', () => {
  const { table } = bareWorld().world;
  const item = (sk, revision) => ({ pk: 'a', sk, revision, value: { text: 'x'.repeat(4500) } });
  table.put(item('1', 'first'), undefined);
  table.put(item('2', 'first'), undefined);
  expect(() => table.put(item('1', 'second'), undefined)).toThrow('has changed');
  table.get([item('1'), item('2'), item('missing')]);
  expect(table.units).toEqual({ read: 2 + 2 + 1, write: 3 * 5 });
  table.list('a');
  expect(table.units.read).toBe(5 + 3);
});

test('a terminated instance can lose its tags while EC2 still lists it', async () => {
  const { world, advance } = bareWorld({ faults: { rates: { vanishingTags: 1 } } });
  world.ec2.end(world.addInstance('acme', 0), 'spot');
  await advance(11 * MINUTE);
  expect(world.ec2.describe({})).toMatchObject([{ state: 'terminated' }]);
  expect(world.ec2.describe({})[0].tags).toEqual({});
});

describe('Lambda', () => {
  function deployed(reservedConcurrency) {
    const bare = bareWorld();
    const { clock } = bare.world;
    const seen = { containers: 0, startSeconds: [] };
    const lambda = new SimulatedLambda(bare.world, {
      handler: 'scaleUpHandler',
      timeoutMs: MINUTE,
      reservedConcurrency,
      pacing: { ssmWritesPerSecond: 3 },
      start() {
        seen.containers += 1;
        return () => (seen.startSeconds.push(Math.floor(clock.now() / SECOND)), clock.sleep(5 * SECOND));
      },
    });
    return { ...bare, lambda, seen };
  }

  test.each([
    ['with a reserved concurrency of one, a second batch waits out the visibility timeout', 1, [1, 91]],
    ['without one, two batches run side by side', Infinity, [1, 1]],
  ])('%s', async (_, reservedConcurrency, startSeconds) => {
    const { world, queue, lambda, seen, advance } = deployed(reservedConcurrency);
    new Triggers(world, () => {}).poll(queue, 5, lambda, () => []);
    for (let id = 1; id <= 20; id++) queue.send(JSON.stringify({ id }));
    await advance(5 * MINUTE);
    expect([seen.startSeconds, queue.messages.size]).toEqual([startSeconds, 0]);
  });

  test.each([
    [5, 1],
    [11, 2],
  ])('two invocations %i minutes apart use %i container(s)', async (minutes, containers) => {
    const { world, lambda, seen, advance } = deployed(1);
    await world.clock.finish(lambda.invoke());
    await advance(minutes * MINUTE);
    await world.clock.finish(lambda.invoke());
    expect(seen.containers).toBe(containers);
  });
});

const SETUPS = Array.from({ length: 5000 }, (_, seed) => chaos.build(new Random(seed)));

test.each([
  ...FAULTS.map((fault) => [fault, ({ faults }) => faults.rates[fault]]),
  ...INCIDENT_KINDS.map((kind) => [kind, ({ faults }) => faults.incidents?.some((one) => one.kind === kind)]),
  ['a burst of hundreds', ({ jobs }) => jobs.length > 200],
  ['a backlog of thousands', ({ jobs }) => jobs.length > 1000],
  ['an organisation of thousands', ({ quietRepositories }) => quietRepositories.length >= 1000],
  ['an outage of hours', ({ faults }) => faults.outages.some(({ fromMs, toMs }) => toMs - fromMs > 2 * HOUR)],
  [
    'an outage of the ledger',
    ({ ledger, faults }) => ledger && faults.outages.some((one) => one.service === 'dynamodb'),
  ],
  ['held legs beside several pools', ({ jobs, otherPools }) => otherPools && jobs.some((job) => job.maxParallel)],
  ['hung runners where no scan reaches', (setup) => setup.scaleDownSettings && setup.faults.rates.hungRunner],
])('the campaign draws %s', (_, has) => {
  expect(SETUPS.some(has)).toBe(true);
});
