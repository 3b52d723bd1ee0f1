import { expect, test } from 'vitest';
import { HOUR, reasonsOf, SimulatedFleet, TAG } from '../support/simulated-fleet.js';

const JIT = { ENABLE_EPHEMERAL_RUNNERS: 'true', RUNNERS_MAXIMUM_COUNT: '-1' };
const LIST = 'ghr-ec2-instance-type:m5.large;p4d.24xlarge';
const IMAGE = 'ghr-ec2-image-id:ami-1';
const MARKED = { labelsCheckedByItem: true };

test.each([
  ['the stock webhook', {}, {}, 'invalid-label'],
  ['a damaged mark', {}, { labelsCheckedByItem: 'true' }, 'invalid-label'],
  ['our webhook', {}, MARKED, 'job-queued'],
  ['an earlier reconciler', {}, { reconcileAttempt: 1 }, 'job-queued'],
  ['an earlier webhook of our module', { SCALE_UP_LABELS_CHECKED_BY_ITEM: 'true' }, {}, 'job-queued'],
])('a list of types from %s', async (_, settings, fields, reason) => {
  const fleet = new SimulatedFleet({ ...JIT, ...settings });
  const record = fleet.record(fleet.addJob({ labels: [LIST] }), { receives: 2, ...fields });
  expect(reasonsOf(await fleet.scaleUp([record]))).toEqual([reason]);
  expect(fleet.machines()).toHaveLength(reason === 'invalid-label' ? 0 : 1);
});

test('a malformed label that the webhook left out is refused once the job is read', async () => {
  const fleet = new SimulatedFleet(JIT);
  const record = fleet.record(fleet.addJob({ labels: ['ghr-big disk'] }), { receives: 2, labels: ['linux'] });
  const { decisions } = await fleet.scaleUp([record]);
  expect(decisions).toMatchObject([{ reason: 'invalid-label', error: expect.stringContaining('ghr-big disk') }]);
  expect(fleet.machines()).toEqual([]);
});

test.each([
  [LIST, undefined, {}, 'invalid-label'],
  [LIST, `linux,${LIST}`, {}, 'invalid-label'],
  [LIST, `linux,${LIST}`, MARKED, 'displaced-job'],
  [IMAGE, `linux,${IMAGE}`, {}, 'displaced-job'],
  [IMAGE, 'linux', MARKED, 'invalid-label'],
  ['GHR-ec2-image-id:ami-1', undefined, MARKED, 'invalid-label'],
])('a displaced job with %s, whose runner had %s, under a message with %j: %s', async (label, had, fields, reason) => {
  const fleet = new SimulatedFleet(JIT);
  const displaced = fleet.addJob({ labels: [label] });
  const tags = { [TAG.launchedFor]: `acme/api#${displaced.id}`, ...(had && { [TAG.runnerLabels]: had }) };
  const thief = fleet.startJob(fleet.addRunner({ tags }));
  expect(reasonsOf(await fleet.scaleUp([fleet.record(thief, { receives: 2, ...fields })]))).toEqual([reason]);
});

test.each([
  [{}, 0],
  [JIT, 1],
])('on an unknown system with %j, a label that PowerShell would run launches %i', async (settings, launched) => {
  const fleet = new SimulatedFleet({ ...settings, RUNNER_LABELS: 'builder' });
  await fleet.scaleUp([fleet.record(fleet.addJob({ labels: ['ghr-a;whoami'] }))]);
  expect(fleet.machines()).toHaveLength(launched);
});

test('the reconciler marks what its policy passed, and names a label that no runner could carry', async () => {
  const fleet = new SimulatedFleet();
  const [listed] = [LIST, 'ghr-big disk'].map((label) => fleet.addJob({ ageMs: HOUR / 6, labels: [label] }));
  await fleet.reconcile();
  expect(fleet.takeMessages('build').map(({ body }) => JSON.parse(body))).toMatchObject([{ id: listed.id, ...MARKED }]);
  expect(fleet.logs).toContainEqual(
    expect.objectContaining({ reason: 'invalid-label', message: expect.stringContaining('ghr-big disk') }),
  );
});
