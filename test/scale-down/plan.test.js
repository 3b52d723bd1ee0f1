import { expect, test } from 'vitest';
import { startedJobTag, TAG } from '../../src/fleet/tags.js';
import { Failure } from '../../src/runtime/failure.js';
import { weighJobEvidence } from '../../src/scale-down/job-check.js';
import { plan, terminationCap } from '../../src/scale-down/plan.js';
import { minutesAgo, NOW, observed, settingsOf, timeAgo } from '../support/snapshots.js';

const contextWith = (variables) => ({
  settings: settingsOf('scaleDownHandler', { SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '300', ...variables }),
  now: NOW,
  brokenAt: () => -Infinity,
});
const idleFor = (minutes) => ({ [TAG.idleSince]: timeAgo(minutes) });
const orphanFor = (minutes) => ({ [TAG.orphan]: 'true', [TAG.orphanSince]: timeAgo(minutes) });
const startedJob = (minutes) => startedJobTag({ repository: 'acme/api', id: 1, startedAt: minutesAgo(minutes) });

test.each([
  ['busy', { tags: idleFor(10) }, 'busy'],
  ['idle', { age: 4 }, 'minimum-running-time'],
  ['idle', {}, 'window-started'],
  ['idle', { tags: idleFor(4) }, 'window-open'],
  ['idle', { tags: idleFor(5) }, 'idle'],
  ['idle', { tags: idleFor(-1) }, 'window-started'],
  ['idle', { tags: idleFor(31) }, 'window-started'],
  ['idle', { tags: { ...idleFor(10), ...startedJob(8) } }, 'window-started'],
  ['idle', { tags: { ...idleFor(10), [TAG.bypassRemoval]: 'True' } }, 'bypassed'],
  ['idle', { tags: { ...idleFor(10), [TAG.ownerType]: 'Repo' } }, 'no-owner'],
  ['offline', { tags: idleFor(10) }, 'offline'],
  ['offline', { state: 'stopped', tags: idleFor(10) }, 'stopped'],
  ['unconnected', { age: 4 }, 'booting'],
  ['unlisted', {}, 'booting'],
  ['absent', { age: 4, tags: { [TAG.orphan]: 'true' } }, 'booting'],
  ['absent', {}, 'orphan-suspected'],
  ['absent', { tags: orphanFor(0.5) }, 'orphan-pending'],
  ['absent', { tags: orphanFor(1) }, 'orphan'],
  ['absent', { tags: orphanFor(31) }, 'orphan-suspected'],
  ['absent', { tags: { [TAG.orphan]: 'true' } }, 'orphan'],
  ['hung', {}, 'hung-suspected'],
  ['hung', { age: 300, tags: { [TAG.hungSince]: timeAgo(179) } }, 'hung-pending'],
  ['hung', { age: 300, tags: { [TAG.hungSince]: timeAgo(180) } }, 'hung'],
  ['unknown', { tags: idleFor(10) }, 'reading-failed'],
  ['unread', { tags: idleFor(10) }, 'out-of-time'],
])('a reading of %s, with %j: %s', (runner, instance, reason) => {
  expect(plan([observed(runner, instance)], contextWith())).toMatchObject([{ reason }]);
});

test.each([
  ['oldest_first', ['offline 10', 'idle 40', 'idle-reserve 20']],
  ['newest_first', ['offline 10', 'idle 20', 'idle-reserve 40']],
])('%s removes in this order: %j', (evictionStrategy, expected) => {
  const SCALE_DOWN_CONFIG = JSON.stringify([{ cron: '* * * * * *', idleCount: 1, evictionStrategy }]);
  const fleet = [observed('idle', { age: 20 }), observed('idle', { age: 40 }), observed('offline', { age: 10 })];
  const decisions = plan(fleet, contextWith({ SCALE_DOWN_CONFIG, SCALE_DOWN_IDLE_CONFIRMATION_SECONDS: '0' }));
  expect(decisions.map(({ reason, instance }) => `${reason} ${(NOW - instance.launchedAt) / 60_000}`)).toEqual(
    expected,
  );
});

test.each([
  ['', Infinity],
  ['0', 0],
  ['40%', 2],
])('a cap of "%s" over three running instances, a stopped one and three standbys is %d', (cap, expected) => {
  const fleet = [observed('idle'), observed('idle'), observed('busy'), observed('offline', { state: 'stopped' })];
  for (let count = 0; count < 3; count++) fleet.push(observed('absent', { tags: { [TAG.standby]: 'stamp' } }));
  expect(terminationCap(contextWith({ SCALE_DOWN_MAX_TERMINATIONS: cap }).settings, fleet)).toBe(expected);
});

const JOB = { repository: 'acme/api', id: 1, labels: ['self-hosted'], createdAt: NOW };
const FAILURE = new Failure('unavailable', '502');

test.each([
  ['idle', () => ({}), { reason: 'idle', jobCheck: 'no-job' }],
  ['idle', () => ({ tooLarge: true }), { reason: 'idle', jobCheck: 'window-alone' }],
  ['idle', () => ({ tooLarge: true, failure: FAILURE }), { reason: 'job-check-failed' }],
  ['idle', (id) => ({ running: new Map([[id, JOB]]), failure: FAILURE }), { reason: 'job-running' }],
  ['idle', () => ({ queued: [JOB] }), { reason: 'job-arriving' }],
  ['hung', () => ({}), { reason: 'hung', jobCheck: 'no-job' }],
  ['hung', () => ({ tooLarge: true }), { reason: 'job-check-failed' }],
])('the job check of an instance that is %s, case %#', (reason, found, expected) => {
  const candidate = {
    ...observed(reason),
    reason,
    since: minutesAgo(200),
    idleSince: minutesAgo(200),
    removableAt: NOW,
  };
  const scan = { running: new Map(), queued: [], hidden: new Map(), ...found(candidate.instance.id) };
  expect(weighJobEvidence(candidate, { knownJobs: new Map(), scan }, NOW)).toMatchObject(expected);
});

test.each([
  ['unconnected', 'standby-never-started'],
  ['offline', 'stopped'],
  ['unknown', 'stopped'],
])('a started standby that has stopped again, and whose runner is %s, is %s', (runner, reason) => {
  const tags = { [TAG.standby]: 'stamp', [TAG.standbyClaimedAt]: timeAgo(20) };
  expect(plan([observed(runner, { state: 'stopped', tags })], contextWith())).toMatchObject([{ reason }]);
});
