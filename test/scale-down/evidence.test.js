import { describe, expect, test } from 'vitest';
import { Failure } from '../../src/runtime/failure.js';
import { DAY, HOUR, isUp, MINUTE, reasonsOf, SimulatedFleet, TAG } from '../support/simulated-fleet.js';

const WINDOW = { SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '300' };

function withCandidate(repositories) {
  const fleet = new SimulatedFleet(WINDOW);
  for (let index = 1; index < repositories; index++) fleet.world.github.repositories.add(`acme/quiet-${index}`);
  return { fleet, instance: fleet.addRunner({ ageMs: HOUR, tags: { [TAG.idleSince]: fleet.ago(31 * MINUTE) } }) };
}

describe.each([20, 200, 600, 3000])('in an organisation of %i repositories, the removal waits', (size) => {
  test.each([
    ['a repository does not answer', () => new Failure('unavailable', 'no answer')],
    ['time runs out', () => new Failure('deadline', 'no time left')],
    ['the secondary limit is hit', () => new Failure('rate-limited', 'slow down')],
  ])('if %s', async (_, failure) => {
    const { fleet, instance } = withCandidate(size);
    fleet.on('ListRuns', () => fleet.count('ListRuns') === 15 && failure());
    expect([await fleet.reasonFor(instance), isUp(instance)]).toEqual(['job-check-failed', true]);
  });

  test('if the quota reaches its reserve', async () => {
    const { fleet, instance } = withCandidate(size);
    fleet.patch = ({ jobs }) => (jobs.remainingQuota = () => 1005 - fleet.count('ListRuns'));
    expect(await fleet.reasonFor(instance)).toBe('job-check-failed');
  });

  test('if GitHub is slow', async () => {
    const { fleet, instance } = withCandidate(size);
    fleet.patch = ({ jobs }) => {
      const listRuns = jobs.listRuns.bind(jobs);
      jobs.listRuns = async (...args) => (await fleet.world.clock.sleep(15_000), listRuns(...args));
    };
    expect(await fleet.reasonFor(instance)).toBe('job-check-failed');
  });
});

test('a list of repositories that changes while it is read does not pass for a large organisation', async () => {
  const { fleet, instance } = withCandidate(120);
  fleet.on('ListRepositories', () => fleet.world.github.repositories.add(`acme/new-${fleet.calls.length}`));
  expect(await fleet.reasonFor(instance)).toBe('job-check-failed');
});

test('large scans start at different moments, so that pools on one schedule do not all trip the secondary limit', async () => {
  const { fleet, instance } = withCandidate(130);
  fleet.startJob(instance, { hidden: true });
  const delays = [];
  for (let sweep = 0; sweep < 8; sweep++) {
    const startedAt = fleet.now();
    fleet.world.ec2.retag(instance, { [TAG.idleSince]: fleet.ago(10 * MINUTE) });
    fleet.coldStart();
    fleet.on('ListRuns', () => void (delays[sweep] ??= fleet.now() - startedAt));
    await fleet.sweep();
  }
  expect(Math.max(...delays) - Math.min(...delays)).toBeGreaterThan(5000);
});

describe('runners named with text after the instance id', () => {
  function withRunners(fleet, suffixes) {
    const instance = fleet.addInstance();
    const runners = suffixes.map((suffix) =>
      Object.assign(fleet.world.github.register('acme', `ci-${instance.id}${suffix}`, [], false), { online: true }),
    );
    return { instance, runners };
  }

  test.each([['-1', '-2'], ['_a'], ['.ec2.internal'], ['', '-docker']])(
    '%s: a busy one keeps it',
    async (...suffixes) => {
      const fleet = new SimulatedFleet();
      const { instance, runners } = withRunners(fleet, suffixes);
      runners.at(-1).stuckBusyUntil = Infinity;
      expect(await fleet.reasonFor(instance)).toBe('busy');
    },
  );

  test('all are deregistered before the instance goes', async () => {
    const fleet = new SimulatedFleet();
    withRunners(fleet, ['-1', '-2']);
    await fleet.sweep();
    expect(fleet.calls.filter((call) => /Delete|Terminate/.test(call))).toEqual([
      'DeleteRunner',
      'DeleteRunner',
      'TerminateInstances',
    ]);
  });

  test('an instance that has lost one of them counts against the cap', async () => {
    const fleet = new SimulatedFleet({ SCALE_DOWN_MAX_TERMINATIONS: '1' });
    withRunners(fleet, ['-1', '-2']);
    withRunners(fleet, ['-1', '-2']);
    let deletes = 0;
    fleet.on('DeleteRunner', () => (++deletes === 2 ? new Failure('rejected', 'busy') : undefined));
    expect(reasonsOf(await fleet.sweep())).toEqual(['busy-on-deregister', 'termination-cap']);
  });

  test('one that a 404 hides is asked for by name, although the plainly named one was found', async () => {
    const fleet = new SimulatedFleet();
    const { instance, runners } = withRunners(fleet, ['', '-docker']);
    fleet.patch = ({ runners: port }) => {
      const get = port.get.bind(port);
      port.get = async (owner, id, deadline) => {
        if (id !== runners[1].id) return get(owner, id, deadline);
        runners[1].stuckBusyUntil = Infinity;
        throw new Failure('not-found', '404');
      };
    };
    expect(await fleet.reasonFor(instance)).toBe('busy');
  });

  test('a job that names one keeps the instance', async () => {
    const fleet = new SimulatedFleet({ SCALE_DOWN_JOB_CHECK: 'true' });
    const { instance, runners } = withRunners(fleet, ['-1', '-2']);
    fleet.startJob({ runner: runners[1] }, { hidden: true });
    expect(await fleet.reasonFor(instance)).toBe('job-running');
  });

  test('a busy one that the listing loses is found by the names of the other instances’ runners', async () => {
    const fleet = new SimulatedFleet();
    withRunners(fleet, ['-1', '-2']);
    const { instance, runners } = withRunners(fleet, ['-1', '-2']);
    runners[1].stuckBusyUntil = Infinity;
    fleet.patch = ({ runners: port }) => {
      const list = port.list.bind(port);
      port.list = async (...args) => {
        const page = await list(...args);
        return { ...page, items: page.items.filter(({ id }) => id !== runners[1].id) };
      };
    };
    expect(await fleet.reasonFor(instance)).toBe('busy');
  });
});

describe('a stop and start', () => {
  test.each([
    ['idle', (fleet, tags) => fleet.addRunner({ tags }), TAG.idleSince, 'window-started'],
    ['hung', (fleet, tags) => fleet.addRunner({ tags, busy: true, online: false }), TAG.hungSince, 'hung-suspected'],
    [
      'orphan',
      (fleet, tags) => fleet.addInstance({ tags: { ...tags, [TAG.orphan]: 'true' } }),
      TAG.orphanSince,
      'orphan-suspected',
    ],
  ])('voids the %s tag', async (_, add, key, reason) => {
    const fleet = new SimulatedFleet(WINDOW);
    const instance = add(fleet, { [key]: fleet.ago(DAY) });
    expect(await fleet.reasonFor(instance)).toBe(reason);
    expect(fleet.now() - Date.parse(instance.tags[key])).toBeLessThan(MINUTE);
  });

  const showing = (fields) => (ports) => {
    const { describe: list } = ports.instances;
    ports.instances.describe = async (...args) => (await list(...args)).map((one) => ({ ...one, ...fields }));
  };

  test('voids an orphan flag that has no time', async () => {
    const fleet = new SimulatedFleet();
    fleet.patch = showing({ restarted: true });
    expect(await fleet.reasonFor(fleet.addInstance({ tags: { [TAG.orphan]: 'true' } }))).toBe('orphan-suspected');
  });

  test('a stopped instance is reported, and left alone', async () => {
    const fleet = new SimulatedFleet();
    fleet.patch = showing({ state: 'stopped' });
    const instance = fleet.addRunner({ ageMs: HOUR, online: false });
    expect([await fleet.reasonFor(instance), isUp(instance), fleet.metrics.InstancesStopped]).toEqual([
      'stopped',
      true,
      1,
    ]);
  });
});

test('a runner that is listed twice is busy if either entry says so', async () => {
  const fleet = new SimulatedFleet(WINDOW);
  fleet.patch = ({ runners }) => {
    const list = runners.list.bind(runners);
    runners.list = async (...args) => {
      const { items, total } = await list(...args);
      return { items: [{ ...items[0], busy: true }, ...items], total };
    };
  };
  expect(await fleet.reasonFor(fleet.addRunner())).toBe('busy');
});

test('an instance that EC2 lists as both running and terminated keeps its runner', async () => {
  const fleet = new SimulatedFleet(WINDOW);
  fleet.addRunner();
  fleet.patch = ({ instances }) => {
    const list = instances.describe.bind(instances);
    instances.describe = async (query, deadline) =>
      (await list({ ...query, states: ['running'] }, deadline)).map((one) =>
        query.states?.includes('terminated') ? { ...one, state: 'terminated' } : one,
      );
  };
  await fleet.sweep();
  expect(fleet.world.github.runners.size).toBe(1);
});

test.each([
  ['is idle', () => {}],
  ['cannot be read', (fleet) => fleet.fail('ListRunners')],
])('the hung tag is cleared when the runner %s', async (_, arrange) => {
  const fleet = new SimulatedFleet(WINDOW);
  const instance = fleet.addRunner({ tags: { [TAG.hungSince]: fleet.ago(MINUTE) } });
  arrange(fleet);
  await fleet.sweep();
  expect(instance.tags).not.toHaveProperty(TAG.hungSince);
});
