import { expect, test } from 'vitest';
import { plan } from '../../src/reconcile/plan.js';
import { Failure } from '../../src/runtime/failure.js';
import { minutesAgo, NOW, observed, settingsOf, timeAgo } from '../support/snapshots.js';

const POOL = { key: 'linux', environment: 'ci', organizationRunners: true };
const SETTINGS = settingsOf('reconcileHandler', { RECONCILE_LAUNCHES_PER_JOB: '9' });

const job = (id, age, fields) => ({
  id,
  repository: 'acme/api',
  runId: 7,
  status: 'queued',
  labels: ['self-hosted'],
  createdAt: minutesAgo(age),
  launches: [],
  ...fields,
});

/** A job that the reconciler has launched for so many times, the last of them `age` minutes ago. */
function launchedFor(attempts, age, fields = { lastDecision: { at: minutesAgo(age), waiting: false } }) {
  const times = Array.from({ length: attempts }, (_, index) => minutesAgo(age + attempts - 1 - index));
  const launches = times.map((at, index) => ({ at, instanceId: `i-${index}`, dispatch: `1:reconcile-${index + 1}` }));
  return job(1, 600, { launches, reconciledAt: times, ...fields });
}

const booting = (options) => observed('unlisted', { age: 1, ...options });
const parked = (age) => ({ lastDecision: { at: minutesAgo(age), reason: 'at-maximum', waiting: true } });
const held = { held: { at: minutesAgo(20), instanceId: 'i-idle' } };
const run = (fields) => ({ endedJobIds: [], servedJobIds: [], probes: 0, lastReleaseAt: minutesAgo(10), ...fields });

function decisions(jobs, { heldRun, unread, running, ...pool } = {}) {
  const read = { fleet: [], queueDepth: 0, liveByOwner: new Map(), unreadOwners: new Map(), ...pool };
  const snapshot = {
    waiting: jobs.map((one) => ({ job: one, pools: [POOL] })),
    pools: new Map([[POOL, unread ? new Failure('unavailable', 'no answer') : read]]),
    instanceRecords: new Map(),
    runningJobIds: new Set(running),
    heldRuns: new Map(heldRun ? [['7', heldRun]] : []),
  };
  return plan(snapshot, SETTINGS, NOW);
}

const reasons = (...args) => decisions(...args).map(({ reason }) => reason);

test.each([
  ['with nothing on its way', job(1, 6), {}, 'stranded'],
  ['of any age', job(1, 1400), {}, 'stranded'],
  ['that is recent', job(1, 4), {}, 'too-recent'],
  ['that waits for an approval', job(1, 6, { status: 'waiting' }), {}, 'not-ready'],
  ['that has started', job(1, 6, { status: 'in_progress' }), {}, 'no-longer-queued'],
  ['whose pool cannot be read', job(1, 6), { unread: true }, 'supply-unknown'],
  ['with an instance booting', job(1, 6), { fleet: [booting()] }, 'runner-coming'],
  ['with another owner’s instance booting', job(1, 6), { fleet: [booting({ owner: 'globex' })] }, 'stranded'],
  ['beside an idle runner that fits', job(1, 6), { fleet: [observed('idle')] }, 'held-by-github'],
  ['beside one that does not fit', job(1, 6), { fleet: [observed('idle', { labels: ['gpu'] })] }, 'stranded'],
  ['just queued beside an idle runner', job(1, 1), { fleet: [observed('idle')] }, 'runner-coming'],
  ['whose dispatch is parked', job(1, 60, parked(5)), { queueDepth: 1 }, 'dispatch-waiting'],
  ['whose parked dispatch has gone silent', job(1, 60, parked(13)), { queueDepth: 1 }, 'stranded'],
  ['whose parked dispatch has left the queue', job(1, 60, parked(5)), {}, 'stranded'],
  ['that a message of unknown origin may be for', job(1, 6), { queueDepth: 1 }, 'dispatch-waiting'],
  [
    'with such a message, but a free slot',
    job(1, 6),
    { queueDepth: 1, liveByOwner: new Map([['globex', 1]]) },
    'stranded',
  ],
  ['4 minutes after its first launch', launchedFor(1, 4), {}, 'pausing'],
  ['5 minutes after it', launchedFor(1, 5), {}, 'stranded'],
  ['19 minutes after its third', launchedFor(3, 19), {}, 'pausing'],
  ['four runs after the one that asked for it', launchedFor(3, 19.9), {}, 'stranded'],
  ['20 minutes after it', launchedFor(3, 20), {}, 'stranded'],
  ['an hour after eight', launchedFor(8, 60), {}, 'stranded'],
  ['that has had ten launches', launchedFor(10, 300), {}, 'launch-limit'],
])('a job %s', (_, one, pool, reason) => {
  expect(reasons([one], pool)).toEqual([reason]);
});

test.each([
  [59, 'pausing'],
  [60, 'stranded'],
])('%i minutes after a launch that only tags tell of, a stuck job is %s', (age, reason) => {
  const launches = [{ at: minutesAgo(age), instanceId: 'i-1', dispatch: '1:reconcile-1', fromTags: true }];
  expect(reasons([job(1, 600, { launches })])).toEqual([reason]);
});

test('each instance covers one job, its own first, and a shortfall goes to the oldest', () => {
  const fleet = [booting({ tags: { 'ghr:launched_for': 'acme/api#1' } }), booting()];
  expect(reasons([job(1, 9), job(2, 8), job(3, 7)], { fleet })).toEqual(['runner-coming', 'stranded', 'runner-coming']);
});

test('one job’s parked dispatch does not cover another', () => {
  expect(reasons([job(1, 9, parked(1)), job(2, 8)], { queueDepth: 1 })).toEqual(['dispatch-waiting', 'stranded']);
});

test.each([
  ['nothing has happened', run(), ['held-by-github', 'held-by-github']],
  ['a job of the run has ended', run({ endedJobIds: [9] }), ['turn-came', 'held-by-github']],
  ['two have', run({ endedJobIds: [8, 9] }), ['turn-came', 'turn-came']],
  ['that turn has been served', run({ endedJobIds: [9], servedJobIds: [9] }), ['held-by-github', 'held-by-github']],
  ['15 minutes have passed', run({ lastReleaseAt: minutesAgo(15) }), ['hold-probe', 'held-by-github']],
  ['they have, after a probe', run({ lastReleaseAt: minutesAgo(15), probes: 1 }), ['held-by-github', 'held-by-github']],
  ['an hour has, after many', run({ lastReleaseAt: minutesAgo(60), probes: 5 }), ['hold-probe', 'held-by-github']],
])('of two held legs, when %s', (_, heldRun, expected) => {
  expect(reasons([job(1, 90, held), job(2, 90, held)], { heldRun })).toEqual(expected);
});

test.each([
  [59, 'held-by-github'],
  [60, 'hold-probe'],
])('%i minutes after a launch that only tags tell of, an old held job is %s', (age, reason) => {
  const launches = [{ at: minutesAgo(age), instanceId: 'i-1', dispatch: '1:reconcile-1', fromTags: true }];
  const heldRun = run({ lastReleaseAt: minutesAgo(15) });
  expect(reasons([job(1, 600, { ...held, launches })], { heldRun })).toEqual([reason]);
});

test.each([
  ['is still idle', 'idle', {}, 'held-by-github'],
  ['reads busy', 'busy', {}, 'stranded'],
  [
    'has ended itself',
    'unlisted',
    { state: 'terminated', stateReason: 'Client.InstanceInitiatedShutdown' },
    'stranded',
  ],
  ['was removed', 'unlisted', { state: 'terminated', stateReason: 'Client.UserInitiatedShutdown' }, 'held-by-github'],
])('with no job events, a hold beside a runner that %s', (_, runner, fields, reason) => {
  const fleet = [observed(runner, { id: 'i-idle', ...fields })];
  expect(reasons([job(1, 90, held)], { fleet, heldRun: run() })).toEqual([reason]);
});

test('a runner that read idle in the middle of a long job proves no hold', () => {
  const tags = { 'ghr:started_job:9': `acme/api#9@${timeAgo(40)}` };
  const fleet = [observed('busy', { id: 'i-idle', age: 45, tags })];
  expect(reasons([job(1, 90, held)], { fleet, heldRun: run() })).toEqual(['stranded']);
});

test.each([
  [[9], 'runner-coming'],
  [[], 'held-by-github'],
])('while the jobs %j are known to run, one beside a runner that started job 9 is %s', (running, reason) => {
  const fleet = [observed('idle', { age: 45, tags: { 'ghr:started_job:9': `acme/api#9@${timeAgo(40)}` } })];
  expect(reasons([job(1, 90)], { fleet, running })).toEqual([reason]);
});

test.each([
  [5, 'stranded'],
  [15, 'held-by-github'],
])('a hold of %i minutes, whose runner has vanished, leaves the job %s', (age, reason) => {
  const fields = { held: { at: minutesAgo(age), instanceId: 'i-gone' } };
  expect(reasons([job(1, 90, fields)], { heldRun: run() })).toEqual([reason]);
});

test.each([
  ['before', 30, 'pausing'],
  ['after', 7, 'stranded'],
])('the pause doubles only if the job’s own launch came before the first attempt: %s', (_, age, reason) => {
  const launches = [{ at: minutesAgo(age), instanceId: 'i-1', dispatch: '1:first' }];
  expect(reasons([job(1, 90, { launches, reconciledAt: [minutesAgo(8)] })])).toEqual([reason]);
});

test('a hold is recorded although a probe of its run is due', () => {
  const fleet = [observed('idle', { id: 'i-idle' })];
  expect(decisions([job(1, 90)], { fleet, heldRun: run({ lastReleaseAt: minutesAgo(60) }) })).toMatchObject([
    { reason: 'runner-coming', newHold: { at: NOW, instanceId: 'i-idle' } },
  ]);
});
