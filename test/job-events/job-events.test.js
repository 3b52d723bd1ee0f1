import { expect, it } from 'vitest';
import { decodeTags } from '../../src/fleet/tags.js';
import { deploy } from '../control-plane/deploy.js';
import { refusal } from '../support/fake-aws.js';
import { busEventOf, payloadOf } from '../webhook/deliveries.js';

async function setUp(settings) {
  const world = await deploy(settings);
  const { instance } = world.addIdle();
  const send = async (event) => (await world.invoke('jobEventHandler', event)).reason;
  const start = (id, minute, on = instance) => {
    const job = { id, started_at: `2026-03-02T11:${minute}:00Z`, runner_name: `ci_${on.id}` };
    return send(busEventOf(payloadOf('in_progress', job)));
  };
  return { ...world, instance, send, start, recorded: () => decodeTags(instance.tags).startedJobs.map(({ id }) => id) };
}

it('tags the instance once, however often the event comes', async () => {
  const { aws, instance, start } = await setUp();
  expect([await start(7, 10), await start(7, 10)]).toEqual(['recorded', 'already-recorded']);
  expect(instance.tags['ghr:started_job:7']).toBe('acme/api#7@2026-03-02T11:10:00.000Z');
  expect(aws.callsTo('CreateTags')).toHaveLength(1);
});

it('keeps the job that started last, whatever its id and the order of the events', async () => {
  const { start, recorded } = await setUp();
  const reasons = [await start(9, 10), await start(7, 30), await start(8, 20), await start(9, 10)];
  expect(reasons).toEqual(['recorded', 'recorded', 'newer-job-recorded', 'newer-job-recorded']);
  expect(recorded()).toEqual([7]);
});

it('keeps both of two jobs that started in the same second', async () => {
  const { start, recorded } = await setUp();
  await start(7, 10);
  await start(8, 10);
  expect(recorded()).toEqual([7, 8]);
});

it("keeps the newer job first when an older event's write lands after it", async () => {
  const { aws, start, recorded } = await setUp();
  aws.fault('CreateTags', () => start(8, 20).then(() => {}), 1);
  await start(7, 10);
  expect(recorded()).toEqual([8, 7]);
  await start(9, 30);
  expect(recorded()).toEqual([9]);
});

it.each([
  ['another environment', ({ addIdle }) => addIdle('acme', { 'ghr:environment': 'other' }).instance],
  ['another application', ({ addIdle }) => addIdle('acme', { 'ghr:Application': 'other' }).instance],
  ['another organisation', ({ addIdle }) => addIdle('other').instance],
  ['another repository', ({ addIdle }) => addIdle('acme/site').instance],
  ['a terminated instance', ({ instance }) => Object.assign(instance, { state: 'terminated' })],
  ['an unknown instance', () => ({ id: 'i-0badbadbad' })],
  ['no instance', () => ({ id: 'laptop' })],
])('ignores a runner of %s', async (_, instanceIn) => {
  const world = await setUp();
  expect(await world.start(7, 10, instanceIn(world))).toBe('not-our-runner');
  expect(world.aws.callsTo('CreateTags')).toEqual([]);
});

it('serves each of the listed environments', async () => {
  const { addIdle, start } = await setUp({ JOB_EVENT_ENVIRONMENTS: 'ci-x64, ci-arm' });
  expect(await start(7, 10, addIdle('ACME', { 'ghr:environment': 'ci-arm' }).instance)).toBe('recorded');
  expect(await start(7, 10)).toBe('not-our-runner');
});

it.each([
  [null, 'other-event'],
  [{ ...busEventOf(payloadOf('in_progress')), source: 'aws.ec2' }, 'other-event'],
  [busEventOf(undefined), 'malformed'],
  [busEventOf(payloadOf('in_progress', { id: '7' })), 'malformed'],
  [busEventOf(payloadOf('completed', { runner_name: 'i-00000000000000001' })), 'other-action'],
  [busEventOf(payloadOf('in_progress', { runner_name: null })), 'not-our-runner'],
])('makes no call for event %#', async (event, reason) => {
  const { aws, send } = await setUp();
  expect([await send(event), aws.calls]).toEqual([reason, []]);
});

it.each(['DescribeInstances', 'CreateTags'])('throws when %s fails, so that the event comes again', async (action) => {
  const { aws, start } = await setUp();
  aws.fault(action, refusal('InternalError', 'Oops', 500));
  await expect(start(7, 10)).rejects.toThrow(action);
});

it('records a job even if the old tag cannot be removed', async () => {
  const { aws, start, recorded, lines } = await setUp();
  aws.fault('DeleteTags', refusal('UnauthorizedOperation', 'No', 403));
  await start(7, 10);
  await start(8, 20);
  expect(recorded()).toEqual([8, 7]);
  expect(lines.filter(({ level }) => level === 'warn')).toHaveLength(1);
});
