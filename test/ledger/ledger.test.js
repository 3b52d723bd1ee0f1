import { describe, expect, test } from 'vitest';
import { withFacts } from '../../src/ledger/job-record.js';
import { Ledger } from '../../src/ledger/ledger.js';
import { MemoryStore } from '../../src/ledger/memory-store.js';
import { Failure } from '../../src/runtime/failure.js';
import { Random } from '../../src/simulator/random.js';
import { DAY, isUp, MINUTE, reasonsOf, SimulatedFleet } from '../support/simulated-fleet.js';
import { deliveryOf, payloadOf } from '../webhook/deliveries.js';

const JOB = { repository: 'acme/api', id: 1, labels: ['self-hosted'], createdAt: 10 };
const EVENTS = [
  { ...JOB, status: 'queued', startedAt: 10 },
  { ...JOB, status: 'in_progress', runnerName: 'i-1', startedAt: 20 },
  { ...JOB, status: 'completed', runnerName: 'i-1', startedAt: 20, completedAt: 30, conclusion: 'success' },
];

function setUp(store = new MemoryStore()) {
  const clock = { time: 100, now: () => clock.time, sleep: async () => {} };
  const ledger = new Ledger(store, { clock, random: new Random(1).next });
  const tell = (event) => ledger.updateJob(1, (record) => withFacts(record, event, clock.now()), {});
  const read = async () => (await ledger.readJobs([1], {})).get(1);
  const waiting = async () => (await store.list('waiting-job')).items.length;
  return { clock, tell, read, waiting };
}

test('events in any order, repeated and side by side, give one record', async () => {
  for (let seed = 1; seed <= 200; seed++) {
    const random = new Random(seed);
    const { tell, read } = setUp();
    const events = [...EVENTS, random.pick(EVENTS), random.pick(EVENTS)];
    const started = [];
    while (events.length > 0) {
      started.push(tell(events.splice(random.between(0, events.length - 1), 1)[0]));
      if (random.chance(0.5)) await Promise.all(started);
    }
    await Promise.all(started);
    expect(await read(), `seed ${seed}`).toEqual({ ...EVENTS[2], launches: [] });
  }
});

test('a crash while a job leaves the waiting list loses nothing, and the next event tidies up', async () => {
  const store = new MemoryStore();
  const { tell, read, waiting } = setUp(store);
  await tell(EVENTS[0]);
  store.delete = () => Promise.reject(new Failure('unavailable', 'no answer'));
  await tell(EVENTS[1]);
  expect([(await read()).status, await waiting()]).toEqual(['in_progress', 1]);
  delete store.delete;
  await tell(EVENTS[2]);
  expect([(await read()).status, await waiting()]).toEqual(['completed', 0]);
});

test.each([
  [EVENTS[0], 2],
  [EVENTS[2], 35],
])('a job is forgotten after its lifetime, even if the store still has it (%#)', async (event, days) => {
  const { clock, tell, read } = setUp();
  await tell(event);
  clock.time += days * DAY - MINUTE;
  expect(await read()).toBeDefined();
  clock.time += 2 * MINUTE;
  expect(await read()).toBeUndefined();
});

describe('while the table cannot be reached', () => {
  function fleetWithoutItsTable() {
    const fleet = new SimulatedFleet({ LEDGER_TABLE: 'ledger', SCALE_DOWN_JOB_CHECK: 'true' });
    for (const call of ['BatchGetItem', 'PutItem', 'DeleteItem', 'Query']) fleet.fail(call);
    return fleet;
  }

  test('jobs launch, the outage is reported, and the table is used again afterwards', async () => {
    const fleet = fleetWithoutItsTable();
    expect(reasonsOf(await fleet.scaleUp([fleet.record(fleet.addJob())]))).toEqual(['job-queued']);
    expect(fleet.metrics.LedgerUnavailable).toBe(1);

    fleet.heal();
    await fleet.advance(MINUTE);
    const job = fleet.addJob();
    await fleet.scaleUp([fleet.record(job)]);
    expect(fleet.world.table.list('waiting-job').items.map(({ value }) => value.id)).toEqual([job.id]);
  });

  test('a container still counts the slot that it claimed before the outage', async () => {
    const fleet = new SimulatedFleet({ LEDGER_TABLE: 'ledger', RUNNERS_MAXIMUM_COUNT: '1' });
    await fleet.scaleUp([fleet.record(fleet.addJob())]);
    fleet.machines()[0].visibleAt = Infinity;
    fleet.fail('BatchGetItem');
    expect(reasonsOf(await fleet.scaleUp([fleet.record(fleet.addJob())]))).toEqual(['at-maximum']);
  });

  test('a job that the busy flag hides is not killed', async () => {
    const fleet = fleetWithoutItsTable();
    const machine = fleet.addRunner();
    fleet.startJob(machine, { hidden: true });
    expect([await fleet.reasonFor(machine), isUp(machine)]).toEqual(['job-running', true]);
  });
});

test('an instance whose job has just ended is given a minute to end itself before its runner is looked for', async () => {
  const fleet = new SimulatedFleet({ LEDGER_TABLE: 'ledger' });
  const machine = fleet.addInstance({ tags: { 'ghr:started_job:1': `acme/api#1@${fleet.ago(5 * MINUTE)}` } });
  const ledger = new Ledger(fleet.world.table, { clock: fleet.world.clock, random: Math.random });
  await ledger.updateJob(1, () => ({ ...EVENTS[2], completedAt: fleet.now(), launches: [] }), {});
  expect([await fleet.reasonFor(machine), fleet.count('FindRunner')]).toEqual(['shutting-down', 0]);
  await fleet.advance(MINUTE);
  expect(await fleet.reasonFor(machine)).toBe('orphan-suspected');
});

test('a new container counts the registrations that others have just made', async () => {
  const settings = { ENABLE_EPHEMERAL_RUNNERS: 'true', RUNNERS_MAXIMUM_COUNT: '-1', GITHUB_POINTS_PER_MINUTE: '15' };
  const fleet = new SimulatedFleet({ ...settings, LEDGER_TABLE: 'ledger' });
  const twoJobs = async () =>
    reasonsOf(await fleet.scaleUp([fleet.record(fleet.addJob()), fleet.record(fleet.addJob())]));
  expect(await twoJobs()).toEqual(['job-queued', 'job-queued']);
  fleet.coldStart();
  expect(await twoJobs()).toEqual(['job-queued', 'registration-limited']);
});

test.each([
  ['queued', 'unavailable', 1],
  ['queued', 'rate-limited', 1],
  ['in_progress', 'unavailable', 0],
  ['completed', 'rate-limited', 0],
])('a %s event is refused while the table is %s, so that it is sent again', async (action, kind, dispatches) => {
  const fleet = new SimulatedFleet({ LEDGER_TABLE: 'ledger' });
  fleet.patch = ({ parameters }) => (parameters.read = async () => ['secret']);
  fleet.fail('PutItem', kind);
  const { statusCode } = await fleet.webhook(deliveryOf(payloadOf(action), { secret: 'secret' }));
  expect([statusCode, fleet.takeMessages('build').length]).toEqual([503, dispatches]);
});
