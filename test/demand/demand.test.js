// Whether one job has a runner coming, for each kind of runner that could be mistaken for one.
import { expect, test } from 'vitest';
import { labelSetOf } from '../../src/demand/class.js';
import { countDemand } from '../../src/demand/demand.js';
import { findHolds, withHold, withJobHeld } from '../../src/demand/holds.js';
import { minutesAgo, NOW, observed, timeAgo } from '../support/snapshots.js';

const job = (id, fields) => ({
  id,
  repository: 'acme/api',
  runId: 1,
  status: 'queued',
  labels: [],
  createdAt: minutesAgo(20),
  launches: [],
  ...fields,
});
const launchedFor = (id) => ({ 'ghr:launched_for': `acme/api#${id}` });
const started = (id, minutes) => ({ [`ghr:started_job:${id}`]: `acme/api#${id}@${timeAgo(minutes)}` });

const viewOf = (jobs, fleet, rest) => ({
  environment: 'ci',
  scope: { type: 'Org' },
  bootTimeMs: 300_000,
  knowsEveryJob: true,
  jobs: new Map(jobs.map((one) => [one.id, one])),
  fleet: new Map(fleet.map((one) => [one.instance.id, one])),
  instanceRecords: new Map(),
  claims: new Map(),
  heldRuns: new Map(),
  ...rest,
});
const standingOf = (view, options) => countDemand(view, NOW, options).standings.get(1).is;

test.each([
  ['its own, booting', 'unread', { age: 1, tags: launchedFor(1) }, {}, 'covered'],
  ['a cancelled job’s, booting', 'unread', { age: 1, tags: launchedFor(9) }, {}, 'covered'],
  [
    'the same, where starts are not heard of',
    'unread',
    { age: 1, tags: launchedFor(9) },
    { knowsEveryJob: false },
    'uncovered',
  ],
  ['one that a crash left without a token', 'unread', { age: 1 }, {}, 'uncovered'],
  [
    'its own, taken by another job',
    'unread',
    { age: 1, tags: { ...launchedFor(1), ...started(9, 0) } },
    {},
    'uncovered',
  ],
  ['its own, drained', 'unread', { age: 1, tags: { ...launchedFor(1), 'ghr:drain': timeAgo(0) } }, {}, 'uncovered'],
  [
    'its own, warned by EC2',
    'unread',
    { age: 1, tags: { ...launchedFor(1), 'ghr:spot_warned_at': timeAgo(0) } },
    {},
    'uncovered',
  ],
  [
    'its own, asked to retire',
    'idle',
    { age: 1, tags: { ...launchedFor(1), 'ghr:retire': timeAgo(0) } },
    {},
    'uncovered',
  ],
  ['its own, ended', 'unread', { age: 1, state: 'terminated', tags: launchedFor(1) }, {}, 'uncovered'],
  ['its own, past the boot time and never online', 'unconnected', { age: 6, tags: launchedFor(1) }, {}, 'uncovered'],
  [
    'one with other dynamic labels',
    'unread',
    { age: 1, tags: { ...launchedFor(9), 'ghr:label_set': labelSetOf(['ghr-a']) } },
    {},
    'uncovered',
  ],
  [
    'the same, as release 0.1.0 tagged it',
    'unread',
    { age: 1, tags: { ...launchedFor(9), 'ghr:runner_labels': 'linux,ghr-a' } },
    {},
    'uncovered',
  ],
  ['another owner’s', 'unread', { age: 1, owner: 'globex', tags: launchedFor(9) }, {}, 'uncovered'],
  ['one that has just come online', 'idle', { age: 2 }, {}, 'covered'],
  ['one that has been idle beside it', 'idle', { age: 9, tags: launchedFor(1) }, {}, 'uncovered'],
  ['a busy one', 'busy', { age: 2, tags: launchedFor(1) }, {}, 'uncovered'],
])('%s', (_, runner, options, rest, expected) => {
  expect(standingOf(viewOf([job(1)], [observed(runner, options)], rest))).toBe(expected);
});

test.each([
  [false, 'covered'],
  [true, 'uncovered'],
])('its own unread runner past the boot time, with its dispatch in hand (%s): %s', (isInHand, expected) => {
  const view = viewOf([job(1)], [observed('unread', { age: 9, tags: launchedFor(1) })]);
  expect(standingOf(view, { inHand: new Set(isInHand ? [1] : []) })).toBe(expected);
});

test.each([
  [0.9, 'covered'],
  [1, 'uncovered'],
])('a runner that a sweep has marked idle, for a job that is %d minutes old: %s', (minutes, expected) => {
  const marked = observed('unread', { tags: { ...launchedFor(9), 'ghr:idle_detected_at': timeAgo(2) } });
  expect(standingOf(viewOf([job(1, { createdAt: minutesAgo(minutes) })], [marked]))).toBe(expected);
});

test.each([
  ['for the job that it was launched for', 20, false, 'uncovered'],
  ['for a new job, if it is ephemeral', 0.1, true, 'uncovered'],
  ['for a new job, if it is persistent', 0.1, false, 'covered'],
])('a runner that was marked idle after it took a job, %s', (_, minutes, ephemeral, expected) => {
  const tags = { ...launchedFor(1), ...started(9, 5), 'ghr:idle_detected_at': timeAgo(2) };
  const view = viewOf([job(1, { createdAt: minutesAgo(minutes) })], [observed('unread', { tags })], { ephemeral });
  expect(standingOf(view)).toBe(expected);
});

test.each([
  [minutesAgo(9), 'covered'],
  [undefined, 'uncovered'],
])('a marked runner that the ledger saw online at %s: %s', (onlineAt, expected) => {
  const marked = observed('unread', { tags: { ...launchedFor(9), 'ghr:idle_detected_at': timeAgo(2) } });
  const instanceRecords = new Map([[marked.instance.id, { jobs: [], onlineAt }]]);
  expect(standingOf(viewOf([job(1, { createdAt: NOW })], [marked], { instanceRecords }))).toBe(expected);
});

test('only a job’s latest launch counts for it', () => {
  const older = observed('unread', { age: 20, tags: launchedFor(1) });
  const taken = observed('unread', { age: 9, tags: { ...launchedFor(1), ...started(9, 1) } });
  expect(standingOf(viewOf([job(1)], [older, taken], { knowsEveryJob: false }))).toBe('uncovered');
});

test.each([
  [2, 'covered'],
  [4, 'uncovered'],
])('a launch of %i minutes ago that EC2 does not list: %s', (minutes, expected) => {
  expect(standingOf(viewOf([job(1, { launches: [{ at: minutesAgo(minutes), instanceId: 'i-1' }] })], []))).toBe(
    expected,
  );
});

const REMOVED = { state: 'terminated', stateReason: 'Client.UserInitiatedShutdown', endedAt: minutesAgo(1) };

test.each([
  ['has been idle beside it', 'idle', { age: 9 }, [], true],
  ['has only just connected', 'idle', { age: 3 }, [], false],
  ['reads idle in the middle of a job', 'idle', { tags: started(9, 25) }, [job(9, { status: 'in_progress' })], false],
  [
    'has only just finished one',
    'idle',
    { tags: started(9, 25) },
    [job(9, { status: 'completed', completedAt: minutesAgo(1) })],
    false,
  ],
  [
    'finished one a while ago',
    'idle',
    { tags: started(9, 25) },
    [job(9, { status: 'completed', completedAt: minutesAgo(3) })],
    true,
  ],
  ['was removed unused', 'offline', REMOVED, [], true],
  ['was reclaimed', 'offline', { ...REMOVED, stateReason: 'Server.SpotInstanceTermination' }, [], false],
  [
    'ended itself, as after a job',
    'offline',
    { ...REMOVED, stateReason: 'Client.InstanceInitiatedShutdown' },
    [],
    false,
  ],
  ['never came online', 'unconnected', REMOVED, [], false],
  [
    'was removed after its window, online or not',
    'absent',
    { ...REMOVED, tags: { 'ghr:github_runner_id': '7', 'ghr:idle_detected_at': timeAgo(6) } },
    [],
    false,
  ],
])('a runner that %s shows a hold', (_, runner, options, others, expected) => {
  const waiting = job(1);
  expect(findHolds([waiting], viewOf([waiting, ...others], [observed(runner, options)]), NOW).size > 0).toBe(expected);
});

test.each([
  ['in the first pause', { failedAt: minutesAgo(0.5), since: minutesAgo(0.5) }, {}, []],
  ['after it', {}, {}, [1]],
  ['in a long pause', { since: minutesAgo(300) }, {}, []],
  ['when two jobs have ended', { since: minutesAgo(300), endedJobIds: [7, 8] }, {}, [1, 2]],
  ['when the next has started', { since: minutesAgo(300), endedJobIds: [7], startedJobIds: [8] }, {}, []],
  ['after a trial that worked', { startedJobIds: [8] }, {}, [1, 2]],
  ['after two', { startedJobIds: [7, 8] }, {}, [1, 2, 3, 4]],
  ['with all their launches spent', {}, { unusedLaunches: 10 }, []],
  ['spent, when another has started', { startedJobIds: [8] }, { unusedLaunches: 10 }, []],
  ['spent, when a job has ended', { endedJobIds: [7] }, { unusedLaunches: 10 }, [1]],
])('of five held legs, %s', (_, run, fields, expected) => {
  const legs = [5, 4, 3, 2, 1].map((id) => job(id, { held: { at: minutesAgo(10) }, ...fields }));
  const record = { since: minutesAgo(10), failedAt: minutesAgo(10), endedJobIds: [], startedJobIds: [], ...run };
  const { uncovered } = countDemand(viewOf(legs, [], { heldRuns: new Map([['1', record]]) }), NOW);
  expect(uncovered.map(({ id }) => id).sort((a, b) => a - b)).toEqual(expected);
});

test('a runner that stays idle is one failure of the run, and one unused launch of the job', () => {
  const hold = { at: minutesAgo(5), instanceId: 'i-1' };
  const run = { ...withHold(undefined, hold.at), endedJobIds: [7] };
  const held = withJobHeld(job(1, { launches: [{ at: minutesAgo(10) }] }), hold);
  expect([withHold(run, hold.at), withJobHeld(held, hold), held.unusedLaunches]).toEqual([run, held, 1]);
});

test('a started standby counts for the class of its claim, before EC2 shows the tag that says so', () => {
  const standby = observed('unread', {
    age: 0,
    tags: { 'ghr:standby': 'ami-1', 'ghr:standby_claimed_at': timeAgo(0) },
  });
  const claim = { instanceId: standby.instance.id, job: 'set-2', labelSet: 'set-2', until: Infinity };
  const { supply } = countDemand(viewOf([], [standby], { claims: new Map([['acme', [claim]]]) }), NOW);
  expect(supply).toMatchObject([{ classKey: 'acme set-2', state: 'booting' }]);
});
