import { expect, test } from 'vitest';
import { lateReturnSeconds, planReturns } from '../../src/scale-up/early-return.js';
import { BUILD_QUEUE } from '../../src/simulator/world/world.js';
import { keptIds, SimulatedFleet } from '../support/simulated-fleet.js';

const times = (count, value) => Array.from({ length: count }, () => value);

const forSlots = (...owners) => owners.map((owner) => ({ owner, forSlot: true }));

test('an owner’s dispatches come back ten at a time, 10 s apart, for 80 s', () => {
  const expected = [10, 20, 30, 40, 50, 60, 70, 80, undefined].flatMap((at) => times(10, at && at * 1000));
  expect(planReturns(undefined, forSlots(...times(90, 'acme')), 3, 0).delaysMs).toEqual(expected);
});

test('one owner’s queue does not hold up another’s, and a later batch fills the last group', () => {
  const { record } = planReturns(undefined, forSlots(...times(19, 'acme')), 3, 0);
  expect(planReturns(record, forSlots('globex', 'acme', 'acme'), 3, 2000).delaysMs).toEqual([10_000, 18_000, 28_000]);
});

test.each([
  ['turns', false, [20, 40, 200, 600]],
  ['slots', true, [10, undefined, 184, 600]],
])('a backlog that waits for %s comes back at the pace of launches, within ten minutes', (_, forSlot, expected) => {
  const { delaysMs } = planReturns(undefined, times(5000, { owner: 'acme', forSlot }), 5, 0);
  expect([1, 200, 1000, 5000].map((place) => delaysMs[place - 1] && delaysMs[place - 1] / 1000)).toEqual(expected);
});

test.each([Infinity, 10, 2])('a dispatch lasts a day if one late receive in %d is throttled', (every) => {
  let seconds = 300 * 10;
  for (let receives = 301; receives < 1000; receives++)
    seconds += receives % every === 0 ? 90 : lateReturnSeconds(receives, seconds * 1000);
  expect(seconds / 3600).toBeGreaterThan(24);
  expect(seconds / 3600).toBeLessThan(25.1);
});

async function secondsUntilReturn(settings, recordOptions) {
  const fleet = new SimulatedFleet({
    ENABLE_EPHEMERAL_RUNNERS: 'true',
    SCALE_UP_EARLY_RETURN_QUEUE_URL: BUILD_QUEUE,
    ...settings,
  });
  const returned = [];
  fleet.patch = ({ queues }) => (queues.returnAfter = async (_, messages) => void returned.push(...messages));
  const records = ['first', 'second'].map((receiptHandle) => ({
    ...fleet.record(fleet.addJob(), recordOptions),
    receiptHandle,
  }));
  expect(keptIds(await fleet.scaleUp(records))).toHaveLength(1);
  return returned.map(({ receiptHandle, seconds }) => `${receiptHandle} ${seconds}`);
}

const ONE_SLOT = { RUNNERS_MAXIMUM_COUNT: '1' };

test.each([
  ['waits for a slot', ONE_SLOT, {}, ['second 10']],
  ['waits for a turn', { GITHUB_POINTS_PER_MINUTE: '5' }, {}, ['second 20']],
  ['has been received often', ONE_SLOT, { receives: 301 }, ['second 129']],
  ['is in a deployment without the setting', { ...ONE_SLOT, SCALE_UP_EARLY_RETURN_QUEUE_URL: '' }, {}, []],
])('a dispatch that %s', async (_, settings, recordOptions, expected) => {
  expect(await secondsUntilReturn(settings, recordOptions)).toEqual(expected);
});

test('a dispatch stays on the queue if SQS refuses to bring it back early', async () => {
  const fleet = new SimulatedFleet({ ...ONE_SLOT, SCALE_UP_EARLY_RETURN_QUEUE_URL: BUILD_QUEUE });
  fleet.addRunner({ busy: true });
  fleet.fail('ChangeMessageVisibility', 'denied');
  const record = { ...fleet.record(fleet.addJob()), receiptHandle: 'handle' };
  expect(keptIds(await fleet.scaleUp([record]))).toEqual([record.messageId]);
  expect(fleet.logs.filter(({ level }) => level === 'warn').map(({ message }) => message)).toEqual([
    'could not bring parked dispatches back early',
  ]);
});
