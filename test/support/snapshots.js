// Plain values for the tests that call a plan directly.
import { toInstance } from '../../src/fleet/instance.js';
import { parseOwner } from '../../src/fleet/owner.js';
import { readingOf } from '../../src/fleet/reading.js';
import { launchTags } from '../../src/fleet/tags.js';
import { simulatedEnvironment } from '../../src/simulator/settings.js';
import { readSettings } from '../../src/wiring/handlers.js';

export const NOW = Date.parse('2027-01-13T10:00:00Z');
export const minutesAgo = (minutes) => NOW - minutes * 60_000;
export const timeAgo = (minutes) => new Date(minutesAgo(minutes)).toISOString();
export const settingsOf = (handler, variables = {}) => readSettings(handler, simulatedEnvironment(variables));

export const RUNNERS = {
  idle: { online: true, busy: false },
  busy: { online: true, busy: true },
  hung: { online: false, busy: true },
  offline: { online: false, busy: false },
  unconnected: { online: false, busy: false, neverConnected: true },
};

let count = 0;

/** `runner` is a key of RUNNERS, or the state of a reading that has no runner. */
export function observed(runner, { age = 30, owner = 'acme', tags, labels = ['self-hosted'], ...fields } = {}) {
  const id = `i-${String(++count).padStart(17, '0')}`;
  const ours = launchTags({ environment: 'ci', owner: parseOwner(owner), createdBy: 'scaleUp' });
  const instance = toInstance({
    id,
    state: 'running',
    launchedAt: minutesAgo(age),
    tags: { ...ours, ...tags },
    ...fields,
  });
  const runners = runner in RUNNERS ? [{ id: count, name: id, labels, neverConnected: false, ...RUNNERS[runner] }] : [];
  return { instance, reading: runners.length > 0 ? readingOf(runners) : { state: runner, runners } };
}
