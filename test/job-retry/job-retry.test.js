import { expect, test } from 'vitest';
import { DAY, keptIds, MINUTE, reasonsOf, retryConfig, SimulatedFleet } from '../support/simulated-fleet.js';

const fleetWith = (attempts, settings) =>
  new SimulatedFleet({
    ENABLE_EPHEMERAL_RUNNERS: 'true',
    RUNNERS_MAXIMUM_COUNT: '-1',
    JOB_RETRY_CONFIG: retryConfig(attempts),
    ...settings,
  });
const redelivered = (record) => ({ ...record, attributes: { ...record.attributes, ApproximateReceiveCount: '2' } });

test.each([
  ['gone', (fleet) => fleet.cancelledJob(), 0],
  ['started', (fleet) => fleet.startJob(fleet.addRunner()), 0],
  ['queued', (fleet) => fleet.addJob(), 1],
  ['an API error', (fleet) => (fleet.fail('GetJob'), fleet.cancelledJob()), 1],
])('re-queueing, the job is %s', async (_, make, forwarded) => {
  const fleet = fleetWith(1);
  const record = fleet.record(make(fleet), { retryCounter: 0, fromALaterRelease: true });
  expect((await fleet.retry([record])).failure).toBeUndefined();
  expect(fleet.takeMessages('build').map(({ body }) => body)).toEqual(Array(forwarded).fill(record.body));
});

test('a failed send fails the invocation, after the rest are sent; a malformed message does not', async () => {
  const fleet = fleetWith(1);
  expect((await fleet.retry([fleet.record(fleet.addJob(), { body: '{' })])).failure).toBeUndefined();
  fleet.fail('SendMessage', 'unavailable', 1);
  const { failure, census } = await fleet.retry([fleet.record(fleet.addJob()), fleet.record(fleet.addJob())]);
  expect([failure, census.forwarded]).toEqual(['1 retry message(s) could not be forwarded', 1]);
});

test('a dry run leaves a live job’s message on its queue', async () => {
  const fleet = fleetWith(1, { DRY_RUN: 'true' });
  expect((await fleet.retry([fleet.record(fleet.addJob())])).failure).toMatch('DRY_RUN');
  expect(fleet.count('SendMessage')).toBe(0);
});

async function runChain(fleet, first, holdMs) {
  const sent = [];
  const reasons = [];
  for (let records = [first]; records.length > 0; records = fleet.takeMessages('build')) {
    reasons.push(...reasonsOf(await fleet.scaleUp(records)));
    const retries = fleet.takeMessages('retry');
    sent.push(...retries.map(({ body, delaySeconds }) => ({ ...JSON.parse(body), delaySeconds })));
    await fleet.advance(holdMs);
    await fleet.retry(retries);
  }
  return { sent, reasons };
}

test('a job that stays queued gets five launches, however long it is held, in a chain of 11 invocations', async () => {
  const fleet = fleetWith(50);
  const job = Object.assign(fleet.addJob(), { status: 'pending' });
  const firstSeenAt = fleet.ago(30_000);
  const { sent, reasons } = await runChain(fleet, fleet.record(job), 3 * DAY);
  expect(reasons).toEqual([...Array(5).fill('job-queued'), 'launch-cap']);
  expect(sent.map((one) => [one.retryCounter, one.launches, one.delaySeconds, one.firstSeenAt])).toEqual(
    [300, 600, 900, 900, 900].map((delay, index) => [index, index + 1, delay, firstSeenAt]),
  );
});

test('a retry that comes while the job’s instance is booting waits to see how that goes', async () => {
  const fleet = fleetWith(1);
  await fleet.scaleUp([fleet.record(fleet.addJob())]);
  await fleet.advance(MINUTE);
  await fleet.retry(fleet.takeMessages('retry'));
  const retries = fleet.takeMessages('build');
  expect(reasonsOf(await fleet.scaleUp(retries))).toEqual(['runner-coming']);
  await fleet.advance(5 * MINUTE);
  expect(reasonsOf(await fleet.scaleUp(retries))).toEqual(['job-queued']);
});

test('maxAttempts ends the chain sooner', async () => {
  const fleet = fleetWith(1);
  await runChain(fleet, fleet.record(fleet.addJob()), 6 * MINUTE);
  expect(fleet.machines()).toHaveLength(2);
});

test.each([
  [0, 4],
  [2, 2],
  [30, 1],
])('the incumbent’s retry message with counter %i has %i launches left', async (retryCounter, launches) => {
  const fleet = fleetWith(50);
  await runChain(fleet, fleet.record(fleet.addJob(), { retryCounter, messageId: 'theirs' }), 6 * MINUTE);
  expect(fleet.machines()).toHaveLength(launches);
});

test.each([
  ['is parked', { RUNNERS_MAXIMUM_COUNT: '0' }, undefined],
  ['finds no capacity', {}, 'CreateFleet'],
  ['is undone', {}, 'PutParameter'],
])('a dispatch that %s keeps its message and its count', async (_, settings, failing) => {
  const fleet = fleetWith(5, settings);
  fleet.fail(failing, 'rejected');
  const report = await fleet.scaleUp([fleet.record(fleet.addJob())]);
  expect([keptIds(report).length, fleet.takeMessages('retry')]).toEqual([1, []]);
});

test('a follow-up that cannot be sent is sent on redelivery, once, with no second launch', async () => {
  const fleet = fleetWith(5);
  const record = fleet.record(fleet.addJob());
  fleet.fail('SendMessage', 'unavailable', 1);
  expect(keptIds(await fleet.scaleUp([record]))).toEqual([record.messageId]);
  for (let copy = 0; copy < 2; copy++)
    expect(reasonsOf(await fleet.scaleUp([redelivered(record)]))).toEqual(['duplicate']);
  expect([fleet.machines().length, fleet.takeMessages('retry').length]).toEqual([1, 1]);
});

test.each([
  ['denied', [0]],
  ['unavailable', [1, 0]],
])('a retry queue that stays %s does not hold the message', async (kind, kept) => {
  const fleet = fleetWith(5);
  const record = redelivered(fleet.record(fleet.addJob()));
  fleet.fail('SendMessage', kind);
  for (const count of kept) expect(keptIds(await fleet.scaleUp([record]))).toHaveLength(count);
});

test('a retry that is forwarded again, however late, launches nothing beside its instance', async () => {
  const fleet = fleetWith(5);
  const job = fleet.addJob();
  await fleet.scaleUp([fleet.record(job, { retryCounter: 0 })]);
  await fleet.advance(20 * MINUTE);
  expect(reasonsOf(await fleet.scaleUp([fleet.record(job, { retryCounter: 0 })]))).toEqual(['duplicate']);
});
