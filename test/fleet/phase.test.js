import { expect, test } from 'vitest';
import { phaseOf } from '../../src/fleet/phase.js';
import { startedJobTag, TAG } from '../../src/fleet/tags.js';
import { NOW, observed, timeAgo } from '../support/snapshots.js';

const WORKED = { tags: startedJobTag({ repository: 'acme/api', id: 1, startedAt: NOW }) };
const HAD_RUNNER = { tags: { [TAG.runnerId]: '7' } };
const STANDBY = { [TAG.standby]: 'stamp' };
const RETIRED = { stateReason: 'Client.InstanceInitiatedShutdown', tags: { [TAG.retire]: timeAgo(1) } };
const WARNED = { tags: { [TAG.spotWarnedAt]: timeAgo(1) } };
const ENDED = { state: 'terminated' };

test.each([
  ['idle', {}, 'idle'],
  ['busy', { age: 1 }, 'working'],
  ['hung', {}, 'hung'],
  ['unconnected', { age: 4 }, 'booting'],
  ['unlisted', { age: 4, ...HAD_RUNNER }, 'booting'],
  ['unlisted', { age: 4, ...WORKED }, 'offline'],
  ['unlisted', { age: 4, tags: { [TAG.orphan]: 'true' } }, 'never-online'],
  ['unconnected', { age: 5 }, 'never-online'],
  ['absent', {}, 'never-online'],
  ['offline', {}, 'offline'],
  ['unknown', {}, 'unknown'],
  ['unread', {}, 'unknown'],
  ['offline', { state: 'stopped' }, 'stopped'],
  ['unconnected', { ...ENDED, ...HAD_RUNNER }, 'never-online'],
  ['unlisted', ENDED, 'never-online'],
  ['unlisted', { ...ENDED, ...WORKED }, 'ended'],
  ['unknown', ENDED, 'ended'],
  ['unconnected', { ...ENDED, ...RETIRED }, 'ended'],
  ['unlisted', { tags: STANDBY }, 'preparing'],
  // EC2 does not show yet that these two standbys have been claimed.
  ['busy', { tags: STANDBY }, 'working'],
  ['unlisted', { tags: { ...STANDBY, ...WORKED.tags } }, 'offline'],
  ['idle', WARNED, 'warned'],
  ['unconnected', { age: 2, ...WARNED }, 'warned'],
  ['busy', WARNED, 'working'],
])('a reading of %s, with %j, is %s', (runner, instance, phase) => {
  expect(phaseOf(observed(runner, instance), 5 * 60_000, NOW)).toBe(phase);
});

test('a runner that worked and left no job tag is not a failed boot', () => {
  expect(phaseOf(observed('unlisted', { ...ENDED, ...HAD_RUNNER }), 5 * 60_000, NOW)).toBe('ended');
});
