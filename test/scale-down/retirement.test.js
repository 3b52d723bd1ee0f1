import { describe, expect, test } from 'vitest';
import { Ledger } from '../../src/ledger/ledger.js';
import { Deadline } from '../../src/runtime/deadline.js';
import { HOUR, isUp, MINUTE, reasonsOf, SECOND, SimulatedFleet, TAG } from '../support/simulated-fleet.js';

const AGENT = { [TAG.agent]: '1' };
const WORKING_AGENTS = { agents: { share: 1 } };
const RESERVE = JSON.stringify([{ cron: '* * * * * *', idleCount: 1 }]);
const removals = (fleet) => fleet.calls.filter((call) => /DeleteRunner|TerminateInstances/.test(call));

async function asked(settings) {
  const fleet = new SimulatedFleet(settings);
  const machine = fleet.addRunner({ tags: AGENT });
  expect(await fleet.reasonFor(machine)).toBe('retirement-requested');
  await fleet.advance(MINUTE);
  return { fleet, machine, retag: (tags) => fleet.world.ec2.retag(machine, tags) };
}

test.each([
  ['idle', {}, false],
  ['max-age', { SCALE_DOWN_MAX_AGE_MINUTES: '10' }, false],
  ['idle', {}, true],
])(
  'an instance that is %s ends itself, and its record says why (%j, tags vanish: %s)',
  async (reason, settings, vanish) => {
    const fleet = new SimulatedFleet({ LEDGER_TABLE: 't', SCALE_DOWN_JOB_CHECK: 'true', ...settings }, WORKING_AGENTS);
    const machine = fleet.addRunner();
    Object.assign(machine.runner, { ephemeral: true });
    await fleet.sweep();
    await fleet.advance(MINUTE);
    expect([machine.endedBy, removals(fleet), fleet.count('ListRuns')]).toEqual(['itself', [], 0]);

    machine.tagsVanished = vanish;
    const detail = { 'instance-id': machine.id, state: 'terminated' };
    if (vanish)
      await fleet.instanceEvent({ source: 'aws.ec2', 'detail-type': 'EC2 Instance State-change Notification', detail });
    await fleet.sweep();
    const { clock, table } = fleet.world;
    const { end } = await new Ledger(table, { clock }).read('instance', machine.id, new Deadline(clock, MINUTE));
    expect(end).toMatchObject({
      by: 'scale-down',
      retired: true,
      reason,
      evidence: { reading: 'idle' },
      neverOnline: false,
    });
    expect([fleet.world.github.runners.size, fleet.metrics.InstancesNeverOnline]).toEqual([0, 0]);
  },
);

test('a hidden job is saved by refusals, each of a new request, and the instance goes after it', async () => {
  const fleet = new SimulatedFleet({}, WORKING_AGENTS);
  const machine = fleet.addRunner();
  const job = fleet.startJob(machine, { hidden: true, durationMs: 20.5 * MINUTE });
  const reasons = [];
  for (let minute = 0; minute < 25; minute++, await fleet.advance(MINUTE)) reasons.push(await fleet.reasonFor(machine));
  expect(reasons.slice(0, 20)).toEqual(
    Array.from({ length: 10 }, () => ['retirement-requested', 'retirement-refused']).flat(),
  );
  expect([job.ending, machine.endedBy]).toEqual(['success', 'itself']);
});

test('a refusal restarts the window', async () => {
  const fleet = new SimulatedFleet({ SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '50' }, WORKING_AGENTS);
  const machine = fleet.addRunner();
  fleet.startJob(machine, { hidden: true });
  const reasons = [];
  for (let minute = 0; minute < 4; minute++, await fleet.advance(MINUTE)) reasons.push(await fleet.reasonFor(machine));
  expect(reasons).toEqual(['window-started', 'retirement-requested', 'retirement-refused', 'window-started']);
});

describe('a request is withdrawn', () => {
  const reconfigure = (settings) => (fleet) => {
    fleet.settings = settings;
    fleet.coldStart();
  };
  test.each([
    ['busy', (fleet, machine) => fleet.startJob(machine)],
    ['bypassed', (fleet, machine) => fleet.world.ec2.retag(machine, { [TAG.bypassRemoval]: 'true' })],
    ['idle-reserve', reconfigure({ SCALE_DOWN_CONFIG: RESERVE })],
    ['termination-cap', reconfigure({ SCALE_DOWN_MAX_TERMINATIONS: '0' })],
    ['reading-failed', (fleet) => fleet.fail('ListRunners')],
    ['minimum-running-time', (fleet, machine) => (machine.launchedAt = fleet.now())],
    ['retirement-withdrawn', (fleet, machine) => fleet.world.ec2.retag(machine, { [TAG.agent]: '0' })],
  ])('when the instance is kept as %s', async (reason, change) => {
    const { fleet, machine } = await asked();
    change(fleet, machine);
    expect([await fleet.reasonFor(machine), machine.tags[TAG.retire], removals(fleet)]).toEqual([
      reason,
      undefined,
      [],
    ]);
  });
});

test('silence is waited out for 15 minutes, and then the job check decides', async () => {
  const { fleet, machine } = await asked({ SCALE_DOWN_JOB_CHECK: 'true' });
  const request = machine.tags[TAG.retire];
  await fleet.advance(13 * MINUTE + 30 * SECOND);
  expect([await fleet.reasonFor(machine), fleet.metrics.AgentsSilent]).toEqual(['retirement-pending', 0]);
  await fleet.advance(MINUTE);
  fleet.fail('ListRuns');
  expect([await fleet.reasonFor(machine), machine.tags[TAG.retire]]).toEqual(['job-check-failed', request]);
  fleet.heal();
  expect([await fleet.reasonFor(machine), fleet.metrics.AgentsSilent, isUp(machine)]).toEqual(['idle', 1, false]);
});

test('a refusal that comes during the removal of a silent instance stops it', async () => {
  const { fleet, machine, retag } = await asked();
  await fleet.advance(15 * MINUTE);
  fleet.on('GetRunner', () => retag({ [TAG.retireRefused]: machine.tags[TAG.retire] }));
  expect([await fleet.reasonFor(machine), removals(fleet)]).toEqual(['retirement-refused', []]);
});

test.each([
  ['damaged', () => 'soon'],
  ['in the future', (fleet) => fleet.ago(-HOUR)],
  ['from before a stop and start', (fleet) => fleet.ago(HOUR)],
])('a request that is %s is neither silence nor a refusal, and is made again', async (_, time) => {
  const fleet = new SimulatedFleet();
  const request = time(fleet);
  const plain = fleet.addRunner({ tags: { ...AGENT, [TAG.retire]: request } });
  fleet.addRunner({ tags: { ...AGENT, [TAG.retire]: request, [TAG.retireRefused]: request } });
  expect(reasonsOf(await fleet.sweep())).toEqual(['retirement-requested', 'retirement-requested']);
  expect(plain.tags[TAG.retire]).not.toBe(request);
});

test.each(['0', 'true', ''])('ghr:agent = "%s" is no agent', async (value) => {
  const fleet = new SimulatedFleet();
  expect(await fleet.reasonFor(fleet.addRunner({ tags: { [TAG.agent]: value } }))).toBe('idle');
});

test.each([
  ['offline', (fleet) => fleet.addRunner({ tags: AGENT, online: false })],
  ['orphan', (fleet) => fleet.addInstance({ tags: { ...AGENT, [TAG.orphan]: 'true' } })],
  [
    'hung',
    (fleet) =>
      fleet.addRunner({
        ageMs: 5 * HOUR,
        online: false,
        busy: true,
        tags: { ...AGENT, [TAG.hungSince]: fleet.ago(4 * HOUR) },
      }),
  ],
])('an instance that is %s is asked too, and removed only after the silence', async (reason, add) => {
  const fleet = new SimulatedFleet();
  const machine = add(fleet);
  expect(await fleet.reasonFor(machine)).toBe('retirement-requested');
  await fleet.advance(16 * MINUTE);
  expect([await fleet.reasonFor(machine), isUp(machine)]).toEqual([reason, false]);
});

test('requests and removals share the cap, oldest first', async () => {
  const fleet = new SimulatedFleet({ SCALE_DOWN_MAX_TERMINATIONS: '2' });
  const machines = [AGENT, {}, AGENT, {}].map((tags, index) => fleet.addRunner({ tags, ageMs: HOUR - index * MINUTE }));
  const { decisions } = await fleet.sweep();
  const reasons = machines.map(({ id }) => decisions.find(({ instance }) => instance.id === id).reason);
  expect(reasons).toEqual(['retirement-requested', 'idle', 'termination-cap', 'termination-cap']);
});

test('a silent agent whose job check keeps failing does not use up the cap', async () => {
  const { fleet, machine } = await asked({ SCALE_DOWN_JOB_CHECK: 'true', SCALE_DOWN_MAX_TERMINATIONS: '1' });
  await fleet.advance(16 * MINUTE);
  fleet.fail('ListRuns');
  const younger = fleet.addRunner({ tags: AGENT, ageMs: 20 * MINUTE });
  expect([await fleet.reasonFor(younger), isUp(machine)]).toEqual(['retirement-requested', true]);
});

test('a dry run asks nobody', async () => {
  const { fleet, machine } = await asked({ DRY_RUN: 'true' });
  expect(machine.tags[TAG.retire]).toBeUndefined();
  expect(fleet.logs[0].message).toMatch(/^would ask/);
});

test('a job that is sent to a listener that has just been killed waits a minute, and does not fail', async () => {
  const fleet = new SimulatedFleet({}, { ...WORKING_AGENTS, pickUpMs: [0, 0] });
  const machine = fleet.addRunner();
  await fleet.sweep();
  while (!machine.runner.listenerKilled) await fleet.advance(SECOND);
  const job = fleet.addJob({ zombie: false });
  await fleet.advance(SECOND);
  fleet.addRunner();
  await fleet.advance(2 * MINUTE);
  expect([job.status, job.startedAt - job.createdAt]).toEqual(['in_progress', MINUTE]);
});
