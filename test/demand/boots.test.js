import { expect, test } from 'vitest';
import { bootOutcome } from '../../src/demand/boots.js';
import { readingOf } from '../../src/fleet/reading.js';
import { MINUTE } from '../support/simulated-fleet.js';

const BY_API = { state: 'terminated', stateReason: 'Client.UserInitiatedShutdown', endedAt: 6 * MINUTE };
const BY_ITSELF = { ...BY_API, stateReason: 'Client.InstanceInitiatedShutdown' };

test.each([
  ['has shut itself down', true, BY_ITSELF, 'success'],
  ['was asked to retire', true, { ...BY_ITSELF, retireRequest: { at: 5 * MINUTE } }, 'unknown'],
  ['is still running', true, { state: 'running' }, 'unknown'],
  ['was terminated', true, BY_API, 'unknown'],
  ['was terminated, as the incumbent’s are after a job', false, BY_API, 'success'],
  ['was terminated after a sweep had marked it', false, { ...BY_API, idleMark: '1970-01-01T00:05:00Z' }, 'unknown'],
])('the boot of an instance whose runner has gone, and that %s (table: %s)', (_, hasTable, end, expected) => {
  const instance = { id: 'i-1', environment: 'ci', launchedAt: 0, runnerId: 7, startedJobs: [], tags: {}, ...end };
  const observed = { instance, reading: readingOf([], 'absent') };
  const outcome = bootOutcome(observed, undefined, { bootTimeMs: 5 * MINUTE, hasTable }, 7 * MINUTE);
  expect(outcome === undefined ? 'unknown' : (outcome.failure ?? 'success')).toBe(expected);
});

test.each([true, false])(
  'an overdue boot has failed if its runner has never registered itself (table: %s)',
  (hasTable) => {
    const instance = { id: 'i-1', environment: 'ci', state: 'running', launchedAt: 0, startedJobs: [], tags: {} };
    const observed = { instance, reading: readingOf([], 'absent') };
    const outcome = bootOutcome(observed, undefined, { bootTimeMs: 5 * MINUTE, hasTable }, 7 * MINUTE);
    expect(outcome.failure.at).toBe(5 * MINUTE);
  },
);
