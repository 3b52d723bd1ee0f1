import { expect, test } from 'vitest';
import { Failure } from '../../src/runtime/failure.js';
import { MINUTE, reasonsOf, SECOND } from '../support/simulated-fleet.js';
import { SetFleet, setPool } from './set-fleet.js';

const dispatchesOf = (fleet) => fleet.takeMessages('build').map(({ body }) => JSON.parse(body));

test('it makes the set, states the maximum, and closes its session before the deadline', async () => {
  const fleet = new SetFleet({}, { pools: [setPool('ci-linux', { maximumCount: 7 })] });
  const startedAt = fleet.now();
  expect((await fleet.listen()).decisions).toMatchObject([{ reason: 'listened', isNew: true, dispatches: 0 }]);
  expect(fleet.set).toMatchObject({ capacity: 7, session: undefined });
  expect((fleet.now() - startedAt) / SECOND).toBeCloseTo(55, 0);
  await fleet.listen();
  expect(fleet.count('CreateSet')).toBe(1);
});

test.each([10, 54.5])('a job that arrives after %f s is dispatched at once', async (seconds) => {
  const fleet = new SetFleet();
  const arrivesAt = fleet.now() + seconds * SECOND;
  fleet.world.clock.after(seconds * SECOND, () => fleet.addJobs(1));
  await fleet.listen();
  const [{ count, at }] = dispatchesOf(fleet);
  expect([count, at - arrivesAt < 200]).toEqual([1, true]);
});

test.each(['AcquireJobs', 'SendMessage'])('a message is not acknowledged while %s fails', async (call) => {
  const fleet = new SetFleet();
  fleet.service.mustAcquire = call === 'AcquireJobs';
  const [job] = fleet.addJobs(1);
  fleet.fail(call);
  expect(await fleet.listen()).toMatchObject({ decisions: [{ reason: 'listen-failed' }], failure: undefined });
  await fleet.advance(4 * MINUTE);
  expect((await fleet.listen()).failure).toMatch(call);
  expect([fleet.count('AcknowledgeMessage'), fleet.set.session]).toEqual([0, undefined]);
  fleet.heal();
  await fleet.minutes(3);
  expect(job.status).toBe('in_progress');
});

test('another listener’s session is left alone, and fails the run only once it has lasted', async () => {
  const fleet = new SetFleet();
  const session = { seenAt: Infinity };
  Object.assign(fleet.service.create('acme', 'ci-linux'), { session, capacity: 5 });
  fleet.addJobs(1);
  expect(await fleet.listen()).toMatchObject({ decisions: [{ reason: 'session-taken' }], failure: undefined });
  await fleet.advance(4 * MINUTE);
  expect((await fleet.listen()).failure).toMatch('could not listen to ci-linux of acme');
  expect([fleet.set.session, dispatchesOf(fleet)]).toEqual([session, []]);
  fleet.set.session = undefined;
  expect(await fleet.listen()).toMatchObject({ decisions: [{ reason: 'listened', waiting: 1 }], failure: undefined });
});

test.each([
  ['session expires', (fleet) => (fleet.set.session = undefined)],
  ['set vanishes', (fleet) => fleet.service.vanish(fleet.set)],
])('when the %s, the same run goes on', async (_, harm) => {
  const fleet = new SetFleet();
  fleet.world.clock.after(10 * SECOND, () => (fleet.addJobs(1), harm(fleet)));
  expect(await fleet.listen()).toMatchObject({ decisions: [{ reason: 'listened' }], failure: undefined });
  expect(dispatchesOf(fleet).at(-1)).toMatchObject({ count: 1, scaleSet: { id: fleet.set.id } });
});

test('a set that hangs holds up no other', async () => {
  const fleet = new SetFleet({}, { pools: [setPool('slow', { environment: 'other' }), setPool('ci-linux')] });
  fleet.patch = ({ scaleSets }) => {
    const find = scaleSets.find.bind(scaleSets);
    scaleSets.find = async (spec, deadline) => {
      if (spec.name !== 'slow') return find(spec, deadline);
      await fleet.world.clock.sleep(deadline.remainingMs);
      throw new Failure('unavailable', 'no answer');
    };
  };
  const startedAt = fleet.now();
  fleet.addJobs(1);
  expect((await fleet.listen()).failure).toBe('could not listen to slow of acme: no answer');
  expect(dispatchesOf(fleet)[0].at - startedAt).toBeLessThan(2 * SECOND);
});

test('a paused pool asks for no jobs', async () => {
  const fleet = new SetFleet();
  const value = { pause: { at: fleet.now() } };
  fleet.world.table.put({ pk: 'pool', sk: 'simulated', revision: '1', expiresAt: Infinity, value });
  fleet.addJobs(1);
  expect(reasonsOf(await fleet.listen())).toEqual(['pool-paused']);
  expect([fleet.set.capacity, dispatchesOf(fleet)]).toEqual([0, []]);
});

test('a dry run makes nothing and opens no session', async () => {
  const fleet = new SetFleet({ DRY_RUN: 'true' });
  expect((await fleet.listen()).decisions).toMatchObject([{ isNew: true }]);
  expect(fleet.calls).toEqual(['FindSet']);
});

test('a job’s start is recorded under its own id, and an early JobCompleted does not end it', async () => {
  const fleet = new SetFleet({}, { faults: { rates: { earlyCompletion: 1 } } });
  const [job] = fleet.addJobs(1, { durationMs: 20 * MINUTE, flagFalseMs: [[0, Infinity]] });
  await fleet.minutes(20, () => fleet.sweep());
  expect(fleet.set.assignments.size).toBe(0);
  expect(job.instance.tags).toHaveProperty([`ghr:started_job:${job.id}`]);
  await fleet.minutes(5);
  expect([job.ending, fleet.machines().length]).toEqual(['success', 1]);
});

test('a job whose end was never told stops asking for a runner', async () => {
  const fleet = new SetFleet();
  const [job] = fleet.addJobs(1);
  await fleet.listen();
  fleet.world.github.end(job, 'cancelled');
  fleet.set.news = [];
  await fleet.minutes(4);
  expect((await fleet.listen()).decisions).toMatchObject([{ waiting: 0, dispatches: 0 }]);
  expect(fleet.machines()).toEqual([]);
});

test('a run that waited for the session goes on from what the run before it heard', async () => {
  const fleet = new SetFleet({}, { faults: { incidents: [{ kind: 'zeroCount', fromMs: 0, toMs: 5 * MINUTE }] } });
  fleet.world.clock.after(40 * SECOND, () => fleet.addJobs(1));
  const [, second] = await Promise.all([fleet.listen(), fleet.advance(30 * SECOND).then(() => fleet.listen())]);
  expect(second.decisions).toMatchObject([{ reason: 'listened', waiting: 1 }]);
});
